"""Fan and others' VideoAgent: a memory of segments and of objects, which a language model reads by tools."""

import numpy as np

from vidloci.core import clock, terms
from vidloci.qa._answer import Answer
from vidloci.qa._asking import Asking
from vidloci.qa._narration import Narration

_NEXT = "{notes}The question is: {question}\nWhat do you do next?"
_DESCRIBE = "{notes}The question is: {question}\nDescribe the moment to look for."
_LOOK = "Say what these frames show that bears on this question: {question}"
_FOUND_SEGMENTS, _AROUND, _MOST_SIGHTINGS = 3, 2, 5


class _Tools:
    """Each returns what it saw, as lines for the notes."""

    def __init__(self, asking: Asking, narration: Narration) -> None:
        self._asking, self._narration = asking, narration
        self.notes: list[str] = []
        self.frames: list[int] = []
        """The segments found so far, with the latest search's best first."""

    def localise_segments(self) -> list[str]:
        said = _DESCRIBE.format(
            notes=self._narration.text(self.notes), question=self._asking.question.question
        )
        if not (wanted := self._asking.write(said, 16, "The moment shows")):
            return []
        best = np.argsort(-self._narration.similarities(wanted))[:_FOUND_SEGMENTS].tolist()
        self.frames = list(dict.fromkeys([*best, *self.frames]))
        return self._narration.lines(best)

    def retrieve_captions(self) -> list[str]:
        return self._narration.lines(self._around(_AROUND))

    def look(self) -> list[str]:
        asking, times_s = (
            self._asking,
            self._narration.times_s[self._around(1)][: self._asking.config.search.k],
        )
        pictures = [
            frame.pixels
            for frame in asking.footage.stream(times_s, asking.config.reader.max_side, asking.cost)
        ]
        reply = asking.models.reader.write([*pictures, _LOOK.format(question=asking.question.question)], 24)
        asking.cost.count_call(reply.prompt_tokens)
        return [f"{clock(times_s[0])} on looking: {' '.join(reply.said.split())}"]

    def query_objects(self) -> list[str]:
        question = self._asking.question
        said = terms(" ".join([question.question, *question.options]))
        lines = [
            f"{thing.id} is seen at "
            + ", ".join(clock(each.start_s) for each in thing.sightings[:_MOST_SIGHTINGS])
            for thing in self._asking.palace.objects
            if thing.sightings and terms(thing.name) <= said
        ]
        return lines or ["The object memory has none of the things named."]

    def _around(self, reach: int) -> list[int]:
        return [
            n
            for n in range(self.frames[0] - reach, self.frames[0] + reach + 1)
            if n in self._narration.everything
        ]


def videoagent_fan(asking: Asking) -> Answer:
    narration = Narration(asking)
    tools, used = _Tools(asking, narration), set[tuple[str, int | None]]()
    for _ in range(asking.config.qa.agent_steps):
        offered = {"Find the segments that match a description": tools.localise_segments}
        if focus := tools.frames[:1]:
            offered["Read the captions around the best segment"] = tools.retrieve_captions
            offered["Look at the best segment's frames"] = tools.look
        offered["Look up the objects named"] = tools.query_objects
        # A tool would say the same again until another segment is found.
        state = focus[0] if focus else None
        names = [name for name in offered if (name, state) not in used] + ["Answer now"] * bool(tools.notes)
        said = _NEXT.format(notes=narration.text(tools.notes), question=asking.question.question)
        chosen = asking.pick(said, names) if len(names) > 1 else None
        if chosen is None or names[chosen] not in offered:
            break
        tools.notes = list(dict.fromkeys([*tools.notes, *offered[names[chosen]]()]))
        used.add((names[chosen], tools.frames[0] if tools.frames else None))
    return narration.answer(tools.notes, tools.frames)
