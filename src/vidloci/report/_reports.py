"""The report of a search or an answer, of a palace, and of an evaluation."""

import math
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidloci.core import AnyPath, Config, read_versioned_json
from vidloci.data import read_questions
from vidloci.evaluation._compare import Run
from vidloci.evaluation._records import FORMAT_VERSION, METRICS, read_records
from vidloci.evaluation._table import metrics_tables
from vidloci.qa import Answer
from vidloci.report._page import Page
from vidloci.search import SearchResult, grid_side

if TYPE_CHECKING:
    from vidloci.palace import Palace

_MOST_ROUNDS, _MOST_FAILURES = 12, 100


def report_answer(result: Answer | SearchResult, page: AnyPath, *, video: AnyPath, question: str) -> None:
    """The answer, its frames, the belief over time and each round's grid."""
    answer, found = (result, result.search) if isinstance(result, Answer) else (None, result)
    searched = found.frames[0].video if found.frames else str(video)  # of a folder, the best video
    end_s = max((time_s for time_s, _ in found.belief), default=0) or 1
    peak = max((score for _, score in found.belief), default=0) or 1
    Page(Path(page)).write(
        "answer.html",
        title=question,
        answer=answer,
        found=found,
        video=searched,
        several=len({frame.video for frame in found.frames}) > 1,
        names={frame.video: Path(frame.video).name for frame in found.frames},
        end_s=end_s,
        peak=peak,
        curve=" ".join(f"{1000 * t / end_s:.1f},{100 - 96 * score / peak:.1f}" for t, score in found.belief),
        rounds=[(each, grid_side(len(each.times_s))) for each in found.rounds[:_MOST_ROUNDS]],
    )


def report_palace(palace: "Palace", page: AnyPath, *, video: AnyPath) -> None:
    """Rooms and zones as a map, and a timeline of visits and interactions."""
    from vidloci.report._map import draw_map

    handled = defaultdict(list)
    for each in sorted(
        (each for each in palace.interactions if each.is_likely), key=lambda each: each.start_s
    ):
        handled[each.object].append(each)
    ends_s = [end_s for zone in palace.zones for _, end_s in zone.visits] + [
        e.end_s for e in palace.interactions
    ]
    Page(Path(page)).write(
        "palace.html",
        title=Path(video).name,
        palace=palace,
        video=video,
        end_s=palace.duration_s or max(ends_s, default=0) or 1,
        drawing=draw_map(palace),
        handled=handled,
        zones={zone.id: (number, zone) for number, zone in enumerate(palace.zones)},
    )


def report_run(run: AnyPath, page: AnyPath, *, questions: AnyPath, config: Config | None = None) -> None:
    """The run's tables, and the questions that it got wrong, with their frames."""
    folder, graded = Path(run), Run.load(Path(run)).graded
    records, metrics = read_records(folder), read_versioned_json(folder / METRICS, FORMAT_VERSION)
    asked = [each for each in read_questions(Path(questions), (config or Config()).data) if each.id in graded]
    wrong = [each for each in asked if graded[each.id].status != "ok" or _is_wrong(graded[each.id].measures)]
    tables = metrics_tables(metrics)
    Page(Path(page)).write(
        "run.html",
        title=f"{Path(questions).name}: {folder.resolve().name}",
        tables=[(table.texts(), table.notes) for table in tables],
        failures=[(each, records[each.id]) for each in wrong[:_MOST_FAILURES]],
        count=len(wrong),
    )


def _is_wrong(measures: dict[str, Any]) -> bool:
    """By the answer where there is one, and else by the frames."""
    hits = [value for name, value in measures.items() if name.startswith(("hit@", "temporal_recall"))]
    return bool(measures.get("accuracy", measures.get("judge", math.ceil(max(hits, default=1)))) < 0.5)
