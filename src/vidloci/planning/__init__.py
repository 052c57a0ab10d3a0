"""Plans from questions. Nothing else reads a question's words to decide what to do."""

from vidloci.planning._dates import period_between
from vidloci.planning._phrases import query_for
from vidloci.planning._plan import (
    ABOUT_WAYS,
    ABOUT_ZONES,
    AnswerType,
    Event,
    GraphQuery,
    GraphQueryKind,
    PlaceComparison,
    Plan,
    TimeComparison,
)
from vidloci.planning._planner import Planner, Turn
from vidloci.planning._rules import plan_by_rules
from vidloci.planning._wording import is_question, parts_of

__all__ = [
    "ABOUT_WAYS", "ABOUT_ZONES", "AnswerType", "Event", "GraphQuery", "GraphQueryKind", "PlaceComparison",
    "Plan", "Planner", "TimeComparison", "Turn", "is_question", "parts_of", "period_between", "plan_by_rules",
    "query_for",
]  # fmt: skip
