"""Every setting with its default, and their loading from YAML and `key=value`. See docs/settings.md."""

import difflib
import json
import netrc
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import Field, InitVar, asdict, dataclass, field, fields, is_dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any, Literal, cast, get_origin
from urllib.parse import urlparse

import platformdirs
import yaml

from vidloci.core._files import read_text, shipped, write_text
from vidloci.core._messages import VidlociError, first_line
from vidloci.core._types import AnyPath

ROLES = ("grounder", "captioner", "llm", "judge")  # each defaults to the reader's settings
_FOLLOWS_READER: Any = None
_CAPTIONER_SIDE = 384
_MOST_YAML_BYTES = 1 << 20
_MOST_YAML_VALUES = 100_000
_MOST_YAML_DEPTH = 32


def _within(default: Any, least: float, most: float = float("inf")) -> Any:
    return field(default=default, metadata={"range": (least, most)})


@dataclass(frozen=True)
class VideoConfig:
    backend: Literal["pyav", "decord"] = "pyav"
    stream: int | None = _within(None, 1)
    subtitle_track: str | None = None
    within: str | None = None


@dataclass(frozen=True)
class EncoderConfig:
    model: str = "google/siglip2-base-patch16-224"
    backend: Literal["auto", "openvino", "torch"] = "auto"
    precision: Literal["auto", "int8", "float32", "bfloat16", "float16"] = "auto"


@dataclass(frozen=True)
class IndexConfig:
    frames: int = _within(720, 1)
    min_step_s: float = _within(2.0, 0.01)
    max_step_s: float = _within(5.0, 0.01)
    keyframes_only: bool = False
    merge_tokens: bool = True
    skip_duplicates: bool = True


@dataclass(frozen=True)
class TracksConfig:
    speech: Literal["auto", "always", "never"] = "auto"
    text: Literal["auto", "always", "never"] = "auto"
    speech_model: str = "openai/whisper-base"
    language: str | None = None
    meaning_model: str | None = "sentence-transformers/all-MiniLM-L12-v2"
    text_step_s: float = _within(2.0, 0.1, 60)
    auto_speech_s: float = _within(900.0, 0)


NO_NEW_TRACKS = TracksConfig(speech="never", text="never", meaning_model=None)
"""Pictures and the exact words of subtitles alone, as in training and in runs from before version 0.2."""


@dataclass(frozen=True)
class ClockConfig:
    corrections: str | None = None


@dataclass(frozen=True)
class DetectorConfig:
    backend: Literal["owl", "yolo_world"] = "owl"
    model: str = "google/owlvit-base-patch32"
    text_model: str = "openai/clip-vit-base-patch32"


@dataclass(frozen=True)
class SearchConfig:
    method: Literal["auto", "tstar", "topk", "uniform", "retrieval"] = "auto"
    k: int = _within(8, 1, 1024)
    effort: float = _within(1.0, 0.05, 64)
    scorer: str | None = None
    checkpoint: str | None = None
    rounds: int | None = _within(None, 0)
    grid: int | None = _within(None, 1, 32)
    threshold: float | None = _within(None, 0, 1)
    budget: int = _within(1000, 1)
    subtitles: bool = True
    subtitles_offset_s: float = _within(0.0, -1e9)
    grounding_frames: int = _within(8, 0, 256)
    attention_layer: int = 20
    scorer_options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class TuningConfig:
    """The thresholds of mapping. docs/settings.md says what each was chosen on."""

    near_s: float = _within(4.0, 0.01)
    around_s: float = _within(20.0, 0.01)
    alike: float = _within(0.93, -1, 1)
    alike_scale: float = _within(0.03, 0.001)
    synonyms: float = _within(0.3, 0, 0.99)
    goes_on: float = _within(0.75, 0.01, 1)
    verb_switch: float = _within(1.0, 0)
    move_glances: int = _within(3, 1)
    move_change: float = _within(0.4, 0, 1)
    pause_s: float = _within(10.0, 0.01)
    episode_s: float = _within(12.0, 0.1)
    episode_frames: int = _within(3, 1, 32)

    view_frames: int = _within(5, 1)
    margin: float = _within(0.03, 0, 1)
    upright_top: float = _within(0.25, 0, 1)
    upright_width: float = _within(0.6, 0, 1)
    double_person: float = _within(0.8, 0, 1)
    left_hand_until: float = _within(0.4, 0, 1)
    touching: float = _within(0.02, 0, 1)
    beside: float = _within(0.15, 0, 1)
    agreeing_rank: int = _within(2, 1)
    same_thing: float = _within(0.7, -1, 1)
    rejoin_s: float = _within(5.0, 0)

    most_zones: int = _within(40, 1, 1000)
    seed_frames: int = _within(4, 1)
    frozen_same_place: float = _within(0.88, 0, 1)
    zone_switch_s: float = _within(0.4, 0)
    least_zone: float = _within(0.5, 0)
    zone_named_from: float = _within(0.6, 0, 1)
    room_named_from: float = _within(0.5, 0, 1)
    room_tie: float = _within(0.13, 0.001)
    least_room_s: float = _within(8.0, 0)

    reach: float = _within(0.5, 0)
    far_apart: float = _within(1.5, 0.01)
    least_facing: float = _within(0.3, 0, 1)


