"""The command that an assistant starts."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from vidloci.cli._arguments import ConfigFile, Overrides, PalaceFile, own_settings

app = Typer()


@app.command()
def mcp(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="The only folder that is read.")],
    overrides: Overrides = None,
    clips: Annotated[Path | None, Option(help="Where clips go (Downloads/vidloci-clips).")] = None,
    palace: PalaceFile = None,
    wait: Annotated[
        float, Option(min=0, help="The most seconds for which a call keeps a client waiting.")
    ] = 25,
    config: ConfigFile = None,
) -> None:
    """Let an assistant search and look at a folder of videos, by the Model Context Protocol."""
    from vidloci.mcp import serve_tools

    serve_tools(
        folder.expanduser(), own_settings(overrides, config), clips and clips.expanduser(), palace, wait
    )
