"""Turn a caption into a four-option question: how does this description of the picture end?"""

import random
from collections.abc import Sequence

import numpy as np

from vidloci.core import VidlociError, content_words
from vidloci.data import Example
from vidloci.models import Encoder

_DISTRACTORS = 3
_NEAREST = 12  # distractors come from the most alike captions, so that a merely similar frame does not help
_MOST_SHARED = 0.5


class CaptionQuiz:
    def __init__(self, captions: Sequence[Example], encoder: Encoder) -> None:
        self._captions = captions
        self._vectors = np.stack(list(encoder.embed_texts([each.request.question for each in captions])))
        self._places = {each.id: place for place, each in enumerate(captions)}

    def question(self, caption: Example, episode: Sequence[Example]) -> Example:
        """Distractors end the captions of clips outside the episode."""
        opening, ending = _split(caption.request.question)
        inside, words = {each.id for each in episode}, set(content_words(caption.request.question))
        taken = {_split(each.request.question)[1].casefold() for each in episode}
        candidates: list[str] = []
        for place in np.argsort(-self._vectors @ self._vectors[self._places[caption.id]], kind="stable"):
            other = _split(self._captions[place].request.question)[1]
            theirs = set(content_words(other))
            differs = len(theirs & words) < _MOST_SHARED * len(theirs) and other.casefold() not in taken
            if self._captions[place].id not in inside and differs:
                candidates.append(other)
                taken.add(other.casefold())
            if len(candidates) == _NEAREST:
                break
        if len(candidates) < _DISTRACTORS:
            raise VidlociError(
                f"too few different captions outside the episode of {caption.id} to make a question; "
                "add clips, or lower data.episode_s"
            )
        rng = random.Random(caption.id)
        options = rng.sample(candidates, _DISTRACTORS)
        options.insert(answer := rng.randrange(_DISTRACTORS + 1), ending)
        text = f'Which words complete the description "{opening} ..."?' if opening else "What is shown?"
        return caption.with_request(question=text, options=tuple(options)).with_labels(answer=answer)


def _split(caption: str) -> tuple[str, str]:
    """The opening is the function words before the first word that says something."""
    words = caption.split()
    first = next((place for place, word in enumerate(words) if content_words(word)), 0)
    return " ".join(words[:first]), " ".join(words[first:])
