"""The commands that use a video: index, search, map, ask and eval."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import vidloci
from vidloci.cli._arguments import (
    AsJson,
    ConfigFile,
    Count,
    Overrides,
    Poses,
    Subtitles,
    Video,
    check_output,
    settings,
)
from vidloci.cli._printing import print_answer, print_json, print_metrics, print_palace, print_search

app = Typer()


@app.command()
def index(
    video: Video, overrides: Overrides = None, config: ConfigFile = None, as_json: AsJson = False
) -> None:
    """Index a video now, so that questions about it are quick."""
    summary = vidloci.Engine(settings(overrides, config)).index(video)
    if as_json:
        print_json(asdict(summary))
    else:
        shots = len(summary.shot_starts_s)
        print(f"{video}: {summary.frames} frames, {shots} shots, {summary.cost.seconds:.1f} s")


@app.command()
def search(
    video: Video,
    query: Annotated[str, Argument(metavar="QUERY")],
    overrides: Overrides = None,
    k: Count = None,
    subtitles: Subtitles = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Find the frames that show something, best first."""
    found = vidloci.Engine(settings(overrides, config, k)).search(video, query, subtitles=subtitles)
    if as_json:
        print_json(found.to_json())
    else:
        print_search(found)


@app.command()
def ask(
    video: Video,
    question: Annotated[str, Argument(metavar="QUESTION")],
    overrides: Overrides = None,
    options: Annotated[list[str] | None, Option("--option", help="A possible answer. Repeat it.")] = None,
    k: Count = None,
    subtitles: Subtitles = None,
    poses: Poses = None,
    palace: Annotated[
        Path | None, Option(help="Answer from this graph, as `map` wrote it or you corrected it.")
    ] = None,
    config: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Answer a question, and give the times of the evidence."""
    engine = vidloci.Engine(settings(overrides, config, k))
    answer = engine.ask(video, question, options or (), subtitles=subtitles, poses=poses, palace=palace)
    if as_json:
        print_json(answer.to_json())
    else:
        print_answer(answer)


@app.command("map")
def map_video(
    video: Video,
    out: Annotated[Path, Option("--out", "-o", help="The JSON file to write.")],
    overrides: Overrides = None,
    poses: Poses = None,
    config: ConfigFile = None,
) -> None:
    """Turn a video into a graph of rooms, zones and interactions."""
    check_output(out, video, poses, config)
    palace = vidloci.Engine(settings(overrides, config)).map(video, poses=poses)
    palace.save(out)
    print_palace(palace)


@app.command("eval")
def evaluate(
    questions: Annotated[Path, Argument(metavar="QUESTIONS")],
    out: Annotated[Path, Option(help="The run's folder. The same command resumes it.")],
    overrides: Overrides = None,
    k: Count = None,
    search_only: Annotated[bool, Option("--search-only", help="Find frames, and ask no reader.")] = False,
    limit: Annotated[int | None, Option(help="Only the first so many questions.")] = None,
    config: ConfigFile = None,
) -> None:
    """Run and score a question file."""
    engine = vidloci.Engine(settings(overrides, config, k))
    metrics = engine.evaluate(questions, out, search_only=search_only, limit=limit)
    print_metrics(metrics)
    if metrics["failed"] == metrics["questions"]:
        raise Exit(1)
