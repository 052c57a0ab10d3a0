"""NExT-QA's multiple-choice CSV, with its videos in one flat folder or in the numbered ones."""

from pathlib import Path

from vidloci.core._config import DataConfig
from vidloci.core._errors import VidlociError
from vidloci.core._files import read_json
from vidloci.core._types import Question
from vidloci.data._table import read_table, rows_in_split

_OPTIONS = [f"a{number}" for number in range(5)]
_ID_MAP = "map_vid_vidorID.json"
_VIDEO_FOLDERS = ["NExTVideo", "videos", "."]


def read_nextqa(path: Path, config: DataConfig) -> list[Question]:
    rows = rows_in_split(
        path, read_table(path, "video", "question", "answer", "qid", *_OPTIONS), config.split
    )
    id_map = Path(config.id_map or path.with_name(_ID_MAP))
    nested = read_json(id_map) if config.id_map or id_map.exists() else {}
    if not isinstance(nested, dict):
        raise VidlociError(f"{id_map}: expected an object from video id to path")
    folders = [Path(config.videos)] if config.videos else [path.parent / name for name in _VIDEO_FOLDERS]

    def locate(video: str) -> Path:
        places = [folder / f"{name}.mp4" for name in (nested.get(video, video), video) for folder in folders]
        return next((place for place in places if place.exists()), places[-1])

    videos = {video: locate(video) for video in {_whole(row["video"]) for _, row in rows}}
    questions = []
    for place, row in rows:
        video, answer = _whole(row["video"]), _whole(row["answer"])
        if "E+" in video.upper():
            raise VidlociError(
                f"{place}: a spreadsheet has rounded the video id to {video}; keep that column as text"
            )
        if answer not in ("", *map(str, range(len(_OPTIONS)))):
            raise VidlociError(f"{place}: the answer is '{answer}'; it must be an index from 0 to 4")
        if empty := [column for column in ("video", "qid", "question", *_OPTIONS) if not row[column]]:
            raise VidlociError(f"{place}: '{empty[0]}' is empty")
        questions.append(
            Question(
                id=f"{video}_{_whole(row['qid'])}",
                video=videos[video],
                question=row["question"],
                options=tuple(row[column] for column in _OPTIONS),
                answer=int(answer) if answer else None,
                category=row.get("type", "").upper() or None,
            )
        )
    return questions


def _whole(cell: str) -> str:
    return cell.removesuffix(".0")  # as pandas writes a column of integers that has a gap
