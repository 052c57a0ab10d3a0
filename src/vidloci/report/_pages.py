"""The HTML report of a search or an answer, of a palace, and of an evaluation."""

import base64
import io
import math
import os
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import numpy as np
from PIL import Image

from vidloci.core import (
    AnyPath,
    Config,
    Output,
    Pixels,
    VidlociError,
    clock,
    counted,
    day_and_time,
    log,
    write_text,
)
from vidloci.data import read_questions
from vidloci.evaluation import Graded, Run, metrics_tables
from vidloci.palace import Palace, story_of
from vidloci.qa import Answer, pieces_of
from vidloci.report._columns import explained
from vidloci.report._figure import figure_jpeg
from vidloci.report._map import draw_map
from vidloci.search import SearchResult, grid_side
from vidloci.video import Video, subtitles_beside

SHARED_PARTS = Path(__file__).with_name("shared")
"""The styles and scripts that the web app serves, and that a report holds."""
# Pixels along a still's longer side.
LARGE = 640
SMALL = 256
_MOST_STILLS = 800  # of each size, which keeps a page under about 50 MB
_MOST_ROUNDS = 12
_MOST_FAILURES = 100


def report_answer(
    result: Answer | SearchResult, page: AnyPath, *, video: AnyPath, question: str, overwrite: bool = False
) -> None:
    """Write a page with the answer, its moments and frames, and how the search came to them.

    Args:
        result: What `Engine.ask` or `Engine.search` returned.
        page: The HTML file to write. It holds its pictures, and plays the video by a relative path.
        video: The video or folder that was asked about.
        question: The page's title.
        overwrite: Whether to replace a file that is not an unedited report.

    Raises:
        VidlociError: If the page cannot be written. A video that cannot be read only logs a warning.

    Example:
        >>> found = vidloci.Engine(config).search("video.mp4", "a cat")
        >>> vidloci.report_answer(found, "cat.html", video="video.mp4", question="a cat")
    """
    found = result.search if isinstance(result, Answer) else result
    end_s = max((time_s for time_s, _ in found.belief), default=0) or 1
    peak = max((score for _, score in found.belief), default=0) or 1
    videos = {each.video for each in found.frames} | {each.video for each in found.moments}
    subtitles = [file for name in videos for file in subtitles_beside(Path(name))]
    Page(Output(page, "report", [video, *videos, *subtitles], overwrite)).write(
        "answer.html",
        title=question,
        answer=result if isinstance(result, Answer) else None,
        pieces=pieces_of(result.answer, found.moments) if isinstance(result, Answer) else [],
        is_match=result.status == "ok" if isinstance(result, Answer) else not found.is_doubtful,
        found=found,
        video=found.frames[0].video if found.frames else str(video),  # of a folder, the best video
        names={each: Path(each).name if len(videos) > 1 else "" for each in videos},
        moments=[each for each in found.moments if each.found_by],
        end_s=end_s,
        curve=" ".join(f"{1000 * t / end_s:.1f},{100 - 96 * score / peak:.1f}" for t, score in found.belief),
        figure=_figure_url(found),
        rounds=[(each, grid_side(len(each.times_s))) for each in found.rounds[:_MOST_ROUNDS]],
    )


def _figure_url(found: SearchResult) -> str | None:
    if not (found.frames and found.rounds):
        return None
    try:
        return _data_url(figure_jpeg(found))
    except VidlociError as error:
        log.warning("The report lacks its figure: %s", error)
        return None


def report_palace(palace: Palace, page: AnyPath, *, video: AnyPath, overwrite: bool = False) -> None:
    """Write a page with the rooms and zones as a map, a timeline, and each visit in order.

    Args:
        palace: From `Engine.map` or `Palace.load`.
        page: The HTML file to write. It holds its pictures, and plays the video by a relative path.
        video: The video that the palace was made from.
        overwrite: Whether to replace a file that is not an unedited report.

    Raises:
        VidlociError: If the page cannot be written. A video that cannot be read only logs a warning.

    Example:
        >>> vidloci.report_palace(vidloci.Palace.load("palace.json"), "map.html", video="video.mp4")
    """
    handled = defaultdict(list)
    for each in sorted(palace.interactions, key=lambda each: each.start_s):
        if each.is_likely:
            handled[each.object].append(each)
    ends_s = [end_s for zone in palace.zones for _, end_s in zone.visits]
    ends_s += [each.end_s for each in palace.interactions]
    Page(Output(page, "report", [video], overwrite)).write(
        "palace.html",
        title=Path(video).name,
        palace=palace,
        video=video,
        end_s=palace.duration_s or max(ends_s, default=0) or 1,
        drawing=draw_map(palace),
        handled=handled,
        story=story_of(palace),
        rooms={room.id: room.name for room in palace.rooms},
        zones={zone.id: (number, zone) for number, zone in enumerate(palace.zones)},
    )


