"""The way of every question: it is planned once, and the plan is carried out on a collection."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

from vidloci.core import Config, Cost, Period, Request, VidlociError, pick_device
from vidloci.library import Catalogue, Collection
from vidloci.models import Models
from vidloci.palace import Palace, palaces_folder
from vidloci.planning import Plan, Planner, Turn, parts_of, plan_by_rules
from vidloci.qa import METHODS, Answer, Answerer, Listener, joined, listening
from vidloci.recording import Recordings, parse_corrections
from vidloci.search import OwnParts, Searcher, SearchResult, search_collection, with_the_heads_encoder

_FOLDERS_KEPT = 8


class Pipeline:
    """Builds the parts for one config.

    Args:
        config: The settings.
        earlier: A pipeline whose config differs only in its readers, and whose other models are shared.
        own: A researcher's own parts of the search.
    """

    def __init__(
        self, config: Config, earlier: "Pipeline | None" = None, own: OwnParts | None = None
    ) -> None:
        pick_device(config.device)
        parse_corrections(config.clock.corrections)
        config = self.config = with_the_heads_encoder(config)
        self.models: Models = Models(config, earlier.models if earlier else None)
        self.recordings = Recordings(config, self.models)
        self.planner = Planner(self.models if config.qa.planner == "llm" else None)
        self.searcher = Searcher(config, self.models, own)
        self.answerer = self._answerer()
        self._catalogue = lru_cache(_FOLDERS_KEPT)(partial(Catalogue, recordings=self.recordings))

    def collection(
        self,
        source: Request,
        palace: Palace | None = None,
        palaces: Path | None = None,
        on_demand: bool = True,
    ) -> Collection:
        """Open the request's video or folder. `palaces` replaces where a folder's palace is kept."""
        if not source.video.is_dir():
            return Collection(source, self.recordings, palace=palace)
        if source.subtitles or source.poses:
            raise VidlociError(f"{source.video}: subtitles and poses are of one video, not of a folder")
        catalogue = self._catalogue(source.video.resolve())
        palaces = palaces or palaces_folder(source.video)
        collection = Collection(source, self.recordings, catalogue, palace, palaces, on_demand)
        collection.refresh(with_entries=False)
        return collection

    def search(
        self, request: Request, collection: Collection, on_rough: Callable[[SearchResult], None] | None = None
    ) -> SearchResult:
        started = time.perf_counter()
        cost = Cost()
        plan = self.planner.plan(request, collection, cost)
        found = search_collection(self.searcher, plan, collection, cost, on_rough)
        return _with_plan_and_cost(found, plan, cost, started)

    def ask(
        self,
        request: Request,
        collection: Collection,
        after: Answer | SearchResult | None,
        listener: Listener,
    ) -> Answer:
        """Answer each of the questions that the request asks at once. Each may lean on the one before."""
        parts = [request.question] if request.options else parts_of(request.question)
        answers: list[Answer] = []
        for part in parts:
            earlier = _turn(answers[-1] if answers else after)
            asked = replace(request, question=part)
            with listening(
                listener if len(parts) == 1 else Listener(listener.found, on_step=listener.on_step)
            ):
                answerer = self._agent if self._suits_the_agent(asked) else self.answerer
                answers.append(self._answer(answerer, asked, collection, Cost(), earlier))
        answer = answers[0] if len(answers) == 1 else joined(answers)
        listener.finish(answer)
        return answer

    def answer(
        self, request: Request, collection: Collection, cost: Cost, frames: SearchResult | None
    ) -> Answer:
        """Answer one question of an evaluation, by `qa.method`. `frames` replace its search."""
        return self._answer(self.answerer, request, collection, cost, frames=frames)

    def _suits_the_agent(self, request: Request) -> bool:
        """Tell whether the reader can look for itself, and no setting has fixed the method."""
        config = self.config
        is_fixed = config.qa.method != "auto" or config.search.method != "auto" or config.reader.prompt
        if is_fixed or not config.reader.tools or not request.video.exists():
            return False
        return not plan_by_rules(request.question, request.options).wants_chapters

    def _answer(
        self,
        answerer: Any,
        request: Request,
        collection: Collection,
        cost: Cost,
        earlier: Turn | None = None,
        frames: SearchResult | None = None,
    ) -> Answer:
        started = time.perf_counter()
        # A model's plan only steers the search, so it is not paid for where there is none.
        planner = self.planner if answerer.searches else Planner()
        plan = planner.plan(request, collection, cost, earlier)
        if plan.spans == {}:
            words = "Nothing is known to have been recorded then."
            answer = Answer(answer=words, status="unknown", search=SearchResult((), cost), reply=words)
        else:
            answer = answerer.answer(plan, collection, cost, frames)
        return replace(
            answer, question=plan.in_full, search=_with_plan_and_cost(answer.search, plan, cost, started)
        )

    @cached_property
    def _agent(self) -> Any:
        from vidloci.agent import Agent

        return Agent(self.models, self.searcher)

    def _answerer(self) -> Any:
        """Make what `qa.method` names. Only that is imported, for a quick start."""
        method = self.config.qa.method
        if method == "agent":
            return self._agent
        if method in ("auto", *METHODS):
            return Answerer(self.models, self.searcher)
        from vidloci.evaluation import BASELINES

        return Answerer(self.models, self.searcher, BASELINES[method])


def _turn(result: Answer | SearchResult | None) -> Turn | None:
    """Give what a follow-up may refer to. Of a search, "it" is what was searched for."""
    if result is None or not result.question:
        return None
    question = result.question.splitlines()[-1]
    if isinstance(result, Answer) and result.status != "ok":
        return Turn(question, None, None, None)
    answer, found = (result.answer, result.search) if isinstance(result, Answer) else ("", result)
    if not found.moments:
        return Turn(question, answer, None, None)
    return Turn(question, answer, Path(found.moments[0].video), found.moments[0].frame_s)


def _with_plan_and_cost(found: SearchResult, plan: Plan, cost: Cost, started: float) -> SearchResult:
    """Add to a result what was understood of its question, and what it cost."""
    cost.seconds = time.perf_counter() - started
    period = plan.period or Period(None, None)
    since, until = (end.isoformat() if end else None for end in (period.since, period.until))
    notes = (*plan.notes, *found.notes)
    return replace(found, cost=cost, question=plan.in_full, since=since, until=until, notes=notes)
