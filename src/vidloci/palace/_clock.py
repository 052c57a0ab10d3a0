"""A palace's recordings follow each other on one clock. Move them along it, or take some out."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from vidloci.palace._graph import Graph, Part
from vidloci.palace._marks import corrections_of, marks_of, sealed
from vidloci.palace._nodes import AnyGraph, changed, pruned, with_each_claim, with_recordings_named


def end_to_end(parts: Iterable[Part]) -> list[Part]:
    placed: list[Part] = []
    for part in parts:
        start_s = placed[-1].end_s if placed else 0.0
        placed.append(changed(part, start_s=start_s, end_s=round(start_s + part.duration_s, 2)))
    return placed


def moved(graph: AnyGraph, new_parts: Mapping[Part, Part]) -> AnyGraph:
    """Put each of these parts where its new one lies. What happened in the others is dropped."""
    parts = graph.parts

    def shifted(*times_s: float) -> tuple[float, ...]:
        """Give the new times, or none if the first lies in a part that is dropped."""
        old = graph.recording_at(times_s[0]) or parts[0]
        new = new_parts.get(old)
        return tuple(round(time_s - old.start_s + new.start_s, 2) for time_s in times_s) if new else ()

    def claim(node: Any) -> Any:
        names = [name for name in ("start_s", "end_s", "frame_s") if hasattr(node, name)]
        times_s = shifted(*(getattr(node, name) for name in names))
        return changed(node, **dict(zip(names, times_s, strict=True))) if times_s else None

    zones = (
        changed(zone, visits=tuple(filter(None, (shifted(*visit) for visit in zone.visits))))
        for zone in graph.zones
    )
    fields: dict[str, Any] = {"video": None, "content": None, "recipe": None, "zones": tuple(zones)}
    fields["recordings"] = tuple(sorted(new_parts.values(), key=lambda part: part.start_s))
    fields["duration_s"] = max((part.end_s for part in new_parts.values()), default=0.0)
    if marks := marks_of(graph):
        spans = ((mark, shifted(*mark.span)) for mark in marks.marks)
        kept = sorted(mark._replace(start_s=span[0], end_s=span[1]) for mark, span in spans if span)
        fields["as_mapped"] = changed(marks, marks=kept).packed()
    return with_recordings_named(changed(with_each_claim(graph, claim), **fields))


def with_parts(graph: AnyGraph, new_parts: Mapping[Part, Part]) -> AnyGraph:
    """Keep only these parts, in this order, and with their new names."""
    placed = dict(zip(new_parts, end_to_end(new_parts.values()), strict=True))
    if len(new_parts) == len(graph.parts):
        return moved(graph, placed)
    result = moved(sealed(graph, corrections_of(graph)), placed)
    return sealed(pruned(result), corrections_of(result))


def on_clock_of(graph: AnyGraph, other: Graph) -> AnyGraph:
    """Put the recordings that the two have in common where the other has them."""
    by_name = {part.video: part for part in other.parts}
    return moved(graph, {part: by_name[part.video] for part in graph.parts if part.video in by_name})


def alone(graph: AnyGraph, part: Part) -> AnyGraph:
    """Give one recording's view, on its own clock. It lists all the zones, and has its own positions."""
    (first,) = end_to_end([part])
    view = moved(changed(graph, checksum=None, sources=()), {part: first})
    positions = {each.zone: each.position for each in view.episodes}
    zones = view.zones
    if any(positions.values()):
        zones = tuple(changed(zone, position=positions.get(zone.id)) for zone in zones)
    own = {"video": Path(part.video).name, "content": part.content, "recipe": part.recipe}
    return with_recordings_named(changed(view, recordings=(), zones=zones, **own))


class Views(Mapping[Path, AnyGraph]):
    """Holds the views of a graph's recordings by their files. Each is made when it is first asked for."""

    def __init__(self, graph: AnyGraph, parts: Mapping[Path, Part]) -> None:
        self._graph = graph
        self._parts = parts
        self._made: dict[Path, AnyGraph] = {}

    def __getitem__(self, video: Path) -> AnyGraph:
        if video not in self._made:
            self._made[video] = alone(self._graph, self._parts[video])
        return self._made[video]

    def __contains__(self, video: object) -> bool:
        return video in self._parts

    def __iter__(self) -> Iterator[Path]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)
