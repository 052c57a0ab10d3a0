"""Choose the reader, and test it.

The page never names a key's variable. If it could, whoever reaches it could have any secret in the
server's environment sent to an address of their choice.
"""

import os
import random
import re
import time
from dataclasses import replace
from functools import cache
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter
from PIL import ImageColor
from pydantic import BaseModel, StringConstraints

from vidloci.core import (
    Config,
    ReaderConfig,
    VidlociError,
    load_config,
    preview_reader,
    reader_presets,
    roles_apart,
    save_reader,
    user_settings_file,
    words_of,
)
from vidloci.engine import Pipeline, ServedFolder
from vidloci.models import open_reader
from vidloci.web._work import ENDS_WITH_CALLER, Limit

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]

_SMALL = "small"
_ANY_SERVER = "server"  # OpenAI's preset, at another address
_SERVER_KEY = "VIDLOCI_READER_KEY"
_COLOURS = ("red", "green", "blue")
_TEST_QUESTION = "What colour is this picture? Answer in one word."
_TEST_TOKENS = 12


class ReaderChoice(BaseModel, extra="forbid"):
    preset: str
    model: Text
    base_url: Text | None = None

    def settings(self, current: ReaderConfig) -> tuple[str, list[str]]:
        """Return the shipped preset, and the overrides of it."""
        if self.preset not in _presets():
            raise VidlociError(f"there is no reader '{self.preset}'; choose from {', '.join(_presets())}")
        overrides = [f"reader.model={self.model}"]
        if _has_address(self.preset):
            if not self.base_url:
                raise VidlociError("give the server's address")
            is_same = self.base_url == _without_password(current.base_url)
            variable = _SERVER_KEY if os.environ.get(_SERVER_KEY) else None
            overrides.append(f"reader.base_url={current.base_url if is_same else self.base_url}")
            overrides.append(f"reader.api_key_env={(is_same and current.api_key_env) or variable or 'null'}")
        return "openai" if self.preset == _ANY_SERVER else self.preset, overrides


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

    @routes.put("/reader")
    def choose(choice: ReaderChoice) -> dict[str, Any]:
        """Use it from now on, and keep it in the user's settings file."""
        running = folder.pipeline.config
        preset, overrides = choice.settings(running.reader)
        config = preview_reader(preset, *overrides, running=running)
        Pipeline(config)  # refuses a reader that does not suit the other settings
        if config.reader.backend != "local":
            open_reader(config.reader, config.device)  # refuses a bad address or a missing key
        save_reader(preset, *overrides, running=running)
        folder.indexer.renew_worker()  # it may hold a reader from the command line, which outranks the file
        return show()

    @routes.post("/reader/test", dependencies=ENDS_WITH_CALLER)
    def test(choice: ReaderChoice) -> dict[str, Any]:
        """Ask it the colour of a plain square. No frame of the library is sent."""
        pipeline = folder.pipeline
        preset, overrides = choice.settings(pipeline.config.reader)
        wanted = preview_reader(preset, *overrides, running=pipeline.config).reader
        colour = random.choice(_COLOURS)
        square = np.full((224, 224, 3), ImageColor.getrgb(colour), np.uint8)
        with tests.place():
            is_loaded = wanted.backend == "local" and wanted == pipeline.config.reader
            reader = (
                pipeline.models.reader
                if is_loaded
                else open_reader(replace(wanted, retries=0), pipeline.config.device)
            )
            started = time.perf_counter()
            said = reader.write([square, _TEST_QUESTION], _TEST_TOKENS).said
        outcome = {"colour": colour, "reply": said[:200], "is_right": colour in words_of(said)}
        return outcome | {"seconds": time.perf_counter() - started}

    return routes


def _presets() -> list[str]:
    return [_SMALL, *reader_presets(), _ANY_SERVER]


@cache
def _loaded(preset: str) -> Config:
    if preset == _ANY_SERVER:
        return load_config("reader.model=", "reader.base_url=", file="openai")
    return load_config(file=None if preset == _SMALL else preset)


def _has_address(preset: str) -> bool:
    return _loaded(preset).reader.base_url is not None


def _preset_of(reader: ReaderConfig) -> str:
    if reader.backend == "local":
        return _SMALL if reader.model == ReaderConfig.model else "gpu"
    presets = {name: _loaded(name).reader for name in reader_presets()}
    alike = (
        name for name, each in presets.items() if (each.backend, each.base_url) == ("openai", reader.base_url)
    )
    return next(alike, _ANY_SERVER)


def _described(preset: str, reader: ReaderConfig) -> dict[str, Any]:
    usual = _SERVER_KEY if _has_address(preset) else "OPENAI_API_KEY"
    variable = None if reader.backend == "local" else reader.api_key_env or usual
    return {
        "preset": preset,
        "backend": reader.backend,
        "model": reader.model,
        "base_url": _without_password(reader.base_url),
        "has_address": _has_address(preset),
        "key_variable": variable,
        "has_key": bool(variable and os.environ.get(variable)),
    }


def _without_password(url: str | None) -> str | None:
    return url and re.sub(r"(?<=//)[^/]*@|\?.*", "", url)
