"""The commands that use a video: index, transcript, search, ask and map."""

import io
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import vidloci
from vidloci.cli._arguments import (
    AsJson,
    Clips,
    ConfigFile,
    Count,
    Like,
    Overrides,
    Overwrite,
    PalaceFile,
    Poses,
    Remember,
    Report,
    Save,
    Since,
    Subtitles,
    Until,
    Video,
    Videos,
    check_not_input,
    check_report,
    own_settings,
)
from vidloci.cli._printing import (
    log,
    print_answer,
    print_json,
    print_palace,
    print_search,
    print_summary,
    print_unreadable,
    working,
)

app = Typer()


@app.command()
def index(
    video: Videos, overrides: Overrides = None, config: ConfigFile = None, as_json: AsJson = False
) -> None:
    """Look at, hear and read a video, or a folder of them, now, so that questions are quick."""
    engine = vidloci.Engine(own_settings(overrides, config))
    batch = engine.index_folder(video) if video.is_dir() else vidloci.Batch({video: engine.index(video)}, {})
    if as_json:
        summaries = list(map(asdict, batch.done.values()))
        unreadable = list(batch.unreadable.values())
        print_json({"videos": summaries, "unreadable": unreadable} if video.is_dir() else summaries[0])
    else:
        for each in batch.done.values():
            print_summary(each)
    print_unreadable(batch.unreadable.values())


@app.command()
def transcript(
    video: Video,
    overrides: Overrides = None,
    out: Annotated[Path | None, Option("--out", "-o", help="An .srt or .vtt file to write.")] = None,
    overwrite: Overwrite = False,
    config: ConfigFile = None,
) -> None:
    """Print what is said in a video, or write it as subtitles."""
    from vidloci.core import clock

    cues = vidloci.Engine(own_settings(overrides, config)).transcript(video, out, overwrite=overwrite)
    if not cues:
        log.warning("%s: no speech was heard", video)
    for line in (
        [f"{out}: {len(cues)} cues"] if out else [f"{clock(cue.start_s)}  {cue.text}" for cue in cues]
    ):
        print(line)


