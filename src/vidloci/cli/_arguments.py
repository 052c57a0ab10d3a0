"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import vidloci

Video = Annotated[Path, Argument(metavar="VIDEO", show_default=False)]
Overrides = Annotated[
    list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Settings.", show_default=False)
]
ConfigFile = Annotated[
    Path | None, Option("--config", help="A YAML file of settings, or a shipped one's name.")
]
Count = Annotated[int | None, Option("-k", help="How many frames to find (8).")]
Subtitles = Annotated[Path | None, Option(help="An SRT, VTT, ASS or LongVideoBench file.")]
Poses = Annotated[Path | None, Option(help="Camera poses: EPIC Fields, COLMAP or TUM.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def settings(overrides: list[str] | None, file: Path | None, k: int | None = None) -> "vidloci.Config":
    return vidloci.load_config(*overrides or (), *([] if k is None else [f"search.k={k}"]), file=file)


def check_output(out: Path, *inputs: Path | None) -> None:
    """Before the long work, not after it."""
    if out.is_dir():
        raise vidloci.VidlociError(f"{out}: a folder; name the file to write")
    if any(each and each.resolve() == out.resolve() for each in inputs):
        raise vidloci.VidlociError(f"{out}: it is also an input, and would be overwritten")
