"""Fetch a configuration's models ahead of time, for machines with no network."""

from pathlib import Path

from vidloci.core import ROLES, Config, VidlociError
from vidloci.models._hub import download


def download_models(config: Config | None = None) -> dict[str, Path]:
    """Every model that any command could load with these settings, and where each now is."""
    config = config or Config()
    names = [config.encoder.model, config.detector.model, config.palace.place_model, config.palace.detector]
    names += [config.detector.text_model] * (config.detector.backend == "yolo_world")
    roles = (getattr(config, role) for role in ("reader", *ROLES))
    names += [role.model for role in roles if role.backend == "local"]
    if missing := [name for name in names if name.endswith(".pt") and not Path(name).exists()]:
        raise VidlociError(f"{missing[0]}: no such file; download the weights from ultralytics first")
    return {name: Path(name) if Path(name).exists() else download(name) for name in dict.fromkeys(names)}
