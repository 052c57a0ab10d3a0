"""Put short questions about single frames to the reader. A small one does far better so than with many."""

import re
from collections.abc import Sequence

from vidloci.core import Config, Cost, Pixels
from vidloci.models import Models, Reply
from vidloci.recording import Recording

_SHOWS = "Does this picture show this: {}? Answer yes or no."
_NO = re.compile(r"\W*no\b", re.I)


class FrameVQA:
    def __init__(self, config: Config, models: Models, recording: Recording, cost: Cost) -> None:
        self._side = config.reader.max_side
        self._models = models
        self._recording = recording
        self._cost = cost
        self._pictures: dict[float, Pixels] = {}
        self.model: str | None = None
        """As it named itself. None until it has been asked something."""

    @property
    def shown(self) -> tuple[float, ...]:
        return tuple(sorted(self._pictures))

    def say(self, time_s: float, text: Sequence[str], most_tokens: int) -> Reply:
        if time_s not in self._pictures:
            (frame,) = self._recording.video.stream([time_s], self._side, self._cost)
            self._pictures[time_s] = frame.pixels
        reply = self._models.reader.write([self._pictures[time_s], *text], most_tokens)
        self._cost.count_call(reply.prompt_tokens)
        self.model = reply.model
        return reply

    def denies(self, description: str, time_s: float) -> bool:
        return bool(_NO.match(self.say(time_s, [_SHOWS.format(description)], most_tokens=1).said))
