"""The steps that undo or redo can take back, kept in a hidden folder beside a palace's file."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from vidloci.core import digest, write_json
from vidloci.palace._nodes import changed
from vidloci.palace._palace import Palace

_MOST_STEPS = 50


@dataclass(frozen=True)
class Step:
    before: Path
    after: Path


class History:
    """Keeps a stack of steps as palace files: N.json from before each, and N.after from after it."""

    def __init__(self, file: Path, direction: str) -> None:
        self._folder = file.with_name(f".{digest(file.name)}.{direction}")
        self._file = file

    def steps(self) -> list[Step]:
        """Version 0.2.0 kept no N.after. There, the next step or the palace itself shows what came of one."""
        files = sorted(self._folder.glob("[0-9]*.json"))
        return [
            Step(file, own if (own := file.with_suffix(".after")).exists() else following)
            for file, following in zip(files, [*files[1:], self._file], strict=False)
        ]

    def complete(self) -> None:
        """Write each N.after that is missing, before the files that stand in for them change."""
        for step in self.steps():
            if step.after.suffix != ".after":
                write_json(
                    step.before.with_suffix(".after"), Palace.load(step.after).model_dump(), private=True
                )

    def push(self, before: Palace, after: Palace) -> None:
        steps = self.steps()
        file = self._folder / f"{int(steps[-1].before.stem) + 1 if steps else 0:09}.json"
        # Episodes are most of a palace's bytes, and only those that the step deleted are needed again.
        remaining = {each.span for each in after.episodes}
        deleted = tuple(each for each in before.episodes if each.span not in remaining)
        write_json(file.with_suffix(".after"), changed(after, episodes=()).model_dump(), private=True)
        write_json(file, changed(before, episodes=deleted).model_dump(), private=True)
        for old in self.steps()[:-_MOST_STEPS]:
            self.remove(old)

    def remove(self, step: Step) -> None:
        step.before.unlink()
        step.before.with_suffix(".after").unlink(missing_ok=True)

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
