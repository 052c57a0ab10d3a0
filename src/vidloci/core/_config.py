"""Every setting with its default. docs/settings.md says what each means."""

import os
import re
from dataclasses import InitVar, dataclass, field, is_dataclass, replace
from typing import Any, Literal

ROLES = ("grounder", "captioner", "llm", "judge")  # each defaults to the reader's settings
_FOLLOWS_READER: Any = None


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
    grid: int = _within(2, 1, 2)
    checkpoint: str | None = None
    skip_duplicates: bool = True


@dataclass(frozen=True)
class TracksConfig:
    speech: Literal["auto", "always", "never"] = "auto"
    text: Literal["auto", "always", "never"] = "auto"
    speech_model: str = "openai/whisper-base"
    language: str | None = None
    meaning_model: str | None = "sentence-transformers/all-MiniLM-L12-v2"
    multilingual_model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    text_step_s: float = _within(2.0, 0.1, 60)
    auto_speech_s: float = _within(900.0, 0)
    checkpoint: str | None = None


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
    scan: bool = False
    threshold: float | None = _within(None, 0, 1)
    budget: int = _within(1000, 1)
    subtitles: bool = True
    subtitles_offset_s: float = _within(0.0, -1e9)
    grounding_frames: int = _within(8, 0, 256)
    attention_layer: int = 20
    scorer_options: dict[str, Any] = field(default_factory=dict)
    selector: str | None = None
    selector_options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class TuningConfig:
    episode_s: float = _within(12.0, 0.1)
    episode_frames: int = _within(3, 1, 32)
    reach: float = _within(0.5, 0)
    far_apart: float = _within(1.5, 0.01)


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
    least_verb_confidence: float = _within(0.7, 0, 1)
    detect_every_s: float = _within(30.0, 0)
    caption_every_s: float | None = _within(16.0, 1)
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
    least_confidence: float = _within(0.2, 0, 1)
    rerank_model: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    extract_model: str = "distilbert/distilbert-base-cased-distilled-squad"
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
    tools: bool = False
    context_tokens: int | None = _within(None, 1024)
    picture_tokens: int | None = _within(None, 1)

    @property
    def is_small(self) -> bool:
        """Tell whether this is the default reader, whose word alone is not to be taken."""
        return (self.backend, self.model) == ("local", ReaderConfig.model)

    @property
    def address(self) -> str | None:
        """Return the server's URL, or None for a local model."""
        if self.backend == "local":
            return None
        return (self.base_url or os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1").rstrip("/")

    @property
    def destination(self) -> str:
        """Return where the frames that it is shown go."""
        if self.address is None:
            return "this process"
        return re.split(r"[/?#]", self.address.partition("://")[2])[0].rpartition("@")[2]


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
    candidates: int = _within(16, 2, 1024)
    job: int = _within(0, 0)
    jobs: int = _within(1, 1)


@dataclass(frozen=True)
class ZoneTrainingConfig:
    rank: int = _within(32, 1)


@dataclass(frozen=True)
class ActionTrainingConfig:
    learning_rate: float = _within(0.3, 0)
    batch_size: int = _within(128, 1)
    rank: int = _within(96, 1)


@dataclass(frozen=True)
class TrainConfig:
    """What every run shares, and the settings of T*'s head. The other two tasks each have a section."""

    out: str | None = None
    steps: int = _within(300, 1)
    batch_size: int = _within(16, 1)
    learning_rate: float = _within(0.02, 0)
    weight_decay: float = _within(0.0, 0)
    head: Literal["auto", "policy", "moment"] = "auto"
    hidden: int = _within(0, 0)
    rank: int = _within(96, 1)
    damping: float = _within(0.0, 0, 100)
    teacher: Literal["auto", "reader", "spans", "both"] = "auto"
    picks: int = _within(1, 1)
    samples: int = _within(8, 2)
    loss: Literal["auto", "paper", "group", "exact"] = "auto"
    kl: float = _within(0.01, 0)
    reward: Literal["single", "set"] = "single"
    signal: Literal["probability", "correct", "likelihood"] = "probability"
    shuffle_rewards: bool = False
    lora_rank: int = _within(0, 0)
    lora_learning_rate: float = _within(0.0002, 0)
    redraw_every: int = _within(0, 0)
    validate_every: int = _within(100, 1)
    save_every: int = _within(25, 1)
    workers: int = _within(0, 0, 256)
    devices: int = _within(1, 1)
    nodes: int = _within(1, 1)
    wandb: Literal["auto", "online", "offline", "disabled"] = "auto"
    wandb_group: str | None = None
    zones: ZoneTrainingConfig = field(default_factory=ZoneTrainingConfig)
    actions: ActionTrainingConfig = field(default_factory=ActionTrainingConfig)


@dataclass(frozen=True)
class EvalConfig:
    keyframes: str | None = None
    palaces: str | None = None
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
    following it through `dataclasses.replace`, as does one with the reader's server and model. A path may
    start with `~`.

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
    _source: InitVar[Any] = None  # `with_current_reader` loads the config again from this

    def __post_init__(self, _followed: ReaderConfig | None, _source: Any) -> None:
        values = vars(self)  # the way to write to a frozen object
        for role in ROLES:
            own = values[role]
            if own is None:
                values[role] = self.reader
            elif _followed and _model_of(own) == _model_of(_followed):
                inherited = vars(_followed)
                changes = {key: value for key, value in vars(own).items() if value != inherited[key]}
                values[role] = replace(self.reader, **changes)
        values |= {name: _with_home_expanded(each) for name, each in values.items() if is_dataclass(each)}
        values["_followed"] = self.reader
        values["_source"] = _source

    @property
    def roles(self) -> dict[str, ReaderConfig]:
        """Return the settings of the reader's other roles, by name."""
        return {role: getattr(self, role) for role in ROLES}


def _model_of(reader: ReaderConfig) -> tuple[str | None, ...]:
    return reader.address, reader.api_key_env, reader.model


def _with_home_expanded(section: Any) -> Any:
    # Any text but a prompt may be a path, since a model's name can be a folder.
    texts = {key: value for key, value in vars(section).items() if isinstance(value, str) and key != "prompt"}
    return replace(section, **{key: os.path.expanduser(text) for key, text in texts.items()})  # noqa: PTH111
