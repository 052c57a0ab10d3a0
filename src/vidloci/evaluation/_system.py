"""The system under test, in this process or in a worker."""

from dataclasses import dataclass
from typing import Any

from vidloci.core import Config, Cost, Request, VidlociError, first_line
from vidloci.data import Example
from vidloci.engine import Engine
from vidloci.evaluation.baselines import BASELINES, in_words
from vidloci.qa import Given, question_text
from vidloci.search import SearchResult


@dataclass(frozen=True)
class Task:
    """A question without its labels."""

    id: str
    request: Request
    frames: SearchResult | None = None
    """From `eval.keyframes`, in place of a search."""


def open_engine(config: Config) -> Engine:
    return Engine(config, BASELINES.get(config.qa.method))


@dataclass(frozen=True)
class System:
    engine: Engine
    search_only: bool

    @classmethod
    def loaded(cls, config: Config, search_only: bool) -> "System":
        system = cls(open_engine(config), search_only)
        system.load()
        return system

    @property
    def config(self) -> Config:
        return self.engine.config

    @property
    def facts(self) -> dict[str, Any]:
        """What must be the same, beside the settings, for a run to resume."""
        return {"search_only": self.search_only, "scorer": self.engine.searcher.scorer.version}

    def check(self, question: Example) -> None:
        """A bad setting should stop the run now, not fail each question in turn."""
        if self.config.eval.keyframes and (self.search_only or not self.engine.method.searches):
            raise VidlociError("eval.keyframes is for a reader, with qa.method=auto or frames or both")
        for role in self.engine.method.roles:
            question_text("", question.request.options, role.prompt)

    def load(self) -> int:
        """Load the models here. Returns how many questions are worth putting at once."""
        if (self.search_only or self.engine.method.searches) and not self.config.eval.keyframes:
            self.engine.searcher.load()
        roles = () if self.search_only else self.engine.method.roles
        return min((self.engine.models.open(role).concurrency for role in roles), default=1)

    def __call__(self, task: Task) -> dict[str, Any] | VidlociError:
        request = task.request
        cost = Cost()
        try:
            if self.search_only:
                return self.engine.find(request).to_json()
            if request.pictures and not self.engine.method.takes_pictures:
                request = in_words(request, self.engine.recording(request), self.config, cost)
            return self.engine.answer(request, Given(frames=task.frames), cost).to_json()
        except VidlociError as error:
            return error
        except (OSError, MemoryError):  # the next question would meet them too
            raise
        except Exception as error:  # such as a fault in an outside scorer, which must not end a long run
            return VidlociError(f"{type(error).__name__}: {first_line(error)}")
