"""A researcher's own parts of a search, passed as objects or offered by another package's entry points."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any

from vidloci.core import VidlociError, first_line


@dataclass(frozen=True)
class OwnParts:
    head: Any = None
    """A torch module, which is given the checkpoint's weights."""
    scorer: Any = None
    selector: Any = None


def open_named(kind: str, name: str, options: Mapping[str, Any], ours: Mapping[str, Callable]) -> Any:
    """Make the scorer or the selector that a setting names: one of ours, or an installed package's."""
    installed = {entry.name: entry for entry in entry_points(group=f"vidloci.{kind}s") if name not in ours}
    if name not in ours and name not in installed:
        raise VidlociError(f"search.{kind}={name}: choose from {', '.join([*ours, *installed])}")
    try:
        return (ours.get(name) or installed[name].load())(**options)
    except (ImportError, AttributeError, TypeError) as error:
        source = installed[name].value if name in installed else f"search.{kind}_options"
        raise VidlociError(f"search.{kind}={name}: {source} failed ({first_line(error)})") from error


def package_version(kind: str, name: str) -> str | None:
    """Name the package that offers an entry point, with its version."""
    packages = (entry.dist for entry in entry_points(group=f"vidloci.{kind}s", name=name))
    return next((f"{each.name} {each.version}" for each in packages if each), None)
