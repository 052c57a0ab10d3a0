"""Choose the reader in the user's settings file, and let work that is under way follow the choice."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, Generic, TypeVar

import yaml

from vidloci.core._config import ROLES, Config, ReaderConfig
from vidloci.core._config_files import (
    ABILITY_KEYS,
    MODEL_KEYS,
    SERVER_KEYS,
    Source,
    config_from,
    flatten,
    overlay,
    own_text,
    parse_overrides,
    parse_settings,
    read_settings,
    to_yaml,
    user_settings_file,
)
from vidloci.core._files import shipped, write_text
from vidloci.core._messages import ModelRefused, VidlociError
from vidloci.core._yaml_editing import edit_yaml

Settings = dict[str, Any]
Parts = TypeVar("Parts")
Result = TypeVar("Result")

_READER_KEYS = [f"reader.{name}" for name in (*MODEL_KEYS, *ABILITY_KEYS)]
_PRESET_KEYS = {"reader.max_side", "reader.max_tokens", "reader.timeout_s", "qa.planner", "qa.least_odds"}


class ReaderChanged(ModelRefused):
    """The user has chosen another reader since this work began, so the work must begin again."""


class RebuiltForReader(Generic[Parts]):
    """Holds what is built from a config, and builds it again whenever the user chooses another reader.

    `build` is given the config, and what it built before.
    """

    def __init__(self, config: Config, build: Callable[[Config, Parts | None], Parts]) -> None:
        self._config = config
        self._build = build
        self._parts = build(config, None)
        self._building = threading.Lock()

    @property
    def current(self) -> Parts:
        with self._building:
            config = with_current_reader(self._config)
            if config is not self._config:
                self._parts = self._build(config, self._parts)
                self._config = config
            return self._parts

    def run(self, work: Callable[[Parts], Result]) -> Result:
        """Do the work, and begin it again if the reader changes, since its prompts depend on the reader."""
        while True:
            with suppress(ReaderChanged):
                return work(self.current)


def reader_presets() -> list[str]:
    return sorted(file.stem for file in (shipped("configs") / "readers").glob("*.yaml"))


def save_reader(preset: str, *overrides: str, running: Config | None = None) -> Config:
    """Make a preset the reader in the user's settings file, and return what the file then gives.

    `running` is the config of a program that takes the choice even if it was started with its own reader.
    """
    file = user_settings_file()
    text, own = _edited_file(preset, overrides)
    if not config_from(own).reader.model:
        raise VidlociError("add reader.model=NAME, with one of the server's models")
    if text != own_text(file):
        write_text(file, text, private=True)
    if running:
        source, _ = vars(running)["_source"]
        source.follow(file, _without_reader(source.given))
    return config_from(own)


def preview_reader(preset: str, *overrides: str, running: Config | None = None) -> Config:
    """Give what `running`, or else the user's settings, would become after `save_reader`. Write nothing."""
    _, own = _edited_file(preset, overrides)
    if running is None:
        return config_from(own)
    source, _ = vars(running)["_source"]
    return _with_readers_of(config_from(overlay(own, _without_reader(source.given))), running)


def with_source(config: Config) -> Config:
    """Give a config that can be passed as `running`, even if it was not loaded from the user's file."""
    if _source_of(config):
        return config
    defaults = flatten(yaml.safe_load(to_yaml(Config())))
    settings = flatten(yaml.safe_load(to_yaml(config)))
    given = {key: value for key, value in settings.items() if (key, value) not in defaults.items()}
    return replace(config, _source=(Source(given, None, config), config))


def with_current_reader(config: Config) -> Config:
    """Give the config with the readers that the user has chosen since. If none was, it is the same object."""
    source = _source_of(config)
    if source is None:
        return config
    loaded = source.load()
    if _choice(loaded) == _choice(config):
        return config
    return replace(_with_readers_of(loaded, config), _source=(source, loaded))


def roles_apart(config: Config) -> list[str]:
    """Give a sentence for each role whose model or destination is not the reader's."""
    reader = config.reader
    return [
        f"The {name} does not follow the reader: by its own settings it is {role.model}, "
        f"and its calls go to {role.destination}."
        for name, role in config.roles.items()
        if (role.model, role.address) != (reader.model, reader.address)
    ]


def _source_of(config: Config) -> Source | None:
    # A config whose readers a program has replaced no longer follows its source.
    source, loaded = vars(config)["_source"] or (None, config)
    return source if _choice(loaded) == _choice(config) else None


