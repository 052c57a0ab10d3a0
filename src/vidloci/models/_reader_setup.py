"""Set a reader up in one step: find the models on offer, test one, and give the settings to save."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from vidloci.core import Config, ReaderConfig, VidlociError, pick_device, preview_reader, save_reader
from vidloci.models._reader_needs import needs_of

if TYPE_CHECKING:
    from vidloci.models._served_models import ServedModel, ServedModels

_NO_GPU = (
    "the reader 'gpu' needs a GPU, and vidloci has none that it can use here. Check the setting `device`, "
    "and on Windows install torch from pytorch.org, since PyPI's has no CUDA. Or choose local or ollama"
)
_NO_MODEL = {
    "ollama": "pull one that ollama.com marks with both vision and tools",
    "lmstudio": "download one in LM Studio that has both vision and tool use",
}


@dataclass(frozen=True)
class ReaderSetup:
    """A preset's name or a server's URL, with overrides. Only the server that they name is contacted.

    `running` is the config of a program that takes the choice even if it was started with its own reader.
    """

    choice: str
    overrides: Sequence[str] = ()
    running: Config | None = None

    @cached_property
    def config(self) -> Config:
        """Give the settings as they would be, had this been saved."""
        return preview_reader(*self._arguments, running=self.running)

    def offered(self) -> list["ServedModel"]:
        """List the server's models that may see. Those that it says have tools come first."""
        reader = self.config.reader
        models = [model for model in _server_of(reader).all() if model.sees is not False]
        if not models:
            cure = _NO_MODEL.get(self._arguments[0], "start it with one")
            raise VidlociError(f"the server at {reader.destination} has no model that can see; {cure}")
        return sorted(models, key=lambda model: not model.calls_tools)

    def with_model(self, name: str) -> "ReaderSetup":
        return replace(self, overrides=[*self.overrides, f"reader.model={name}"])

    def needs(self) -> str | None:
        """Say what a large local reader needs. Refuse one that cannot fit."""
        reader = self.config.reader
        if self.choice == "gpu" and pick_device(self.config.device) == "cpu":
            raise VidlociError(_NO_GPU)
        return None if reader.address or reader.is_small else str(needs_of(reader, self.config.device))

    def tested(self) -> "ReaderSetup":
        """Give the setup with what the reader was found to do. A setting that was given is not replaced."""
        reader = self.config.reader
        if reader.is_small:
            return self
        if reader.address:
            from vidloci.models._reader_check import check_reader

            found = asdict(check_reader(reader, self.config.search.k))
        else:
            from vidloci.models._reader_families import can_call_tools

            self.needs()  # The next line downloads it.
            found = {"tools": can_call_tools(reader.model)}
        settings = [f"reader.{name}={'null' if value is None else value}" for name, value in found.items()]
        return replace(self, overrides=[*settings, *self.overrides])

    def save(self) -> Config:
        return save_reader(*self._arguments, running=self.running)

    @cached_property
    def _arguments(self) -> list[str]:
        """Give the preset and the overrides. A URL gets the preset of the program that answers there."""
        if not re.match("https?://", self.choice):
            return [self.choice, *self.overrides]
        url = self.choice.rstrip("/")
        overrides = [f"reader.base_url={url if urlsplit(url).path else f'{url}/v1'}", *self.overrides]
        reader = preview_reader("openai", *overrides, running=self.running).reader
        return [_server_of(reader).program or "openai", *overrides]


def abilities_in_words(reader: ReaderConfig) -> str:
    if reader.is_small:
        return "It answers only plain questions about one frame."
    if not reader.tools:
        return "It has not passed the test of calling tools, so it is only shown the frames of one search."
    context = f", within {reader.context_tokens:,} tokens" if reader.context_tokens else ""
    return f"It calls tools, so it searches and looks for itself{context}."


def _server_of(reader: ReaderConfig) -> "ServedModels":
    from vidloci.models._served_models import ServedModels
    from vidloci.models._transport import Transport

    return ServedModels(Transport(replace(reader, model="", retries=0), lambda: None))
