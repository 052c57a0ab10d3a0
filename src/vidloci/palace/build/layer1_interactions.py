"""Layer 1 (VideoMindPalace, section 3.1): who handled which thing, when and how.

`InteractionLayer.find_segments` finds each interaction's time and type. `InteractionLayer.record` identifies
its object and adds the spatial relations of section 8.2.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

import numpy as np

from vidloci.core import Floats, Indices, PalaceConfig
from vidloci.data import Tracklet, read_tracklets
from vidloci.models import Models
from vidloci.palace._graph import Action, Id, Interaction, Side, Thing
from vidloci.palace.build._action_head import Lexicon, load_action_head
from vidloci.palace.build._hands import WEARER
from vidloci.palace.build._moves import moves_of
from vidloci.palace.build._objects import Gallery, Track, describe_things, stands_alone
from vidloci.palace.build._sampling import FramePairs, Sampling, thing_words
from vidloci.palace.build._segments import Segment, Segmenter
from vidloci.palace.build._sparse_detector import SparseDetector

_AMEGO_VIEWS = 3  # of each imported tracklet, to name it by
_EPIC_WIDTH = 456


@dataclass
class Findings:
    """What the first layer has found so far, in one recording or in several."""

    gallery: Gallery
    things: dict[Id, Thing] = field(default_factory=dict)
    interactions: list[Interaction] = field(default_factory=list)
    embeddings: list[Floats] = field(default_factory=list)
    """Of what was handled in each interaction."""
    actions: list[Action] = field(default_factory=list)

    def add(self, thing: Thing) -> None:
        known = self.things.get(thing.id, Thing(id=thing.id, name=thing.name))
        joined = {"sightings": known.sightings + thing.sightings, "moves": known.moves + thing.moves}
        self.things[thing.id] = known.model_copy(update=joined)


class InteractionLayer:
    """Builds layer 1 of one recording. It reads the user's files first, so a bad one is reported early."""

    def __init__(self, sampling: Sampling, models: Models, config: PalaceConfig, findings: Findings) -> None:
        self._sampling = sampling
        self._encoder = models.encoder
        self._config = config
        self._findings = findings
        self._words = thing_words(config.vocabulary)
        self._head = load_action_head(config.actions, models.encoder)
        self._imported = _imported_tracklets(sampling, config)
        self.looks = SparseDetector(sampling, models, self._words, config, findings.gallery)

    def find_segments(self, zones: Indices) -> list[Segment]:
        """Find the interactions, given each frame's zone."""
        glances = self._sampling.glances
        if self._imported is not None:
            return list(map(self._spells_of(WEARER, glances()).with_verb, self._named(self._imported)))
        if self.looks.is_worn:
            return self._spells_of(WEARER, glances()).find(self._words, zones)
        people = (self._spells_of(person, glances(own)) for person, own in self.looks.people_boxes().items())
        return [segment for person in people for segment in person.find(self._words, zones)]

    def record(self, segments: Sequence[Segment], zones: Indices, zone_ids: Sequence[Id]) -> None:
        """Look at the things, and add them and the segments to the findings."""

        def zone_of(first: int, last: int) -> Id:
            return zone_ids[int(np.bincount(zones[first : last + 1]).argmax())]

        tuning = self._config.tuning
        segments = sorted(segments, key=lambda segment: (segment.first, -(segment.confidence or 0)))
        ids = self.looks.people | self.looks.things(segments, zones)
        for thing in describe_things(ids, self._sampling, zone_of, tuning).values():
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
            moves = () if stands_alone(name) else tuple(moves_of(own, self._sampling, zone_of, tuning))
            self._findings.add(Thing(id=object_id, name=name, moves=moves))

    def _spells_of(self, subject: str, glances: FramePairs) -> Segmenter:
        things = Lexicon.of_things(self._words, self._encoder)
        verbs = Lexicon.of_verbs(self._encoder)
        rooms = Lexicon.of_rooms(self._encoder)
        chances = self._head.chances(glances, things, verbs, rooms, self._config.tuning)
        return Segmenter(subject, glances, chances, verbs.words, self._config)

    def _believed(self, segments: Sequence[Segment], zones: Indices) -> list[Segment]:
        # The head has only seen hands at work, so it is not believed in a zone where none was found.
        empty = self.looks.zones_without_hands(zones)

        def is_doubted(segment: Segment) -> bool:
            is_the_heads = segment.confidence is not None
            return is_the_heads and segment.subject == WEARER and zones[segment.best] in empty

        return [segment for segment in segments if not is_doubted(segment)]

    def _add_action(self, segment: Segment, zone: Id) -> None:
        start_s, end_s = self._sampling.span(segment.first, segment.last)
        action = Action(
            zone=zone,
            start_s=start_s,
            end_s=end_s,
            subject=segment.subject,
            verb=segment.verb,
            confidence=segment.verb_confidence,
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
            confidence=segment.confidence,
            verb_confidence=segment.verb_confidence,
        )
        self._findings.interactions.append(interaction)
        self._findings.embeddings.append(segment.embedding)

    def _object_id(self, segment: Segment, ids: dict[Track, str]) -> str:
        # A crop shows too much else to tell two things of one name apart, so only the detector does.
        for track, object_id in ids.items():
            if track.name == segment.thing and any(map(segment.holds, track.boxes)):
                return object_id
        return self._findings.gallery.likeliest(str(segment.thing), segment.embedding)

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
