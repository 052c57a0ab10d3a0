"""Wang and others' VideoAgent: answer from a few captions, and fetch more frames until confident."""

from itertools import pairwise

import numpy as np

from vidloci.core import clock
from vidloci.qa._answer import Answer
from vidloci.qa._asking import Asking
from vidloci.qa._narration import Narration

_FIRST_FRAMES = 5
_REFLECT = '{notes}The question is: {question}\nYou answered "{answer}". Do the notes prove that?'
_CONFIDENCE = ("No, they say too little", "They only suggest it", "Yes, beyond doubt")
_WHERE = "{notes}The question is: {question}\nWhich stretch of the video most likely holds what is missing?"
_WHAT = "{notes}The question is: {question}\nDescribe one frame that would settle it."
_MOST_STRETCHES = 26


def videoagent_wang(asking: Asking) -> Answer:
    narration, k, question = Narration(asking), asking.config.search.k, asking.question.question
    count, first = len(narration.times_s), min(_FIRST_FRAMES, k)
    frames = {(2 * n + 1) * count // (2 * first) for n in range(first)}
    for _ in range(asking.config.qa.agent_steps):
        answer = narration.answer(lines := narration.lines(frames), frames)
        gaps = [(a + 1, b) for a, b in pairwise([-1, *sorted(frames), count]) if b > a + 1][:_MOST_STRETCHES]
        said = {"notes": narration.text(lines), "question": question}
        if len(frames) >= k or not gaps:
            return answer
        if asking.pick(_REFLECT.format(**said, answer=answer.answer), _CONFIDENCE) == len(_CONFIDENCE) - 1:
            return answer
        stretches = [f"{clock(narration.times_s[a])} to {clock(narration.times_s[b - 1])}" for a, b in gaps]
        chosen = asking.pick(_WHERE.format(**said), stretches) if len(gaps) > 1 else 0
        wanted = asking.write(_WHAT.format(**said), 16, "The frame shows")
        if chosen is None or not wanted:
            return answer
        start, end = gaps[chosen]
        frames.add(start + int(np.argmax(narration.similarities(wanted)[start:end])))
    return narration.answer(narration.lines(frames), frames)
