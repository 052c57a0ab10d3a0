"""Hand a pipeline to an evaluation, as the system under test."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

from vidloci.core import Config, Cost, Request, VidlociError, digest
from vidloci.engine._pipeline import Pipeline
from vidloci.evaluation import in_words, run_benchmark, settings_to_resume
from vidloci.models import Models
from vidloci.palace import Palace, is_of, palace_id
from vidloci.qa import question_text
from vidloci.search import OwnParts, SearchResult


def evaluate(
    pipeline: Pipeline, questions: Path, out: Path, search_only: bool, limit: int | None
) -> dict[str, Any]:
    config = settings_to_resume(out, pipeline.config)
    if config is not pipeline.config:
        pipeline = Pipeline(config, own=pipeline.searcher.own)
    return run_benchmark(_PipelineSystem(pipeline, search_only), questions, out, limit)


@dataclass(frozen=True)
class _PipelineSystem:
    """This is an `evaluation.System`."""

    pipeline: Pipeline
    search_only: bool

    @classmethod
    def loaded(cls, config: Config, own: OwnParts, search_only: bool) -> Self:
        system = cls(Pipeline(config, own=own), search_only)
        system.load()
        return system

    @property
    def models(self) -> Models:
        return self.pipeline.models

    @property
    def facts(self) -> dict[str, Any]:
        searcher = self.pipeline.searcher
        facts = {"search_only": self.search_only, "scorer": searcher.scorer.version}
        if version := searcher.selector_version:
            facts["selector"] = version
        if (
            self.pipeline.config.eval.palaces
        ):  # A run does not resume with palaces that have since been corrected.
            facts["palaces"] = digest(sorted(palace.model_dump_json() for palace in self._palaces))
        return facts

    @property
    def in_worker(self) -> Callable[[], Self]:
        return partial(self.loaded, self.pipeline.config, self.pipeline.searcher.own, self.search_only)

    def check(self, request: Request) -> None:
        answerer = self.pipeline.answerer
        if self.pipeline.config.eval.keyframes and (self.search_only or not answerer.searches):
            raise VidlociError("eval.keyframes is for a reader, with qa.method=auto or frames or both")
        for role in answerer.roles:
            question_text("", request.options, role.prompt)

    def load(self) -> int:
        pipeline = self.pipeline
        if (self.search_only or pipeline.answerer.searches) and not pipeline.config.eval.keyframes:
            pipeline.searcher.load()
        roles = () if self.search_only else pipeline.answerer.roles
        return min((pipeline.models.open(role).concurrency for role in roles), default=1)

    def _palace_of(self, video: Path) -> Palace | None:
        """Give the palace in `eval.palaces` that holds the video. A video that has none fails."""
        place = self.pipeline.config.eval.palaces
        if place is None:
            return None
        for palace in self._palaces:
            for part in palace.parts:
                is_named = video.absolute().match(part.video)
                if (is_named or (part.content and video.is_file())) and is_of(
                    part, video, bool(palace.duration_s)
                ):
                    return palace.of_recording(part.video) if palace.recordings else palace
        raise VidlociError(f"eval.palaces={place} has no palace of {video}")

    @cached_property
    def _palace_files(self) -> list[Path]:
        """List them with the app's first, since that has all the corrections."""
        place = Path(self.pipeline.config.eval.palaces or "")
        files = place.rglob("*.palace.json") if place.is_dir() else [place]
        return sorted(
            files, key=lambda file: (file.name != palace_id(".", is_folder=True), len(file.parts), file)
        )

    @cached_property
    def _palaces(self) -> list[Palace]:
        return list(map(Palace.load, self._palace_files))

    def respond(self, request: Request, frames: SearchResult | None) -> dict[str, Any]:
        pipeline = self.pipeline
        collection = pipeline.collection(request, self._palace_of(request.video))
        if self.search_only:
            return pipeline.search(request, collection).to_json()
        cost = Cost()
        if request.pictures and not pipeline.answerer.takes_pictures:
            request = in_words(request, collection.recording(request.video), pipeline.config, cost)
        return replace(pipeline.answer(request, collection, cost, frames), question="").to_json()
