"""The system under test, in this process or in a worker."""

from dataclasses import dataclass
from typing import Any

from vidloci.core import Config, Question, VidlociError, first_line
from vidloci.models import Models
from vidloci.qa._answerer import SEARCHING, Answerer
from vidloci.qa._prompt import question_text
from vidloci.search._open_scorer import scorer_version
from vidloci.search._result import SearchResult
from vidloci.search._searcher import Searcher


@dataclass(frozen=True)
class Task:
    question: Question
    frames: SearchResult | None = None
    """From `eval.keyframes`, in place of a search."""


@dataclass(frozen=True)
class System:
    config: Config
    models: Models
    searcher: Searcher
    answerer: Answerer
    search_only: bool

    @classmethod
    def open(cls, config: Config, search_only: bool) -> "System":
        searcher = Searcher(config, models := Models(config))
        return cls(config, models, searcher, Answerer(config, models, searcher), search_only)

    @classmethod
    def loaded(cls, config: Config, search_only: bool) -> "System":
        (system := cls.open(config, search_only)).load()
        return system

    @property
    def facts(self) -> dict[str, Any]:
        """What must be the same, beside the settings, for a run to resume."""
        return {
            "search_only": self.search_only,
            "scorer": scorer_version(self.searcher.plan.scorer, self.config),
        }

    def check(self, question: Question) -> None:
        """A bad setting should stop the run now, not fail each question in turn."""
        config = self.config
        if config.eval.keyframes and (self.search_only or config.qa.method not in SEARCHING):
            raise VidlociError(f"eval.keyframes is for a reader, with qa.method={' or '.join(SEARCHING)}")
        for role in self.answerer.roles:
            question_text("", question.options, role.prompt)

    def load(self) -> int:
        """Load the models here. Returns how many questions are worth putting at once."""
        if (self.search_only or self.config.qa.method in SEARCHING) and not self.config.eval.keyframes:
            self.searcher.check()
        roles = () if self.search_only else self.answerer.roles
        return min((self.models.open(role).concurrency for role in roles), default=1)

    def __call__(self, task: Task) -> dict[str, Any] | VidlociError:
        try:
            if self.search_only:
                return self.searcher.search(task.question).to_json()
            return self.answerer.answer(task.question, frames=task.frames).to_json()
        except VidlociError as error:
            return error
        except (OSError, MemoryError):  # the next question would meet them too
            raise
        except Exception as error:  # such as a fault in an outside scorer, which must not end a long run
            return VidlociError(f"{type(error).__name__}: {first_line(error)}")