@dataclass(frozen=True)
class PalaceConfig:
    step_s: float = _within(1.0, 0.03, 60)
    view: Literal["auto", "first_person", "third_person"] = "auto"
    zones: Literal["auto", "paper", "time"] = "auto"
    same_place: float | None = _within(None, 0, 1)
    similarity: float = _within(0.6, -1, 1)
    distance: float = _within(0.5, 0)
    place_model: str = "facebook/dinov2-small"
    checkpoint: str | None = None
    detector: str = "google/owlvit-base-patch32"
    vocabulary: str | None = None
    actions: str | None = None
    least_confidence: float = _within(0.4, 0.01, 1)
    least_verb_confidence: float = _within(0.4, 0, 1)
    detect_every_s: float = _within(30.0, 0)
    describe: bool | None = None
    tracklets: str | None = None
    tracklets_fps: float | None = _within(None, 0.01)
    tracklets_width: int | None = _within(None, 1)
    tuning: TuningConfig = field(default_factory=TuningConfig)


@dataclass(frozen=True)
class PosesConfig:
    fps: float | None = _within(None, 0.001)
    offset_s: float | None = _within(None, -1e12)


@dataclass(frozen=True)
class QaConfig:
    method: Literal[
        "auto", "frames", "palace", "both", "agent", "blind",
        "uniform", "llovi", "igvlm", "videotree", "videoagent_wang", "videoagent_fan", "sqa", "sfqa", "amego",
    ] = "auto"  # fmt: skip
    planner: Literal["rules", "llm"] = "rules"
    least_confidence: float = _within(0.35, 0, 1)
    context_tokens: int = _within(1500, 50)
    least_odds: float = _within(0.4, 0, 1)
    rotate_options: bool | None = None
    auto_map_s: float = _within(1200.0, 0)
    caption_step_s: float = _within(1.0, 0.03)
    agent_steps: int = _within(3, 1, 50)


@dataclass(frozen=True)
class AgentConfig:
    steps: int = _within(10, 2, 100)
    frames: int = _within(40, 1, 1000)


@dataclass(frozen=True)
class ReaderConfig:
    backend: Literal["local", "openai"] = "local"
    model: str = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
    base_url: str | None = None
    api_key_env: str | None = None
    max_side: int = _within(512, 64, 4096)
    prompt: str | None = None
    max_tokens: int = _within(256, 1)
    temperature: float | None = _within(0.0, 0, 2)
    logprobs: bool = True
    concurrency: int = _within(8, 1, 1024)
    timeout_s: float = _within(120.0, 0.01)
    retries: int = _within(3, 0, 20)
    extra_body: dict[str, Any] = field(default_factory=dict)
    precision: Literal["auto", "int8", "float32", "bfloat16", "float16"] = "auto"

    @property
    def destination(self) -> str:
        """Where the frames that it is shown go."""
        if self.backend == "local":
            return "this process"
        address = self.base_url or os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com"
        return re.split(r"[/?#]", address.partition("://")[2])[0].rpartition("@")[2]


