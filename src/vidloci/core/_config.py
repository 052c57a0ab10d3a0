"""Every setting and its default. docs/settings.md says what each one does."""

from dataclasses import dataclass, field
from typing import Any, Literal


def _within(default: Any, least: float, most: float = float("inf")) -> Any:
    return field(default=default, metadata={"range": (least, most)})


@dataclass(frozen=True)
class VideoConfig:
    backend: Literal["pyav", "decord"] = "pyav"
    stream: int | None = _within(None, 1)
    subtitle_track: str | None = None


@dataclass(frozen=True)
class EncoderConfig:
    model: str = "google/siglip-base-patch16-224"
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
class PalaceConfig:
    step_s: float = _within(1.0, 0.03, 60)
    view: Literal["auto", "first_person", "third_person"] = "auto"
    zones: Literal["auto", "paper", "time"] = "auto"
    similarity: float = _within(0.6, -1, 1)
    distance: float = _within(0.5, 0)
    place_model: str = "facebook/dinov2-small"
    checkpoint: str | None = None
    detector: str = "google/owlvit-base-patch32"
    vocabulary: str | None = None
    tracklets: str | None = None
    tracklets_fps: float | None = _within(None, 0.01)
    tracklets_width: int | None = _within(None, 1)


@dataclass(frozen=True)
class PosesConfig:
    fps: float | None = _within(None, 0.001)
    offset_s: float | None = _within(None, -1e12)


@dataclass(frozen=True)
class QaConfig:
    method: Literal[
        "auto", "frames", "palace", "both", "blind",
        "uniform", "llovi", "igvlm", "videotree", "videoagent_wang", "videoagent_fan", "sqa", "sfqa", "amego",
    ] = "auto"  # fmt: skip
    context_tokens: int = _within(1500, 50)
    least_odds: float = _within(0.4, 0, 1)
    rotate_options: bool | None = None
    auto_map_s: float = _within(1200.0, 0)
    caption_step_s: float = _within(1.0, 0.03)
    agent_steps: int = _within(3, 1, 50)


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
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"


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
    picks: int = _within(1, 1)
    samples: int = _within(8, 2)
    loss: Literal["paper", "group"] = "group"
    reward: Literal["single", "set"] = "single"
    signal: Literal["probability", "correct"] = "probability"
    shuffle_rewards: bool = False
    lora_rank: int = _within(0, 0)
    validate_every: int = _within(100, 1)
    save_every: int = _within(25, 1)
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
    """All settings. Make one with `load_config`, which checks them."""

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
    reader: ReaderConfig = field(default_factory=ReaderConfig)
    grounder: ReaderConfig = field(default_factory=ReaderConfig)
    captioner: ReaderConfig = field(default_factory=lambda: ReaderConfig(max_side=384))
    llm: ReaderConfig = field(default_factory=ReaderConfig)
    judge: ReaderConfig = field(default_factory=ReaderConfig)
    data: DataConfig = field(default_factory=DataConfig)
    train: TrainConfig = field(default_factory=TrainConfig)
    eval: EvalConfig = field(default_factory=EvalConfig)
    cluster: ClusterConfig = field(default_factory=ClusterConfig)
