"""Labelled visits: which zone a video is in, and when."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from vidloci.core import VidlociError, read_json


class _Visit(BaseModel, coerce_numbers_to_str=True, allow_inf_nan=False):
    zone: str
    start: float
    end: float


class _Labels(BaseModel):
    visits: list[_Visit]


def read_visits(path: Path) -> list[dict[str, Any]]:
    """Read a JSON file's `visits`, each with its `zone`, and its `start` and `end` in seconds."""
    try:
        return [visit.model_dump() for visit in _Labels.model_validate(read_json(path)).visits]
    except ValidationError as error:
        first = error.errors()[0]
        raise VidlociError(
            f"{path}: {'.'.join(map(str, first['loc'])) or 'visits'}: {first['msg']}"
        ) from error
