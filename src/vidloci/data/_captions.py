"""Captioned clips: a CSV with the columns video and caption."""

from pathlib import Path

from vidloci.core import DataConfig, Question, VidlociError
from vidloci.data._table import read_table, rows_in_split


def has_captions(path: Path) -> bool:
    try:
        return path.suffix.lower() in (".csv", ".tsv") and read_table(path, "video", "caption") is not None
    except VidlociError:
        return False


def read_captions(path: Path, config: DataConfig) -> list[Question]:
    """Each caption as a question with no options."""
    rows = read_table(path, "video", "caption")
    if not rows:
        raise VidlociError(f"{path}: the file has no captions")
    if config.split is None and len(splits := {row.get("split", "").lower() for _, row in rows}) > 1:
        raise VidlociError(
            f"{path}: it has the splits {', '.join(sorted(splits))}; choose one with data.split"
        )
    clips = []
    for number, (place, row) in enumerate(rows_in_split(path, rows, config.split)):
        if not (row["video"] and row["caption"]):
            raise VidlociError(f"{place}: the video or the caption is empty")
        video = Path(config.videos or path.parent) / row["video"].replace("\\", "/")
        clips.append(Question(f"{video.stem}-{number}", video, row["caption"]))
    return clips
