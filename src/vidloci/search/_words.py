"""What speech and text on screen say about when: as log-odds to add to those of the pictures."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from vidloci.core import (
    Floats,
    Indices,
    Note,
    Query,
    Span,
    Track,
    VidlociError,
    fold,
    read_json,
    shipped,
    words_of,
)
from vidloci.models import Models
from vidloci.recording import FEATURES, TRACKS, Recording, Words, is_english, query_stems

WORDS_VERSION = 1
WORTH_QUOTING = 1.5  # log-odds
_PLAIN_MATCH = 3.0  # log-odds. One unrelated query in ten finds such a sentence in a talk of 14 minutes
_BEST_CUES = 128
_FADE_S = {"speech": 2.0, "text": 1.0}  # what is spoken of is often on show a little earlier or later
_OTHER_TRACK = 0.5  # the weight of one track, when the question names the other
_MOMENT_DEPTH = 2.0  # the log-odds below its best cue at which a moment of speech ends
_MOST_PAUSE_S = 5.0
_MOST_QUOTED = 3  # cues on each side of the best


class WordQuery:
    """A query's words and meaning. The sentence encoder is loaded only if there is something to compare."""

    def __init__(self, query: Query, models: Models) -> None:
        self._text = query.words or query.text
        self._stems = query_stems(self._text)
        self._models = models
        self.is_english = is_english(self._text) and fold("".join(words_of(self._text))).isascii()

    def features(self, words: Words) -> Floats:
        match self._kind(words):
            case "english":
                return words.features(self._stems, self._english_meaning)
            case "multilingual":
                return words.features(self._stems, self._multilingual_meaning)
        return words.features(self._stems, None)

    def log_odds(self, track: Track, words: Words, named: tuple[Track, ...]) -> Floats:
        """Return how much likelier each cue makes its time.

        Words that do not match are no evidence against it.
        """
        if not self._stems:
            return np.zeros(len(words.spans_s))
        kind = self._kind(words)
        features = self.features(words)
        scores = self._scores(features, track, kind)
        if kind == "multilingual":
            # A cue with all of the query's words counts even if the encoder does not know them.
            has_all = np.isclose(features[:, FEATURES.index("share of the query")], 1)
            exact = self._scores(features * ["meaning" not in name for name in FEATURES], track, "exact")
            scores = np.where(has_all, np.maximum(scores, exact), scores)
        share = _OTHER_TRACK if named and track not in named else 1
        return share * np.logaddexp(0, scores)

    def _scores(self, features: Floats, track: Track, kind: str) -> Floats:
        folder = Path(self._models.config.tracks.checkpoint or shipped("checkpoints") / "words")
        *weights, offset = _calibration(folder)[track][kind]
        return features @ weights + offset

    def _kind(self, words: Words) -> str:
        """Name the weights that apply. To the English encoder, all words that it cannot read are alike."""
        if words.meanings.size and words.is_multilingual:
            return "multilingual"
        return "english" if words.meanings.size and self.is_english else "exact"

    @cached_property
    def _english_meaning(self) -> Floats:
        return self._models.sentence_encoder(is_multilingual=False).embed([self._text])[0]

    @cached_property
    def _multilingual_meaning(self) -> Floats:
        """Leave out what it shares with an empty text, which brings any rare word near any short sentence."""
        asked, empty = self._models.sentence_encoder(is_multilingual=True).embed([self._text, ""])
        return asked - (asked @ empty) * empty


@cache
def _calibration(folder: Path) -> dict:
    """Give the logistic models of the likelihood ratio, which `vidloci train words` fits."""
    described = read_json(folder / "config.json")
    if (
        not isinstance(described, dict)
        or described.get("version") != WORDS_VERSION
        or "speech" not in described
    ):
        raise VidlociError(f"tracks.checkpoint={folder}: not a folder that `vidloci train words` wrote")
    return described


@dataclass(frozen=True)
class Quote:
    track: Track
    log_odds: float
    span: Span
    text: str


class Matches:
    """A query against the words of one recording. `named` are the tracks that the question speaks of."""

    def __init__(self, query: WordQuery, recording: Recording | None, named: tuple[Track, ...]) -> None:
        self._cues = {track: recording.cues(track) if recording else [] for track in TRACKS}
        self._words = {
            track: recording.words(track, is_multilingual=not query.is_english)
            for track in TRACKS
            if recording and self._cues[track]
        }
        self._log_odds = {track: query.log_odds(track, words, named) for track, words in self._words.items()}

    def log_odds(self, times_s: Floats) -> Floats:
        total = np.zeros(len(times_s))
        for track in self._log_odds:
            total += self._by_cue(track, times_s)[1].max(0)
        return total

    def quotes(self, time_s: float, by_pictures: float) -> list[Quote]:
        """Quote each track that made this time likelier, the strongest first.

        A faint match gets no credit for a time that the pictures, in log-odds, favour more.
        """
        least = np.clip(by_pictures, WORTH_QUOTING, _PLAIN_MATCH)
        quotes = []
        for track in self._log_odds:
            places, log_odds = self._by_cue(track, np.array([time_s]))
            if log_odds.max() >= least:
                first, last = (
                    self._furthest(track, int(places[log_odds.argmax()]), side) for side in (-1, 1)
                )
                cues = self._cues[track][first : last + 1]
                span = (max(0, min(time_s, cues[0].start_s)), max(time_s, cues[-1].end_s))
                quotes.append(Quote(track, float(log_odds.max()), span, " ".join(cue.text for cue in cues)))
        return sorted(quotes, key=lambda quote: -quote.log_odds)

    def _by_cue(self, track: Track, times_s: Floats) -> tuple[Indices, Floats]:
        """Return the places of the best cues, and cues x times of log-odds."""
        places = np.argsort(-self._log_odds[track], kind="stable")[:_BEST_CUES]
        starts_s, ends_s = self._words[track].spans_s[places].T[..., None]
        away_s = np.maximum(0, np.maximum(starts_s - times_s, times_s - ends_s))
        return places, self._log_odds[track][places, None] * np.maximum(0, 1 - away_s / _FADE_S[track])

    def _furthest(self, track: Track, best: int, direction: int) -> int:
        """Return the last of the sentences on that side that match nearly as well.

        A line of text stands alone.
        """
        cues = self._cues[track]
        least = max(self._log_odds[track][best] - _MOMENT_DEPTH, WORTH_QUOTING)
        place = best
        while track == "speech" and abs(place - best) < _MOST_QUOTED and 0 <= place + direction < len(cues):
            earlier, later = sorted([place, place + direction])
            pause_s = cues[later].start_s - cues[earlier].end_s
            if pause_s > _MOST_PAUSE_S or self._log_odds[track][place + direction] < least:
                break
            place += direction
        return place


def unread_notes(counts: Mapping[Track, int], videos: int = 1) -> list[Note]:
    """Give a note for each track, from how many of the videos lack it."""
    lacking = {"speech": "speech has not been heard yet", "text": "text on screen has not been read yet"}
    notes = []
    for track, count in counts.items():
        where = f" in {count} of {videos} videos" if videos > 1 else ""
        notes.append(Note(f"{lacking[track]}{where}; `vidloci index` does that", "unindexed"))
    return notes
