"""EgoSchema: as released, in LLoVi's form, and in lmms-eval's."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from vidloci.core import DataConfig, Question, VidlociError, read_json
from vidloci.data import _fields as fields
from vidloci.data._rows import KEY


def parser(path: Path, config: DataConfig) -> Callable[[dict[str, Any], int], Question]:
    file = Path(config.labels or path.with_name("subset_answers.json"))
    if not isinstance(answers := read_json(file) if config.labels or file.exists() else {}, dict):
        raise VidlociError(f"{file}: expected an object from q_uid to answer")
    folders = fields.video_folders(path, config)

    def parse(record: dict[str, Any], _: int) -> Question:
        name = fields.text(record.get("video_idx") or record.get(KEY) or record["q_uid"], "q_uid")
        if "option" in record:
            options = tuple(
                re.sub(r"^[A-E]\.\s*", "", each) for each in fields.texts(record["option"], "option")
            )
        else:
            options = tuple(fields.text(record[f"option_{n}"], f"option {n}") for n in range(5))
        answer = record.get("truth", record.get("answer", answers.get(name)))
        return Question(
            name,
            fields.locate(folders, f"{name}.mp4"),
            fields.text(record["question"], "question"),
            options,
            None if answer in (None, -1) else fields.index(answer, "answer", options),
            benchmark="egoschema",
        )

    return parse
