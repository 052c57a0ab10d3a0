"""Find the scorer that the settings name: one of ours, or one from another package."""

from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from vidloci.core import Config, VidlociError, changed_settings, digest, first_line, shipped
from vidloci.models import Models, load_adapter, open_detector
from vidloci.search._features import CellFeatures, feature_settings
from vidloci.search._head import ADAPTER_PREFIX, load_head
from vidloci.search._head_scorer import head_scorer
from vidloci.search._scorers import AttentionScorer, DetectorScorer, Scorer, SimilarityScorer

_GROUP = "vidloci.scorers"
_BUILT_IN = ("trained", "similarity", "detector", "attention")


def open_scorer(name: str, config: Config, models: Models) -> Scorer:
    match name:
        case "trained":
            return _open_head(config, models)
        case "similarity":
            return SimilarityScorer(models)
        case "detector":
            return DetectorScorer(models)
        case "attention":
            return AttentionScorer(models, config.search.attention_layer)
    entry = _entry_point(name)
    try:
        return entry.load()(**config.search.scorer_options)
    except (ImportError, AttributeError, TypeError) as error:
        raise VidlociError(f"search.scorer={name}: {entry.value} failed ({first_line(error)})") from error


def scorer_version(name: str, config: Config) -> str | None:
    """What a scorer's name leaves out: a head's weights, or the version of an outside package."""
    if name == "trained":
        head = load_head(_head_folder(config))
        return digest(head.calibration, {key: weight.tolist() for key, weight in head.weights.items()})
    package = None if name in _BUILT_IN else _entry_point(name).dist
    return None if package is None else f"{package.name} {package.version}"


def _head_folder(config: Config) -> Path:
    return Path(config.search.checkpoint or shipped("checkpoints") / "tstar")


def _entry_point(name: str) -> EntryPoint:
    installed = {entry.name: entry for entry in entry_points(group=_GROUP)}
    if name not in installed:
        raise VidlociError(f"search.scorer={name}: choose from {', '.join([*_BUILT_IN, *installed])}")
    return installed[name]


def _open_head(config: Config, models: Models) -> Scorer:
    head = load_head(_head_folder(config))
    settings = feature_settings(head.kind, config)
    if changed := changed_settings(head.trained_on, settings):
        which = (
            f"search.checkpoint={config.search.checkpoint}"
            if config.search.checkpoint
            else "the shipped head"
        )
        key = changed[0]
        raise VidlociError(
            f"{which} was trained on other features "
            f"({key}={head.trained_on.get(key)}, not {settings.get(key)}); "
            "use that setting, train a head, or set search.scorer=similarity"
        )
    if not head.lora_rank:
        return head_scorer(head, CellFeatures(head.kind, models.encoder, lambda: models.detector))
    adapted = open_detector(config.detector, config.device)  # its own copy, since an adapter changes it
    adapter = {
        n.removeprefix(ADAPTER_PREFIX): w for n, w in head.weights.items() if n.startswith(ADAPTER_PREFIX)
    }
    load_adapter(adapted, head.lora_rank, adapter)
    return head_scorer(head, CellFeatures(head.kind, models.encoder, lambda: adapted))
