"""Where the detector looks, and what it finds: whose view it is, the people, the things and the hands."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from vidloci.core import Corners, Floats, Indices, PalaceConfig
from vidloci.models import PERSON, Models
from vidloci.palace._graph import Side
from vidloci.palace.build._action_head import Lexicon
from vidloci.palace.build._hands import WEARER, Scene, is_first_person, side_holding
from vidloci.palace.build._objects import Gallery, Track, follow_looks
from vidloci.palace.build._sampling import GLANCE_EVERY, Sampling, visits_in
from vidloci.palace.build._segments import Segment

_VIEW_FRAMES = 5  # from which first or third person is told
_AGREEING_RANK = 1  # A track is kept if the encoder ranks its name this high.
_PEOPLE_EVERY = 2  # frames


class SparseDetector:
    """Of one recording. The detector is slow, so it sees a frame only when something depends on that."""

    def __init__(
        self, sampling: Sampling, models: Models, words: Sequence[str], config: PalaceConfig, gallery: Gallery
    ) -> None:
        self._sampling = sampling
        self._models = models
        self._words = words
        self._config = config
        self._gallery = gallery
        self._scenes: dict[int, Scene] = {}

    @cached_property
    def is_worn(self) -> bool:
        if self._config.view != "auto":
            return self._config.view == "first_person"
        glances = self._sampling.glance_frames
        parts = np.array_split(glances, min(_VIEW_FRAMES, len(glances)))
        return is_first_person(self._look([int(part[len(part) // 2]) for part in parts]))

    @cached_property
    def people(self) -> dict[Track, str]:
        """Return each track's id. Where people are the subjects, they are followed throughout."""
        if self.is_worn:
            return {}
        self._look(range(0, len(self._sampling.times_s), _PEOPLE_EVERY))
        return self._identify([each for each in self._tracks() if self._is_a_person(each)])

    def people_boxes(self) -> dict[str, dict[int, Corners]]:
        """Return people's boxes by id, and then by glance."""
        boxes: dict[str, dict[int, Corners]] = defaultdict(dict)
        for track, person in self.people.items():
            boxes[person] |= {n: box.corners for n, box in track.boxes.items() if n % GLANCE_EVERY == 0}
        return {person: own for person, own in boxes.items() if own}

    def things(self, segments: Sequence[Segment], zones: Indices) -> dict[Track, str]:
        """Look where it is worth it, and give each thing's track its id."""
        self._look(self.frames_to_detect(segments, zones))
        return self._identify([each for each in self._tracks() if each.name != PERSON])

    def zones_without_hands(self, zones: Indices) -> set[int]:
        """Return the zones that were looked at in vain. If no hand was found at all, that is every zone."""
        looked_at = {zones[frame] for frame in self._scenes}
        with_hands = {zones[frame] for frame, scene in self._scenes.items() if scene.own_hands}
        return looked_at - with_hands if with_hands else set(zones)

    def side(self, segment: Segment) -> Side | None:
        if segment.side or segment.subject != WEARER:
            return segment.side
        return side_holding(str(segment.thing), (self._scenes[n] for n in self._scenes if segment.holds(n)))

    def classify(self, crops: Sequence[tuple[int, Corners]]) -> tuple[Floats, Floats]:
        """Return each crop's embedding, and its logit for each word."""
        embeddings = self._sampling.embed(crops)
        return embeddings, Lexicon.of_things_alone(self._words, self._models.encoder).logits(embeddings)

    def _look(self, frames: Sequence[int]) -> list[Scene]:
        found = self._sampling.boxes(self._models, self._config.detector, self._words, frames)
        scenes = [Scene(boxes) for boxes in found]
        self._scenes |= dict(zip(frames, scenes, strict=True))
        return scenes

    def _tracks(self) -> list[Track]:
        return follow_looks({frame: scene.boxes for frame, scene in self._scenes.items()})

    def _is_a_person(self, track: Track) -> bool:
        """Tell a person from an arm."""
        return any(box in self._scenes[frame].people for frame, box in track.boxes.items())

    def frames_to_detect(self, segments: Sequence[Segment], zones: Indices) -> list[int]:
        """Pick two frames in each `palace.detect_every_s`: a segment's end, or else a visit's middle."""
        times_s = self._sampling.times_s
        if not self._config.detect_every_s:
            return list(range(len(times_s)))
        if not self.is_worn:
            return []
        longest_first = sorted(segments, key=lambda segment: segment.first - segment.last)
        ends = [segment.last for segment in longest_first if segment.thing]
        middles = [int(visit[len(visit) // 2]) for visit in sorted(visits_in(zones), key=len, reverse=True)]
        chosen: dict[int, int] = {}
        for frame in ends + middles:
            chosen.setdefault(int(times_s[frame] / self._config.detect_every_s), frame)
        return sorted({frame for last in chosen.values() for frame in (max(last - 1, 0), last)})

    def _identify(self, tracks: list[Track]) -> dict[Track, str]:
        """Return an id for each track whose name the encoder also puts among its first few."""
        if not tracks:
            return {}
        ids = {}
        embeddings, logits = self.classify([each.clearest for each in tracks])
        for track, embedding, ranked in zip(tracks, embeddings, np.argsort(-logits), strict=True):
            likeliest = [self._words[n] for n in ranked[:_AGREEING_RANK]]
            if track.name in likeliest or track.name not in self._words:
                times_s = {self._sampling.time_s(frame) for frame in track.boxes}
                ids[track] = self._gallery.identify(track.name, embedding, times_s)
        return ids
