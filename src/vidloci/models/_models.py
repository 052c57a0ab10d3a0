"""The models that a configuration names, each loaded on first use and then kept."""

import gc
import os
import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import psutil

from vidloci.core import (
    Config,
    DetectorConfig,
    ReaderChanged,
    ReaderConfig,
    VidlociError,
    pick_device,
    with_current_reader,
)
from vidloci.models._detector import Detector, ObjectFinder, Tracker
from vidloci.models._downloading import download, download_missing
from vidloci.models._encoder import Encoder, PlaceEncoder
from vidloci.models._passage_models import CrossEncoder, Extractor
from vidloci.models._reader import Reader
from vidloci.models._sentence_encoder import SentenceEncoder
from vidloci.models._speech import Transcriber
from vidloci.models._text_reader import TextReader

Model = TypeVar("Model")

_TWO_CONVERSIONS_BYTES = 8e9

# A forked worker that collected one of its parent's models would wait for ever on threads that it lacks.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=gc.freeze)


class Models:
    """`earlier` has the same settings but for its readers. Those are let go, and the rest are shared."""

    def __init__(self, config: Config, earlier: "Models | None" = None) -> None:
        self.config = config
        self._readers: dict[str, Reader] = {}
        self.encoder = Encoder(config.encoder, config.device)
        self.place_encoder = PlaceEncoder(config.palace.place_model, config.device)
        self._opened: dict[Hashable, Any] = {}
        self._opening = threading.Lock()
        if earlier:
            earlier._readers = {}
            self.encoder = earlier.encoder
            self.place_encoder = earlier.place_encoder
            self._opened = earlier._opened

    @property
    def detector(self) -> Detector:
        return self._once(open_detector, self.config.detector)

    def object_finder(self, vocabulary: Sequence[str]) -> ObjectFinder:
        return self._once(open_object_finder, self.config.palace.detector, tuple(vocabulary))

    @property
    def transcriber(self) -> Transcriber:
        return self._once(Transcriber, self.config.tracks.speech_model, self.config.tracks.language)

    def sentence_model(self, is_multilingual: bool) -> str:
        tracks = self.config.tracks
        return tracks.multilingual_model if is_multilingual else str(tracks.meaning_model)

    def sentence_encoder(self, is_multilingual: bool) -> SentenceEncoder:
        return self._once(SentenceEncoder, self.sentence_model(is_multilingual))

    @property
    def cross_encoder(self) -> CrossEncoder:
        return self._once(CrossEncoder, self.config.qa.rerank_model)

    @property
    def extractor(self) -> Extractor:
        return self._once(Extractor, self.config.qa.extract_model)

    @property
    def text_reader(self) -> TextReader:
        return self._once(TextReader)

    @property
    def reader(self) -> Reader:
        return self.open(self.config.reader)

    def open(self, config: ReaderConfig) -> Reader:
        """Return the reader for any role. Roles with the same settings share one."""
        check_wanted = partial(_check_current, self.config)
        check_wanted()
        return self._kept(
            self._readers, repr(config), lambda: open_reader(config, self.config.device, check_wanted)
        )

    def prepare(self, reader: ReaderConfig, *others: str) -> None:
        """On a first run, download a reader, the encoder and the others together, and start converting it.

        A conversion keeps only one core busy, so the encoder's conversion and other work run beside it.
        """
        if reader.backend != "local" or repr(reader) in self._readers:
            return
        needs_conversion = _runs_in_openvino(reader, self.config.device)
        if needs_conversion:
            from vidloci.models._reader_converted import conversion_of

            if conversion_of(reader).is_made:
                return
        names = [self.config.encoder.model, reader.model, *others]
        download_missing(name for name in names if not name.endswith(".pt"))
        if needs_conversion and psutil.virtual_memory().available > _TWO_CONVERSIONS_BYTES:
            # If it fails, whoever needs the reader meets the same failure and reports it.
            ThreadPoolExecutor(1).submit(self.open, reader)

    def _once(self, open_model: Callable[..., Model], *settings: Any) -> Model:
        key = (open_model, repr(settings))
        return self._kept(self._opened, key, lambda: open_model(*settings, self.config.device))

    def _kept(self, models: dict[Any, Model], key: Hashable, open_model: Callable[[], Model]) -> Model:
        # A model that is open already does not wait for one that is loading.
        if key not in models:
            with self._opening:
                if key not in models:
                    models[key] = open_model()
        return models[key]


def _check_current(config: Config) -> None:
    if with_current_reader(config) is not config:
        raise ReaderChanged("another reader was chosen while this work was under way; start it again")


def open_detector(config: DetectorConfig, device: str) -> Detector:
    if config.backend == "yolo_world":
        from vidloci.models._ultralytics import YoloWorldDetector

        return YoloWorldDetector(config, device)
    from vidloci.models._detector_transformers import OwlDetector

    return OwlDetector(config.model, device)


def open_object_finder(name: str, vocabulary: Sequence[str], device: str) -> ObjectFinder:
    if name.endswith(".pt"):
        from vidloci.models._ultralytics import RtDetrFinder

        return RtDetrFinder(name, device)
    from vidloci.models._detector_transformers import open_finder

    return open_finder(name, vocabulary, device)


def open_tracker() -> Tracker:
    from vidloci.models._ultralytics import ByteTracker

    return ByteTracker()


def open_reader(config: ReaderConfig, device: str, check_wanted: Callable[[], None] = lambda: None) -> Reader:
    """Open a reader. One on a server calls `check_wanted` before it sends anything, and while it waits."""
    if config.backend == "openai":
        from vidloci.models._reader_openai import OpenAiReader

        return OpenAiReader(config, check_wanted)
    if _runs_in_openvino(config, device):
        from vidloci.models._reader_converted import open_converted_reader

        if reader := open_converted_reader(config):
            return reader
        config = replace(config, precision="auto")
    from vidloci.models._reader_families import open_local_reader

    return open_local_reader(config, device)


def _runs_in_openvino(config: ReaderConfig, device: str) -> bool:
    """Tell whether 8 bits are asked for, or this is the default reader at its own size on a CPU.

    Smaller pictures, as for captions, are read in batches by torch.
    """
    is_default = config.model == ReaderConfig.model and config.precision == "auto"
    is_whole = config.max_side >= ReaderConfig.max_side
    return config.precision == "int8" or (is_default and is_whole and pick_device(device) == "cpu")


def fetch_models(config: Config) -> dict[str, Path]:
    names = [config.encoder.model, config.detector.model, config.palace.place_model, config.palace.detector]
    if config.detector.backend == "yolo_world":
        names.append(config.detector.text_model)
    if config.tracks.speech != "never":
        names.append(config.tracks.speech_model)
    if config.tracks.meaning_model:
        names += [config.tracks.meaning_model, config.tracks.multilingual_model]
    if config.palace.describe is False and config.palace.caption_every_s:
        names.append(ReaderConfig.model)
    if config.reader.is_small:
        names += [config.qa.rerank_model, config.qa.extract_model]
    roles = (config.reader, *config.roles.values())
    names += [role.model for role in roles if role.backend == "local"]
    if missing := [name for name in names if name.endswith(".pt") and not Path(name).exists()]:
        raise VidlociError(f"{missing[0]}: no such file; download the weights from ultralytics first")
    return {name: Path(name) for name in names} | download(
        [name for name in names if not Path(name).exists()]
    )
