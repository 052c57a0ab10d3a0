"""Answer from the graph alone."""

from dataclasses import replace

from vidloci.core._config import Config
from vidloci.core._types import Cost, Question
from vidloci.models._models import Models
from vidloci.palace._palace import Palace
from vidloci.qa._answer import Answer, ask_reader
from vidloci.qa._graph_text import entries_of, graph_json, select_entries, supporting
from vidloci.qa._prompt import question_text
from vidloci.qa._settled import settle
from vidloci.search._result import SearchResult

_PREFACE = "This graph records the places in a video, and what was done there. Times are in seconds.\n"


def answer_from_palace(question: Question, palace: Palace, config: Config, models: Models) -> Answer:
    options, nothing_found = question.options, SearchResult((), Cost())
    settled = settle(palace, question.question, options)
    if settled and (settled.choice is not None or not options):
        text = settled.text if settled.choice is None else options[settled.choice]
        return Answer(
            text, settled.choice, "ok", (), nothing_found, settled.text, None, None, settled.support
        )

    shown = select_entries(entries_of(palace), question.question, options, config.qa.graph_tokens)
    graph = f"{_PREFACE}{graph_json(shown)}\n" + (f"The graph shows: {settled.text}\n" if settled else "")
    prompt = [graph, question_text(question.question, options, config.llm.prompt)]
    answer = ask_reader(models.open(config.llm), prompt, options, nothing_found)
    support = (*(settled.support if settled else ()), *supporting(shown, question.question, answer.answer))
    return replace(answer, support=tuple(dict.fromkeys(support)))
