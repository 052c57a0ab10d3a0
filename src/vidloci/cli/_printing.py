"""Results as text for people, or as JSON for programs."""

import json
import logging
from collections.abc import Iterable
from typing import Any

import vidloci

log = logging.getLogger("vidloci")  # importing core's would slow the start of every command


def print_json(content: Any) -> None:
    print(json.dumps(content))


def print_search(found: "vidloci.SearchResult", with_videos: bool) -> None:
    for frame in found.frames:
        print(f"{_moment(frame.time_s)}  score {frame.score:.3f}" + f"  {frame.video}" * with_videos)
    _print_confidence(found)


def print_answer(answer: "vidloci.Answer") -> None:
    if answer.status == "unparsed":
        print(f"No answer could be read from the reply: {answer.reply!r}")
    else:
        print(answer.answer)
    for time_s in answer.shown:
        print(f"Evidence: {_moment(time_s)}")
    for node in answer.support:
        spans = ", ".join(f"{start_s:.0f}-{end_s:.0f} s" for start_s, end_s in node.spans)
        print(f"Evidence: {node.kind} {node.id}, {node.name}" + f": {spans}" * bool(spans))
    _print_confidence(answer.search)


def print_palace(palace: "vidloci.Palace") -> None:
    for room in palace.rooms:
        print(room.name)
        for zone in (zone for zone in palace.zones if zone.room == room.id):
            handled = dict.fromkeys(
                each.object for each in palace.interactions if each.zone == zone.id and each.is_likely
            )
            seconds = sum(end_s - start_s for start_s, end_s in zone.visits)
            print(f"  {zone.name}, {seconds:.0f} s" + f": {', '.join(handled)}" * bool(handled))


def print_metrics(metrics: dict[str, Any]) -> None:
    from vidloci.evaluation import metrics_tables

    for number, table in enumerate(metrics_tables(metrics)):
        rows = table.texts()
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = ["  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows]
        print(*[""] * bool(number), *lines, *table.notes, sep="\n")


def print_notes(table: "vidloci.Table") -> None:
    for note in table.notes:
        log.info("%s", note)


def print_counts(counts: dict[str, int]) -> None:
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))


def print_unreadable(causes: Iterable[str]) -> None:
    for cause in causes:
        log.warning("Left out: %s", cause)


def size(count_bytes: int) -> str:
    return f"{count_bytes / 1e6:,.1f} MB"


def _print_confidence(found: "vidloci.SearchResult") -> None:
    if found.confidence is not None:
        verdict = ": probably not in this video" if found.is_doubtful else ""
        print(f"Confidence that the video shows it: {found.confidence:.0%}{verdict}")
    for note in found.notes:
        print(f"Note: {note}")


def _moment(time_s: float) -> str:
    minutes, tenths = divmod(round(time_s * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f} ({time_s:.2f} s)"