@app.command()
def search(
    video: Videos,
    query: Annotated[
        str | None, Argument(metavar="QUERY", help="It may be left out with --like.", show_default=False)
    ] = None,
    overrides: Overrides = None,
    k: Count = None,
    subtitles: Subtitles = None,
    palace: PalaceFile = None,
    remember: Remember = False,
    report: Report = None,
    figure: Annotated[Path | None, Option(help="Draw the search's rounds, as .svg, .pdf or .png.")] = None,
    save: Save = None,
    clips: Clips = None,
    since: Since = None,
    until: Until = None,
    like: Like = None,
    overwrite: Overwrite = False,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Find the moments that show something, best first, in a video or a folder of them."""
    from vidloci.core import is_override

    if like and query and is_override(query):
        overrides = [query, *(overrides or ())]
        query = ""
    if query is None and not like:
        raise vidloci.VidlociError("Missing argument 'QUERY'. Give one, or --like.")
    query = query or ""
    check_report(report, overwrite, video, palace, subtitles, like, config)
    if figure:
        from vidloci.report import figure_output

        figure_output(figure, overwrite, *filter(None, [video, like]))
    remember_in = _file_to_remember_in(remember, palace)
    engine = vidloci.Engine(own_settings(overrides, config, k))
    found = engine.search(
        video, query, subtitles=subtitles, palace=palace, since=since, until=until, like=like
    )
    if as_json:
        print_json(found.to_json())
    else:
        print_search(found, with_videos=video.is_dir())
    print_unreadable(found.unreadable)
    if figure:
        vidloci.save_figure(found, figure, overwrite=overwrite)
    _keep(found, video, query or f"Like {like}", report, save, clips, remember_in, overwrite)


@app.command()
def ask(
    video: Videos,
    question: Annotated[str | None, Argument(metavar="[QUESTION]", help="With none, it takes many.")] = None,
    overrides: Overrides = None,
    options: Annotated[list[str] | None, Option("--option", help="A possible answer. Repeat it.")] = None,
    k: Count = None,
    subtitles: Subtitles = None,
    poses: Poses = None,
    palace: PalaceFile = None,
    remember: Remember = False,
    report: Report = None,
    save: Save = None,
    clips: Clips = None,
    since: Since = None,
    until: Until = None,
    like: Like = None,
    overwrite: Overwrite = False,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Answer a question, and give the times of the evidence."""
    from vidloci.core import is_override

    if question and is_override(question):
        overrides = [question, *(overrides or ())]
        question = None
    check_report(report, overwrite, video, palace, subtitles, poses, like, config)
    remember_in = _file_to_remember_in(remember, palace)
    engine = vidloci.Engine(own_settings(overrides, config, k))

    sources: dict[str, Any] = {"subtitles": subtitles, "poses": poses, "palace": palace, "like": like}
    left_out: set[str] = set()

    def answer(text: str, offered: list[str], after: "vidloci.Answer | None" = None) -> "vidloci.Answer":
        with working() as callbacks:
            given = engine.ask(
                video, text, offered, since=since, until=until, after=after, **sources, **callbacks
            )
        if after and given.question != text and "\n" not in given.question and not as_json:
            print(f"Understood as: {given.question}")
        if as_json:
            print_json(given.to_json())
        else:
            print_answer(given, with_videos=video.is_dir())
        print_unreadable(cause for cause in given.search.unreadable if cause not in left_out)
        left_out.update(given.search.unreadable)
        return given

    if question is not None:
        _keep(answer(question, options or []), video, question, report, save, clips, remember_in, overwrite)
        return
    if not video.is_dir() and (video.exists() or not palace):
        vidloci.Video(video)  # a bad file is reported before the first question
    earlier = None
    for number, line in enumerate(_typed_questions(), start=1):
        text, *offered = (part.strip() for part in line.split(" | "))
        page = report and report.with_stem(f"{report.stem}-{number}")
        given = None
        if not as_json:
            print("\n" * (number > 1) + f"[{number}] {text}", flush=True)
        try:
            given = earlier = answer(text, offered or options or [], earlier)
            _keep(
                given,
                video,
                text,
                page,
                save and save / str(number),
                clips and clips / str(number),
                remember_in,
                overwrite,
            )
        except vidloci.VidlociError as error:
            log.error("error: %s", error)
            if as_json and not given:  # so that the replies stay in step with the questions
                print_json({"status": "failed", "error": str(error)})
        sys.stdout.flush()


@app.command("map")
def map_video(
    video: Videos,
    out: Annotated[
        Path, Option("--out", "-o", help="The JSON file to write; for a folder of videos, a folder.")
    ],
    overrides: Overrides = None,
    poses: Poses = None,
    report: Report = None,
    config: ConfigFile = None,
    together: Annotated[bool, Option("--together", help="One palace for all of a folder's videos.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Turn a video, or each in a folder, into a graph of rooms, zones and interactions."""
    engine = vidloci.Engine(own_settings(overrides, config))
    if video.is_dir():
        if poses or report:
            raise vidloci.VidlociError(f"{video}: --poses and --report are for one video, not a folder")
        if together:
            check_not_input(out, config)
            print_palace(engine.map_together(video, out=out, overwrite=overwrite))
            return
        batch = engine.map_folder(video, out, overwrite=overwrite)
        print(*batch.done.values(), sep="\n")
        print_unreadable(batch.unreadable.values())
        return
    if together:
        raise vidloci.VidlociError(f"{video}: --together is for a folder of videos")
    check_not_input(out, config)
    check_report(report, overwrite, video, poses, config, out)
    palace = engine.map(video, poses=poses, out=out, overwrite=overwrite)
    print_palace(palace)
    if report:
        vidloci.report_palace(palace, report, video=video, overwrite=overwrite)


def _typed_questions() -> Iterator[str]:
    if at_keyboard := sys.stdin.isatty():
        log.info("Type a question, or QUESTION | OPTION | OPTION. Ctrl-D ends.")
        with suppress(ImportError):
            import readline  # noqa: F401  (gives input() editing and history)
    elif isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape")  # A bad line fails alone.
    with suppress(EOFError):
        while True:
            if line := input("? " * (at_keyboard and sys.stdout.isatty())).strip():
                yield line


def _file_to_remember_in(remember: bool, palace: Path | None) -> Path | None:
    if not remember:
        return None
    if not palace:
        raise vidloci.VidlociError("--remember writes to the file of --palace; give that too")
    check_not_input(palace)
    return palace


def _keep(
    result: "vidloci.Answer | vidloci.SearchResult",
    video: Path,
    question: str,
    report: Path | None,
    save: Path | None,
    clips: Path | None,
    palace: Path | None,
    overwrite: bool,
) -> None:
    if palace:
        vidloci.remember(result, palace, question=question)
    if report:
        vidloci.report_answer(result, report, video=video, question=question, overwrite=overwrite)
    if save:
        vidloci.save_evidence(result, save, video=video, overwrite=overwrite)
    if clips:
        from vidloci.core import counted

        saved = vidloci.save_clips(result, clips, overwrite=overwrite)
        log.info("Wrote %s to %s", counted(len(saved), "clip"), clips)
