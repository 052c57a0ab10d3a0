"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import vidloci

Video = Annotated[Path, Argument(metavar="VIDEO", show_default=False)]
Videos = Annotated[Path, Argument(metavar="VIDEO", help="Or a folder of videos.", show_default=False)]
Questions = Annotated[Path, Argument(metavar="QUESTIONS", show_default=False)]
Overrides = Annotated[
    list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Settings.", show_default=False)
]
ConfigFile = Annotated[
    Path | None, Option("--config", help="A YAML file of settings, or a shipped one's name.")
]
Count = Annotated[int | None, Option("-k", help="How many frames to find (8).")]
Subtitles = Annotated[Path | None, Option(help="An SRT, VTT, ASS or LongVideoBench file.")]
Poses = Annotated[Path | None, Option(help="Camera poses: EPIC Fields, COLMAP or TUM.")]
PalaceFile = Annotated[
    Path | None, Option("--palace", help="A graph, as `map` wrote it or you corrected it.")
]
Remember = Annotated[bool, Option("--remember", help="Write what the search finds to the --palace file.")]
Report = Annotated[Path | None, Option(help="Write an HTML page of the evidence.")]
Save = Annotated[Path | None, Option(help="Write the frames found, and clips of them, to this folder.")]
Clips = Annotated[Path | None, Option(help="Write a clip of each good moment, with sound, to this folder.")]
Since = Annotated[str | None, Option(help="Only what was recorded from this date, or date and time.")]
Until = Annotated[str | None, Option(help="Only what was recorded up to and including this one.")]
Like = Annotated[str | None, Option(metavar="PHOTO", help="Search by a picture, or a frame: [VIDEO@]1:23.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace files that vidloci did not write, or that have been edited.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def settings(overrides: list[str] | None, file: Path | None, k: int | None = None) -> "vidloci.Config":
    return vidloci.load_config(*overrides or (), *([] if k is None else [f"search.k={k}"]), file=file)


def own_settings(overrides: list[str] | None, file: Path | None, k: int | None = None) -> "vidloci.Config":
    """Load settings on top of the user's settings file.

    Experiments do not read that, so that they can be repeated.
    """
    counted = [] if k is None else [f"search.k={k}"]
    return vidloci.load_config(*overrides or (), *counted, file=file, user_settings=True)


def check_report(report: Path | None, overwrite: bool, *inputs: Path | str | None) -> None:
    """Refuse a report before the work that it would show. A folder stands for its videos."""
    from vidloci.core import Output
    from vidloci.video import videos_in

    if report:
        folders = [source for source in inputs if isinstance(source, Path) and source.is_dir()]
        videos = [video for folder in folders if report.exists() for video in videos_in(folder)]
        Output(report, "report", [*inputs, *videos], overwrite)


def check_not_input(out: Path, *inputs: Path | None) -> None:
    # The library guards its outputs, but does not know the file that the settings came from.
    from vidloci.core import check_destination

    check_destination(out, inputs)
