"""What a captioner is asked about one picture, and how its reply is trimmed."""

import re
from dataclasses import dataclass

_DANGLING = re.compile(
    r"(?:\s+(?:a|an|the|and|with|in|on|of|to|their|his|her|which|that|is|are|while|from|into))+$"
)


@dataclass(frozen=True)
class CaptionPrompt:
    task: str
    """For the progress bar."""
    question: str
    opening: str
    """How the reply begins."""
    most_tokens: int

    def first_clause(self, reply: str) -> str | None:
        """Return the first sentence, without its opening or words that the token limit left hanging."""
        sentence = re.split(r"[.\n](?:\s|$)", reply.strip(), maxsplit=1)[0]
        sentence = re.sub(rf"^\W*{self.opening}\s*", "", sentence, flags=re.I)
        return _DANGLING.sub("", sentence.strip(" ,")) or None


SCENE = CaptionPrompt("Describing frames", "What is happening here, and where?", "The picture shows", 18)
NAME = CaptionPrompt(
    "Naming pictures", "What object or place is this? Give its colour and kind.", "This is", 10
)
