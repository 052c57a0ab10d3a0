"""Settings from YAML files and `key=value`, and back to YAML."""

import difflib
import json
import netrc
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import Field, asdict, fields, is_dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any, Literal, cast, get_origin
from urllib.parse import urlparse

import platformdirs
import yaml

from vidloci.core._config import ROLES, Config, IndexConfig, ReaderConfig
from vidloci.core._files import file_stamp, read_text, shipped
from vidloci.core._messages import VidlociError, first_line, warn_once
from vidloci.core._types import AnyPath

SERVER_KEYS = ("backend", "base_url", "api_key_env")
MODEL_KEYS = (*SERVER_KEYS, "model")
ABILITY_KEYS = ("tools", "context_tokens", "picture_tokens")
# Settings files and runs of earlier versions have these.
_RETIRED = {
    f"palace.tuning.{name}"
    for name in """near_s around_s alike alike_scale synonyms goes_on verb_switch move_glances move_change
    pause_s view_frames margin upright_top upright_width double_person left_hand_until touching beside
    agreeing_rank same_thing rejoin_s most_zones seed_frames frozen_same_place zone_switch_s least_zone
    zone_named_from room_named_from room_tie least_room_s least_facing""".split()
}
_MOST_YAML_BYTES = 1 << 20
_MOST_YAML_VALUES = 100_000
_MOST_YAML_DEPTH = 32


def load_config(*overrides: str, file: AnyPath | None = None, user_settings: bool = False) -> Config:
    """Load the defaults, changed by a YAML file and then by overrides.

    Args:
        overrides: Settings as `key=value`. docs/settings.md gives the keys and their units.
        file: A YAML file, or the name of a shipped config, such as `nextqa` or `ollama`.
        user_settings: Whether to read the user's own settings file first, as `vidloci ask` does. An
            engine with these settings then follows a later change of reader in that file.

    Raises:
        VidlociError: A key is unknown or twice in the file, a value is wrong, or the file is unreadable.

    Example:
        >>> settings = vidloci.load_config("search.k=4", "reader.max_tokens=64", file="demo")
        >>> settings.search.k, settings.search.rounds, settings.llm.max_tokens
        (4, 1, 64)
    """
    changes = read_settings(Path(os.path.expanduser(file))) if file else {}  # noqa: PTH111
    changes |= parse_overrides(overrides)
    if not user_settings:
        return config_from(changes)
    file = user_settings_file().absolute()
    config = config_from(overlay(parse_settings(own_text(file), file), changes))
    if config.cluster.address:  # its other machines do not have the file
        return config
    return replace(config, _source=(Source(changes, file, config), config))


class Source:
    """The user's settings file and the settings that outrank it, from which a config can be loaded again."""

    def __init__(self, given: dict[str, Any], file: Path | None, config: Config) -> None:
        # A role that was given a server, or a reader that was given a model, stays wholly where it is.
        placed = [role for role in ROLES if any(f"{role}.{name}" in given for name in SERVER_KEYS)]
        if any(f"reader.{name}" in given for name in MODEL_KEYS):
            placed.append("reader")
        places = {
            f"{role}.{name}": getattr(getattr(config, role), name) for role in placed for name in MODEL_KEYS
        }
        self._loaded: tuple[Any, Config] = (None, config)
        self.follow(file, given | places)

    def follow(self, file: Path | None, given: dict[str, Any]) -> None:
        self.given = given
        self._file = file

    def load(self) -> Config:
        """Read the file only if it has changed, since this runs before each call to a reader."""
        state, config = self._loaded
        if self._file:
            given = self.given
            now = (given, self._file.exists() and file_stamp(self._file))
            if now != state:
                config = config_from(overlay(parse_settings(own_text(self._file), self._file), given))
                self._loaded = (now, config)
        return config


def user_settings_file() -> Path:
    """Return the user's own settings, which rank below a config and overrides. It need not exist."""
    chosen = os.environ.get("VIDLOCI_SETTINGS")
    return Path(chosen).expanduser() if chosen else platformdirs.user_config_path("vidloci") / "settings.yaml"


def own_text(file: Path) -> str:
    return read_text(file, _MOST_YAML_BYTES) if file.exists() else ""


def overridden(config: Config, *overrides: str) -> Config:
    return config_from(settings_of(config) | parse_overrides(overrides))


def settings_of(config: Config) -> dict[str, Any]:
    """Give the dotted keys from which `config_from` makes the same config."""
    return flatten(yaml.safe_load(to_yaml(config)))


def to_yaml(config: Config) -> str:
    """Roles keep only what differs from the reader, so that they still follow it when it is overridden."""
    values = json.loads(json.dumps(asdict(config)))  # OmegaConf gives "???" a type that YAML cannot write
    for role in ROLES:
        own = {key: value for key, value in values[role].items() if value != values["reader"][key]}
        values[role] = own | ({"api_key_env": values[role]["api_key_env"]} if "base_url" in own else {})
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True)


