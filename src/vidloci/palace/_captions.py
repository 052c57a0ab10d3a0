"""Ask the captioner about single frames."""

import re
from collections.abc import Callable, Sequence
from dataclasses import asdict

from vidloci.core import Pixels, ReaderConfig
from vidloci.models import Corners, Reader, model_identity
from vidloci.palace._recording import WHOLE, Recording

# Each is a question, how its reply begins, and the most tokens after that.
_ACTION = "What is the person doing with their hands? Name the objects.", "The person is", 14
_SCENE = "What is happening here, and where?", "The picture shows", 18
_NAME = "What object or place is this? Give its colour and kind.", "This is", 10
_USING_HANDS = re.compile(r"using (?:their|his|her|both) hands? to (\w+)")
_DANGLING = re.compile(
    r"(?:\s+(?:a|an|the|and|with|in|on|of|to|their|his|her|which|that|is|are|while|from|into))+$"
)


class Captioner:
    def __init__(self, recording: Recording, open_reader: Callable[[], Reader], config: ReaderConfig) -> None:
        self._recording, self._open_reader = recording, open_reader
        self.count = 0
        settings = asdict(config)
        self._identity = (
            model_identity(config.model),
            [settings[key] for key in ("backend", "max_side", "extra_body")],
        )

    def actions(self, frames: Sequence[int]) -> list[str | None]:
        """Such as "cutting an apple with a knife"."""
        return self._describe("Describing actions", [(frame, WHOLE) for frame in frames], *_ACTION)

    def scenes(self, frames: Sequence[int]) -> list[str | None]:
        """Such as "a man cutting an apple in a kitchen"."""
        return self._describe("Describing frames", [(frame, WHOLE) for frame in frames], *_SCENE)

    def names(self, crops: Sequence[tuple[int, Corners]]) -> list[str | None]:
        """Such as "a red apple"."""
        return self._describe("Naming pictures", crops, *_NAME)

    def _describe(
        self, task: str, crops: Sequence[tuple[int, Corners]], question: str, opening: str, most_tokens: int
    ) -> list[str | None]:
        def write(pictures: list[Pixels]) -> list[bytes]:
            replies = self._open_reader().caption(pictures, question, most_tokens, opening)
            return [reply.said.encode() for reply in replies]

        self.count += len(crops)
        saved = self._recording.cached(task, (self._identity, question), crops, write)
        return [first_clause(text.decode(), opening) for text in saved]


def first_clause(text: str, opening: str) -> str | None:
    sentence = re.split(r"[.\n](?:\s|$)", text.strip(), maxsplit=1)[0]
    sentence = re.sub(rf"^\W*{opening}\s*", "", sentence, flags=re.I)
    return _DANGLING.sub("", sentence.strip(" ,")) or None


def _as_ing(found: re.Match[str]) -> str:
    verb = "handle" if found[1] == "manipulate" else found[1]
    return (
        verb + verb[-1] if re.fullmatch(r"[^aeiou]+[aeiou][^aeiouwxy]", verb) else verb.removesuffix("e")
    ) + "ing"


def verb_in(caption: str | None, thing: str) -> str:
    """The last -ing word before the thing, or else the first. With none, all that is known is "handling"."""
    words = re.findall(r"[a-z]+", _USING_HANDS.sub(_as_ing, (caption or "").lower()))
    # After an article, an -ing word is part of a name: "a cutting board".
    verbs = [
        n
        for n, word in enumerate(words)
        if re.fullmatch(r"\w*[aeiouy]\w*ing", word) and not word.endswith("thing")
    ]
    verbs = [n for n in verbs if n == 0 or words[n - 1] in ("and", "while", "is", "are", "then")]
    mention = next(
        (n for n, word in enumerate(words) if word.rstrip("s") == thing.split()[-1].rstrip("s")), 0
    )
    return words[max((n for n in verbs if n < mention), default=verbs[0])] if verbs else "handling"
