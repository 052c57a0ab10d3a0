"""Whisper, converted once to run on a CPU without torch."""

import os
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from vidloci.core import (
    Floats,
    Span,
    Subtitle,
    VidlociError,
    usable_cores,
)
from vidloci.models._ctranslate import open_in_ctranslate
from vidloci.models._voice import PHRASES, SAMPLE_RATE, during, voiced_spans

# On Windows, torch and CTranslate2 each bring a copy of OpenMP, which aborts when it meets the other.
# Conversions keep torch out of this process, but a GPU, a mapping and Whisper's converter need both.
if sys.platform == "win32":
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")

_MOST_COMPRESSIBLE = 2.4  # text that compresses further is Whisper repeating itself
_STRAY_S = 1.0
_LONG_PAUSE_S = 5.0
_LEAST_MISSED_S = 1.5
_LEAST_CHANCE = 0.01  # of a language, so that no one phrase rules it out
_SWITCH_COST = 6.0  # log-odds times seconds: two seconds of a clear phrase, or more of a doubtful one
_MOST_TOKENS = 128
_BATCH = 16


def _utterances(span: Span, voiced: list[Span]) -> list[Span]:
    """Return what is voiced of a span, parted at its long pauses."""
    utterances: list[Span] = []
    for voiced_from_s, voiced_until_s in voiced:
        start_s, end_s = max(span[0], voiced_from_s), min(span[1], voiced_until_s)
        if end_s - start_s > _STRAY_S:
            if utterances and start_s - utterances[-1][1] < _LONG_PAUSE_S:
                start_s = utterances.pop()[0]
            utterances.append((start_s, end_s))
    return utterances or [span]


def _missed(phrases: list[Span], cues: list[Subtitle]) -> list[Span]:
    """Return the speech that lies between cues, where there is more than rough timestamps would explain."""
    missed = []
    for gap in zip([0, *(cue.end_s for cue in cues)], [*(cue.start_s for cue in cues), np.inf], strict=True):
        inside = [(start_s, end_s) for start_s, end_s in np.clip(phrases, *gap).tolist() if start_s < end_s]
        if np.diff(inside).sum() > _LEAST_MISSED_S:
            missed.append((inside[0][0], inside[-1][1]))
    return missed


def _switches(scores: Floats) -> list[int]:
    """Return the phrases that start another language, by Viterbi's method on phrases x languages."""
    totals = np.zeros(scores.shape[1])
    paths: list[list[int]] = [[] for _ in totals]
    for phrase, row in enumerate(scores):
        by_switching = totals.max() - _SWITCH_COST
        for language in np.flatnonzero(totals < by_switching):
            paths[language] = [*paths[totals.argmax()], phrase]
        totals = np.maximum(totals, by_switching) + row
    return paths[totals.argmax()]


class Transcriber:
    def __init__(self, name: str, language: str | None, device: str) -> None:
        from faster_whisper import WhisperModel

        def load(folder: Path) -> Any:
            return WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=usable_cores())

        self._whisper = open_in_ctranslate(name, ["tokenizer.json", "preprocessor_config.json"], load)
        self._language = language
        self._detects_language = not language and self._whisper.model.is_multilingual
        if language and language not in self._whisper.supported_languages:
            known = ", ".join(sorted(self._whisper.supported_languages))
            raise VidlociError(f"tracks.language={language}: choose from {known}")

    def transcribe(self, samples: Floats) -> list[Subtitle]:
        """Mono sound at `SAMPLE_RATE`. Times are from its start."""
        voiced = voiced_spans(samples)
        phrases = voiced_spans(samples, **PHRASES)
        heard = [cue for span in self._by_language(samples, phrases) for cue in self._hear(samples, span)]
        # A few words in another language are too short to part the sound, and Whisper passes over them.
        heard += [cue for span in _missed(phrases, heard) for cue in self._hear(samples, span)]
        cues = []
        for cue in sorted(heard, key=lambda cue: cue.start_s):
            utterances = _utterances((cue.start_s, cue.end_s), voiced)
            # Whisper is not given the pauses, so it may join what was said on both sides of a long one.
            texts = [self._words(samples, each) for each in utterances] if len(utterances) > 1 else [cue.text]
            cues += [Subtitle(*span, text) for span, text in zip(utterances, texts, strict=True) if text]
        return cues

    def _by_language(self, samples: Floats, phrases: list[Span]) -> list[Span]:
        """Part the sound where its language changes. Of two in one window, Whisper would drop one."""
        cuts_s = []
        if self._detects_language and len(phrases) > 1:
            scores = np.array([self._language_scores(samples[during(span)]) for span in phrases])
            cuts_s = [(phrases[after - 1][1] + phrases[after][0]) / 2 for after in _switches(scores)]
        return list(pairwise([0, *cuts_s, len(samples) / SAMPLE_RATE]))

    def _language_scores(self, phrase: Floats) -> Floats:
        """Return each language's log-probability, times the phrase's length, since short ones mislead."""
        # A second of silence does as well as Whisper's padding to 30 s, for a tenth of the work.
        features = self._whisper.feature_extractor(np.pad(phrase, (0, SAMPLE_RATE)))
        (found,) = self._whisper.model.detect_language(self._whisper.encode(features))
        chances = np.array([chance for _, chance in sorted(found)])
        return np.log(chances + _LEAST_CHANCE) * len(phrase) / SAMPLE_RATE

    def _words(self, samples: Floats, span: Span) -> str:
        return " ".join(cue.text for cue in self._hear(samples, span))

    def _hear(self, samples: Floats, span: Span) -> list[Subtitle]:
        segments, _ = self._whisper.transcribe(
            samples[during(span)],
            self._language or "en",  # with none, it would encode the first window twice
            multilingual=self._detects_language,  # for each window
            beam_size=5,  # fewer save little time, and repeat or drop phrases
            best_of=1,
            temperature=(0, 0.4),
            prompt_reset_on_temperature=0,  # a window that went wrong must not prompt the next
            vad_filter=True,
        )
        return [
            Subtitle(span[0] + segment.start, min(span[0] + segment.end, span[1]), segment.text.strip())
            for segment in segments
            if segment.text.strip() and segment.compression_ratio <= _MOST_COMPRESSIBLE
        ]
