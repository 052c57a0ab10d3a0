"""The command that chooses the reader."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

import vidloci
from vidloci.cli._arguments import Overrides, own_settings
from vidloci.cli._printing import log

if TYPE_CHECKING:
    from vidloci.models import ReaderSetup

_MOST_LISTED = 30

app = typer.Typer()


@app.command()
def reader(
    choice: Annotated[
        str | None, typer.Argument(help="ollama, lmstudio, openai, a server's URL, local, gpu or small.")
    ] = None,
    overrides: Overrides = None,
    test: Annotated[bool, typer.Option(help="Test it first, to learn what it can do.")] = True,
) -> None:
    """Choose the model that answers from now on, or show which does."""
    from vidloci.core import roles_apart, user_settings_file
    from vidloci.models import ReaderSetup, abilities_in_words

    if choice:
        setup = ReaderSetup(choice, overrides or ())
        chosen = (_tested(setup) if test else setup).save()
    else:
        chosen = own_settings(None, None)
    print(f"The reader is {chosen.reader.model}. Frames and questions go to {chosen.reader.destination}.")
    print(abilities_in_words(chosen.reader), *roles_apart(chosen), sep="\n")
    print(f"Your settings: {user_settings_file()}")


def _tested(setup: "ReaderSetup") -> "ReaderSetup":
    if setup.config.reader.address and not any(each.startswith("reader.model=") for each in setup.overrides):
        setup = setup.with_model(_picked(setup))
    if needs := setup.needs():
        print(f"{setup.config.reader.model} will run in this process. {needs}")
        if sys.stdin.isatty():
            typer.confirm("Go on?", default=True, abort=True)
    elif setup.config.reader.address:
        log.info("Testing it with a picture, a tool and a long prompt. It may have to load first")
    return setup.tested()


def _picked(setup: "ReaderSetup") -> str:
    """Ask at a terminal. Elsewhere, keep the model in use, or take one that the server vouches for."""
    models = setup.offered()
    names = [model.name for model in models]
    in_use = setup.config.reader.model
    if len(models) == 1:
        return names[0]
    if sys.stdin.isatty():
        for number, model in enumerate(models[:_MOST_LISTED], start=1):
            print(f"{number:3}  {model.name}" + "  (no tools)" * (model.calls_tools is False))
        usual = in_use if in_use in names else names[0]
        typed = typer.prompt("Which model? Give its number or its name", default=usual)
        return names[int(typed) - 1] if typed.isdecimal() and 0 < int(typed) <= len(names) else typed
    if in_use in names:
        return in_use
    if models[0].sees and models[0].calls_tools:
        return names[0]
    raise vidloci.VidlociError(f"add reader.model=NAME, with one of: {', '.join(names[:_MOST_LISTED])}")
