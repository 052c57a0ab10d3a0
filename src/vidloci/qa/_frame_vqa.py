"""Put short questions about single frames to the reader. A small one does far better so than with many."""

import re
from collections.abc import Sequence

from vidloci.core import Config, Cost, Pixels
from vidloci.models import Models, OnWords, Reply
from vidloci.recording import Recording

_SEES = "Can you see any {} in this picture? Answer yes or no."
_SHOWS = "Does this picture show this: {}? Answer yes or no."
_YES_OR_NO = re.compile(r"\W*(yes|no)\b", re.I)


class FrameVQA:
    def __init__(self, config: Config, models: Models, recording: Recording, cost: Cost) -> None:
        self._side = config.reader.max_side
        self._models = models
        self._recording = recording
        self._cost = cost
        self._pictures: dict[float, Pixels] = {}
        self._seen: dict[tuple[str, float], float] = {}
        self.model: str | None = None
        """As it named itself. None until it has been asked something."""

    @property
    def shown(self) -> tuple[float, ...]:
        return tuple(sorted(self._pictures))

    def say(
        self,
        time_s: float,
        text: Sequence[str],
        most_tokens: int,
        opening: str = "",
        on_words: OnWords | None = None,
    ) -> Reply:
        if time_s not in self._pictures:
            (frame,) = self._recording.video.stream([time_s], self._side, self._cost)
            self._pictures[time_s] = frame.pixels
        reply = self._models.reader.write([self._pictures[time_s], *text], most_tokens, opening, on_words)
        self._cost.count_call(reply.prompt_tokens)
        self.model = reply.model
        return reply

    def sees(self, thing: str, time_s: float) -> float:
        if (thing, time_s) not in self._seen:
            self._seen[thing, time_s] = self._affirms(_SEES.format(thing), time_s)
        return self._seen[thing, time_s]

    def confirms(self, description: str, time_s: float) -> float:
        return self._affirms(_SHOWS.format(description), time_s)

    def _affirms(self, question: str, time_s: float) -> float:
        """Return the reader's own chance of a yes. A server's is 0 or 1, and any other reply gives a half."""
        reply = self.say(time_s, [question], most_tokens=1)
        said = _YES_OR_NO.match(reply.said)
        if not said:
            return 0.5
        chance = reply.chances[0] if reply.chances else 1.0
        return chance if said[1].lower() == "yes" else 1 - chance