def changed_settings(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """Return the dotted keys whose values differ between two nested dictionaries.

    A missing setting has its default, so a file written before the setting existed still compares equal.
    """
    defaults = flatten(asdict(Config()))
    old = defaults | flatten(before)
    new = defaults | flatten(after)
    return sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))


def setting_in(saved: Mapping[str, Any], key: str) -> Any:
    return (flatten(asdict(Config())) | flatten(saved)).get(key)


def is_override(text: str) -> bool:
    """Tell whether a command's argument is `key=value` for a section or setting that exists."""
    key, equals, _ = text.partition("=")
    return bool(equals) and " " not in key and key.split(".")[0] in {each.name for each in fields(Config)}


def wandb_options(config: Config, folder: Path) -> dict[str, Any]:
    """Return how to start a W&B run that contacts W&B only if the user has logged in."""
    mode = str(config.train.wandb)
    if mode == "auto":
        mode = os.environ.get("WANDB_MODE") or ("online" if _is_logged_in() else "offline")
    project = os.environ.get("WANDB_PROJECT", "vidloci")
    settings = {"quiet": True, "console": "off"}
    # W&B's service outlives a run, and would read a relative path from the folder in which it was started.
    place = {"project": project, "group": config.train.wandb_group, "dir": folder.resolve()}
    return {**place, "mode": mode, "settings": settings}


