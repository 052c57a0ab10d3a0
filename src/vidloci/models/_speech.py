"""Whisper, converted once to run on a CPU without torch."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from vidloci.core import (
    Floats,
    Span,
    Subtitle,
    VidlociError,
    cache_folder,
    digest,
    first_line,
    log,
    usable_cores,
)
from vidloci.models._loading import load_pretrained, model_identity

SAMPLE_RATE = 16_000
_MOST_COMPRESSIBLE = 2.4  # text that compresses further is Whisper repeating itself
_STRAY_S = 1.0
_LONG_PAUSE_S = 5.0


def has_voice(samples: Floats) -> bool:
    """Asked first, so that Whisper is not loaded for silence or music."""
    return bool(samples.any() and _voiced(samples))


def _voiced(samples: Floats) -> list[Span]:
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    found = get_speech_timestamps(samples, VadOptions(min_speech_duration_ms=250))
    return [(each["start"] / SAMPLE_RATE, each["end"] / SAMPLE_RATE) for each in found]


def _utterances(span: Span, voiced: list[Span]) -> list[Span]:
    """What is voiced of a span, parted at its long pauses."""
    utterances: list[Span] = []
    for voiced_from_s, voiced_until_s in voiced:
        start_s, end_s = max(span[0], voiced_from_s), min(span[1], voiced_until_s)
        if end_s - start_s > _STRAY_S:
            if utterances and start_s - utterances[-1][1] < _LONG_PAUSE_S:
                start_s = utterances.pop()[0]
            utterances.append((start_s, end_s))
    return utterances or [span]


class Transcriber:
    def __init__(self, name: str, language: str | None, device: str) -> None:
        from faster_whisper import WhisperModel

        def load(folder: Path) -> Any:
            return WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=usable_cores())

        self._whisper = open_converted(name, ["tokenizer.json", "preprocessor_config.json"], load)
        self._language = language
        if language and language not in self._whisper.supported_languages:
            known = ", ".join(sorted(self._whisper.supported_languages))
            raise VidlociError(f"tracks.language={language}: choose from {known}")

    def transcribe(self, samples: Floats) -> list[Subtitle]:
        """Mono sound at `SAMPLE_RATE`. Times are from its start."""
        voiced = _voiced(samples)
        cues = []
        for cue in self._hear(samples):
            utterances = _utterances((cue.start_s, cue.end_s), voiced)
            # Whisper is not given the pauses, so it may join what was said on both sides of a long one.
            texts = [self._words(samples, each) for each in utterances] if len(utterances) > 1 else [cue.text]
            cues += [Subtitle(*span, text) for span, text in zip(utterances, texts, strict=True) if text]
        return cues

    def _words(self, samples: Floats, span: Span) -> str:
        first, last = (round(time_s * SAMPLE_RATE) for time_s in span)
        return " ".join(cue.text for cue in self._hear(samples[first:last]))

    def _hear(self, samples: Floats) -> list[Subtitle]:
        segments, _ = self._whisper.transcribe(
            samples,
            self._language or "en",  # with none, it would encode the first window twice
            multilingual=not self._language and self._whisper.model.is_multilingual,  # for each window
            beam_size=5,  # fewer save little time, and repeat or drop phrases
            best_of=1,
            temperature=(0, 0.4),
            vad_filter=True,
        )
        return [
            Subtitle(each.start, each.end, each.text.strip())
            for each in segments
            if each.text.strip() and each.compression_ratio <= _MOST_COMPRESSIBLE
        ]


def open_converted(name: str, extra_files: list[str], load: Any) -> Any:
    """`load` is given the folder of the model in CTranslate2's format. A damaged one is made again."""
    from filelock import FileLock

    folder = cache_folder("models") / f"{Path(name).name}-ct2-{digest(model_identity(name))[:12]}"
    partial = folder.with_name(f".{folder.name}")

    def convert(source: str, **_: Any) -> None:
        from ctranslate2.converters import TransformersConverter

        log.info("Converting %s, once", name)
        TransformersConverter(source, copy_files=extra_files).convert(str(partial), None, "int8", force=True)

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            # Without its tokenizer, faster-whisper would fetch another.
            if all((folder / each).exists() for each in extra_files):
                with suppress(Exception):
                    return load(folder)
            load_pretrained(convert, name)
            shutil.rmtree(folder, ignore_errors=True)
            return load(partial.rename(folder))
    except (OSError, RuntimeError) as error:
        raise VidlociError(f"cannot load the model '{name}': {first_line(error)}") from error