@dataclass(frozen=True)
class DataConfig:
    source: str | None = None
    validation: str | None = None
    videos: str | None = None
    id_map: str | None = None
    labels: str | None = None
    frame_rates: str | None = None
    split: str | None = None
    subset: Literal["all", "labelled", "haystack"] = "all"
    benchmark: Literal["auto", "vmb"] = "auto"
    shards: str | None = None
    episode_s: float = _within(0.0, 0)
    validation_share: float = _within(0.2, 0, 0.9)
    features: Literal["index", "detector", "both"] = "index"
    reward_share: float = _within(1.0, 0, 1)
    job: int = _within(0, 0)
    jobs: int = _within(1, 1)


@dataclass(frozen=True)
class TrainConfig:
    out: str | None = None
    steps: int = _within(300, 1)
    batch_size: int = _within(16, 1)
    learning_rate: float = _within(0.02, 0)
    weight_decay: float = _within(0.0, 0)
    hidden: int = _within(0, 0)
    rank: int = _within(96, 1)
    damping: float = _within(0.0, 0, 100)
    teacher: Literal["auto", "reader", "spans", "both"] = "auto"
    picks: int = _within(1, 1)
    samples: int = _within(8, 2)
    loss: Literal["paper", "group"] = "group"
    reward: Literal["single", "set"] = "single"
    signal: Literal["probability", "correct"] = "probability"
    shuffle_rewards: bool = False
    lora_rank: int = _within(0, 0)
    redraw_every: int = _within(0, 0)
    validate_every: int = _within(100, 1)
    save_every: int = _within(25, 1)
    workers: int = _within(0, 0, 256)
    devices: int = _within(1, 1)
    nodes: int = _within(1, 1)
    wandb: Literal["auto", "online", "offline", "disabled"] = "auto"


@dataclass(frozen=True)
class EvalConfig:
    keyframes: str | None = None
    judge: bool = True
    tolerance_s: float = _within(5.0, 0)
    ssim: Literal["none", "standard", "released"] = "none"
    semantic: bool = False


@dataclass(frozen=True)
class ClusterConfig:
    workers: int = _within(0, 0, 10_000)
    address: str | None = None
    cpus: int | None = _within(None, 1)
    gpus: float = _within(0.0, 0)


@dataclass(frozen=True)
class Config:
    """All settings, in frozen sections. `load_config` makes one, and checks its values.

    A role (`grounder`, `captioner`, `llm` or `judge`) that is not given follows `reader`, and goes on
    following it through `dataclasses.replace`. A path may start with `~`.

    Example:
        >>> from dataclasses import replace
        >>> reader = replace(vidloci.Config().reader, backend="openai", model="large")
        >>> vidloci.Config(reader=reader).judge.model
        'large'
    """

    device: str = "auto"
    seed: int = _within(0, 0, 2**32 - 1)
    grounding: Literal["auto", "text", "vlm", "given"] = "auto"
    video: VideoConfig = field(default_factory=VideoConfig)
    encoder: EncoderConfig = field(default_factory=EncoderConfig)
    index: IndexConfig = field(default_factory=IndexConfig)
    detector: DetectorConfig = field(default_factory=DetectorConfig)
    search: SearchConfig = field(default_factory=SearchConfig)
    palace: PalaceConfig = field(default_factory=PalaceConfig)
    poses: PosesConfig = field(default_factory=PosesConfig)
    qa: QaConfig = field(default_factory=QaConfig)
    agent: AgentConfig = field(default_factory=AgentConfig)
    reader: ReaderConfig = field(default_factory=ReaderConfig)
    grounder: ReaderConfig = _FOLLOWS_READER
    captioner: ReaderConfig = _FOLLOWS_READER
    llm: ReaderConfig = _FOLLOWS_READER
    judge: ReaderConfig = _FOLLOWS_READER
    data: DataConfig = field(default_factory=DataConfig)
    train: TrainConfig = field(default_factory=TrainConfig)
    eval: EvalConfig = field(default_factory=EvalConfig)
    cluster: ClusterConfig = field(default_factory=ClusterConfig)
    tracks: TracksConfig = field(default_factory=TracksConfig)
    clock: ClockConfig = field(default_factory=ClockConfig)
    _followed: InitVar[Any] = None  # `replace` passes the reader of the config that it copies

    def __post_init__(self, _followed: ReaderConfig | None) -> None:
        values = vars(self)  # the way to write to a frozen object
        for role in ROLES:
            if values[role] is None or (_followed and values[role] == _follower(role, _followed)):
                values[role] = _follower(role, self.reader)
        values |= {name: _with_home_expanded(each) for name, each in values.items() if is_dataclass(each)}
        values["_followed"] = self.reader


