"""Some recordings' part of a palace, as its page shows it. Times are on each recording's own clock."""

from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from vidloci.palace import UNKNOWN_VERB, Interaction, Palace, Visit, Zone, pruned, story_of, with_parts
from vidloci.report import draw_map

_PUT_DOWN_WITHIN_S = 5.0  # of when a thing was last seen
_MOST_PICTURES = 4  # of one visit


class PalaceView:
    def __init__(self, whole: Palace, videos: Collection[str]) -> None:
        self._whole = whole
        self._videos = [part.video for part in whole.recordings if part.video in videos]
        self._palace = with_parts(whole, {part: part for part in whole.recordings if part.video in videos})
        self._numbers = {id(each): number for number, each in enumerate(whole.interactions)}

    def describe(self) -> dict[str, Any]:
        palace = self._palace
        names = {thing.name for thing in palace.objects}
        names |= {each.object for each in palace.interactions if each.is_likely}
        # Only a recording's own view has the positions from its poses.
        drawn = pruned(palace.of_recording(*self._videos)) if len(self._videos) == 1 else palace
        visits = [self._visit(each) for each in story_of(self._whole)]
        return {
            "videos": self._videos,
            "drawing": asdict(draw_map(drawn)),
            "rooms": [
                {"key": str(each.id), "name": each.name, "is_named": each.is_named} for each in palace.rooms
            ],
            "zones": [self._zone(zone) for zone in palace.zones if zone.visits],
            "things": list(filter(None, map(self._thing, sorted(names, key=str.casefold)))),
            "story": [visit for visit in visits if visit["moment"]["video"] in self._videos],
        }

    def _zone(self, zone: Zone) -> dict[str, Any]:
        longest = max(zone.visits, key=lambda visit: visit[1] - visit[0])
        return {
            "key": str(zone.id),
            "name": zone.name,
            "is_named": zone.is_named,
            "room": str(zone.room),
            "visits": len(zone.visits),
            "seconds": sum(end_s - start_s for start_s, end_s in zone.visits),
            "moment": _moment(self._palace, *longest),
        }

    def _thing(self, name: str) -> dict[str, Any] | None:
        """Describe a thing by the lookup that answers "where is it?", so that the two agree."""
        seen = self._palace.last_seen(name)
        if seen is None:
            return None
        moves = (move for thing in self._palace.objects if thing.name == name for move in thing.moves)
        puts = [move for move in moves if move.kind == "put down" and move.zone == seen.zone.id]
        put = next((move for move in puts if abs(move.end_s - seen.end_s) <= _PUT_DOWN_WITHIN_S), None)
        return {
            "key": name,
            "name": name,
            "zone": str(seen.zone.id),
            "how": "put down" if put else "seen",
            "relations": seen.relations,
            "moment": _moment(self._palace, seen.start_s, seen.end_s, put.frame_s if put else None),
        }

    def _visit(self, visit: Visit) -> dict[str, Any]:
        whole = self._whole
        pictured = visit.pictured(_MOST_PICTURES)
        return {
            "zone": str(visit.zone.id),
            "moment": _moment(whole, visit.start_s, visit.end_s),
            "pictures": [_moment(whole, *each) for each in pictured],
            "interactions": list(map(self._interaction, visit.interactions)),
            "actions": [{"verb": each.verb, "moment": _moment(whole, *each.span)} for each in visit.actions],
        }

    def _interaction(self, act: Interaction) -> dict[str, Any]:
        return {
            "key": str(self._numbers[id(act)]),
            "verb": "" if act.verb == UNKNOWN_VERB else act.verb,
            "name": act.object,
            "caption": act.caption,
            "moment": _moment(self._whole, *act.span),
        }


def _moment(palace: Palace, start_s: float, end_s: float, frame_s: float | None = None) -> dict[str, Any]:
    part = palace.recording_at(start_s) or palace.recordings[0]
    times_s = {
        "start_s": start_s,
        "end_s": end_s,
        "frame_s": (start_s + end_s) / 2 if frame_s is None else frame_s,
    }
    return {"video": part.video} | {name: max(0, time_s - part.start_s) for name, time_s in times_s.items()}
