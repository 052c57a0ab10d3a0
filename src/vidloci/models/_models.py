"""The models that a configuration names, each loaded on first use and then kept."""

import threading
from collections.abc import Sequence
from functools import cached_property

from vidloci.core import Config, ReaderConfig
from vidloci.models._detector import Detector, open_detector
from vidloci.models._encoder import Encoder
from vidloci.models._object_finder import ObjectFinder, open_object_finder
from vidloci.models._place_encoder import PlaceEncoder
from vidloci.models._reader import Reader, open_reader


class Models:
    def __init__(self, config: Config) -> None:
        self._config, self._lock = config, threading.Lock()
        self.encoder = Encoder(config.encoder, config.device)
        self.place_encoder = PlaceEncoder(config.palace.place_model, config.device)
        self._readers: dict[str, Reader] = {}
        self._finders: dict[tuple[str, ...], ObjectFinder] = {}

    @cached_property
    def detector(self) -> Detector:
        return open_detector(self._config.detector, self._config.device)

    def object_finder(self, vocabulary: Sequence[str]) -> ObjectFinder:
        if (key := tuple(vocabulary)) not in self._finders:
            self._finders[key] = open_object_finder(self._config.palace.detector, key, self._config.device)
        return self._finders[key]

    @property
    def reader(self) -> Reader:
        return self.open(self._config.reader)

    def open(self, config: ReaderConfig) -> Reader:
        """The reader for any role. Roles with the same settings share one."""
        with self._lock:
            if (key := repr(config)) not in self._readers:
                self._readers[key] = open_reader(config, self._config.device)
            return self._readers[key]
