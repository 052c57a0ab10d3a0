"""Value types, settings, errors and the cache."""

from vidloci.core._cache import Store, cache_folder, clear_cache, digest, list_cache
from vidloci.core._cluster import map_on_cluster
from vidloci.core._config import (
    Config,
    DataConfig,
    DetectorConfig,
    EncoderConfig,
    EvalConfig,
    IndexConfig,
    PalaceConfig,
    PosesConfig,
    ReaderConfig,
    SearchConfig,
    TrainConfig,
)
from vidloci.core._errors import ModelCallError, ModelRefused, PromptTooLarge, VidlociError, first_line
from vidloci.core._exports import read_export, write_export
from vidloci.core._files import (
    atomic_path,
    content_stamp,
    parse_json,
    parse_literal,
    read_json,
    read_text,
    read_versioned_json,
    shipped,
    write_json,
    write_lines,
    write_text,
)
from vidloci.core._hardware import cpu_flags, pick_device, pick_precision, torch_dtype, usable_cores
from vidloci.core._limits import (
    MOST_QUESTION_CHARACTERS,
    MOST_TEXT_BYTES,
    check_question,
    check_resolution,
    check_size,
)
from vidloci.core._load_config import (
    ROLES,
    changed_settings,
    is_override,
    load_config,
    overridden,
    setting_in,
    to_yaml,
)
from vidloci.core._numbers import logit, sigmoid
from vidloci.core._progress import console, log, track, warn_once
from vidloci.core._threads import map_ahead, map_unordered
from vidloci.core._tracking import wandb_options
from vidloci.core._types import (
    MODEL_LABELLED,
    REVIEWED,
    AnyPath,
    Cost,
    Crop,
    Entity,
    Floats,
    Frame,
    Indices,
    Pictures,
    Pixels,
    Question,
    Request,
    Span,
    Subtitle,
)
from vidloci.core._words import (
    AUXILIARIES,
    MOST_OBJECTS,
    QUESTION_WORDS,
    clock,
    content_words,
    object_phrases,
    singular,
    terms,
    words_of,
)

__all__ = [
    "AUXILIARIES", "MODEL_LABELLED", "MOST_OBJECTS", "MOST_QUESTION_CHARACTERS", "MOST_TEXT_BYTES",
    "QUESTION_WORDS", "REVIEWED", "ROLES", "AnyPath", "Config", "Cost", "Crop", "DataConfig",
    "DetectorConfig", "EncoderConfig", "Entity", "EvalConfig", "Floats", "Frame", "IndexConfig", "Indices",
    "ModelCallError", "ModelRefused", "PalaceConfig", "Pictures", "Pixels", "PosesConfig", "PromptTooLarge",
    "Question", "ReaderConfig", "Request", "SearchConfig", "Span", "Store", "Subtitle", "TrainConfig",
    "VidlociError", "atomic_path", "cache_folder", "changed_settings", "check_question", "check_resolution",
    "check_size", "clear_cache", "clock", "console", "content_stamp", "content_words", "cpu_flags", "digest",
    "first_line", "is_override", "list_cache", "load_config", "log", "logit", "map_ahead", "map_on_cluster",
    "map_unordered", "object_phrases", "overridden", "parse_json", "parse_literal", "pick_device",
    "pick_precision", "read_export", "read_json", "read_text", "read_versioned_json", "setting_in", "shipped",
    "sigmoid", "singular", "terms", "to_yaml", "torch_dtype", "track", "usable_cores", "wandb_options",
    "warn_once", "words_of", "write_export", "write_json", "write_lines", "write_text",
]  # fmt: skip
