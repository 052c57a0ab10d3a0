"""Results as text for people, or as JSON for programs."""

import json
from typing import Any

import vidloci

_DOUBTFUL = 0.4


def print_json(content: Any) -> None:
    print(json.dumps(content))


def print_search(found: "vidloci.SearchResult") -> None:
    for frame in found.frames:
        print(f"{_moment(frame.time_s)}  score {frame.score:.3f}")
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
            handled = dict.fromkeys(each.object for each in palace.interactions if each.zone == zone.id)
            seconds = sum(end_s - start_s for start_s, end_s in zone.visits)
            print(f"  {zone.name}, {seconds:.0f} s" + f": {', '.join(handled)}" * bool(handled))


def print_metrics(metrics: dict[str, Any]) -> None:
    columns = ["questions", "accuracy", *(key for key in metrics if key.startswith("hit@"))]
    rows = {"all": metrics, **metrics["categories"]}
    width = max(map(len, rows))
    print(" " * width, *(f"{column:>9}" for column in columns))
    for name, row in rows.items():
        cells = ("-" if row[column] is None else f"{round(row[column], 1):g}" for column in columns)
        print(name.ljust(width), *(f"{cell:>9}" for cell in cells))
    print(f"{metrics['unparsed']} unparsed and {metrics['failed']} failed, counted as wrong")


def size(count_bytes: int) -> str:
    return f"{count_bytes / 1e6:,.1f} MB"


def _print_confidence(found: "vidloci.SearchResult") -> None:
    if found.confidence is not None:
        verdict = ": probably not in this video" if found.confidence < _DOUBTFUL else ""
        print(f"Confidence that the video shows it: {found.confidence:.0%}{verdict}")
    for note in found.notes:
        print(f"Note: {note}")


def _moment(time_s: float) -> str:
    minutes, tenths = divmod(round(time_s * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f} ({time_s:.2f} s)"