def _follower(role: str, reader: ReaderConfig) -> ReaderConfig:
    sees_less = role == "captioner" and reader.max_side == ReaderConfig.max_side
    return replace(reader, max_side=_CAPTIONER_SIDE) if sees_less else reader


def _with_home_expanded(section: Any) -> Any:
    """Any text but a prompt may be a path, since a model's name can be a folder."""
    texts = {key: value for key, value in vars(section).items() if isinstance(value, str) and key != "prompt"}
    return replace(section, **{key: os.path.expanduser(text) for key, text in texts.items()})  # noqa: PTH111


def load_config(*overrides: str, file: AnyPath | None = None, user_settings: bool = False) -> Config:
    """The defaults, changed by a YAML file and then by overrides.

    Args:
        overrides: Settings as `key=value`. docs/settings.md gives the keys and their units.
        file: A YAML file, or the name of a shipped config, such as `nextqa` or `ollama`.
        user_settings: Whether to read the user's own settings file first, as `vidloci ask` does.

    Raises:
        VidlociError: A key is unknown or twice in the file, a value is wrong, or the file is unreadable.

    Example:
        >>> settings = vidloci.load_config("search.k=4", "reader.max_tokens=64", file="demo")
        >>> settings.search.k, settings.search.rounds, settings.llm.max_tokens
        (4, 1, 64)
    """
    changes = _read_file(Path(os.path.expanduser(file))) if file else {}  # noqa: PTH111
    changes |= _flat(dict(map(_parse_override, overrides)))
    own = _read_file(user_settings_file()) if user_settings and user_settings_file().exists() else {}
    for role in ("reader", *ROLES):
        if changes.get(f"{role}.base_url", own.get(f"{role}.base_url")) != own.get(f"{role}.base_url"):
            own.pop(f"{role}.api_key_env", None)  # a key goes only to its own server
    return _config_from(own | changes)


def user_settings_file() -> Path:
    """The user's own settings, which rank below a config and overrides. It need not exist."""
    chosen = os.environ.get("VIDLOCI_SETTINGS")
    return Path(chosen).expanduser() if chosen else platformdirs.user_config_path("vidloci") / "settings.yaml"


def reader_presets() -> list[str]:
    return sorted(file.stem for file in (shipped("configs") / "readers").glob("*.yaml"))


def save_reader(preset: str, *overrides: str) -> Config:
    """Make a preset the reader in the user's settings file, or with `small` go back to the default one."""
    if preset not in (choices := [*reader_presets(), "small"]):
        raise VidlociError(f"there is no reader '{preset}'; choose from {', '.join(choices)}")
    file = user_settings_file()
    presets = {name: _read_file(shipped("configs") / "readers" / f"{name}.yaml") for name in reader_presets()}
    replaced = ("reader.", *(key for each in presets.values() for key in each))
    own = _read_file(file) if file.exists() else {}
    changes = {key: value for key, value in own.items() if not key.startswith(replaced)}
    changes |= presets.get(preset, {}) | _flat(dict(map(_parse_override, overrides)))
    config = _config_from(changes)
    file.parent.mkdir(parents=True, exist_ok=True)
    write_text(file, yaml.safe_dump(changes, sort_keys=False, allow_unicode=True) if changes else "")
    return config


