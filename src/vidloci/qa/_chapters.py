"""Cut a recording into chapters where its talk or its pictures change, and title each from what it holds."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from vidloci.core import (
    Cost,
    Crop,
    Floats,
    Pixels,
    Store,
)
from vidloci.models import Models, model_identity
from vidloci.qa._titles import title_of
from vidloci.recording import CaptionPrompt, Index, Recording
from vidloci.search import background_queries

_MOST_CHAPTERS = 12
# The share of all the variance that a cut must explain. Sentences differ more among themselves than frames.
_LEAST_GAIN = {"pictures": 0.04, "talk": 0.01}
_SHORTEST_SHARE = 0.25  # of the mean length of a chapter
_RIVALS_AHEAD = 2
_FRAMES_DESCRIBED = 2
_TITLE = CaptionPrompt("Naming chapters", "Describe this picture in a few words.", "", 16)
_DETAIL = re.compile(r"( is \w+ing .+) with .*")  # what a small reader adds to an action is often made up


@dataclass(frozen=True)
class Chapter:
    """A stretch of a video, in seconds from its first frame."""

    start_s: float
    end_s: float
    title: str
    """A talk's heading or opening words, or else what the reader sees in a typical frame."""


def chapters_of(
    recording: Recording,
    models: Models,
    cost: Cost,
    count: int | None = None,
    uses_reader: bool = True,
) -> Iterator[Chapter]:
    """Yield chapters that cover the whole recording. There are `count` of them, if it can be cut so often."""
    index = recording.index(cost)
    cues = recording.cues("speech")
    meanings = recording.words("speech").meanings[-1] if cues else np.empty(0)
    is_talk = recording.is_mostly_talk
    if is_talk and meanings.size:
        starts_s = cut(
            np.array([cue.start_s for cue in cues]),
            meanings.astype(np.float32),
            index.duration_s,
            count,
            _LEAST_GAIN["talk"],
        )
    else:
        halfway_s = np.append(0, (index.times_s[:-1] + index.times_s[1:]) / 2)
        starts_s = cut(halfway_s, index.embeddings, index.duration_s, count, _LEAST_GAIN["pictures"])
    used: set[str] = set()
    for span in pairwise([*starts_s, index.duration_s]):
        if is_talk and (title := title_of(recording, models, span, frozenset(used))):
            used.add(title.words)
            yield Chapter(*span, title.words)
        else:
            yield Chapter(*span, _seen(recording, index, span, models, cost) if uses_reader else "")


def kept_chapters(recording: Recording, models: Models, uses_reader: bool) -> list[Chapter]:
    """Give the chapters. The reader's titles are kept, and later calls that use no reader still get them."""
    chapters = chapters_of(recording, models, Cost(), uses_reader=uses_reader)
    by_span = {f"{chapter.start_s} {chapter.end_s}": chapter for chapter in chapters}
    store = Store("videos", f"{recording.video.fingerprint}-titles", f"{recording.path}, titles")
    if uses_reader:
        store.put({span: chapter.title.encode() for span, chapter in by_span.items()})
    titles = {span: title.decode() for span, title in store.get_many(list(by_span)).items()}
    return [
        replace(chapter, title=chapter.title or titles.get(span, "")) for span, chapter in by_span.items()
    ]


def cut(
    times_s: Floats, vectors: Floats, duration_s: float, count: int | None, least_share: float
) -> list[float]:
    """Return the chapters' starts. Each cut goes where it most lowers the vectors' spread within chapters."""
    most = count or min(_MOST_CHAPTERS, 1 + round(math.sqrt(duration_s / 8)))
    shortest_s = _SHORTEST_SHARE * duration_s / most
    centred = vectors - vectors.mean(0)
    least_gain = 0 if count else least_share * np.square(centred).sum()
    sums = np.vstack([np.zeros(vectors.shape[1]), centred.cumsum(0)])
    edges_s = np.append(times_s, duration_s)

    def best_cut(first: int, after: int) -> tuple[float, int]:
        places = np.arange(first + 1, after)
        places = places[
            np.minimum(edges_s[places] - edges_s[first], edges_s[after] - edges_s[places]) >= shortest_s
        ]
        left = (sums[places] - sums[first]) / (places - first)[:, None]
        right = (sums[after] - sums[places]) / (after - places)[:, None]
        gains = np.square(left - right).sum(1) * (places - first) * (after - places) / (after - first)
        return max(zip(gains.tolist(), places.tolist(), strict=True), default=(0.0, first))

    edges = [0, len(times_s)]
    while len(edges) <= most:
        gain, place = max(best_cut(*each) for each in pairwise(edges))
        if gain <= least_gain + 1e-6:
            break
        edges = sorted([*edges, place])
    return [0.0, *edges_s[edges[1:-1]].tolist()]


def _seen(recording: Recording, index: Index, span: tuple[float, float], models: Models, cost: Cost) -> str:
    """Have the reader describe typical frames, and the encoder pick the words that fit the chapter."""
    first, after = np.searchsorted(index.times_s, span)
    inside = np.arange(min(first, len(index.times_s) - 1), max(after, first + 1))[
        : len(index.times_s) - first or 1
    ]
    mean = index.embeddings[inside].mean(0)
    halves = filter(len, np.array_split(inside, _FRAMES_DESCRIBED))
    typical = [Crop(float(index.times_s[half[(index.embeddings[half] @ mean).argmax()]])) for half in halves]
    role = models.config.reader

    def describe(pictures: Iterator[Pixels]) -> Iterator[bytes]:
        for picture in pictures:
            reply = models.reader.write([picture, _TITLE.question], _TITLE.most_tokens)
            cost.count_call(reply.prompt_tokens)
            yield reply.said.encode()

    identity = (model_identity(role.model), role.backend, role.max_side, role.extra_body, _TITLE.question)
    replies = recording.outputs(_TITLE.task, identity, typical, describe)
    titles = [title for reply in replies if (title := _TITLE.first_clause(reply.decode()))]
    titles = [_DETAIL.sub(r"\1", title) for title in titles]
    fits = {title: models.encoder.embed_query(title) @ mean for title in titles}
    if role.is_small:  # The encoder must agree, by preferring the words to nearly all everyday descriptions.
        least = np.sort(models.encoder.embed_vocabulary(background_queries()) @ mean)[-_RIVALS_AHEAD - 1]
        fits = {title: fit for title, fit in fits.items() if fit > least}
    best = max(fits, key=fits.__getitem__, default="Not described")
    return best[0].upper() + best[1:]
