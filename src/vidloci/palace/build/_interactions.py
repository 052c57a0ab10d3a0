"""Layer 1: the things in view, and who handled which, when and how."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np

from vidloci.core import Corners, Floats, PalaceConfig, terms
from vidloci.data import read_tracklets
from vidloci.models import PERSON, Box, Models
from vidloci.palace._graph import LIKELY, Interaction, Side, Thing
from vidloci.palace.build import _hands as hands
from vidloci.palace.build._hands import HandTracklet
from vidloci.palace.build._objects import Gallery, Track, ZoneOf, describe_things, follow
from vidloci.palace.build._sampling import Sampling, thing_words, zero_shot_logits

_IN_HAND = "a photo of a hand holding a {}."
_ALONE = "a photo of a {}."
_AGREEING_RANK = 3
_CAPTION_EVERY_S = 10.0
_AMEGO_VIEWS = 3  # of each imported tracklet, to name it by
_EPIC_WIDTH = 456
_USING_HANDS = re.compile(r"using (?:their|his|her|both) hands? to (\w+)")
_ING_WORD = re.compile(r"\w*[aeiouy]\w*ing(?<!thing)")
_BEFORE_A_VERB = ("and", "while", "is", "are", "then")  # after others it is a name: "a cutting board"


class FirstLayer:
    def __init__(self, sampling: Sampling, models: Models, config: PalaceConfig) -> None:
        self._sampling = sampling
        self._models = models
        self._config = config
        self._words = thing_words(config.vocabulary)
        self._nouns = terms(" ".join(word.split()[-1] for word in self._words))
        self._gallery = Gallery()
        self._imported = None
        if config.tracklets:
            width = config.tracklets_width or _EPIC_WIDTH
            size = width, width / sampling.aspect
            fps = config.tracklets_fps or sampling.frames.fps
            self._imported = read_tracklets(Path(config.tracklets), fps, size, sampling.frames.duration_s)

    def build(self, zone_of: ZoneOf) -> tuple[tuple[Thing, ...], tuple[Interaction, ...], list[Floats]]:
        """The things, the interactions, and the embedding of what was handled in each."""
        boxes = self._sampling.boxes(self._models, self._config.detector, self._words)
        view = self._config.view
        worn = view == "first_person" or (view == "auto" and hands.is_first_person(boxes))
        ids = self._identify([each for each in follow(boxes) if not (worn and hands.is_an_arm(each, boxes))])
        tracklets = self._find(boxes, ids, worn) if self._imported is None else self._name_imported()
        captions = self._captions(tracklets)
        things = describe_things(ids, self._sampling, zone_of)
        interactions = []
        for tracklet in tracklets:
            first, last = tracklet.frames[0], tracklet.frames[-1]
            start_s, end_s = self._sampling.span(first, last)
            object_id = tracklet.object_id or self._object_id(tracklet, ids)
            caption = self._caption_for(tracklet, captions)
            things.setdefault(object_id, Thing(id=object_id, name=tracklet.name))
            interaction = Interaction(
                zone=zone_of(first, last),
                subject=tracklet.subject,
                object=tracklet.name,
                object_id=object_id,
                verb=verb_in(caption, tracklet.name),
                side=tracklet.side,
                start_s=start_s,
                end_s=end_s,
                caption=caption,
                confidence=tracklet.confidence,
            )
            interactions.append(interaction)
        return tuple(things.values()), tuple(interactions), [each.embedding for each in tracklets]

    def _classify(self, crops: Sequence[tuple[int, Corners]], template: str) -> tuple[Floats, Floats]:
        """Each crop's embedding, and its logit for each word."""
        embeddings = self._sampling.embed(crops)
        return embeddings, zero_shot_logits(self._models.encoder, embeddings, template, self._words)

    def _identify(self, tracks: list[Track]) -> dict[Track, str]:
        """An id for each track whose name the encoder also puts among its first few."""
        if not tracks:
            return {}
        ids = {}
        embeddings, logits = self._classify([each.clearest for each in tracks], _ALONE)
        for track, embedding, ranked in zip(tracks, embeddings, np.argsort(-logits), strict=True):
            likeliest = [self._words[n] for n in ranked[:_AGREEING_RANK]]
            if track.name in likeliest or track.name not in self._words:
                ids[track] = self._gallery.identify(track.name, embedding, set(track.boxes))
        return ids

    def _find(self, boxes: list[list[Box]], ids: dict[Track, str], worn: bool) -> list[HandTracklet]:
        if worn:
            contacts = hands.wearer_contacts(boxes, self._sampling.aspect)
        else:
            people = {track: name for track, name in ids.items() if track.name == PERSON}
            contacts = hands.people_contacts(boxes, people, self._sampling.aspect)
        if not contacts:
            return []
        embeddings, logits = self._classify([(each.frame, each.crop) for each in contacts], _IN_HAND)
        chances = hands.word_chances(contacts, self._sampling.times_s, logits, self._words)
        return hands.find_tracklets(contacts, self._sampling.times_s, chances, embeddings, self._words)

    def _name_imported(self) -> list[HandTracklet]:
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
        embeddings, logits = self._classify(crops, _ALONE)
        instances = np.repeat([each.instance for each in self._imported], _AMEGO_VIEWS)
        tracklets = []
        for each, own, embedding in zip(self._imported, frames, embeddings[::_AMEGO_VIEWS], strict=True):
            name = self._words[logits[instances == each.instance].mean(0).argmax()]
            side = cast(Side, each.side)
            key = f"{name} #{each.instance}"
            tracklets.append(HandTracklet(hands.WEARER, name, side, sorted(set(own)), embedding, None, key))
        return tracklets

    def _object_id(self, tracklet: HandTracklet, ids: dict[Track, str]) -> str:
        for track, object_id in ids.items():
            if track.name == tracklet.name and not track.boxes.keys().isdisjoint(tracklet.frames):
                return object_id
        return self._gallery.identify(tracklet.name, tracklet.embedding, set())

    def _captions(self, tracklets: Sequence[HandTracklet]) -> dict[int, str]:
        """By frame. A small model makes things up, so a caption must name nothing that was not found then."""
        times_s = self._sampling.times_s
        likely = (each for each in tracklets if each.confidence is None or each.confidence >= LIKELY)
        frames: list[int] = []
        for frame in sorted({frame for each in likely for frame in each.frames[len(each.frames) // 4 :]}):
            if not frames or times_s[frame] - times_s[frames[-1]] >= _CAPTION_EVERY_S:
                frames.append(frame)
        captions = {}
        for frame, text in zip(frames, self._sampling.captions(frames), strict=True):
            found = [each.name for each in tracklets if each.frames[0] - 2 <= frame <= each.frames[-1] + 2]
            if text and terms(text) & self._nouns <= terms(" ".join(found)):
                captions[frame] = text
        return captions

    def _caption_for(self, tracklet: HandTracklet, captions: dict[int, str]) -> str | None:
        """One from the tracklet's own time that names its object, or else names no thing at all."""
        first, last = tracklet.frames[0], tracklet.frames[-1]
        noun = terms(tracklet.name.split()[-1])
        named = {n: terms(captions[n]) & self._nouns for n in range(first - 1, last + 2) if n in captions}
        fitting = [n for n, nouns in named.items() if not nouns or nouns & noun]
        best = min(fitting, key=lambda n: (not named[n], abs(2 * n - first - last)), default=None)
        return None if best is None else captions[best]


def verb_in(caption: str | None, thing: str) -> str:
    """The last -ing word before the thing, or else the first. With none, all that is known is "handling"."""
    words = re.findall(r"[a-z]+", _USING_HANDS.sub(_as_ing, (caption or "").lower()))
    ing_words = [n for n, word in enumerate(words) if _ING_WORD.fullmatch(word)]
    verbs = [n for n in ing_words if n == 0 or words[n - 1] in _BEFORE_A_VERB]
    noun = thing.split()[-1].rstrip("s")
    mention = next((n for n, word in enumerate(words) if word.rstrip("s") == noun), 0)
    return words[max((n for n in verbs if n < mention), default=verbs[0])] if verbs else "handling"


def _as_ing(found: re.Match[str]) -> str:
    verb = "handle" if found[1] == "manipulate" else found[1]
    doubles_its_end = re.fullmatch(r"[^aeiou]+[aeiou][^aeiouwxy]", verb)
    return f"{verb}{verb[-1]}ing" if doubles_its_end else f"{verb.removesuffix('e')}ing"