def overridden(config: Config, *overrides: str) -> Config:
    return _config_from(_flat(yaml.safe_load(to_yaml(config))) | _flat(dict(map(_parse_override, overrides))))


def to_yaml(config: Config) -> str:
    """Roles keep only what differs from the reader, so that they still follow it when it is overridden."""
    values = json.loads(json.dumps(asdict(config)))  # OmegaConf gives "???" a type that YAML cannot write
    for role in ROLES:
        own = {key: value for key, value in values[role].items() if value != values["reader"][key]}
        values[role] = own | ({"api_key_env": values[role]["api_key_env"]} if "base_url" in own else {})
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)


def changed_settings(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """The dotted keys whose values differ between two nested dictionaries.

    A missing setting has its default, so a file written before the setting existed still compares equal.
    """
    defaults = _flat(asdict(Config()))
    old = defaults | _flat(before)
    new = defaults | _flat(after)
    return sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))


def setting_in(saved: Mapping[str, Any], key: str) -> Any:
    return (_flat(asdict(Config())) | _flat(saved)).get(key)


def is_override(text: str) -> bool:
    """Whether a command's argument is `key=value` for a section or setting that exists."""
    key, equals, _ = text.partition("=")
    return bool(equals) and " " not in key and key.split(".")[0] in {each.name for each in fields(Config)}


def wandb_options(config: Config) -> dict[str, Any]:
    """How to start a W&B run that contacts W&B only if the user has logged in."""
    mode = str(config.train.wandb)
    if mode == "auto":
        mode = os.environ.get("WANDB_MODE") or ("online" if _is_logged_in() else "offline")
    project = os.environ.get("WANDB_PROJECT", "vidloci")
    return {"project": project, "mode": mode, "settings": {"quiet": True, "console": "off"}}


