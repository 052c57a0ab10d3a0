"""Have the small reader answer a plain question from one frame, and state it only if the encoder agrees.

Asking either model to confirm the other does not work, since the reader says yes to nearly anything. So the
encoder ranks the reader's words among rivals. The limits were chosen on plain.jsonl and ego.jsonl,
in benchmarks/questions.
"""

import re
from collections.abc import Sequence

from vidloci.core import Cost, Crop, Floats, content_words
from vidloci.models import Encoder
from vidloci.planning import AnswerType, Plan
from vidloci.qa._claims import Claim
from vidloci.qa._frame_vqa import FrameVQA
from vidloci.qa._method import Method
from vidloci.recording import Recording, stems
from vidloci.search import SearchResult

_PLAIN_TYPES = (AnswerType.COLOUR, AnswerType.DESCRIPTION, AnswerType.WRITING)
_COLOURS = ("black", "white", "grey", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown")
_AMONG_COLOURS = 3
_AMONG_THINGS = 5
# Below this, the frame often lacks the thing, and both models then describe another.
_LEAST_PRESENCE = 0.9
_CLIP_S = 30.0
_MOST_TOKENS = 12
_TELLING_TOKENS = 4  # the first of a reply. Later ones only add detail
_ASKS_FOR_COLOUR = re.compile(r"\b(?:colou?rs?|shade)\b", re.I)
_ARTICLE = re.compile(r"^(?:an?|the) ")


def is_plain(plan: Plan) -> bool:
    """Tell whether one frame can show the answer. It cannot show a cause, an order, or what was done."""
    is_timed = plan.grounding.anchor or plan.grounding.ordinal or plan.needs_graph
    asks_what = bool({"what", "which"} & set(re.findall(r"\w+", plan.about_a_frame.lower())))
    return plan.answer_type in _PLAIN_TYPES and plan.is_english and asks_what and not is_timed


def read_one_frame(
    plan: Plan, found: SearchResult, vqa: FrameVQA, method: Method, recording: Recording, cost: Cost
) -> Claim | None:
    """Give the reader's words, or None if they have no second witness."""
    is_spread = plan.grounding.relation == "whole"
    # "Which animal is this?" takes nothing for granted, and of a short clip any frame will do.
    needs_the_search = plan.things or recording.video.duration_s > _CLIP_S
    if needs_the_search and found.confidence is not None and found.confidence < _LEAST_PRESENCE:
        return None
    time_s = found.frames[len(found.frames) // 2 if is_spread else 0].time_s
    screen = method.screens(plan, recording, [time_s], cost)
    reply = vqa.say(time_s, [*screen, f"{plan.about_a_frame}\nAnswer with a short phrase."], _MOST_TOKENS)
    words = (reply.said.splitlines() or [""])[0].partition(". ")[0].rstrip(" .")
    asked = set() if " or " in plan.about_a_frame else stems(plan.question)
    news = [word for word in content_words(words) if not stems(word) <= asked]
    if not news or min(reply.chances[:_TELLING_TOKENS]) < method.config.qa.least_confidence:
        return None
    if plan.answer_type is AnswerType.WRITING:
        is_agreed = _is_written(news, screen)
    else:
        (frame,) = recording.embed([Crop(time_s)], cost)
        is_agreed = _encoder_agrees(plan, words.lower(), news, frame, method.models.encoder)
    return Claim(f"{words[0].upper()}{words[1:]}.", found) if is_agreed else None


def _encoder_agrees(plan: Plan, words: str, news: Sequence[str], frame: Floats, encoder: Encoder) -> bool:
    news = [word.replace("gray", "grey") for word in news]
    if _ASKS_FOR_COLOUR.search(plan.about_a_frame):
        thing = plan.things[0] if plan.things else "thing"
        fits = {colour: encoder.embed_query(f"{colour} {thing}") @ frame for colour in _COLOURS}
        return not set(sorted(fits, key=fits.__getitem__)[-_AMONG_COLOURS:]).isdisjoint(news)
    names_a_thing = not set(news) <= set(_COLOURS)
    return names_a_thing and _rank(_ARTICLE.sub("", words), plan, frame, encoder) <= _AMONG_THINGS


def _rank(name: str, plan: Plan, frame: Floats, encoder: Encoder) -> int:
    """Rank a name among everyday things. Those that the question takes for granted are no rivals."""
    from vidloci.palace.build import Lexicon, thing_words

    taken = stems(f"{name} {plan.question}")
    rivals = [word for word in thing_words(None) if not stems(word) & taken]
    own, *others = Lexicon.of_things([name, *rivals], encoder).logits(frame)
    return 1 + sum(other >= own for other in others)


def _is_written(words: Sequence[str], screen: Sequence[str]) -> bool:
    """Most of them, since the reader may add a word of its own."""
    written = stems(" ".join(screen))
    return 2 * sum(stems(word) <= written for word in words) > len(words)