def report_run(
    run: AnyPath, page: AnyPath, *, questions: AnyPath, config: Config | None = None, overwrite: bool = False
) -> None:
    """Write a page with a run's tables, and the first 100 questions that it got wrong, with their frames.

    Args:
        run: A finished run's folder.
        page: The HTML file to write.
        questions: The question file that was run.
        config: Its `data` settings must find the questions and their videos, as they did for the run.
        overwrite: Whether to replace a file that is not an unedited report.

    Raises:
        VidlociError: If the run is not finished, the questions cannot be read, or the page cannot be written.

    Example:
        >>> vidloci.report_run("run", "failures.html", questions="questions.jsonl")
    """
    finished = Run.load(Path(run))
    records = finished.records()
    examples = read_questions(Path(questions), (config or Config()).data)
    wrong = [each for each in examples if each.id in finished.graded and _is_wrong(finished.graded[each.id])]
    inputs = [questions, *Path(run).glob("*.json*"), *{example.request.video for example in examples}]
    Page(Output(page, "report", inputs, overwrite)).write(
        "run.html",
        title=f"{Path(questions).name}: {finished.folder.resolve().name}",
        **_figures(finished),
        failures=[(each, records[each.id]) for each in wrong[:_MOST_FAILURES]],
        count=len(wrong),
    )


def _figures(run: Run) -> dict[str, Any]:
    """Return the tables that `eval` prints, with each figure's unit, and how many questions it is over."""
    table = metrics_tables(run.metrics)[0]
    everyone = list(run.graded.values())

    def figure(measure: str, value: float | None, group: str) -> tuple[str, str]:
        if value is None or measure == "questions":
            return "" if value is None else str(value), ""
        inside = (each for each in everyone if group in ("all", each.category, f"{each.length_group} videos"))
        count = sum(
            bool({measure, measure.replace("f1", "recall")} & each.measures.keys()) for each in inside
        )
        unit = " out of 5" if measure == "judge" else "%"
        return f"{value:.1f}{unit}", f"of {counted(count, 'question')}"

    columns = table.columns[1:]
    official = run.metrics["official"].items()
    return {
        "total": len(everyone),
        "scored": sum(bool(each.measures) for each in everyone),
        "columns": columns,
        "meanings": explained(columns),
        "official_meanings": explained(run.metrics["official"]),
        "rows": [(row[""], [figure(name, row[name], row[""]) for name in columns]) for row in table.rows],
        "notes": table.notes,
        "official": {
            name: f"{value:.2f}{' out of 5' if name.endswith('OE') else '%'}" for name, value in official
        },
    }


def _is_wrong(graded: Graded) -> bool:
    """Judge by the answer where there is one, and else by the frames."""
    if graded.status != "ok":
        return True
    for name in ("accuracy", "judge"):
        if name in graded.measures:
            return graded.measures[name] < 0.5
    hits = [value for name, value in graded.measures.items() if name.startswith(("hit@", "temporal_recall"))]
    return bool(hits) and not any(hits)


class Page:
    """A template asks for stills as it renders. Each is embedded once, and a script puts it in place."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._videos: dict[Path, int] = {}
        self._wanted_s: dict[tuple[Path, int], set[float]] = defaultdict(set)

    def write(self, template: str, **content: Any) -> None:
        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader([SHARED_PARTS.with_name("templates"), SHARED_PARTS]),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"clock": clock, "day_and_time": day_and_time}
        environment.globals |= {"page": self, "LARGE": LARGE, "SMALL": SMALL}
        html = environment.get_template(template).render(content)
        with self._output.writing() as path:
            write_text(path, html)

    def at(self, video: str | Path, time_s: float, side: int = SMALL) -> dict[str, Any]:
        """Return the attributes of something that stands for a time in a video."""
        number = self._videos.setdefault(Path(video), len(self._videos))
        self._wanted_s[Path(video), side].add(time_s)
        return {"data-video": number, "data-time": time_s}

    def videos(self) -> list[dict[str, Any]]:
        """Call it last, once every time has been asked for."""
        return [
            {"name": path.name, "urls": self._urls(path), "stills": self._stills(path)}
            for path in self._videos
        ]

    def _urls(self, video: Path) -> list[str]:
        """Return a video's URL from the page, and one beside it for when the two are sent on together."""
        beside = "./" + quote(os.fsencode(video.name))
        target = video.resolve()
        folder = self._output.path.resolve().parent
        if target.drive != folder.drive:
            return [target.as_uri(), beside]
        return ["./" + quote(os.fsencode(Path(os.path.relpath(target, folder)).as_posix())), beside]

    def _stills(self, path: Path) -> list[tuple[float, str]]:
        stills: dict[float, str] = {}
        try:
            video = Video(path)
            for side in (LARGE, SMALL):
                wanted_s = np.clip(list(self._wanted_s[path, side]), 0, video.duration_s)
                times_s = sorted(set(video.snap(wanted_s)) - stills.keys())
                total = sum(len(each) for (_, size), each in self._wanted_s.items() if size == side)
                step = max(1, math.ceil(total / _MOST_STILLS))
                for frame in video.stream(times_s[::step], side):
                    stills[frame.time_s] = _data_url(_jpeg(frame.pixels))
        except VidlociError as error:
            log.warning("The report lacks frames: %s", error)
        return sorted(stills.items())


def _jpeg(pixels: Pixels) -> bytes:
    jpeg = io.BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", quality=72)
    return jpeg.getvalue()


def _data_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
