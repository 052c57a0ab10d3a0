"""A video as captions and embeddings of evenly spaced frames, which the text-based baselines share."""

import threading
from collections.abc import Iterable, Sequence
from functools import cached_property

from vidloci.core import Floats, clock
from vidloci.palace._captions import Captioner
from vidloci.palace._recording import WHOLE, Recording
from vidloci.qa._answer import Answer
from vidloci.qa._asking import Asking

# Questions about one video run at once, and would each pay for the same captions.
CAPTIONING = threading.Lock()


def open_captioner(asking: Asking, recording: Recording) -> Captioner:
    return Captioner(recording, lambda: asking.models.open(asking.config.captioner), asking.config.captioner)


class Narration:
    """Frames are named by their place in `times_s`."""

    def __init__(self, asking: Asking) -> None:
        self._asking = asking
        self._recording = Recording(asking.footage, asking.config.qa.caption_step_s)
        self.times_s = self._recording.times_s
        self._captions: dict[int, str | None] = {}

    def captions(self, frames: Iterable[int]) -> dict[int, str]:
        """In time order, without those for which the captioner wrote nothing."""
        frames = sorted(set(map(int, frames)))
        if new := [frame for frame in frames if frame not in self._captions]:
            with CAPTIONING:
                written = open_captioner(self._asking, self._recording).scenes(new)
            self._captions |= zip(new, written, strict=True)
            self._asking.cost.captions += len(new)
        return {frame: text for frame in frames if (text := self._captions[frame])}

    def lines(self, frames: Iterable[int]) -> list[str]:
        return [f"{clock(self.times_s[frame])} {text}" for frame, text in self.captions(frames).items()]

    @cached_property
    def embeddings(self) -> Floats:
        with CAPTIONING:
            return self._recording.embed(self._asking.models.encoder, [(n, WHOLE) for n in self.everything])

    @property
    def everything(self) -> range:
        return range(len(self.times_s))

    def similarities(self, text: str) -> Floats:
        embeddings = self.embeddings
        with CAPTIONING:
            return embeddings @ self._asking.models.encoder.embed_query(text)

    def text(self, lines: Sequence[str]) -> str:
        """Thinned evenly until it fits the budget."""
        budget, kept = self._asking.most_characters, list(lines)
        while len(kept) > 1 and (size := sum(len(line) + 1 for line in kept)) > budget:
            count = max(1, len(kept) * budget // size)
            kept = [lines[(2 * n + 1) * len(lines) // (2 * count)] for n in range(count)]
        length = clock(self._asking.footage.duration_s)
        return f"Notes on a video that lasts {length}, each with its time:\n" + "\n".join(kept) + "\n"

    def answer(self, lines: Sequence[str], frames: Iterable[int] = ()) -> Answer:
        used = self._asking.used(self.times_s[sorted(set(frames))].tolist())
        return self._asking.answer(self._asking.config.llm, [self.text(lines)], used)
