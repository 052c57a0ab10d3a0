"""Layer 1 (VideoMindPalace, section 3.1): who handled which thing, when and how.

`InteractionLayer.find_segments` finds each interaction's time and type, by two witnesses.
`InteractionLayer.record` identifies its object and adds the spatial relations of section 8.2.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from vidloci.core import Floats, Indices, PalaceConfig
from vidloci.data import Tracklet, read_tracklets
from vidloci.models import Models
from vidloci.palace._graph import Action, Id, Interaction, Side, Thing
from vidloci.palace.build._action_head import load_action_head
from vidloci.palace.build._agreement import Agreement
from vidloci.palace.build._hands import WEARER
from vidloci.palace.build._moves import moves_of
from vidloci.palace.build._objects import Gallery, Track, describe_things, stands_alone
from vidloci.palace.build._sampling import Sampling, thing_words
from vidloci.palace.build._segments import Segment
from vidloci.palace.build._small_captions import SmallCaptioner
from vidloci.palace.build._sparse_detector import SparseDetector

_AMEGO_VIEWS = 3  # of each imported tracklet, to name it by
_EPIC_WIDTH = 456


@dataclass
class Findings:
    """What the first layer has found in a recording."""

    things: dict[Id, Thing] = field(default_factory=dict)
    interactions: list[Interaction] = field(default_factory=list)
    embeddings: dict[tuple[str, float], Floats] = field(default_factory=dict)
    """Of what was handled, by each interaction's object and start."""
    actions: list[Action] = field(default_factory=list)

    def add(self, thing: Thing) -> None:
        known = self.things.get(thing.id, Thing(id=thing.id, name=thing.name))
        joined = {"sightings": known.sightings + thing.sightings, "moves": known.moves + thing.moves}
        self.things[thing.id] = known.model_copy(update=joined)


