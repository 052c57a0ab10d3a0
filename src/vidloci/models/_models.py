"""The models that a configuration names, each loaded on first use and then kept."""

import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from vidloci.core import ROLES, Config, ReaderConfig, VidlociError
from vidloci.models._detector import Detector, open_detector
from vidloci.models._encoder import Encoder
from vidloci.models._loading import download
from vidloci.models._object_finder import ObjectFinder, open_object_finder
from vidloci.models._place_encoder import PlaceEncoder
from vidloci.models._reader import Reader


class Models:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.encoder = Encoder(config.encoder, config.device)
        self.place_encoder = PlaceEncoder(config.palace.place_model, config.device)
        self._finders: dict[tuple[str, ...], ObjectFinder] = {}
        self._readers: dict[str, Reader] = {}
        self._opening = threading.Lock()

    @cached_property
    def detector(self) -> Detector:
        return open_detector(self._config.detector, self._config.device)

    def object_finder(self, vocabulary: Sequence[str]) -> ObjectFinder:
        if (key := tuple(vocabulary)) not in self._finders:
            self._finders[key] = open_object_finder(self._config.palace.detector, key, self._config.device)
        return self._finders[key]

    @property
    def reader(self) -> Reader:
        return self.open(self._config.reader)

    def open(self, config: ReaderConfig) -> Reader:
        """The reader for any role. Roles with the same settings share one."""
        with self._opening:
            if (key := repr(config)) not in self._readers:
                self._readers[key] = open_reader(config, self._config.device)
            return self._readers[key]


def open_reader(config: ReaderConfig, device: str) -> Reader:
    if config.backend == "openai":
        from vidloci.models._reader_openai import OpenAiReader

        return OpenAiReader(config)
    from vidloci.models._reader_local import open_local_reader

    return open_local_reader(config, device)


def download_models(config: Config | None = None) -> dict[str, Path]:
    """Fetch every model that any command could load with these settings, for use without a network.

    Args:
        config: The settings that name the models, or None for the defaults, which take about 5 GB.
            A model that a server runs is not fetched, and nor is a file that is already here.

    Returns:
        The file or folder of each model, by its name in the settings.

    Raises:
        VidlociError: A model cannot be downloaded, or a `.pt` file of ultralytics is missing.

    Example:
        >>> folders = vidloci.download_models(config)
        >>> (folders[config.encoder.model] / "config.json").exists()
        True
    """
    config = config or Config()
    names = [config.encoder.model, config.detector.model, config.palace.place_model, config.palace.detector]
    if config.detector.backend == "yolo_world":
        names.append(config.detector.text_model)
    roles = (getattr(config, role) for role in ("reader", *ROLES))
    names += [role.model for role in roles if role.backend == "local"]
    if missing := [name for name in names if name.endswith(".pt") and not Path(name).exists()]:
        raise VidlociError(f"{missing[0]}: no such file; download the weights from ultralytics first")
    return {name: Path(name) if Path(name).exists() else download(name) for name in dict.fromkeys(names)}
