"""Plans from questions. Nothing else reads a question's words to decide what to do."""

from vidloci.planning._dates import period_between, read_time
from vidloci.planning._grounding import Grounder
from vidloci.planning._phrases import query_for
from vidloci.planning._plan import (
    ABOUT_WAYS,
    ABOUT_ZONES,
    Event,
    GraphQuery,
    GraphQueryKind,
    PlaceComparison,
    Plan,
    TimeComparison,
    Wanted,
)
from vidloci.planning._rules import plan_question
from vidloci.planning._wording import follow_up, is_question, parts_of
from vidloci.planning._written import written_plan

__all__ = [
    "ABOUT_WAYS", "ABOUT_ZONES", "Event", "GraphQuery", "GraphQueryKind", "Grounder", "PlaceComparison",
    "Plan", "TimeComparison", "Wanted", "follow_up", "is_question", "parts_of", "period_between",
    "plan_question", "query_for", "read_time", "written_plan",
]  # fmt: skip
