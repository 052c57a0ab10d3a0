"""Layer 1: who handled which thing, when and how."""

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
from vidloci.palace.build._looking import Looks
from vidloci.palace.build._moves import moves_of
from vidloci.palace.build._objects import Gallery, Track, describe_things, stands_alone
from vidloci.palace.build._sampling import Glances, Sampling, thing_words
from vidloci.palace.build._spells import Spell, Spells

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


class FirstLayer:
    """Of one recording. Making it reads the user's files, so a bad one is reported before the long work."""

    def __init__(self, sampling: Sampling, models: Models, config: PalaceConfig, findings: Findings) -> None:
        self._sampling = sampling
        self._encoder = models.encoder
        self._config = config
        self._findings = findings
        self._words = thing_words(config.vocabulary)
        self._head = load_action_head(config.actions, models.encoder)
        self._imported = _imported_tracklets(sampling, config)
        self.looks = Looks(sampling, models, self._words, config, findings.gallery)

    def find_spells(self, zones: Indices) -> list[Spell]:
        """`zones` has each frame's."""
        glances = self._sampling.glances
        if self._imported is not None:
            return list(map(self._spells_of(WEARER, glances()).with_verb, self._named(self._imported)))
        if self.looks.is_worn:
            return self._spells_of(WEARER, glances()).find(self._words, zones)
        people = (self._spells_of(person, glances(own)) for person, own in self.looks.people_boxes().items())
        return [spell for person in people for spell in person.find(self._words, zones)]

    def record(self, spells: Sequence[Spell], zones: Indices, zone_ids: Sequence[Id]) -> None:
        """Look at the things, and add them and the spells to the findings."""

        def zone_of(first: int, last: int) -> Id:
            return zone_ids[int(np.bincount(zones[first : last + 1]).argmax())]

        tuning = self._config.tuning
        spells = sorted(spells, key=lambda spell: (spell.first, -(spell.confidence or 0)))
        ids = self.looks.people | self.looks.things(spells, zones)
        for thing in describe_things(ids, self._sampling, zone_of, tuning).values():
            self._findings.add(thing)
        held: dict[tuple[str, str], list[Spell]] = defaultdict(list)
        for spell in self._believed(spells, zones):
            zone = zone_of(spell.first, spell.last)
            if spell.thing is None:
                self._add_action(spell, zone)
            else:
                object_id = spell.object_id or self._object_id(spell, ids)
                self._add_interaction(spell, zone, object_id)
                held[object_id, spell.thing].append(spell)
        for (object_id, name), own in held.items():
            moves = () if stands_alone(name) else tuple(moves_of(own, self._sampling, zone_of, tuning))
            self._findings.add(Thing(id=object_id, name=name, moves=moves))

    def _spells_of(self, subject: str, glances: Glances) -> Spells:
        things = Lexicon.of_things(self._words, self._encoder)
        verbs = Lexicon.of_verbs(self._encoder)
        rooms = Lexicon.of_rooms(self._encoder)
        chances = self._head.chances(glances, things, verbs, rooms, self._config.tuning)
        return Spells(subject, glances, chances, verbs.words, self._config)

    def _believed(self, spells: Sequence[Spell], zones: Indices) -> list[Spell]:
        """The head has only seen hands at work, so it is not believed in a zone where none was found."""
        empty = self.looks.zones_without_hands(zones)

        def is_doubted(spell: Spell) -> bool:
            is_the_heads = spell.confidence is not None
            return is_the_heads and spell.subject == WEARER and zones[spell.best] in empty

        return [spell for spell in spells if not is_doubted(spell)]

    def _add_action(self, spell: Spell, zone: Id) -> None:
        start_s, end_s = self._sampling.span(spell.first, spell.last)
        action = Action(
            zone=zone,
            start_s=start_s,
            end_s=end_s,
            subject=spell.subject,
            verb=spell.verb,
            confidence=spell.verb_confidence,
        )
        self._findings.actions.append(action)

    def _add_interaction(self, spell: Spell, zone: Id, object_id: Id) -> None:
        start_s, end_s = self._sampling.span(spell.first, spell.last)
        interaction = Interaction(
            zone=zone,
            start_s=start_s,
            end_s=end_s,
            subject=spell.subject,
            verb=spell.verb,
            object=str(spell.thing),
            object_id=object_id,
            side=self.looks.side(spell),
            caption=spell.caption,
            confidence=spell.confidence,
            verb_confidence=spell.verb_confidence,
        )
        self._findings.interactions.append(interaction)
        self._findings.embeddings.append(spell.embedding)

    def _object_id(self, spell: Spell, ids: dict[Track, str]) -> str:
        """A crop shows too much else to tell two things of one name apart, so only the detector does."""
        for track, object_id in ids.items():
            if track.name == spell.thing and any(map(spell.holds, track.boxes)):
                return object_id
        return self._findings.gallery.likeliest(str(spell.thing), spell.embedding)

    def _named(self, tracklets: Sequence[Tracklet]) -> list[Spell]:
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
        spells = []
        for each, own, embedding in zip(tracklets, frames, embeddings[::_AMEGO_VIEWS], strict=True):
            name = self._words[logits[instances == each.instance].mean(0).argmax()]
            spell = Spell(WEARER, name, min(own), max(own), own[len(own) // 2], embedding)
            spells.append(replace(spell, side=cast(Side, each.side), object_id=f"{name} #{each.instance}"))
        return spells


def _imported_tracklets(sampling: Sampling, config: PalaceConfig) -> Sequence[Tracklet] | None:
    if not config.tracklets:
        return None
    width = config.tracklets_width or _EPIC_WIDTH
    size = width, width / sampling.aspect
    fps = config.tracklets_fps or sampling.frames.fps
    return read_tracklets(Path(config.tracklets), fps, size, sampling.frames.duration_s)
