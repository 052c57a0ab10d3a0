"""Plans from questions. Nothing else reads a question's words to decide what to do."""

from vidloci.planning._dates import period_between, periods_in
from vidloci.planning._grounding import Grounder, query_for
from vidloci.planning._plan import (
    ABOUT_WAYS,
    ABOUT_ZONES,
    GraphQuery,
    GraphQueryKind,
    PlaceComparison,
    Plan,
    TimeComparison,
)
from vidloci.planning._rules import plan_question

__all__ = [
    "ABOUT_WAYS", "ABOUT_ZONES", "GraphQuery", "GraphQueryKind", "Grounder", "PlaceComparison", "Plan",
    "TimeComparison", "period_between", "periods_in", "plan_question", "query_for",
]  # fmt: skip
