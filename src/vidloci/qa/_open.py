"""An open question: find its moments, check that its things are there, and answer or else decline."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from vidloci.core import Cost, Grounding, Keyframe, Moment, Query, clock, content_words
from vidloci.planning import AnswerType, Plan
from vidloci.qa._answer import Answer, declined
from vidloci.qa._chances import calibration
from vidloci.qa._chapters import chapters_of, is_mostly_talk
from vidloci.qa._claims import Claim, Declined, at_a_time, compared, over_time, quoted, weighed_against
from vidloci.qa._frame_vqa import FrameVQA
from vidloci.qa._listening import listener
from vidloci.qa._method import Method
from vidloci.qa._one_frame import read_one_frame
from vidloci.qa._presence import Presence, is_from_words, not_found, seen, worded
from vidloci.qa._sentences import length
from vidloci.recording import Recording
from vidloci.search import Prior, SearchResult

_WORKED_OUT = {
    **dict.fromkeys([AnswerType.TIME, AnswerType.PRESENCE, AnswerType.VIDEO], at_a_time),
    **dict.fromkeys([AnswerType.LENGTH, AnswerType.END, AnswerType.TIMES], over_time),
}
_MOMENTS_CHECKED = 3


class OpenQuestion:
    """`read` shows a search's frames to the reader all at once, as suits any but the default reader."""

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
        self._is_measured = calibration().holds_for(method.config) and plan.is_english
        self._is_small = calibration().is_of(method.config.reader)
        self._presence = 1.0

    def answer(self, given: SearchResult | None, prior: Prior | None = None) -> Answer:
        """`given` is a search that was already made, of this video or of its folder."""
        try:
            self._refuse_what_cannot_be_known()
            if self._plan.answer_type is AnswerType.SUMMARY:
                return self._summary()
            if self._plan.answer_type is AnswerType.LENGTH and not content_words(
                self._plan.grounding.query.text
            ):
                return self._stated(f"{length(self._recording.video.duration_s)}.", self._found, None)
            if self._plan.events:
                return self._weighed(self._compare())
            self._found = given or self._method.search(
                self._plan.grounding, self._recording, self._cost, prior
            )
            listener().found(self._found)
            return self._from_the_search()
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

    def _from_the_search(self) -> Answer:
        plan = self._plan
        if plan.answer_type in _WORKED_OUT and self._found.belief:
            self._found = self._checked(self._sought, plan.things, self._found)
            return self._weighed(self._worked_out())
        if plan.needs_graph or plan.grounding.photo:
            return self._read_together(self._found)
        is_placed = self._found.confidence is not None or plan.grounding.within is not None
        if not (self._is_measured and is_placed):
            if self._is_small and self._found.is_doubtful:
                raise Declined(not_found(self._sought.text))
            return self._read_together(self._found)
        self._found = self._checked(self._sought, plan.things, self._found)
        is_heard = "speech" in self._found.moments[0].found_by and "text" not in plan.grounding.tracks
        if plan.answer_type is AnswerType.QUOTE or (
            is_heard and plan.may_be_said and plan.answer_type is not AnswerType.NUMBER
        ):
            claim = quoted(plan, self._found, self._recording)
            if claim is None:
                raise Declined("Nothing is said then.")
            return self._weighed(claim)
        if not plan.is_a_question:
            return self._weighed(at_a_time(plan, self._found, self._recording))
        return self._weighed(
            read_one_frame(plan, self._found, self._vqa, self._method, self._recording, self._cost)
        )

    def _worked_out(self) -> Claim:
        grounding = self._plan.grounding
        claim = _WORKED_OUT[self._plan.answer_type](self._plan, self._found, self._recording)
        if self._is_measured and grounding.relation in ("nth", "before", "after"):
            unnarrowed = replace(grounding, relation=None, anchor=None, ordinal=0)
            found = self._method.search(unnarrowed, self._recording, self._cost)
            return weighed_against(claim, found, self._recording)
        return claim

    @property
    def _sought(self) -> Query:
        return self._plan.grounding.anchor or self._plan.grounding.query

    def _checked(self, sought: Query, things: Sequence[str], found: SearchResult) -> SearchResult:
        """Return the result, perhaps with another moment first. Decline if the things are not there."""
        if not self._is_measured:
            return self._confirmed(sought.text, found)
        if found.confidence is not None:
            presence = self._presence_of(sought, things, found)
            chance = calibration().chance(presence.kind, presence.signs)
            if presence.is_ruled_out or chance < calibration().least_presence:
                raise Declined(presence.doubt)
            self._presence = min(self._presence, chance)
        return found

    def _presence_of(self, sought: Query, things: Sequence[str], found: SearchResult) -> Presence:
        plan = self._plan
        is_about_a_topic = (
            plan.answer_type is AnswerType.DESCRIPTION
            and plan.may_be_said
            and is_mostly_talk(self._recording)
        )
        if is_from_words(found) or plan.needs_speech or is_about_a_topic:
            return worded(sought.quoted or sought.text, plan.names, found, self._recording)
        frames = self._recording.index(self._cost).embeddings
        return seen(sought.text, things, found, self._vqa, frames, self._method.models.encoder)

    def _confirmed(self, sought: str, found: SearchResult) -> SearchResult:
        """Another reader's word is taken for it: the first moment that it does not deny goes first."""
        if is_from_words(found) or self._is_small:
            if found.is_doubtful:
                raise Declined(not_found(sought))
            return found
        for moment in found.moments[:_MOMENTS_CHECKED]:
            if moment.frames and self._vqa.confirms(sought, moment.frame_s) >= 0.5:
                frames = tuple(dict.fromkeys([moment.frames[0], *found.frames]))
                return replace(found, frames=frames, moments=tuple(dict.fromkeys([moment, *found.moments])))
        raise Declined(not_found(sought))

    def _compare(self) -> Claim:
        searches = []
        for event in self._plan.events:
            grounding = Grounding(event.query, within=self._plan.grounding.within)
            self._found = self._method.search(grounding, self._recording, self._cost)
            searches.append(self._checked(event.query, event.things, self._found))
        if not (claim := compared(self._plan, searches, self._recording)):
            raise Declined("I found them at the same moment.")
        return claim

    def _weighed(self, claim: Claim) -> Answer:
        self._found = claim.found
        if not self._is_measured:
            return self._stated(claim.text, claim.found, None)
        chance = self._presence * (calibration().chance(claim.kind, claim.signs) if claim.kind else 1)
        if chance < self._config.qa.least_confidence:
            answer = declined(claim.doubt, claim.found, self._vqa.shown, self._vqa.model)
            return replace(answer, reply=claim.text)
        return self._stated(claim.text, claim.found, chance)

    def _stated(self, text: str, found: SearchResult, chance: float | None) -> Answer:
        vqa = self._vqa
        return Answer(
            answer=text, shown=vqa.shown, search=found, reply=text, model=vqa.model, answer_confidence=chance
        )

    def _summary(self) -> Answer:
        recording = self._recording
        chapters = chapters_of(recording, self._method.models, self._cost, self._plan.steps)
        video = str(recording.path)
        lines = []
        moments = []
        for chapter in chapters:
            lines.append(f"{clock(chapter.start_s)}  {chapter.title}")
            listener().wrote(f"{lines[-1]}\n")
            moments.append(Moment(video, chapter.start_s, chapter.end_s, None, (), chapter.title))
        frames = tuple(Keyframe(video, (each.start_s + each.end_s) / 2, 1 / len(moments)) for each in moments)
        found = SearchResult(frames, self._cost, relation="whole", moments=tuple(moments))
        return self._stated("\n".join(lines), found, None)