def _is_logged_in() -> bool:
    """Decided from local files alone: asking W&B would contact it."""
    if os.environ.get("WANDB_API_KEY"):
        return True
    host = urlparse(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc
    for file in (Path(os.environ.get("NETRC", Path.home() / ".netrc")), Path.home() / "_netrc"):
        with suppress(OSError, netrc.NetrcParseError):
            return host in netrc.netrc(file).hosts
    return False


def overlay(own: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Lay the given settings over the user's own. What held for another server or model is dropped."""
    settings = own | given
    is_same_server = own.get("reader.backend") == "openai" and _base_url("reader", own) == _base_url(
        "reader", settings
    )
    if given.get("reader.model") == "" and is_same_server:  # A server's preset names no model.
        settings["reader.model"] = own.get("reader.model", "")
    defaults = {f"reader.{name}": getattr(ReaderConfig, name) for name in ("backend", "base_url", "model")}
    if any(settings.get(key, usual) != own.get(key, usual) for key, usual in defaults.items()):
        for key in {f"reader.{name}" for name in ABILITY_KEYS} - given.keys():
            settings.pop(key, None)
    for role in ("reader", *ROLES):
        key = f"{role}.api_key_env"
        if key not in given and _base_url(role, settings) != _base_url(role, own):
            settings.pop(key, None)
    return settings


def config_from(changes: dict[str, Any]) -> Config:
    """Return the defaults, changed by dotted keys."""
    if not changes:
        return Config()  # OmegaConf would add a tenth of a second to the command
    from omegaconf import OmegaConf

    tree = OmegaConf.structured(Config())
    nested = tree.palace.tuning, tree.train.zones, tree.train.actions
    for node in (tree, *nested, *filter(OmegaConf.is_dict, tree.values())):
        OmegaConf.set_readonly(node, False)
    role_changes = {key: value for key, value in changes.items() if key.startswith(ROLES)}
    for key, value in changes.items():
        if key not in role_changes:
            _merge(tree, key, value)
    for role in ROLES:
        tree[role] = "${reader}"  # merging into this copies the reader's settings first
        if _base_url(role, changes) != _base_url("reader", changes):
            role_changes.setdefault(f"{role}.api_key_env", None)  # a key goes only to its own server
    for key, value in role_changes.items():
        _merge(tree, key, value)
    return cast(Config, OmegaConf.to_object(tree))


def _base_url(role: str, settings: dict[str, Any]) -> str | None:
    return settings.get(f"{role}.base_url", settings.get("reader.base_url"))


def _merge(tree: Any, key: str, value: Any) -> None:
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    if value is None and any(name.startswith(f"{key}.") for name, _ in _settings()):
        return  # a section with nothing under it
    setting = _find(key)
    is_choice = isinstance(value, str) and get_origin(setting.type) is Literal
    leaf = _escaped(value.lower() if is_choice else value)
    try:
        tree.merge_with(reduce(lambda inner, name: {name: inner}, reversed(key.split(".")), leaf))
    except OmegaConfBaseException as error:
        raise VidlociError(f"{key}={value}: {first_line(error)}") from error
    if value is not None and "range" in setting.metadata:
        least, most = setting.metadata["range"]
        number = OmegaConf.select(tree, key)
        if not least <= number <= most or number == float("inf"):
            allowed = f"at least {least}" if most == float("inf") else f"from {least} to {most}"
            raise VidlociError(f"{key}={value}: must be {allowed}")


def _escaped(value: Any) -> Any:
    """Text stays text: OmegaConf would expand ${...}, and take ??? for a gap."""
    if isinstance(value, list):
        return list(map(_escaped, value))
    if isinstance(value, dict):
        return {key: _escaped(each) for key, each in value.items()}
    if isinstance(value, str):
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", re.sub(r"^(?=\\*\?{3}\Z)", r"\\", value))
    return value


def _settings(schema: Any = Config, prefix: str = "") -> Iterator[tuple[str, Field]]:
    for each in fields(schema):
        if is_dataclass(each.type):
            yield from _settings(each.type, f"{prefix}{each.name}.")
        else:
            yield prefix + each.name, each


def _find(key: str) -> Field:
    known = dict(_settings())
    for name, setting in known.items():
        if key == name or (key.startswith(f"{name}.") and get_origin(setting.type) is dict):
            return setting
    same_end = [name for name in known if name.endswith(f".{key.rpartition('.')[2]}")]
    inside = [name for name in known if name.startswith(f"{key}.")]
    guesses = inside or difflib.get_close_matches(key.lower(), known, cutoff=0.75) or same_end
    hint = f"did you mean {guesses[0]}?" if guesses else "docs/settings.md lists them"
    raise VidlociError(f"there is no setting '{key}'; {hint}")


def flatten(nested: Mapping[str, Any], prefix: str = "", keeps_retired: bool = False) -> dict[str, Any]:
    """Give a nested dictionary's values by their dotted keys, as this version names them."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        flat |= (
            flatten(value, f"{prefix}{key}.", True)
            if isinstance(value, Mapping)
            else {f"{prefix}{key}": value}
        )
    # Settings files, runs and shards of 0.2.0 have this in place of the grid.
    if "index.merge_tokens" in flat:
        flat["index.grid"] = IndexConfig.grid if flat.pop("index.merge_tokens") else 1
    return flat if keeps_retired else {key: value for key, value in flat.items() if key not in _RETIRED}


def parse_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    return flatten(dict(map(_parse_override, overrides)))


def _parse_override(override: str) -> tuple[str, Any]:
    key, equals, text = override.partition("=")
    if not equals:
        raise VidlociError(f"'{override}' is not a key=value setting; put quotes around text with spaces")
    kind = _find(key).type
    if text != "null" and (kind in (str, str | None) or get_origin(kind) is Literal):
        return key, text
    return key, _parse_yaml(text, key)


def _parse_yaml(text: str, source: str) -> Any:
    try:
        _check_yaml(yaml.compose(text, yaml.SafeLoader), (), set())
        return yaml.safe_load(text)
    except RecursionError:
        raise VidlociError(f"{source}: nested too deeply") from None
    except (yaml.YAMLError, ValueError) as error:  # the second for an impossible date, too
        raise VidlociError(f"{source}: not valid YAML ({' '.join(str(error).split())})") from error


def _check_yaml(node: yaml.Node, key: tuple[str, ...], seen: set[tuple[str, ...]]) -> None:
    """PyYAML keeps the last of two equal keys, and its aliases let a few lines stand for a vast tree."""
    if key in seen:
        raise ValueError(f"{'.'.join(key)} is given twice, again on line {node.start_mark.line + 1}")
    seen.add(key)
    if len(key) > _MOST_YAML_DEPTH:
        raise RecursionError
    if len(seen) > _MOST_YAML_VALUES:
        raise ValueError(f"more than {_MOST_YAML_VALUES:,} values")
    if isinstance(node, yaml.MappingNode):
        for name, child in node.value:
            _check_yaml(child, (*key, *str(name.value).split(".")), seen)
    elif isinstance(node, yaml.SequenceNode):
        for place, child in enumerate(node.value):
            _check_yaml(child, (*key, str(place)), seen)


def read_yaml(path: Path) -> Any:
    return _parse_yaml(read_text(path, _MOST_YAML_BYTES), str(path))


def read_settings(path: Path) -> dict[str, Any]:
    if not path.exists() and path.parent in (Path(), Path("configs"), Path("configs/readers")):
        named = (shipped("configs") / folder / f"{path.stem}.yaml" for folder in ("", "readers"))
        path = next(filter(Path.is_file, named), path)
    return parse_settings(read_text(path, _MOST_YAML_BYTES), path)


def parse_settings(text: str, path: Path) -> dict[str, Any]:
    content = _parse_yaml(text, str(path)) or {}
    if not isinstance(content, dict):
        raise VidlociError(f"{path}: expected settings, such as 'search: {{k: 4}}'")
    if retired := sorted(_RETIRED.intersection(flatten(content, keeps_retired=True))):
        warn_once(f"{path}: {len(retired)} of its settings are gone and have no effect, such as {retired[0]}")
    try:
        config_from(flatten(content))
    except VidlociError as error:
        raise VidlociError(f"{path}: {error}") from error
    return flatten(content)
