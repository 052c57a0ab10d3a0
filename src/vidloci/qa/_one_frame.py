"""Have the small reader answer from one frame, and gather the signs that it saw what it says."""

import re
from collections.abc import Sequence

from vidloci.core import Cost, Crop, clock, content_words
from vidloci.planning import AnswerType, Plan
from vidloci.qa._chances import log_odds
from vidloci.qa._claims import Claim, Declined
from vidloci.qa._frame_vqa import FrameVQA
from vidloci.qa._listening import listener
from vidloci.qa._method import Method
from vidloci.qa._presence import contrastive_logit
from vidloci.recording import Recording, stems
from vidloci.search import SearchResult

_UNSURE = "The reader is not sure what the frame shows."
_ILLEGIBLE = "I could not read it."
# No words; "in the centre of the image"; or a length of time, which one frame cannot show.
_EMPTY_WORDS = re.compile(r"^$|\b(?:of|in) the (?:image|picture|photo)\b|^\w+ (?:second|minute|hour)s?$")
_PADDING = frozenset("located placed unknown kitchen room background side left right".split())
_NAMES_A_THING = (AnswerType.DESCRIPTION, AnswerType.PLACE, AnswerType.LAST_PLACE, AnswerType.ACTION)
_MOST_TOKENS = 20
_TELLING_TOKENS = 4  # the first of a reply. Later ones only add detail


def read_one_frame(
    plan: Plan, found: SearchResult, vqa: FrameVQA, method: Method, recording: Recording, cost: Cost
) -> Claim:
    is_spread = plan.grounding.relation == "whole"
    time_s = found.frames[len(found.frames) // 2 if is_spread else 0].time_s
    screen = method.screens(plan, recording, [time_s], cost)
    heard = [f"Someone says: {found.moments[0].text}\n"] * ("speech" in found.moments[0].found_by)
    question = plan.about_a_frame + "\nAnswer with a short phrase." * (not plan.reply_opening)
    listener().wrote(f"{plan.reply_opening} ".lstrip())
    reply = vqa.say(time_s, [*screen, *heard, question], _MOST_TOKENS, plan.reply_opening, listener().wrote)
    words = (reply.said.splitlines() or [""])[0].partition(". ")[0].rstrip(" .")
    news = _news_in(words, plan)
    names_a_thing = plan.answer_type in _NAMES_A_THING and not (screen or heard)
    if _EMPTY_WORDS.search(words) or (names_a_thing and not news):
        raise Declined(_UNSURE)
    if plan.answer_type is AnswerType.WRITING and not _is_among(news, [*screen, *heard]):
        raise Declined(_ILLEGIBLE)  # it would make up a likely brand or number
    signs = {
        "certainty": log_odds(min(reply.chances[:_TELLING_TOKENS])),
        "sight": min((log_odds(vqa.sees(thing, time_s)) for thing in plan.things), default=0),
        "colour": float(plan.answer_type is AnswerType.COLOUR),
        "number": float(plan.answer_type is AnswerType.NUMBER),
        "beside": float(plan.grounding.anchor is not None),
        "thing": float(names_a_thing),
        "standing": 0.0,
    }
    if names_a_thing:
        frame = recording.embed([Crop(time_s)], cost)
        signs["standing"] = contrastive_logit([" ".join(news)], frame, method.models.encoder).item()
    return Claim(_sentence(words, plan, time_s), found, "reading", signs, _UNSURE)


def _news_in(words: str, plan: Plan) -> list[str]:
    """Keep the replies that tell something.

    An unsure reader echoes the question, or says "in the kitchen".
    """
    asked = set() if " or " in plan.about_a_frame else stems(plan.about_a_frame)
    return [word for word in content_words(words) if word not in _PADDING and not stems(word) <= asked]


def _is_among(words: Sequence[str], texts: Sequence[str]) -> bool:
    """Most of them, since the reader may add a word of its own."""
    written = stems(" ".join(texts))
    return 2 * sum(stems(word) <= written for word in words) > len(words)


def _sentence(words: str, plan: Plan, time_s: float) -> str:
    text = f"{plan.reply_opening} {words}".strip()
    if plan.answer_type in (AnswerType.LAST_PLACE, AnswerType.ACTION) or plan.grounding.ordinal == -1:
        text = f"{words}, {'last seen ' * (plan.grounding.ordinal == -1)}at {clock(time_s)}"
    return f"{text[0].upper()}{text[1:]}."