def _is_logged_in() -> bool:
    """Decided from local files alone: asking W&B would contact it."""
    if os.environ.get("WANDB_API_KEY"):
        return True
    host = urlparse(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc
    for file in (Path(os.environ.get("NETRC", Path.home() / ".netrc")), Path.home() / "_netrc"):
        with suppress(OSError, netrc.NetrcParseError):
            return host in netrc.netrc(file).hosts
    return False


def _config_from(changes: dict[str, Any]) -> Config:
    """The defaults, changed by dotted keys."""
    if not changes:
        return Config()  # OmegaConf would add a tenth of a second to the command
    from omegaconf import OmegaConf

    tree = OmegaConf.structured(Config())
    for node in (tree, tree.palace.tuning, *filter(OmegaConf.is_dict, tree.values())):
        OmegaConf.set_readonly(node, False)
    role_changes = {key: value for key, value in changes.items() if key.startswith(ROLES)}
    for key, value in changes.items():
        if key not in role_changes:
            _merge(tree, key, value)
    for role in ROLES:
        tree[role] = "${reader}"  # merging into this copies the reader's settings first
        if changes.get(f"{role}.base_url", tree.reader.base_url) != tree.reader.base_url:
            role_changes.setdefault(f"{role}.api_key_env", None)  # a key goes only to its own server
    if "reader.max_side" not in changes:
        role_changes.setdefault("captioner.max_side", _CAPTIONER_SIDE)
    for key, value in role_changes.items():
        _merge(tree, key, value)
    return cast(Config, OmegaConf.to_object(tree))


def _merge(tree: Any, key: str, value: Any) -> None:
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    if value is None and any(name.startswith(f"{key}.") for name, _ in _settings()):
        return  # a section with nothing under it
    setting = _find(key)
    is_choice = isinstance(value, str) and get_origin(setting.type) is Literal
    leaf = _escaped(value.lower() if is_choice else value)
    try:
        tree.merge_with(reduce(lambda inner, name: {name: inner}, reversed(key.split(".")), leaf))
    except OmegaConfBaseException as error:
        raise VidlociError(f"{key}={value}: {first_line(error)}") from error
    if value is not None and "range" in setting.metadata:
        least, most = setting.metadata["range"]
        number = OmegaConf.select(tree, key)
        if not least <= number <= most or number == float("inf"):
            allowed = f"at least {least}" if most == float("inf") else f"from {least} to {most}"
            raise VidlociError(f"{key}={value}: must be {allowed}")


def _escaped(value: Any) -> Any:
    """Text stays text: OmegaConf would expand ${...}, and take ??? for a gap."""
    if isinstance(value, list):
        return list(map(_escaped, value))
    if isinstance(value, dict):
        return {key: _escaped(each) for key, each in value.items()}
    if isinstance(value, str):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", re.sub(r"^(?=\\*\?{3}\Z)", r"\\", value))
    return value


def _settings(schema: Any = Config, prefix: str = "") -> Iterator[tuple[str, Field]]:
    for each in fields(schema):
        if is_dataclass(each.type):
            yield from _settings(each.type, f"{prefix}{each.name}.")
        else:
            yield prefix + each.name, each


def _find(key: str) -> Field:
    known = dict(_settings())
    for name, setting in known.items():
        if key == name or (key.startswith(f"{name}.") and get_origin(setting.type) is dict):
            return setting
    same_end = [name for name in known if name.endswith(f".{key.rpartition('.')[2]}")]
    inside = [name for name in known if name.startswith(f"{key}.")]
    guesses = inside or difflib.get_close_matches(key.lower(), known, cutoff=0.75) or same_end
    hint = f"did you mean {guesses[0]}?" if guesses else "docs/settings.md lists them"
    raise VidlociError(f"there is no setting '{key}'; {hint}")


def _flat(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def _parse_override(override: str) -> tuple[str, Any]:
    key, equals, text = override.partition("=")
    if not equals:
        raise VidlociError(f"'{override}' is not a key=value setting; put quotes around text with spaces")
    kind = _find(key).type
    if text != "null" and (kind in (str, str | None) or get_origin(kind) is Literal):
        return key, text
    return key, _parse_yaml(text, key)


def _parse_yaml(text: str, source: str) -> Any:
    try:
        _check_yaml(yaml.compose(text, yaml.SafeLoader), (), set())
        return yaml.safe_load(text)
    except RecursionError:
        raise VidlociError(f"{source}: nested too deeply") from None
    except (yaml.YAMLError, ValueError) as error:  # the second for an impossible date, too
        raise VidlociError(f"{source}: not valid YAML ({' '.join(str(error).split())})") from error


def _check_yaml(node: yaml.Node, key: tuple[str, ...], seen: set[tuple[str, ...]]) -> None:
    """PyYAML keeps the last of two equal keys, and its aliases let a few lines stand for a vast tree."""
    if key in seen:
        raise ValueError(f"{'.'.join(key)} is given twice, again on line {node.start_mark.line + 1}")
    seen.add(key)
    if len(key) > _MOST_YAML_DEPTH:
        raise RecursionError
    if len(seen) > _MOST_YAML_VALUES:
        raise ValueError(f"more than {_MOST_YAML_VALUES:,} values")
    if isinstance(node, yaml.MappingNode):
        for name, child in node.value:
            _check_yaml(child, (*key, *str(name.value).split(".")), seen)
    elif isinstance(node, yaml.SequenceNode):
        for place, child in enumerate(node.value):
            _check_yaml(child, (*key, str(place)), seen)


def _read_file(path: Path) -> dict[str, Any]:
    if not path.exists() and path.parent in (Path(), Path("configs"), Path("configs/readers")):
        named = (shipped("configs") / folder / f"{path.stem}.yaml" for folder in ("", "readers"))
        path = next(filter(Path.is_file, named), path)
    content = _parse_yaml(read_text(path, _MOST_YAML_BYTES), str(path)) or {}
    if not isinstance(content, dict):
        raise VidlociError(f"{path}: expected settings, such as 'search: {{k: 4}}'")
    try:
        _config_from(_flat(content))
    except VidlociError as error:
        raise VidlociError(f"{path}: {error}") from error
    return _flat(content)
