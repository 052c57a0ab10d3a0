"""The command that serves the web app."""

from pathlib import Path
from typing import Annotated

from typer import Abort, Argument, Option, Typer

import vidloci
from vidloci.cli._arguments import ConfigFile, Overrides, own_settings

app = Typer()


@app.command()
def serve(
    folder: Annotated[
        str | None, Argument(metavar="[FOLDER]", help="With none, three short samples.", show_default=False)
    ] = None,
    overrides: Overrides = None,
    port: Annotated[int | None, Option(help="By default, the first that is free from 8754.")] = None,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    palaces: Annotated[Path | None, Option(help="The folder in which palaces are kept.")] = None,
    browser: Annotated[bool, Option(help="Open the app in a browser.")] = True,
    config: ConfigFile = None,
) -> None:
    """Search a folder of videos, ask about it and watch the answers, in a browser."""
    from vidloci.core import is_override

    if folder and is_override(folder):
        overrides = [folder, *(overrides or ())]
        folder = None
    path = None if folder is None else Path(folder).expanduser()
    vidloci.serve(
        path, own_settings(overrides, config), host=host, port=port, palaces=palaces, browser=browser
    )
    raise Abort  # only Ctrl-C ends it, and a model may still be at work
