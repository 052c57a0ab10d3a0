"""Short answers from talks. A cross-encoder picks the passage, and an extractor the words."""

import re
from dataclasses import dataclass, replace

import numpy as np

from vidloci.core import Keyframe, Moment, Subtitle, Track, clock
from vidloci.models import Extract, Models
from vidloci.planning import AnswerType, Plan
from vidloci.qa._claims import Claim, Declined
from vidloci.recording import TRACKS, Recording, query_stems, stems
from vidloci.search import SearchResult

_MOMENTS_READ = 8
_REACH_S = 5.0  # on each side of a moment
_SENTENCES = 2  # in a passage of speech, since an answer often follows the sentence that names its subject
_WORDS_AROUND = 6
_MOST_LINES = 40
_PASSAGES_READ = 3
# These were chosen on benchmarks/questions/talks.jsonl. The first is for the extractor's logit alone.
_LEAST_LOGIT = 5.0
_LEAST_SUM = 5.0


@dataclass(frozen=True)
class _Passage:
    track: Track
    cues: tuple[Subtitle, ...]

    @property
    def text(self) -> str:
        return " ".join(cue.text for cue in self.cues)


def from_the_words(plan: Plan, found: SearchResult, recording: Recording, models: Models) -> Claim | None:
    """Give the words that answer, with their passage as the first moment. Give None if no passage does."""
    if unknown := [name for name in plan.names if _is_never_mentioned(name, recording)]:
        raise Declined(f"Nothing said or written mentions '{unknown[0]}'.")
    passages = _passages(plan, found, recording)
    if not passages:
        return None
    relevance = models.cross_encoder.relevance(plan.question, [each.text for each in passages])
    best = np.argsort(-relevance)[:_PASSAGES_READ].tolist()
    if plan.answer_type is AnswerType.QUOTE:
        passage = passages[best[0]]
        words = f'At {clock(passage.cues[0].start_s)}: "{passage.text}"'
        return Claim(words, _led_by(passage, found, recording)) if relevance.max() > 0 else None
    answers = []
    for place in best:
        passage = passages[place]
        extract = models.extractor.extract(plan.question, passage.text)
        words = passage.text[extract.start : extract.end]
        if extract.logit >= _LEAST_LOGIT and not stems(words) <= stems(plan.question):
            answers.append((relevance[place] + extract.logit, _in_its_sentence(passage, extract), place))
    if not answers or max(answers)[0] < _LEAST_SUM:
        return None
    _, words, place = max(answers)
    return Claim(words, _led_by(passages[place], found, recording))


def _in_its_sentence(passage: _Passage, extract: Extract) -> str:
    """Give the words, and then those around them, by which a user can tell whether they are the answer."""
    text = passage.text
    words = text[extract.start : extract.end]
    before = re.findall(r"\S+\s*", re.split(r"(?<=[.?!]) ", text[: extract.start])[-1])
    after = re.findall(r"\s*\S+", re.split(r"(?<=[.?!]) ", text[extract.end :])[0])
    opening = "... " * (len(before) > _WORDS_AROUND) + "".join(before[-_WORDS_AROUND:])
    ending = "".join(after[:_WORDS_AROUND]) + " ..." * (len(after) > _WORDS_AROUND)
    return f'{words} (at {clock(passage.cues[0].start_s)}: "{opening}{words}{ending}")'


def _is_never_mentioned(name: str, recording: Recording) -> bool:
    tracks = [recording.words(track) for track in TRACKS if recording.cues(track)]
    asked = query_stems(name)
    return bool(asked) and not any(len(words.cues_with(each)) for words in tracks for each in asked)


def _passages(plan: Plan, found: SearchResult, recording: Recording) -> list[_Passage]:
    moments = [each for each in found.moments if each.video == str(recording.path)][:_MOMENTS_READ]

    def is_near(cue: Subtitle) -> bool:
        return any(
            cue.start_s < each.end_s + _REACH_S and cue.end_s > each.start_s - _REACH_S for each in moments
        )

    said = recording.cues("speech")
    spoken = [
        _Passage("speech", tuple(said[place : place + count]))
        for place, cue in enumerate(said)
        if is_near(cue)
        for count in range(1, _SENTENCES + 1)
    ]
    asked = stems(plan.question)
    lines = {cue.text: cue for cue in recording.cues("text") if is_near(cue) and asked & stems(cue.text)}
    closest = sorted(lines, key=lambda text: -len(asked & stems(text)))[:_MOST_LINES]
    written = [] if plan.needs_speech else [_Passage("text", (lines[text],)) for text in closest]
    return [each for each in dict.fromkeys([*spoken, *written]) if stems(each.text)]


def _led_by(passage: _Passage, found: SearchResult, recording: Recording) -> SearchResult:
    video = str(recording.path)
    start_s, end_s = passage.cues[0].start_s, passage.cues[-1].end_s
    frame = Keyframe(video, min((start_s + end_s) / 2, recording.video.duration_s), found.frames[0].score)
    recorded_at = recording.clock.at(start_s) if recording.clock else None
    moment = Moment(video, start_s, end_s, None, (passage.track,), passage.text, recorded_at)
    others = [each for each in found.moments if each.video != video or not each.holds(frame.time_s)]
    kept = [each for other in others for each in other.frames]
    return replace(found, frames=(frame, *kept), moments=(moment, *others), confidence=None)
