"""Let a reader that can call tools look for itself, within a budget, and hold it to what it saw."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, Field

from vidloci.agent._toolkit import Arguments, Result, Tool, ToolContext
from vidloci.agent._tools import GUIDANCE, READING_TOOLS, ListRecordings, Name, Seconds
from vidloci.core import (
    AgentConfig,
    Cost,
    Keyframe,
    ModelCallError,
    ModelRefused,
    Moment,
    Request,
    VidlociError,
    first_line,
)
from vidloci.library import Collection
from vidloci.models import LETTERS, Conversation, Models, Prompt, Reader, ToolCall, parse_choice
from vidloci.planning import Plan, Planner
from vidloci.qa import Answer, Status, Step, listener
from vidloci.search import Searcher, SearchResult, search_collection

_INSTRUCTIONS = """\
You answer a question about someone's recordings by calling tools. "I" in a question is whoever wore or held \
the camera. You have {steps} turns, in each of which you may make several calls. You may see {frames} \
pictures in all, of which a sheet is one. Use no more than you need. Old pictures are removed when room runs \
out, so write a brief note of what you saw beside your next call.
{guidance}
A question may take for granted a thing or an event that never appears. Then say that you cannot tell, and \
why. A wrong answer costs more than none.
Your last call gives the result. Nothing that you write outside a call reaches the user."""
_MOST_CALLS_A_TURN = 8
_MOST_SILENT_TURNS = 2
_CITING_SLACK_S = 0.5  # the frame on show at a time began a little before it


class Citation(BaseModel):
    video: Name
    start_s: Seconds
    end_s: Seconds


class GiveAnswer(Arguments):
    """End with the answer, and the stretches that bear it out."""

    answer: str = Field(
        min_length=1,
        max_length=2000,
        description="One short sentence, or an option's letter if there are options. Write a time as m:ss, "
        "and a length as '40 s' or '2 min 5 s', before any other number.",
    )
    cited: list[Citation] = Field(
        min_length=1,
        max_length=20,
        description="Best first. Each must hold a frame that you have seen, or words that you have read.",
    )


class CannotTell(Arguments):
    """End without an answer, because the thing is not there, or what you saw does not settle it."""

    reason: str = Field(min_length=1, max_length=2000, description="One short sentence.")


class Agent:
    """Answers by letting the reader call tools."""

    searches = False  # the reader does, with words of its own
    takes_pictures = False

    def __init__(self, models: Models, searcher: Searcher) -> None:
        if models.config.reader.is_small:
            raise VidlociError(
                "qa.method=agent needs a reader that can call tools; `vidloci reader` chooses one"
            )
        self.roles = [models.config.reader]
        self._models = models
        self._searcher = searcher

    def answer(
        self, plan: Plan, collection: Collection, cost: Cost, frames: SearchResult | None = None
    ) -> Answer:
        def search(request: Request) -> SearchResult:
            own = Planner().plan(request, collection, Cost())
            return search_collection(self._searcher, own, collection, Cost()).with_notes(*own.notes)

        config = self._models.config
        context = ToolContext(collection, search, config.reader.max_side, plan.period)
        answer = _Inquiry(plan, context, self._models.reader, config.agent, cost).run()
        return replace(answer, method="agent")


class _Inquiry:
    """One question, from the reader's first turn to its last."""

    def __init__(
        self, plan: Plan, context: ToolContext, reader: Reader, budget: AgentConfig, cost: Cost
    ) -> None:
        self._plan = plan
        self._context = context
        self._budget = budget
        self._cost = cost
        self._endings = (GiveAnswer,) if plan.options else (GiveAnswer, CannotTell)
        self._steps: list[Step] = []
        self._made: list[Tool] = []
        self._seen: list[Moment] = []
        self._pictures_left = budget.frames
        self._unsent: list[tuple[ToolCall, Prompt]] = []
        instructions = _INSTRUCTIONS.format(guidance=GUIDANCE, **vars(budget))
        self._conversation = Conversation(reader, instructions, self._question())

    def run(self) -> Answer:
        conversation = self._conversation
        silent_turns = 0
        for turns_left in reversed(range(self._budget.steps)):
            # The reader has not yet been shown what the other calls of this turn will return.
            citable = list(self._seen)
            offered = (*READING_TOOLS, *self._endings) if turns_left else self._endings
            tools: dict[str, type[Arguments]] = {tool.spec().name: tool for tool in offered}
            reply, calls = conversation.turn([tool.spec() for tool in offered])
            self._cost.count_call(reply.prompt_tokens)
            self._unsent = []
            for place, call in enumerate(calls):
                outcome = self._attempt(call, place, tools, citable)
                if isinstance(outcome, Answer):
                    return replace(outcome, model=reply.model, steps=tuple(self._steps))
                self._unsent.append((call, outcome.parts))
            silent_turns = 0 if calls else silent_turns + 1
            if silent_turns == _MOST_SILENT_TURNS or (silent_turns and not turns_left):
                break
            conversation.give_results(self._unsent, self._reminder(turns_left, has_called=bool(calls)))
        if not self._steps:
            cause = "ran out of reader.max_tokens" if reply.cut_off else f"wrote {reply.said[:200]!r}"
            raise ModelCallError(
                f"{reply.model} called no tool, and {cause}. "
                "The agent needs a model and a server that can call tools, which `vidloci reader` tests"
            )
        why = "stopped calling tools" if silent_turns else "used up agent.steps"
        unsettled = self._without_answer(f"The reader {why} before it gave an answer that cites what it saw.")
        return replace(unsettled, model=reply.model, steps=tuple(self._steps))

    def _question(self) -> Prompt:
        plan = self._plan
        lines = [ListRecordings().run(self._context, self._cost).text]
        if plan.period:
            lines.append(f"Only what was recorded {plan.period} counts.")
        if plan.recording and self._context.collection.is_folder:
            lines.append(f"The question is about {self._context.collection.name_of(plan.recording)}.")
        lines.append(f"The question: {self._plan.question}")
        lines += (f"{letter}. {option}" for letter, option in zip(LETTERS, self._plan.options, strict=False))
        text = "\n".join(lines)
        photo = plan.grounding.photo
        return [text, "It comes with this photograph:", photo.pixels] if photo else [text]

    def _reminder(self, turns_left: int, has_called: bool) -> str:
        if turns_left == 1:
            return "This is your last turn, so end now."
        left = f"{turns_left} turns and {self._pictures_left} pictures are left."
        return left if has_called else f"Reply only by calling a tool. {left}"

    def _attempt(
        self, call: ToolCall, place: int, tools: dict[str, type[Arguments]], citable: Sequence[Moment]
    ) -> Result | Answer:
        # A call that cannot be carried out is told so, and the reader may try again.
        outcome: Result | Answer
        summary = ""
        try:
            if place >= _MOST_CALLS_A_TURN:
                raise VidlociError(f"make at most {_MOST_CALLS_A_TURN} calls in a turn")
            if call.name not in tools:
                raise VidlociError(f"the tools on offer are {', '.join(tools)}")
            parsed = tools[call.name].parse(call.arguments)
            if isinstance(parsed, Tool):
                listener().began(summary := parsed.summary())
            outcome = self._carry_out(parsed, citable)
        except (ModelCallError, ModelRefused):
            raise
        except VidlociError as error:
            outcome = Result([f"Refused: {first_line(error)}"])
        result = outcome if isinstance(outcome, Result) else Result([])
        self._steps.append(Step(call.name, call.arguments, result.text, _frames_in(result.seen), summary))
        return outcome

    def _carry_out(self, call: Arguments, citable: Sequence[Moment]) -> Result | Answer:
        match call:
            case GiveAnswer():
                return self._with_answer(call, citable)
            case CannotTell():
                return self._without_answer(call.reason)
            case _ if call in self._made and not self._conversation.has_forgotten:
                raise VidlociError("you have made this very call, and its result is above")
        assert isinstance(call, Tool)
        result = call.run(self._context, self._cost)
        if result.pictures > self._pictures_left:
            raise VidlociError(f"only {self._pictures_left} pictures are left")
        if not self._conversation.has_room_for([*(parts for _, parts in self._unsent), result.parts]):
            raise VidlociError("your context has no room for this; ask for less in a turn, or for a sheet")
        self._pictures_left -= result.pictures
        self._made.append(call)
        self._seen += result.seen
        return result

    def _with_answer(self, call: GiveAnswer, citable: Sequence[Moment]) -> Answer:
        options = self._plan.options
        choice = parse_choice(call.answer, options) if options else None
        if options and choice is None:
            raise VidlociError("answer: give the letter of one option")
        moments = tuple(dict.fromkeys(self._borne_out(each, citable) for each in call.cited))
        text = call.answer if choice is None else options[choice]
        return self._answer(text, choice, "ok", moments, call.answer)

    def _without_answer(self, reason: str) -> Answer:
        status: Status = "unparsed" if self._plan.options else "unknown"
        return self._answer(f"I can't tell. {reason}", None, status, (), reason)

    def _answer(
        self, text: str, choice: int | None, status: Status, moments: tuple[Moment, ...], reply: str
    ) -> Answer:
        looked_at = _frames_in(self._seen)
        frames = dict.fromkeys(frame for moment in moments for frame in _frames_of(moment, looked_at))
        found = SearchResult(tuple(frames), self._cost, moments=moments)
        shown = tuple(frame.time_s for frame in dict.fromkeys(looked_at))
        return Answer(answer=text, choice=choice, status=status, shown=shown, search=found, reply=reply)

    def _borne_out(self, cited: Citation, citable: Sequence[Moment]) -> Moment:
        """Return the cited stretch, cut down to what the reader saw of it."""
        recording = self._context.open(cited.video)
        video = recording.path
        start_s = cited.start_s - _CITING_SLACK_S
        end_s = cited.end_s + _CITING_SLACK_S
        seen = [
            each
            for each in citable
            if Path(each.video) == video and each.start_s <= end_s and each.end_s >= start_s
        ]
        if not seen or cited.start_s > cited.end_s:
            raise VidlociError(f"cited: you have seen nothing from {cited.start_s:g} to {cited.end_s:g} s")
        first_s = max(start_s, min(each.start_s for each in seen))
        last_s = min(end_s, max(each.end_s for each in seen))
        found_by = dict.fromkeys(track for each in seen for track in each.found_by)
        text = " ".join(dict.fromkeys(each.text for each in seen if each.text))
        clock = recording.clock
        recorded_at = clock.at(first_s) if clock else None
        return Moment(str(video), first_s, last_s, None, tuple(found_by), text or None, recorded_at)


def _frames_in(seen: Sequence[Moment]) -> tuple[Keyframe, ...]:
    # A reader gives no scores, so each frame has the same.
    return tuple(Keyframe(each.video, each.start_s, 1.0) for each in seen if each.text is None)


def _frames_of(moment: Moment, looked_at: Sequence[Keyframe]) -> list[Keyframe]:
    # A moment that was read and not looked at is shown by its first frame.
    inside = [frame for frame in looked_at if frame.video == moment.video and moment.holds(frame.time_s)]
    return inside or [Keyframe(moment.video, moment.start_s, 1.0)]
