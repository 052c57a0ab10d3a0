"""Layer 1: the things in view, and who handled which, when and how."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

import numpy as np

from vidloci.core import Config, Floats, terms
from vidloci.data import read_tracklets
from vidloci.library import ACTION
from vidloci.models import PERSON, Box, Corners, Models
from vidloci.palace._captions import verb_in
from vidloci.palace._contacts import (
    WEARER,
    is_first_person,
    is_whole_person,
    people_contacts,
    wearer_contacts,
)
from vidloci.palace._handling import Spell, find_spells, word_chances
from vidloci.palace._identities import Identities
from vidloci.palace._nodes import LIKELY, Id, Interaction, Side, Thing
from vidloci.palace._recording import Sampling
from vidloci.palace._things import confirm, describe_things
from vidloci.palace._tracks import Track, follow
from vidloci.palace._vocabulary import Matcher, thing_words

_IN_HAND, _ALONE = "a photo of a hand holding a {}.", "a photo of a {}."
_CAPTION_EVERY_S = 10.0
_VIEWS_OF_A_TRACKLET = 3
_EPIC_WIDTH = 456


class FirstLayer:
    def __init__(self, recording: Sampling, models: Models, config: Config) -> None:
        self._recording = recording
        self._models = models
        self._config = config.palace
        self._words, self._matcher = thing_words(config.palace.vocabulary), Matcher(models.encoder)
        self._identities, self._nouns = Identities(), terms(" ".join(w.split()[-1] for w in self._words))
        height, width = recording.picture(0).shape[:2]
        self._aspect = width / height
        self.looks: list[Floats] = []
        """Once built: the embedding of what was handled in each interaction."""
        self._imported = None
        if self._config.tracklets:  # read now, so that a bad file is reported before the long work
            width, frames = self._config.tracklets_width or _EPIC_WIDTH, recording.frames
            fps, size = self._config.tracklets_fps or frames.fps, (width, width / self._aspect)
            self._imported = read_tracklets(Path(self._config.tracklets), fps, size, frames.duration_s)

    def build(self, zone_of: Callable[[int, int], Id]) -> tuple[tuple[Thing, ...], tuple[Interaction, ...]]:
        """`zone_of` gives the zone in which most of a range of frames lies."""
        boxes = self._recording.boxes(self._models, self._config.detector, self._words)
        view = self._config.view
        worn = view == "first_person" or (view == "auto" and is_first_person(boxes))
        ids = self._identify([each for each in follow(boxes) if not (worn and _is_an_arm(each, boxes))])
        spells = self._own_spells(boxes, ids, worn) if self._imported is None else self._imported_spells()
        captions = self._captions(spells)
        things, interactions = describe_things(ids, self._recording, zone_of), []
        self.looks = [spell.look for spell in spells]
        for spell in spells:
            first, last = spell.frames[0], spell.frames[-1]
            start_s, end_s = self._recording.span(first, last)
            object_id, caption = self._object_id(spell, ids), self._caption_for(spell, captions)
            things.setdefault(object_id, Thing(id=object_id, name=spell.name))
            interactions.append(
                Interaction(
                    zone=zone_of(first, last),
                    subject=spell.subject,
                    object=spell.name,
                    object_id=object_id,
                    verb=verb_in(caption, spell.name),
                    side=spell.side,
                    start_s=start_s,
                    end_s=end_s,
                    caption=caption,
                    confidence=spell.confidence,
                )
            )
        return tuple(things.values()), tuple(interactions)

    def _look(self, crops: Sequence[tuple[int, Corners]], template: str) -> tuple[Floats, Floats]:
        """Each crop's embedding, and its logit for each word."""
        looks = self._recording.embed(crops)
        return looks, self._matcher.logits(looks, template, self._words)

    def _identify(self, tracks: list[Track]) -> dict[Track, str]:
        if not tracks:
            return {}
        looks, logits = self._look(
            [(each.clearest, each.boxes[each.clearest].corners) for each in tracks], _ALONE
        )
        confirmed = zip(tracks, looks, confirm(tracks, logits, self._words), strict=True)
        return {
            t: self._identities.identify(t.name, look, set(t.boxes))
            for t, look, agreed in confirmed
            if agreed
        }

    def _own_spells(self, boxes: list[list[Box]], ids: dict[Track, str], worn: bool) -> list[Spell]:
        times_s = self._recording.times_s
        if worn:
            contacts = wearer_contacts(boxes, self._aspect)
        else:
            contacts = people_contacts(
                boxes, {t: name for t, name in ids.items() if t.name == PERSON}, self._aspect
            )
        if not contacts:
            return []
        looks, logits = self._look([(each.frame, each.crop) for each in contacts], _IN_HAND)
        chances = word_chances(contacts, times_s, logits, self._words)
        return find_spells(contacts, times_s, chances, looks, self._words)

    def _imported_spells(self) -> list[Spell]:
        """AMEGO gives no names, so each of its objects is named from all the views of it."""
        tracklets, edges_s = self._imported or [], self._recording.edges_s
        if not tracklets:
            return []
        frames = [np.searchsorted(edges_s[1:-1], each.times_s, side="right") for each in tracklets]
        crops = [
            (int(at[place]), tuple(each.corners[place].clip(0, 1).round(3).tolist()))
            for each, at in zip(tracklets, frames, strict=True)
            for place in np.linspace(0, len(at) - 1, _VIEWS_OF_A_TRACKLET + 2)[1:-1].astype(int)
        ]
        looks, logits = (
            each.reshape(len(tracklets), _VIEWS_OF_A_TRACKLET, -1) for each in self._look(crops, _ALONE)
        )
        instances, spells = np.array([each.instance for each in tracklets]), []
        for each, at, look in zip(tracklets, frames, looks, strict=True):
            name = self._words[logits[instances == each.instance].mean((0, 1)).argmax()]
            spells.append(
                Spell(
                    WEARER,
                    name,
                    cast(Side, each.side),
                    sorted(set(at.tolist())),
                    look[0],
                    None,
                    each.instance,
                )
            )
        return spells

    def _captions(self, spells: Sequence[Spell]) -> dict[int, str]:
        """By frame. A small model makes things up, so a caption must name nothing that was not found then."""
        times_s, frames = self._recording.times_s, list[int]()
        likely = (each for each in spells if each.confidence is None or each.confidence >= LIKELY)
        for frame in sorted({frame for each in likely for frame in each.frames[len(each.frames) // 4 :]}):
            if not frames or times_s[frame] - times_s[frames[-1]] >= _CAPTION_EVERY_S:
                frames.append(frame)
        captions = {}
        sampling = self._recording
        texts = sampling.recording.captions(list(map(sampling.crop, frames)), ACTION, sampling.cost)
        for frame, text in zip(frames, texts, strict=True):
            found = terms(" ".join(e.name for e in spells if e.frames[0] - 2 <= frame <= e.frames[-1] + 2))
            if text and terms(text) & self._nouns <= found:
                captions[frame] = text
        return captions

    def _caption_for(self, spell: Spell, captions: dict[int, str]) -> str | None:
        """One from the spell's own time that names its object, or else names no thing at all."""
        first, last, noun = spell.frames[0], spell.frames[-1], terms(spell.name.split()[-1])
        named = {n: terms(captions[n]) & self._nouns for n in range(first - 1, last + 2) if n in captions}
        fitting = [n for n, nouns in named.items() if not nouns or nouns & noun]
        best = min(fitting, key=lambda n: (not named[n], abs(2 * n - first - last)), default=None)
        return None if best is None else captions[best]

    def _object_id(self, spell: Spell, ids: dict[Track, str]) -> str:
        if spell.instance is not None:
            return f"{spell.name} #{spell.instance}"
        in_view = (
            name for t, name in ids.items() if t.name == spell.name and t.boxes.keys() & set(spell.frames)
        )
        return next(in_view, None) or self._identities.identify(spell.name, spell.look, set())


def _is_an_arm(track: Track, boxes: Sequence[Sequence[Box]]) -> bool:
    return track.name == PERSON and not any(is_whole_person(box, boxes[n]) for n, box in track.boxes.items())
