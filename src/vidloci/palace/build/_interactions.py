"""Layer 1: the things in view, and who handled which, when and how."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, cast

import numpy as np

from vidloci.core import Corners, Floats, Indices, PalaceConfig
from vidloci.data import read_tracklets
from vidloci.models import PERSON, Box, Models
from vidloci.palace._graph import Action, Id, Interaction, Move, Side, Thing
from vidloci.palace.build._action_head import Lexicon, load_action_head
from vidloci.palace.build._hands import (
    WEARER,
    is_an_arm,
    is_first_person,
    own_hands,
    side_holding,
    without_double_people,
)
from vidloci.palace.build._objects import STANDS_ALONE, Gallery, Track, describe_things, follow_looks
from vidloci.palace.build._sampling import Glances, Sampling, thing_words, zero_shot_logits
from vidloci.palace.build._spells import Spell, Spells

_ALONE = "a photo of a {}."
_AGREEING_RANK = 2
_PROBES = 5  # frames from which the view is told
_PAUSE_S = 10.0  # a thing that is out of hand for less may only have been out of view
_AMEGO_VIEWS = 3  # of each imported tracklet, to name it by
_EPIC_WIDTH = 456


@dataclass
class Findings:
    """What the first layer has found so far, in one recording or in several."""

    gallery: Gallery = field(default_factory=Gallery)
    things: dict[Id, Thing] = field(default_factory=dict)
    interactions: list[Interaction] = field(default_factory=list)
    embeddings: list[Floats] = field(default_factory=list)
    """Of what was handled in each interaction."""
    actions: list[Action] = field(default_factory=list)

    def add(self, thing: Thing) -> None:
        known = self.things.get(thing.id, Thing(id=thing.id, name=thing.name))
        joined = {"sightings": known.sightings + thing.sightings, "moves": known.moves + thing.moves}
        self.things[thing.id] = known.model_copy(update=joined)


class FirstLayer:
    """Of one recording. Making it reads the user's files, so a bad one is reported before the long work."""

    def __init__(self, sampling: Sampling, models: Models, config: PalaceConfig, findings: Findings) -> None:
        self._sampling = sampling
        self._models = models
        self._config = config
        self._findings = findings
        self._words = thing_words(config.vocabulary)
        self._head = load_action_head(config.actions, models.encoder)
        self._looks: dict[int, list[Box]] = {}
        self._imported = None
        if config.tracklets:
            width = config.tracklets_width or _EPIC_WIDTH
            size = width, width / sampling.aspect
            fps = config.tracklets_fps or sampling.frames.fps
            self._imported = read_tracklets(Path(config.tracklets), fps, size, sampling.frames.duration_s)

    def find_spells(self, zones: Indices) -> list[Spell]:
        """`zones` has each frame's."""
        if self._imported is not None:
            wearer = self._spells_of(WEARER, self._sampling.glances())
            return list(map(wearer.with_verb, self._name_imported()))
        if self.is_worn:
            return self._spells_of(WEARER, self._sampling.glances()).find(self._words, zones)
        crops: dict[str, dict[int, Corners]] = defaultdict(dict)
        for track, person in self._people.items():
            crops[person] |= {frame: box.corners for frame, box in track.boxes.items() if frame % 2 == 0}
        people = (self._spells_of(person, self._sampling.glances(own)) for person, own in crops.items())
        return [spell for person in people for spell in person.find(self._words, zones)]

    def record(self, spells: Sequence[Spell], zones: Indices, zone_ids: Sequence[Id]) -> None:
        """Look at the things, and add them and the spells to the findings."""

        def zone_of(first: int, last: int) -> Id:
            return zone_ids[int(np.bincount(zones[first : last + 1]).argmax())]

        findings = self._findings
        spells = sorted(spells, key=lambda spell: (spell.first, -(spell.confidence or 0)))
        ids = self._people
        self._look(self._worth_a_look(spells, zones))
        spells = self._with_hands(spells, zones)
        ids = ids | self._identify([each for each in follow_looks(self._looks) if each.name != PERSON])
        for thing in describe_things(ids, self._sampling, zone_of).values():
            findings.add(thing)
        held: dict[tuple[str, str], list[Spell]] = defaultdict(list)
        for spell in spells:
            start_s, end_s = self._sampling.span(spell.first, spell.last)
            shared = {"zone": zone_of(spell.first, spell.last), "start_s": start_s, "end_s": end_s}
            shared |= {"subject": spell.subject, "verb": spell.verb}
            if spell.thing is None:
                findings.actions.append(Action.model_validate(shared | {"confidence": spell.verb_confidence}))
                continue
            object_id = spell.object_id or self._object_id(spell, ids)
            held[object_id, spell.thing].append(spell)
            named = {
                "object": spell.thing,
                "object_id": object_id,
                "side": self._side(spell),
                "caption": spell.caption,
            }
            sure = {"confidence": spell.confidence, "verb_confidence": spell.verb_confidence}
            findings.interactions.append(Interaction.model_validate(shared | named | sure))
            findings.embeddings.append(spell.embedding)
        for (object_id, name), own in held.items():
            moves = [
                self._move(kind, frame, best, zone_of(best, best))
                for kind, frame, best in self._hand_overs(own)
            ]
            findings.add(Thing(id=object_id, name=name, moves=() if name in STANDS_ALONE else tuple(moves)))

    @cached_property
    def is_worn(self) -> bool:
        if self._config.view != "auto":
            return self._config.view == "first_person"
        glances = np.arange(0, len(self._sampling.times_s), 2)
        probes = [int(part[len(part) // 2]) for part in np.array_split(glances, min(_PROBES, len(glances)))]
        self._look(probes)
        return is_first_person([self._looks[frame] for frame in probes])

    @cached_property
    def _people(self) -> dict[Track, str]:
        """Where they are the subjects, they are followed through every glance."""
        if self.is_worn:
            return {}
        self._look(range(0, len(self._sampling.times_s), 2))
        people = (each for each in follow_looks(self._looks) if each.name == PERSON)
        return self._identify([each for each in people if not is_an_arm(each, self._looks)])

    def _spells_of(self, subject: str, glances: Glances) -> Spells:
        things = Lexicon.of_things(self._words, self._models.encoder)
        verbs = Lexicon.of_verbs(self._models.encoder)
        chances = self._head.chances(glances, things, verbs, Lexicon.of_rooms(self._models.encoder))
        return Spells(subject, glances, chances, verbs.words, self._config)

    def _look(self, frames: Sequence[int]) -> None:
        boxes = self._sampling.boxes(self._models, self._config.detector, self._words, frames)
        self._looks |= dict(zip(frames, map(without_double_people, boxes), strict=True))

    def _worth_a_look(self, spells: Sequence[Spell], zones: Indices) -> list[int]:
        """In each `palace.detect_every_s`, two frames: the end of a spell, or else the middle of a visit."""
        times_s = self._sampling.times_s
        if not self._config.detect_every_s:
            return list(range(len(times_s)))
        if not self.is_worn:
            return []
        visits = np.split(np.arange(len(zones)), np.flatnonzero(np.diff(zones)) + 1)
        ends = [
            spell.last for spell in sorted(spells, key=lambda each: each.first - each.last) if spell.thing
        ]
        chosen: dict[int, int] = {}
        for frame in ends + [int(visit[len(visit) // 2]) for visit in sorted(visits, key=len, reverse=True)]:
            chosen.setdefault(int(times_s[frame] / self._config.detect_every_s), frame)
        return sorted({frame for last in chosen.values() for frame in (max(last - 1, 0), last)})

    def _with_hands(self, spells: Sequence[Spell], zones: Indices) -> list[Spell]:
        """The head has only seen hands at work, so it is not believed in a zone where none was found."""
        looked_at = {zones[frame] for frame in self._looks}
        with_hands = {zones[frame] for frame, boxes in self._looks.items() if own_hands(boxes)}
        empty = looked_at - with_hands if with_hands else set(zones)
        by_head = [spell.subject == WEARER and spell.confidence is not None for spell in spells]
        return [
            spell
            for spell, own in zip(spells, by_head, strict=True)
            if not (own and zones[spell.best] in empty)
        ]

    def _classify(self, crops: Sequence[tuple[int, Corners]]) -> tuple[Floats, Floats]:
        """Each crop's embedding, and its logit for each word."""
        embeddings = self._sampling.embed(crops)
        return embeddings, zero_shot_logits(self._models.encoder, embeddings, _ALONE, self._words)

    def _identify(self, tracks: list[Track]) -> dict[Track, str]:
        """An id for each track whose name the encoder also puts among its first few."""
        if not tracks:
            return {}
        ids = {}
        embeddings, logits = self._classify([each.clearest for each in tracks])
        for track, embedding, ranked in zip(tracks, embeddings, np.argsort(-logits), strict=True):
            likeliest = [self._words[n] for n in ranked[:_AGREEING_RANK]]
            if track.name in likeliest or track.name not in self._words:
                times_s = {self._sampling.on_clock(self._sampling.times_s[frame]) for frame in track.boxes}
                ids[track] = self._findings.gallery.identify(track.name, embedding, times_s)
        return ids

    def _object_id(self, spell: Spell, ids: dict[Track, str]) -> str:
        """A crop shows too much else to tell two things of one name apart, so only the detector does."""
        for track, object_id in ids.items():
            if track.name == spell.thing and any(spell.first <= frame <= spell.last for frame in track.boxes):
                return object_id
        return self._findings.gallery.likeliest(str(spell.thing), spell.embedding)

    def _side(self, spell: Spell) -> Side | None:
        if spell.side or spell.subject != WEARER:
            return spell.side
        looks = (boxes for frame, boxes in self._looks.items() if spell.first <= frame <= spell.last)
        return side_holding(str(spell.thing), looks)

    def _hand_overs(
        self, spells: Sequence[Spell]
    ) -> Iterator[tuple[Literal["picked up", "put down"], int, int]]:
        """From one thing's spells, in order: each move's kind, the frame after it, and its best frame."""
        edges_s = self._sampling.edges_s
        free_from_s = [-_PAUSE_S / 2, *(edges_s[spell.last + 1] for spell in spells)]
        free_until_s = [*(edges_s[spell.first] for spell in spells), edges_s[-1] + _PAUSE_S / 2]
        is_free = np.subtract(free_until_s, free_from_s) >= _PAUSE_S
        for n, spell in enumerate(spells):
            if is_free[n] and spell.starts_clearly:
                yield "picked up", spell.first, min(spell.best, spell.first + 2)
            if is_free[n + 1] and spell.ends_clearly:
                yield "put down", spell.last + 1, max(spell.best, spell.last - 3)

    def _move(self, kind: Literal["picked up", "put down"], edge: int, best: int, zone: Id) -> Move:
        start_s, end_s = self._sampling.span(edge - 1, edge)
        frame_s = self._sampling.on_clock(self._sampling.times_s[best])
        return Move(kind=kind, zone=zone, start_s=start_s, end_s=end_s, frame_s=frame_s)

    def _name_imported(self) -> list[Spell]:
        """AMEGO gives no names, so each of its objects is named from all the views of it."""
        if not self._imported:
            return []
        edges_s = self._sampling.edges_s[1:-1]
        frames = [np.searchsorted(edges_s, each.times_s, side="right").tolist() for each in self._imported]
        crops = [
            (own[n], tuple(each.corners[n].clip(0, 1).round(3).tolist()))
            for each, own in zip(self._imported, frames, strict=True)
            for n in np.linspace(0, len(own) - 1, _AMEGO_VIEWS + 2)[1:-1].astype(int)
        ]
        embeddings, logits = self._classify(crops)
        instances = np.repeat([each.instance for each in self._imported], _AMEGO_VIEWS)
        spells = []
        for each, own, embedding in zip(self._imported, frames, embeddings[::_AMEGO_VIEWS], strict=True):
            name = self._words[logits[instances == each.instance].mean(0).argmax()]
            spell = Spell(WEARER, name, min(own), max(own), own[len(own) // 2], embedding)
            spells.append(replace(spell, side=cast(Side, each.side), object_id=f"{name} #{each.instance}"))
        return spells
