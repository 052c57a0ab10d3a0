"""An open question: find its moments, and answer with as much as this reader can be trusted to know."""

from collections.abc import Callable
from dataclasses import replace

from vidloci.core import Cost, Grounding, Keyframe, Moment, Note, clock, content_words
from vidloci.planning import AnswerType, Plan
from vidloci.qa._answer import CAPABLE_READER, Answer, declined
from vidloci.qa._chapters import chapters_of
from vidloci.qa._claims import WORKED_OUT, Claim, Declined, compared, not_found, quoted
from vidloci.qa._frame_vqa import FrameVQA
from vidloci.qa._listening import listener
from vidloci.qa._method import Method
from vidloci.qa._one_frame import is_plain, read_one_frame
from vidloci.qa._sentences import best_matches, length
from vidloci.qa._talks import from_the_words
from vidloci.qa._titles import title_of
from vidloci.recording import Recording
from vidloci.search import Prior, SearchResult

_MOMENTS_CHECKED = 3


class OpenQuestion:
    """`read` shows a search's frames to the reader all at once, as suits any but the small reader."""

    def __init__(
        self,
        method: Method,
        plan: Plan,
        recording: Recording,
        cost: Cost,
        read: Callable[[SearchResult], Answer],
    ) -> None:
        self._method = method
        self._config = method.config
        self._plan = plan
        self._recording = recording
        self._cost = cost
        self._read_together = read
        self._vqa = FrameVQA(method.config, method.models, recording, cost)
        self._found = SearchResult((), cost)
        self._sought = (plan.grounding.anchor or plan.grounding.query).text
        # A prompt of the user's own is sent as it is, to any reader.
        self._is_small = method.config.reader.is_small and method.config.reader.prompt is None

    def answer(self, given: SearchResult | None, prior: Prior | None = None) -> Answer:
        """`given` is a search that was already made, of this video or of its folder."""
        plan = self._plan
        try:
            self._refuse_what_cannot_be_known()
            if claim := self._about_the_whole():
                return self._stated(claim)
            if plan.events:
                return self._about_events()
            self._found = given or self._method.search(plan.grounding, self._recording, self._cost, prior)
            listener().found(self._found)
            return self._by_small_models() if self._is_small else self._by_a_capable_reader()
        except Declined as reason:
            return declined(str(reason), self._found, self._vqa.shown, self._vqa.model)

    def _refuse_what_cannot_be_known(self) -> None:
        plan = self._plan
        video = self._recording.video
        if plan.window and not plan.window.span_in(video.duration_s):
            raise Declined(f"The video ends at {clock(video.duration_s)}.")
        if plan.answer_type is AnswerType.SOUND or (plan.needs_speech and not self._recording.cues("speech")):
            if not video.has_sound:
                raise Declined("The file has no sound.")
            is_off = self._config.tracks.speech == "never"
            unheard = "tracks.speech keeps speech off." if is_off else "No speech was heard."
            raise Declined(
                "Of the sound, only speech is used." if plan.answer_type is AnswerType.SOUND else unheard
            )

    def _about_the_whole(self) -> Claim | None:
        plan = self._plan
        recording = self._recording
        if plan.answer_type is AnswerType.LENGTH and not content_words(plan.grounding.query.text):
            return Claim(f"{length(recording.video.duration_s)}.", self._found)
        is_topic = plan.answer_type is AnswerType.TOPIC and plan.grounding.relation == "whole"
        if is_topic and (recording.is_mostly_talk or "speech" in recording.unread):
            span = plan.grounding.within or (0, recording.video.duration_s)
            if title := title_of(recording, self._method.models, span):
                return self._outline(f"{title.source}: {title.words}", [(*title.span, title.words)])
        if not (is_topic or plan.wants_chapters):
            return None
        lines = []
        parts = []
        for chapter in chapters_of(recording, self._method.models, self._cost, plan.steps):
            lines.append(f"{clock(chapter.start_s)}  {chapter.title}")
            listener().wrote(f"{lines[-1]}\n")
            parts.append((chapter.start_s, chapter.end_s, chapter.title))
        return self._outline("\n".join(lines), parts)

    def _outline(self, text: str, parts: list[tuple[float, float, str]]) -> Claim:
        video = str(self._recording.path)
        moments = tuple(Moment(video, start_s, end_s, None, (), title) for start_s, end_s, title in parts)
        frames = tuple(Keyframe(video, each.frame_s, 1 / len(moments)) for each in moments)
        return Claim(text, SearchResult(frames, self._cost, relation="whole", moments=moments))

    def _about_events(self) -> Answer:
        plan = self._plan
        searches = []
        for event in plan.events:
            grounding = Grounding(event.query, within=plan.grounding.within)
            self._found = self._method.search(grounding, self._recording, self._cost)
            searches.append(self._confirmed(event.query.text))
        if self._is_small:
            self._found = searches[0].with_frames_of([each.frames[0] for each in searches], searches)
            return self._best_match(best_matches(plan, [clock(each.frames[0].time_s) for each in searches]))
        if not (claim := compared(plan, searches, self._recording)):
            raise Declined("I found them at the same moment.")
        return self._stated(claim)

    def _by_small_models(self) -> Answer:
        """State only words that are copied out, or that two models agree on. Otherwise show the moment."""
        plan = self._plan
        found = self._found
        models = self._method.models
        claim = None
        if plan.answer_type is AnswerType.QUOTE and not content_words(plan.grounding.query.text):
            claim = quoted(plan, found, self._recording)
        elif self._is_about_words():
            claim = from_the_words(plan, found, self._recording, models)
        if not claim and is_plain(plan) and not found.is_from_words:
            claim = read_one_frame(plan, found, self._vqa, self._method, self._recording, self._cost)
        if claim:
            return self._stated(claim)
        if found.is_doubtful:
            raise Declined(not_found(self._sought))
        if found.relation == "whole":
            return self._best_match("These frames are spread over that stretch.")
        words = found.moments[0].text
        return self._best_match(
            f"The best match is at {clock(found.frames[0].time_s)}" + (f': "{words}"' if words else ".")
        )

    def _is_about_words(self) -> bool:
        plan = self._plan
        is_said_length = plan.answer_type is AnswerType.LENGTH and plan.needs_speech
        wants_words = is_said_length or plan.answer_type not in WORKED_OUT
        is_short_answer = plan.is_a_question and plan.is_english and wants_words
        is_in_a_talk = plan.may_be_said and self._recording.is_mostly_talk
        return is_short_answer and (plan.needs_speech or is_in_a_talk or self._found.is_from_words)

    def _best_match(self, words: str) -> Answer:
        found = self._found.with_notes(Note(CAPABLE_READER, "reader"))
        return declined(words, found, self._vqa.shown, self._vqa.model)

    def _by_a_capable_reader(self) -> Answer:
        """Code works out times, lengths and counts, from a moment that the reader has confirmed."""
        plan = self._plan
        if plan.answer_type not in WORKED_OUT or not self._found.belief:
            return self._read_together(self._found)
        self._found = self._confirmed(self._sought)
        return self._stated(WORKED_OUT[plan.answer_type](plan, self._found, self._recording))

    def _confirmed(self, sought: str) -> SearchResult:
        """Put first the first moment that the reader does not deny. The small one says yes to anything."""
        found = self._found
        if found.is_from_words or self._config.reader.is_small:
            if found.is_doubtful:
                raise Declined(not_found(sought))
            return found
        for moment in found.moments[:_MOMENTS_CHECKED]:
            if moment.frames and not self._vqa.denies(sought, moment.frame_s):
                frames = tuple(dict.fromkeys([moment.frames[0], *found.frames]))
                return replace(found, frames=frames, moments=tuple(dict.fromkeys([moment, *found.moments])))
        raise Declined(not_found(sought))

    def _stated(self, claim: Claim) -> Answer:
        vqa = self._vqa
        return Answer(
            answer=claim.text, shown=vqa.shown, search=claim.found, reply=claim.text, model=vqa.model
        )
