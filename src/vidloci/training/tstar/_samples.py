"""The search's training shards: one WebDataset tar for each video, listed in a manifest."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vidloci.core import DataConfig, Floats, Indices, Span, read_versioned_json, write_json
from vidloci.data import Example, from_npy, read_questions, read_tar, write_tar
from vidloci.search import HeadInputs, Timeline

_MANIFEST = "manifest.json"
_MANIFEST_VERSION = 1
_HUBNESS = "popularity"  # This is its name in a shard.
_CELLS_VERSION = 1  # of a sample for a cell head
_TIMELINE_VERSION = 2  # and for a moment head


@dataclass(frozen=True, eq=False)
class Sample:
    """One question's search, as it stood before or after a round."""

    id: str
    question: str
    options: tuple[str, ...]
    answer: int | None
    targets: tuple[str, ...]
    cues: tuple[str, ...]
    times_s: tuple[float, ...]
    """Of the cells: the frames among which the policy chooses, and which the reader may be shown."""
    evidence: tuple[bool, ...] | None
    """Which cells lie in the question's spans, if it has any."""
    cells: tuple[bytes, ...] = field(default=(), repr=False)
    """As JPEG. Only a question that can earn a reward has them."""
    uniform: tuple[bytes, ...] = field(default=(), repr=False)
    """Evenly spread frames, for the reward's baseline."""
    features: Floats | None = field(default=None, repr=False)
    """For a cell head: views x cells x features. One that scores the index sees each cell in two ways."""
    timeline: Timeline | None = field(default=None, repr=False)
    """For a moment head."""
    spans: tuple[Span, ...] = ()
    description: str = ""
    """What was searched for, which a question need not say in those words."""

    def inputs(self, view: int = 0) -> HeadInputs:
        """Return the head's inputs as a batch of one."""
        if self.timeline:
            return self.timeline.inputs()
        assert self.features is not None
        return HeadInputs(self.features[None, view % len(self.features)])

    @property
    def places(self) -> Indices:
        """Return the cells' places among the frames that the head reads."""
        return (
            np.searchsorted(self.timeline.times_s, self.times_s)
            if self.timeline
            else np.arange(len(self.times_s))
        )

    @property
    def span_numbers(self) -> Indices:
        """Number the labelled span of each frame that the head reads, from 1. 0 is none."""
        if not self.timeline:
            return np.array(self.evidence or [0] * len(self.times_s), int)
        times_s = self.timeline.times_s.round(3)
        numbers = np.zeros(len(times_s), int)
        for number, (start_s, end_s) in enumerate(self.spans, start=1):
            numbers[(times_s >= start_s) & (times_s <= end_s)] = number
        return numbers


@dataclass(frozen=True)
class Manifest:
    settings: dict[str, Any]
    """What the shards were made from and with."""
    trained_on: dict[str, Any]
    train: list[str]
    validation: list[str]
    """The names of the episodes. Each has a question file, and a training one also has a shard."""

    @property
    def recipe(self) -> int:
        return self.trained_on["feature_recipe"]


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_json(folder / _MANIFEST, {"format_version": _MANIFEST_VERSION, **asdict(manifest)})


def read_manifest(folder: Path) -> Manifest | None:
    if not (folder / _MANIFEST).is_file():
        return None
    content = read_versioned_json(folder / _MANIFEST, _MANIFEST_VERSION)
    return Manifest(content["settings"], content["trained_on"], content["train"], content["validation"])


def read_episode(folder: Path, name: str) -> list[Example]:
    return read_questions(folder / f"{name}.jsonl", DataConfig())


class _FrameTable:
    """A video's timelines share most of their frames, so a shard holds each embedding once."""

    def __init__(self) -> None:
        self._rows: dict[tuple[float, bool], int] = {}

    def store(self, timeline: Timeline) -> dict[str, np.ndarray]:
        """Return the timeline's rows in the table, and the embeddings that no earlier sample had."""
        frames = list(zip(timeline.times_s.tolist(), timeline.exact.tolist(), strict=True))
        is_new = [frame not in self._rows for frame in frames]
        rows = [self._rows.setdefault(frame, len(self._rows)) for frame in frames]
        return {"rows": np.array(rows), "new_embeddings": timeline.embeddings[is_new].astype(np.float16)}


def write_shard(path: Path, samples: Iterator[Sample] | Sequence[Sample]) -> None:
    table = _FrameTable()

    def members_of(sample: Sample) -> dict[str, Any]:
        fields = dict(vars(sample))
        members: dict[str, Any] = {}
        for group in ("cells", "uniform"):
            members |= {f"{group}{place:04}.jpg": jpeg for place, jpeg in enumerate(fields.pop(group))}
        features = fields.pop("features")
        timeline = fields.pop("timeline")
        if not timeline:
            return members | {"features.npy": features, "json": {"format_version": _CELLS_VERSION, **fields}}
        parts = vars(timeline) | table.store(timeline)
        del parts["embeddings"]
        parts[_HUBNESS] = parts.pop("hubness")
        arrays = {f"{name}.npy": part for name, part in parts.items() if np.ndim(part)}
        numbers = {name: part for name, part in parts.items() if not np.ndim(part)}
        return (
            members | arrays | {"json": {"format_version": _TIMELINE_VERSION, **fields, "timeline": numbers}}
        )

    write_tar(path, map(members_of, samples))


def read_shard(path: Path) -> Iterator[Sample]:
    table: list[Floats] = []

    def sample_of(members: dict[str, Any]) -> Sample:
        fields = json.loads(members["json"])
        version = fields.pop("format_version")
        if version not in (_CELLS_VERSION, _TIMELINE_VERSION):
            raise ValueError(f"its format_version is {version}, which needs a later vidloci")
        for group in ("cells", "uniform"):
            fields[group] = [members[name] for name in sorted(members) if name.startswith(group)]
        fields = {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
        arrays: dict[str, Any] = {
            name[: -len(".npy")]: from_npy(members[name]) for name in members if name.endswith(".npy")
        }
        if version == _CELLS_VERSION:
            return Sample(**fields, features=arrays["features"])
        table.extend(arrays.pop("new_embeddings").astype(np.float32))
        # A list of shared rows, and not a copy of them, so that a shuffle buffer can hold thousands.
        embeddings: Any = [table[row] for row in arrays.pop("rows")]
        arrays["hubness"] = arrays.pop(_HUBNESS)
        timeline = Timeline(**fields.pop("timeline"), **arrays, embeddings=embeddings)
        return Sample(**fields, timeline=timeline)

    return read_tar(path, sample_of)
