"""The language model that writes questions. Its replies are cached, so a job that was stopped resumes."""

import random
import re

from vidloci.core import MOST_QUESTION_CHARACTERS, Config, Store, digest
from vidloci.data import MODEL_LABELLED, Example
from vidloci.models import Models, model_identity
from vidloci.qa import question_text

DISTRACTORS = 4
_DISTRACT = (
    "{notes}Question: {question}\nRight answer: {answer}\n{taken}"
    "Write another answer of the same kind and length, which sounds as likely and is false. "
    "Write only that answer."
)
# A greedy model would repeat itself, so each try asks for another kind of mistake.
_MISTAKES = (
    "the object",
    "the place",
    "the side",
    "the action",
    "the order",
    "the colour",
    "every word",
    "the number",
)


class Author:
    def __init__(self, config: Config, models: Models) -> None:
        self._config, self._models = config, models
        self.concurrency = min(models.open(role).concurrency for role in (config.llm, config.reader))
        identity = [
            (model_identity(role.model), role.base_url, role.extra_body, role.max_tokens, role.temperature)
            for role in (config.llm, config.reader)
        ]
        self._store = Store("reader", digest("author", identity), f"questions by {config.llm.model}")

    def write(self, prompt: str, max_tokens: int, opening: str = "") -> str:
        """The reply's first line, with the opening and without any label or quotes."""
        if (saved := self._store.get(key := digest(prompt, max_tokens, opening))) is None:
            saved = self._models.open(self._config.llm).write([prompt], max_tokens, opening).said.encode()
            self._store.put({key: saved})
        line = next(iter(saved.decode().splitlines()), "")
        line = re.sub(
            r"^(?:[\w ]{0,20}(?:answer|question)\W*:|(?:[A-E1-5][.)]|-)(?= ))\s*", "", line, flags=re.I
        ).strip(' "*')
        return line if not line or line.lower().startswith(opening.lower()) else f"{opening} {line}"

    def with_distractors(self, question: Example, notes: str = "") -> Example | None:
        """The open question with five options. None if the model wrote too few that differ."""
        answer = str(question.labels.answer).rstrip(".")
        wrong: list[str] = []
        for mistake in _MISTAKES:
            taken = "".join(f"Wrong answer: {each}\n" for each in wrong)
            prompt = _DISTRACT.format(
                notes=notes, question=question.request.question, answer=answer, taken=taken
            )
            written = self.write(f"{prompt} Change {mistake}.", 8 + 2 * len(answer.split())).rstrip(".")
            if written and all(
                _gist(written) != _gist(each) for each in (answer, question.request.question, *wrong)
            ):
                wrong.append(written)
            if len(wrong) == DISTRACTORS:
                break
        options = [each[0].upper() + each[1:] for each in (answer, *wrong)]  # so that no case gives it away
        if (
            len(wrong) < DISTRACTORS
            or len(question.request.question) + sum(map(len, options)) > MOST_QUESTION_CHARACTERS
        ):
            return None
        shuffled = random.Random(f"{self._config.seed} {question.id}").sample(options, len(options))
        return question.with_request(options=tuple(shuffled)).with_labels(
            answer=shuffled.index(options[0]), provenance=MODEL_LABELLED
        )

    def needs_the_video(self, question: Example) -> bool:
        prompt = question_text(
            question.request.question, question.request.options, self._config.reader.prompt
        )
        if (saved := self._store.get(key := digest("blind", prompt))) is None:
            saved = str(self._models.reader.choose([prompt], question.request.options).choice).encode()
            self._store.put({key: saved})
        return saved.decode() != str(question.labels.answer)


def _gist(text: str) -> list[str]:
    """Order and sides matter: "pan, then cup" is not "cup, then pan", nor "left of" "right of"."""
    return [
        word for word in re.findall(r"\w+", text.casefold()) if word not in ("a", "an", "the", "it", "is")
    ]