def _choice(config: Config) -> tuple[Any, ...]:
    return config.reader, config.roles, config.qa.planner, config.qa.least_odds


def _with_readers_of(chosen: Config, config: Config) -> Config:
    qa = replace(config.qa, planner=chosen.qa.planner, least_odds=chosen.qa.least_odds)
    roles: dict[str, Any] = chosen.roles
    return replace(config, reader=chosen.reader, qa=qa, _followed=None, **roles)


def _edited_file(preset: str, overrides: tuple[str, ...]) -> tuple[str, Settings]:
    """Give the text of the user's file with the reader chosen, and the settings in that text."""
    file = user_settings_file()
    text = own_text(file)
    own = parse_settings(text, file)
    wanted = _with_preset(own, preset, parse_overrides(overrides))
    config = config_from(wanted)
    if wanted == own:
        return text, own
    changed = {key: value for key, value in wanted.items() if (key, value) not in own.items()}
    text = edit_yaml(text, changed, own.keys() - wanted.keys())
    edited = parse_settings(text, file)
    if config_from(edited).reader != config.reader:
        raise VidlociError(f"{file}: its reader comes from a YAML alias, so change it there by hand")
    return text, edited


def _with_preset(own: Settings, name: str, overrides: Settings) -> Settings:
    """Change the server and the model, and those other values that an earlier preset wrote."""
    presets = _presets()
    if name not in (choices := [*presets, "small"]):
        raise VidlociError(f"there is no reader '{name}'; choose from {', '.join(choices)}, or give a URL")
    preset = presets.get(name, {})
    # Every preset writes these keys, so a file that lacks one was written by the user.
    is_from_a_preset = own.keys() >= _PRESET_KEYS
    before = config_from(own)
    chosen = config_from(preset | overrides).reader
    if chosen.address == before.reader.address and (chosen.address or chosen.model == before.reader.model):
        # A file that an earlier version's preset wrote gets what the preset has gained since.
        gained = {key: value for key, value in preset.items() if key not in _READER_KEYS and is_from_a_preset}
        wanted = overlay(gained | own, overrides)
    else:
        earlier = _preset_values(own)
        replaced = earlier.items() if is_from_a_preset else ()
        kept = {key: value for key, value in own.items() if (key, value) not in replaced}
        kept = {key: value for key, value in kept.items() if key not in _READER_KEYS}
        wanted = overlay(preset | kept, overrides)
    # The page names the model and the key even if the user has changed neither.
    for key in set(_READER_KEYS) - own.keys():
        if key in wanted and wanted[key] == getattr(ReaderConfig, key.removeprefix("reader.")):
            del wanted[key]
    return _staying_roles(own, before, wanted, overrides) | wanted


def _staying_roles(own: Settings, before: Config, wanted: Settings, overrides: Settings) -> Settings:
    # A role that has its own server or key keeps what it used to take from the old reader.
    after = config_from(wanted)
    return {
        f"{role}.{name}": getattr(before.roles[role], name)
        for role in ROLES
        if _has_server(role, own) and not _has_server(role, overrides)
        for name in MODEL_KEYS
        if getattr(before.roles[role], name) != getattr(after.roles[role], name)
    }


def _has_server(role: str, settings: Settings) -> bool:
    return any(f"{role}.{name}" in settings for name in SERVER_KEYS)


def _without_reader(given: Settings) -> Settings:
    earlier = _preset_values(given).items()
    return {
        key: value for key, value in given.items() if key not in _READER_KEYS and (key, value) not in earlier
    }


def _preset_values(settings: Settings) -> Settings:
    """Give the values, other than the server and the model, of the preset that the settings came from."""

    def likeness(preset: Mapping[str, Any]) -> tuple[bool, int]:
        is_same = all(settings.get(key) == preset[key] for key in ("reader.backend", "reader.base_url"))
        return is_same, sum(entry in settings.items() for entry in preset.items())

    if settings.get("reader.model", ReaderConfig.model) == ReaderConfig.model:
        return {}
    preset = max(_presets().values(), key=likeness)
    return {key: value for key, value in preset.items() if key not in _READER_KEYS}


@cache
def _presets() -> dict[str, Settings]:
    return {name: read_settings(shipped("configs") / "readers" / f"{name}.yaml") for name in reader_presets()}
