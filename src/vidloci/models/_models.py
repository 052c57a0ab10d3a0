"""The models that a configuration names, each loaded on first use and then kept."""

from functools import cached_property

from vidloci.core._config import Config
from vidloci.models._detector import Detector, open_detector
from vidloci.models._encoder import Encoder
from vidloci.models._reader import Reader, open_reader


class Models:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.encoder = Encoder(config.encoder, config.device)

    @cached_property
    def detector(self) -> Detector:
        return open_detector(self._config.detector, self._config.device)

    @cached_property
    def reader(self) -> Reader:
        return open_reader(self._config.reader, self._config.device)

    @cached_property
    def grounder(self) -> Reader:
        config = self._config
        return (
            self.reader if config.grounder == config.reader else open_reader(config.grounder, config.device)
        )
