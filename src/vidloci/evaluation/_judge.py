"""A model's mark, from 0 to 5, for the answer to an open question."""

import re
from collections.abc import Generator, Mapping, Sequence

from vidloci.core import Config, ModelCallError, ModelRefused, VidlociError, digest, log, map_unordered, track
from vidloci.data import Example
from vidloci.evaluation._grading import MOST_JUDGE_SCORE
from vidloci.evaluation._records import Record
from vidloci.models import Models, without_thoughts

_PROMPT = (
    "Mark an answer against the reference, with a whole number from 0 to 5. Give 5 if it has all of the "
    "reference's facts in the right order, 3 if it has about half, and 0 if it has none or contradicts it.\n"
    "Question: {question}\nReference: {reference}\nAnswer to mark: {answer}"
)
_NUMBER = r"(?<![\d.-])(\d+(?:\.\d+)?)"
_STATED = re.compile(rf"(?:score|mark|rating|give|rate)\W*(?:from|is|of|it an?|it)?\W*{_NUMBER}", re.I)
_OPENING = re.compile(rf"^\W*{_NUMBER}(?! of )")
_SCALE = re.compile(r"(?:/|out of|scale of|(?<=\d) of) ?5\b|\b0 ?(?:[-\u2013\u2014]|to) ?5\b")
_OTHER_SCALE = re.compile(r"\d ?(?:/|out of) ?100?\b")
_LISTED = re.compile(r"^\s*(\d)[.)](?= +\S)", re.M)


def judge_open_answers(
    examples: Sequence[Example], records: Mapping[str, Record], config: Config, models: Models
) -> Generator[Record, None, None]:
    """Mark the records that this judge has not marked against their reference."""
    by = digest(config.judge.model, config.judge.temperature, config.judge.extra_body)

    def needs_mark(example: Example) -> bool:
        reference = example.labels.answer
        record = records.get(example.id, {})
        given = record.get("judge", {})
        is_marked = given.get("score") is not None and (given["reference"], given["by"]) == (reference, by)
        return isinstance(reference, str) and bool(record.get("answer")) and not is_marked

    def mark(example: Example) -> Record:
        reference = example.labels.answer
        record = records[example.id]
        prompt = _PROMPT.format(
            question=example.request.question, reference=reference, answer=record["answer"]
        )
        try:
            reply = judge.write([prompt], 4, "Score from 0 to 5:")
        except ModelRefused as error:
            raise ModelRefused(f"the judge failed: {error}. The answers are saved") from error
        except ModelCallError as error:
            return record | {"judge": {"score": None, "error": str(error)}}
        score = parse_score(reply.text)
        if score is None:
            log.warning("The judge gave question %s no mark, so it scores 0: %r", example.id, reply.text)
        verdict = {
            "reference": reference,
            "by": by,
            "score": score,
            "reply": reply.text,
            "model": reply.model,
        }
        return record | {"judge": verdict}

    waiting = list(filter(needs_mark, examples))
    if not waiting:
        return
    judge = models.open(config.judge)
    failed = []
    for record in track(map_unordered(mark, waiting, judge.concurrency), "Judging", len(waiting)):
        if "error" in record["judge"]:
            failed.append(record)
        else:
            yield record
    # A judge that is out of order must not pass for a strict one, or replace another's marks.
    if len(failed) == len(waiting) > 1:
        cause = failed[0]["judge"]["error"]
        raise VidlociError(f"the judge failed: {cause}. The answers are saved, and the same command resumes")
    for record in failed:
        log.warning(
            "Question %s could not be judged, and scores 0: %s", record["id"], record["judge"]["error"]
        )
        yield record


def parse_score(reply: str) -> float | None:
    """Return the reply's mark, or None unless it gives exactly one on our scale."""
    text = _SCALE.sub("", without_thoughts(reply))
    if _OTHER_SCALE.search(text):
        return None
    if _LISTED.findall(text)[:2] == ["1", "2"]:  # reasons in a numbered list
        text = _LISTED.sub("", text)
    numbers = set(_STATED.findall(text)[-1:] or _OPENING.findall(text) or re.findall(_NUMBER, text))
    if len(numbers) != 1:
        return None
    score = float(numbers.pop())
    return score if score <= MOST_JUDGE_SCORE else None
