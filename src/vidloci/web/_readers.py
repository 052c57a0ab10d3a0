"""Choose the reader, and test it.

The page never names a key's variable. If it could, whoever reaches it could have any secret in the
server's environment sent to an address of their choice.
"""

import os
import re
from dataclasses import asdict
from functools import cache
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, StringConstraints

from vidloci.core import (
    Config,
    ReaderConfig,
    VidlociError,
    load_config,
    reader_presets,
    roles_apart,
    user_settings_file,
)
from vidloci.engine import Pipeline, ServedFolder
from vidloci.models import ReaderSetup, abilities_in_words
from vidloci.web._work import ENDS_WITH_CALLER, Limit

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]

_SMALL = "small"
_ANY_SERVER = "server"
_SERVER_KEY = "VIDLOCI_READER_KEY"


class ReaderChoice(BaseModel, extra="forbid"):
    preset: str
    model: Text | None = None
    base_url: Text | None = None

    def setup(self, running: Config) -> ReaderSetup:
        if self.preset not in _presets():
            raise VidlociError(f"there is no reader '{self.preset}'; choose from {', '.join(_presets())}")
        overrides = [f"reader.model={self.model}"] if self.model else []
        if not _has_address(self.preset):
            return ReaderSetup(self.preset, overrides, running)
        if not (self.base_url and re.match("https?://", self.base_url)):
            raise VidlociError("give the server's address, which starts with http:// or https://")
        current = running.reader
        is_same = self.base_url == _without_password(current.base_url)
        variable = _SERVER_KEY if self.preset == _ANY_SERVER and os.environ.get(_SERVER_KEY) else None
        overrides.append(f"reader.api_key_env={(is_same and current.api_key_env) or variable or 'null'}")
        return ReaderSetup(str(current.base_url) if is_same else self.base_url, overrides, running)


def reader_routes(folder: ServedFolder) -> APIRouter:
    routes = APIRouter()
    tests = Limit(2, "tests")

    @routes.get("/reader")
    def show() -> dict[str, Any]:
        """Return the reader in use, and those on offer.

        Of a key it tells only the variable, and if that is set.
        """
        config = folder.pipeline.config
        presets = [_described(name, _loaded(name).reader) for name in _presets()]
        current = _described(_preset_of(config.reader), config.reader)
        return {
            "current": current,
            "presets": presets,
            "notes": roles_apart(config),
            "file": str(user_settings_file()),
        }

    @routes.post("/reader/models", dependencies=ENDS_WITH_CALLER)
    def offer(choice: ReaderChoice) -> dict[str, Any]:
        """Ask the chosen server for its models that may see, or say what a local one needs."""
        with tests.place():
            setup = choice.setup(folder.pipeline.config)
            models = setup.offered() if setup.config.reader.address else []
            return {"models": list(map(asdict, models)), "needs": setup.needs()}

    @routes.post("/reader/test", dependencies=ENDS_WITH_CALLER)
    def test(choice: ReaderChoice) -> dict[str, Any]:
        """Test it with plain colours. No frame of the library is sent."""
        with tests.place():
            reader = choice.setup(folder.pipeline.config).tested().config.reader
        return {"tools": reader.tools, "abilities": abilities_in_words(reader)}

    @routes.put("/reader", dependencies=ENDS_WITH_CALLER)
    def choose(choice: ReaderChoice, test: bool = True) -> dict[str, Any]:
        """Test it, use it from now on, and keep it in the user's settings file."""
        with tests.place():
            setup = choice.setup(folder.pipeline.config)
            setup = setup.tested() if test else setup
        Pipeline(setup.config)  # refuses a reader that does not suit the other settings
        setup.save()
        folder.indexer.renew_worker()  # it may hold a reader from the command line, which outranks the file
        return show()

    return routes


def _presets() -> list[str]:
    return [_SMALL, *reader_presets(), _ANY_SERVER]


@cache
def _loaded(preset: str) -> Config:
    if preset == _ANY_SERVER:
        return load_config("reader.base_url=", file="openai")
    return load_config(file=None if preset == _SMALL else preset)


def _has_address(preset: str) -> bool:
    return _loaded(preset).reader.base_url is not None


def _preset_of(reader: ReaderConfig) -> str:
    if reader.backend == "local":
        return (
            _SMALL if reader.is_small else "gpu" if reader.model == _loaded("gpu").reader.model else "local"
        )
    presets = {name: _loaded(name).reader for name in reader_presets()}
    alike = (
        name for name, each in presets.items() if (each.backend, each.base_url) == ("openai", reader.base_url)
    )
    return next(alike, _ANY_SERVER)


def _described(preset: str, reader: ReaderConfig) -> dict[str, Any]:
    usual = {_ANY_SERVER: _SERVER_KEY, "openai": "OPENAI_API_KEY"}.get(preset)
    variable = None if reader.backend == "local" else reader.api_key_env or usual
    return {
        "preset": preset,
        "backend": reader.backend,
        "model": reader.model,
        "base_url": _without_password(reader.base_url),
        "abilities": abilities_in_words(reader),
        "has_address": _has_address(preset),
        "key_variable": variable,
        "has_key": bool(variable and os.environ.get(variable)),
    }


def _without_password(url: str | None) -> str | None:
    return url and re.sub(r"(?<=//)[^/]*@|\?.*", "", url)
