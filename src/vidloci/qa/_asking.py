"""One question being answered: what every way of answering works with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from vidloci.core import Config, Cost, Question, ReaderConfig
from vidloci.models import Models, Prompt, Reply
from vidloci.qa._answer import Answer
from vidloci.qa._choosing import choose_in_rotation
from vidloci.qa._prompt import question_text
from vidloci.search._query import Prior
from vidloci.search._result import Keyframe, SearchResult
from vidloci.search._searcher import Searcher
from vidloci.video import Video

if TYPE_CHECKING:
    from vidloci.palace._build import Built
    from vidloci.palace._palace import Palace

CHARACTERS_PER_TOKEN = 2.5  # text full of times and JSON is denser in tokens than prose


@dataclass(frozen=True)
class Asking:
    question: Question
    config: Config
    models: Models
    searcher: Searcher
    build: "Callable[[], Built]"
    given_palace: "Palace | None" = None
    given_frames: SearchResult | None = None
    cost: Cost = field(default_factory=Cost)

    @property
    def footage(self) -> Video:
        return self.searcher.source(self.question.video).footage

    @cached_property
    def built(self) -> "Built":
        """Its captions are charged to each question, as a baseline's are."""
        self.cost.captions += (built := self.build()).captions
        return built

    @property
    def palace(self) -> "Palace":
        return self.given_palace or self.built.palace

    @property
    def most_characters(self) -> int:
        return int(self.config.qa.context_tokens * CHARACTERS_PER_TOKEN)

    def search(self, question: Question, prior: Prior | None = None) -> SearchResult:
        found = self.searcher.search(question, prior=prior)
        self.cost.add(found.cost)
        return found

    def used(self, times_s: Sequence[float]) -> SearchResult:
        """As a result, for a method that picks frames without ranking them."""
        video = str(self.question.video)
        return SearchResult(tuple(Keyframe(video, float(t), 1 / len(times_s)) for t in times_s), self.cost)

    def answer(
        self,
        role: ReaderConfig,
        context: Prompt,
        found: SearchResult | None = None,
        shown: Sequence[float] = (),
    ) -> Answer:
        """Put the question itself to a model, after the context."""
        options, reader = self.question.options, self.models.open(role)

        def ask(listed: Sequence[str]) -> Reply:
            prompt = [*context, question_text(self.question.question, listed, role.prompt)]
            reply = reader.choose(prompt, listed) if listed else reader.write(prompt)
            self.cost.count_call(reply.prompt_tokens)
            return reply

        rotate = reader.reuses_prompts if (given := self.config.qa.rotate_options) is None else given
        reply = choose_in_rotation(ask, options) if rotate and options else ask(options)
        understood = reply.choice is not None if options else bool(reply.said)
        return Answer(
            answer=reply.said if reply.choice is None else options[reply.choice],
            choice=reply.choice,
            status="ok" if understood else "unparsed",
            shown=tuple(shown),
            search=found or self.used(()),
            reply=reply.text,
            model=reply.model,
            probabilities=reply.probabilities,
        )

    def decided(self, choice: int | None, reason: str) -> Answer:
        """An answer that no model gave. Among options, no choice means that none could be told."""
        options = self.question.options
        status = "unparsed" if options and choice is None else "ok"
        text = reason if choice is None else options[choice]
        return Answer(text, choice, status, (), self.used(()), reason, None, None)

    def pick(self, text: str, choices: Sequence[str]) -> int | None:
        """A step on the way: `llm` picks among choices of the method's own."""
        reply = self.models.open(self.config.llm).choose([question_text(text, choices)], choices)
        self.cost.count_call(reply.prompt_tokens)
        return reply.choice

    def write(self, text: str, max_tokens: int, opening: str = "") -> str:
        """A step on the way: `llm` writes."""
        reply = self.models.open(self.config.llm).write([text], max_tokens, opening)
        self.cost.count_call(reply.prompt_tokens)
        return reply.said
