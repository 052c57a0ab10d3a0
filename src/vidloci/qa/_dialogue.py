"""A question may follow an earlier answer, and may be several questions. Each part is answered by itself."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from vidloci.planning import follow_up, parts_of
from vidloci.qa._answer import Answer
from vidloci.qa._listening import Listener, listening


def answer_in_turn(
    question: str,
    options: Sequence[str],
    after: Answer | None,
    ask: Callable[[str], Answer],
    listener: Listener,
) -> Answer:
    parts = [question] if options else parts_of(question)
    answers: list[Answer] = []
    for part in parts:
        text = _in_full(part, answers[-1] if answers else after)
        with listening(listener if len(parts) == 1 else Listener(listener.found)):
            answers.append(replace(ask(text), question=text))
    answer = answers[0] if len(answers) == 1 else _joined(answers)
    listener.finish(answer)
    return answer


def _in_full(question: str, earlier: Answer | None) -> str:
    if not (earlier and earlier.question):
        return question
    is_answered = earlier.status == "ok"
    frames = earlier.search.frames
    time_s = frames[0].time_s if frames and is_answered else None
    last_asked = earlier.question.splitlines()[-1]
    return follow_up(question, last_asked, earlier.answer if is_answered else None, time_s)


def _joined(answers: Sequence[Answer]) -> Answer:
    """A line for each. The whole is unknown only if every part is."""
    answered = [each for each in answers if each.status == "ok"]
    first = (answered or answers)[0]
    for each in answers:
        if each is not first:
            first.cost.add(each.cost)
    searches = [each.search for each in (*answered, *answers)]
    found = replace(
        first.search,
        frames=tuple(dict.fromkeys(frame for each in searches for frame in each.frames)),
        moments=tuple(dict.fromkeys(moment for each in searches for moment in each.moments)),
        notes=tuple(dict.fromkeys(note for each in searches for note in each.notes)),
    )
    chances = [each.answer_confidence for each in answered if each.answer_confidence is not None]
    return replace(
        first,
        answer="\n".join(f"{each.question} {each.answer}" for each in answers),
        question="\n".join(each.question for each in answers),
        shown=tuple(sorted({time_s for each in answers for time_s in each.shown})),
        search=found,
        support=tuple(dict.fromkeys(node for each in answers for node in each.support)),
        answer_confidence=math.prod(chances) if chances and len(chances) == len(answered) else None,
    )
