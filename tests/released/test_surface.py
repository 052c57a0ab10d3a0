"""Each line of surface.txt is a promise. It still holds, or CHANGELOG.md names what broke it."""

import inspect
import re
from functools import partial, reduce
from pathlib import Path

import pytest

import vidloci

PROMISES = Path(__file__).with_name("surface.txt").read_text().splitlines()
CHANGELOG = (Path(__file__).parents[2] / "CHANGELOG.md").read_text()


def has_command(promise, command):
    """An unknown command or option is refused before the help is shown."""
    words = promise.split()
    options = [word for word in words if word.startswith("-")]
    path = [word for word in words if word not in options]
    status, _, errors = command(*path, "--help", *options)
    return status == 0 or "requires an argument" in errors


def has_setting(promise):
    *sections, name = promise.split(".")
    return hasattr(reduce(getattr, sections, vidloci.load_config()), name)


def has_python(promise):
    path, _, claim = promise.partition(" ")
    name, _, member = path.partition(".")
    if name not in vidloci.__all__:
        return False
    value = getattr(vidloci, name)
    if member and not hasattr(value, member):
        # A field with no default is only an annotation of its class.
        return not claim and any(member in inspect.get_annotations(base) for base in value.__mro__)
    return not claim or has_parameter(getattr(value, member) if member else value, claim)


def has_parameter(function, claim):
    verb, name, place = re.fullmatch(r"(takes|does without) (\w+)(?: in place (\d+))?", claim).groups()
    parameters = inspect.signature(function).parameters
    if name not in parameters:
        return False
    parameter = parameters[name]
    if verb == "does without":
        return parameter.default is not parameter.empty
    if place is None:
        return True
    return parameter.kind is parameter.POSITIONAL_OR_KEYWORD and list(parameters).index(name) == int(place)


def is_announced(line, changelog):
    """Whether the changelog has the promise's own name: a whole setting, or a member, argument or flag."""
    name = re.sub(r" in place \d+$", "", line).split()[-1]
    if not line.startswith("setting"):
        name = name.rpartition(".")[2]
    return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", changelog))


@pytest.fixture
def holds(command):
    checks = {"command": partial(has_command, command=command), "setting": has_setting, "python": has_python}

    def check(line):
        kind, _, promise = line.partition(" ")
        return checks[kind](promise)

    return check


def test_every_released_promise_holds(holds):
    assert [line for line in PROMISES if not holds(line) and not is_announced(line, CHANGELOG)] == []


def test_only_a_whole_name_in_the_changelog_excuses_a_promise():
    changelog = "`search.grid_size` and `--save-all` are gone, and so is `Engine.find`."
    assert is_announced("python Engine.find", changelog)
    assert not is_announced("setting search.grid", changelog)
    assert not is_announced("command ask --save", changelog)


@pytest.mark.parametrize(
    "line",
    [
        "command train nothing",
        "command cache list --json",
        "setting search.nothing",
        "python nothing",
        "python Answer.nothing",
        "python Engine.ask takes nothing",
        "python Engine.ask takes video in place 2",
        "python Engine.ask does without video",
    ],
)
def test_a_false_promise_is_noticed(line, holds):
    assert not holds(line)