class InteractionLayer:
    """Builds layer 1 of one recording. It reads the user's files first, so a bad one is reported early."""

    def __init__(self, sampling: Sampling, models: Models, config: PalaceConfig) -> None:
        self._sampling = sampling
        self._encoder = models.encoder
        self._config = config
        self._findings = Findings()
        self._gallery = Gallery()
        self._words = thing_words(config.vocabulary)
        self._head = load_action_head(config.actions, models.encoder)
        self._imported = _imported_tracklets(sampling, config)
        self.looks = SparseDetector(sampling, models, self._words, config, self._gallery)

    def find_segments(self, zones: Indices, captioner: SmallCaptioner) -> list[Segment]:
        """Find the interactions that the small captioner and the encoder agree on."""
        if self._imported is not None:
            return []
        boxes: dict[str, Any] = {WEARER: None} if self.looks.is_worn else self.looks.people_boxes()
        if not boxes:
            return []
        anyones = {frame: box for own in boxes.values() for frame, box in (own or {}).items()}
        captions = captioner.of_glances(self._sampling.glances(anyones), self._words)
        segments: list[Segment] = []
        for subject, own in boxes.items():
            glances = self._sampling.glances(own)
            agreement = Agreement(
                subject, glances, captions, self._words, self._head, self._encoder, self._config
            )
            segments += agreement.segments(zones)
        return segments

    def record(self, segments: Sequence[Segment], zones: Indices, zone_ids: Sequence[Id]) -> Findings:
        """Look at the things, and give them with the segments. Imported tracklets replace those."""

        def zone_of(first: int, last: int) -> Id:
            return zone_ids[int(np.bincount(zones[first : last + 1]).argmax())]

        if self._imported is not None:
            segments = self._named(self._imported)
        segments = sorted(segments, key=lambda segment: segment.first)
        ids = self.looks.people | self.looks.things(segments, zones)
        for thing in describe_things(ids, self._sampling, zone_of).values():
            self._findings.add(thing)
        held: dict[tuple[str, str], list[Segment]] = defaultdict(list)
        for segment in self._believed(segments, zones):
            zone = zone_of(segment.first, segment.last)
            if segment.thing is None:
                self._add_action(segment, zone)
            else:
                object_id = segment.object_id or self._object_id(segment, ids)
                self._add_interaction(segment, zone, object_id)
                held[object_id, segment.thing].append(segment)
        for (object_id, name), own in held.items():
            is_carried = not stands_alone(name) and all(segment.is_whole for segment in own)
            moves = tuple(moves_of(own, self._sampling, zone_of)) if is_carried else ()
            self._findings.add(Thing(id=object_id, name=name, moves=moves))
        return self._findings

    def _believed(self, segments: Sequence[Segment], zones: Indices) -> list[Segment]:
        # Both witnesses were asked about hands, so they are not believed in a zone where none was found.
        empty = self.looks.zones_without_hands(zones)

        def is_doubted(segment: Segment) -> bool:
            return not segment.is_whole and segment.subject == WEARER and zones[segment.best] in empty

        return [segment for segment in segments if not is_doubted(segment)]

    def _add_action(self, segment: Segment, zone: Id) -> None:
        start_s, end_s = self._sampling.span(segment.first, segment.last)
        action = Action(
            zone=zone,
            start_s=start_s,
            end_s=end_s,
            subject=segment.subject,
            verb=segment.verb,
        )
        self._findings.actions.append(action)

    def _add_interaction(self, segment: Segment, zone: Id, object_id: Id) -> None:
        start_s, end_s = self._sampling.span(segment.first, segment.last)
        interaction = Interaction(
            zone=zone,
            start_s=start_s,
            end_s=end_s,
            subject=segment.subject,
            verb=segment.verb,
            object=str(segment.thing),
            object_id=object_id,
            side=self.looks.side(segment),
            caption=segment.caption,
        )
        self._findings.interactions.append(interaction)
        self._findings.embeddings[interaction.object, start_s] = segment.embedding

    def _object_id(self, segment: Segment, ids: dict[Track, str]) -> str:
        # A crop shows too much else to tell two things of one name apart, so only the detector does.
        for track, object_id in ids.items():
            if track.name == segment.thing and any(map(segment.holds, track.boxes)):
                return object_id
        return self._gallery.likeliest(str(segment.thing), segment.embedding)

    def _named(self, tracklets: Sequence[Tracklet]) -> list[Segment]:
        """AMEGO gives no names, so each of its objects is named from all the views of it."""
        if not tracklets:
            return []
        edges_s = self._sampling.edges_s[1:-1]
        frames = [np.searchsorted(edges_s, each.times_s, side="right").tolist() for each in tracklets]
        crops = [
            (own[n], tuple(each.corners[n].clip(0, 1).round(3).tolist()))
            for each, own in zip(tracklets, frames, strict=True)
            for n in np.linspace(0, len(own) - 1, _AMEGO_VIEWS + 2)[1:-1].astype(int)
        ]
        embeddings, logits = self.looks.classify(crops)
        instances = np.repeat([each.instance for each in tracklets], _AMEGO_VIEWS)
        segments = []
        for each, own, embedding in zip(tracklets, frames, embeddings[::_AMEGO_VIEWS], strict=True):
            name = self._words[logits[instances == each.instance].mean(0).argmax()]
            segment = Segment(WEARER, name, min(own), max(own), own[len(own) // 2], embedding)
            segments.append(
                replace(segment, side=cast(Side, each.side), object_id=f"{name} #{each.instance}")
            )
        return segments


def _imported_tracklets(sampling: Sampling, config: PalaceConfig) -> Sequence[Tracklet] | None:
    if not config.tracklets:
        return None
    width = config.tracklets_width or _EPIC_WIDTH
    size = width, width / sampling.aspect
    fps = config.tracklets_fps or sampling.frames.fps
    return read_tracklets(Path(config.tracklets), fps, size, sampling.frames.duration_s)
