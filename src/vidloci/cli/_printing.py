"""Results as text for people, or as JSON for programs."""

import json
import logging
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

import vidloci

_NEAREST = 3
log = logging.getLogger("vidloci")  # importing core's would slow the start of every command


class PrintableOutput:
    """Stands in for standard output, so that no command can pass a user's text to the terminal as codes."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        if text.replace("\n", "").isprintable():  # So `--help` need not import the library.
            return self._stream.write(text)
        from vidloci.core import printable

        self._stream.write(printable(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def print_json(content: Any) -> None:
    print(json.dumps(content))


def print_summary(summary: "vidloci.IndexSummary") -> None:
    units = {"speech": "sentence{s}", "text": "line{s} of text"}
    parts = [f"{summary.frames} frames", f"{len(summary.shot_starts_s)} shots"]
    parts += [f"{count} {units[track]}".format(s="s" * (count > 1)) for track, count in summary.cues.items()]
    if summary.recorded_at:
        parts.append(f"recorded {summary.recorded_at} ({summary.clock_source})")
    print(f"{summary.video}: {', '.join(parts)}, {summary.cost.seconds:.1f} s")
    for note in summary.clock_notes:
        print(f"  Clock: {note}")


def print_search(found: "vidloci.SearchResult", with_videos: bool) -> None:
    for moment in found.moments:
        line = _describe(moment, [frame.time_s for frame in moment.frames])
        print(f"{moment.video}  {line}" if with_videos else line)
    if found.is_doubtful:
        print("Probably not there: none of these is a good match.")
    _print_notes(found)


def print_answer(answer: "vidloci.Answer", with_videos: bool = False) -> None:
    if answer.status == "unparsed":
        print(f"No answer could be read from the reply: {answer.reply!r}")
    else:
        print(answer.answer)
    if answer.status == "unknown":
        _print_moments("Nearest", answer.moments[:_NEAREST], with_videos)
        _print_notes(answer.search)
        return
    if answer.steps:  # An agent looks at far more than it cites.
        _print_moments("Evidence", answer.moments, with_videos)
        return
    unplaced_s = list(answer.shown)
    for moment in answer.moments:
        is_of_the_best = moment.video == answer.moments[0].video  # in a folder, the reader sees only that
        if is_of_the_best and (times_s := list(filter(moment.holds, unplaced_s))):
            print(f"Evidence: {f'{moment.video}  ' * with_videos}{_describe(moment, times_s)}")
            unplaced_s = [time_s for time_s in unplaced_s if time_s not in times_s]
    if unplaced_s:
        print(f"Evidence: {_frames(unplaced_s)}")
    for node in answer.support:
        spans = ", ".join(f"{start_s:.0f}-{end_s:.0f} s" for start_s, end_s in node.spans)
        print(f"Evidence: {node.kind} {node.id}, {node.name}" + f": {spans}" * bool(spans))
    _print_notes(answer.search)


@contextmanager
def working() -> Iterator[dict[str, Any]]:
    """At a terminal, show the work and then the draft on a passing line. Yield `Engine.ask`'s callbacks."""
    from rich.text import Text

    from vidloci.core import clock, console, printable

    if not console().is_terminal:
        yield {}
        return
    draft: list[str] = []

    def on_moments(found: "vidloci.SearchResult") -> None:
        status.update(Text(f"Looking at {', '.join(clock(frame.time_s) for frame in found.frames[:3])}"))

    def on_words(words: str) -> None:
        draft.append(words)
        status.update(Text(printable("".join(draft))))

    def on_step(summary: str) -> None:
        status.update(Text(printable(summary)))

    with console().status("Searching") as status:
        yield {"on_moments": on_moments, "on_words": on_words, "on_step": on_step}


def print_palace(palace: "vidloci.Palace") -> None:
    for room in palace.rooms:
        print(room.name)
        for zone in (zone for zone in palace.zones if zone.room == room.id):
            handled = dict.fromkeys(
                each.object for each in palace.interactions if each.zone == zone.id and each.is_likely
            )
            seconds = sum(end_s - start_s for start_s, end_s in zone.visits)
            print(
                f"  {zone.name if zone.is_named else palace.in_words(zone)}, {seconds:.0f} s"
                + f": {', '.join(handled)}" * bool(handled)
            )


def print_metrics(metrics: dict[str, Any]) -> None:
    from vidloci.evaluation import metrics_tables

    for number, table in enumerate(metrics_tables(metrics)):
        rows = table.texts()
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]
        if number:
            print()
        print(*lines, *table.notes, sep="\n")


def print_counts(counts: dict[str, int]) -> None:
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))


def print_unreadable(causes: Iterable[str]) -> None:
    for cause in causes:
        log.warning("Left out: %s", cause)


def _print_moments(heading: str, moments: Iterable["vidloci.Moment"], with_videos: bool) -> None:
    for moment in moments:
        if held_s := [frame.time_s for frame in moment.frames]:
            print(f"{heading}: {f'{moment.video}  ' * with_videos}{_describe(moment, held_s)}")


def _print_notes(found: "vidloci.SearchResult") -> None:
    for note in found.notes:
        print(f"Note: {note}")


def _describe(moment: "vidloci.Moment", times_s: list[float]) -> str:
    from vidloci.core import clock

    if not moment.found_by:  # a frame that was picked without being scored
        return _frames(times_s)
    parts = [f"{clock(moment.start_s)} to {clock(math.ceil(moment.end_s))}"]
    if moment.score is not None:
        parts.append(f"score {moment.score:.3f}")
    parts.append(_frames(times_s))
    if moment.recorded_at:
        parts.append(f"recorded {moment.recorded_at.replace('T', ' ')}")
    if moment.found_by not in (("picture",), ("palace",)):
        parts.append(f"by {' and '.join(moment.found_by)}")
    if moment.text:
        parts.append(f'"{" ".join(moment.text.split())}"')
    return "  ".join(parts)


def _frames(times_s: list[float]) -> str:
    from vidloci.core import clock

    rounded = (divmod(round(time_s * 10), 10) for time_s in times_s)
    times = ", ".join(f"{clock(seconds)}.{tenths}" for seconds, tenths in rounded)
    return f"frames at {times}" if len(times_s) > 1 else f"frame at {times}"
