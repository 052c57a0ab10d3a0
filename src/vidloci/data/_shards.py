"""Training shards: WebDataset tar files of JSON, JPEG and NumPy members, listed in a manifest."""

import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from vidloci.core import Floats, read_versioned_json, write_json
from vidloci.data._tar import read_tar, write_tar

_FORMAT_VERSION = 1
_MANIFEST = "manifest.json"


@dataclass(frozen=True, eq=False)
class Sample:
    """One grid from one question's search."""

    id: str
    question: str
    options: tuple[str, ...]
    answer: int
    targets: tuple[str, ...]
    cues: tuple[str, ...]
    times_s: tuple[float, ...]
    evidence: tuple[bool, ...] | None
    """Which cells lie in the question's spans. It calibrates scores, and is never a reward."""
    features: Floats = field(repr=False)
    """Views x cells x features. A head that also scores the index sees each cell in two ways."""
    cells: tuple[bytes, ...] = field(repr=False)
    uniform: tuple[bytes, ...] = field(repr=False)
    """Evenly spread frames, for the reward's baseline. Like the cells, they are JPEG."""


@dataclass(frozen=True)
class Manifest:
    settings: dict[str, Any]
    """What the shards were made from and with."""
    trained_on: dict[str, Any]
    train: list[str]
    validation: list[str]
    """The names of the episodes. Each has a question file, and a training one also has a shard."""


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_json(folder / _MANIFEST, {"format_version": _FORMAT_VERSION, **asdict(manifest)})


def read_manifest(folder: Path) -> Manifest | None:
    if not (folder / _MANIFEST).is_file():
        return None
    content = read_versioned_json(folder / _MANIFEST, _FORMAT_VERSION)
    return Manifest(content["settings"], content["trained_on"], content["train"], content["validation"])


def write_shard(path: Path, samples: Iterable[Sample]) -> None:
    write_tar(path, map(_members, samples))


def read_shard(path: Path) -> Iterator[Sample]:
    return read_tar(path, _sample)


def _members(sample: Sample) -> dict[str, Any]:
    described = dict(vars(sample))
    members = {"features.npy": described.pop("features")}
    for group in ("cells", "uniform"):
        members |= {f"{group}{place:04}.jpg": jpeg for place, jpeg in enumerate(described.pop(group))}
    return members | {"json": {"format_version": _FORMAT_VERSION, **described}}


def _sample(members: dict[str, Any]) -> Sample:
    described = json.loads(members["json"])
    if (version := described.pop("format_version")) != _FORMAT_VERSION:
        raise ValueError(f"format_version {version} is not {_FORMAT_VERSION}")
    for group in ("cells", "uniform"):
        described[group] = [members[name] for name in sorted(members) if name.startswith(group)]
    frozen: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in described.items()}
    return Sample(**frozen, features=np.load(io.BytesIO(members["features.npy"]), allow_pickle=False))
