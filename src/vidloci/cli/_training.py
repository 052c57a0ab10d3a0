"""The commands that make a model: shards, train, export and the demo."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import vidloci
from vidloci.cli._arguments import ConfigFile, Overrides, settings
from vidloci.cli._printing import print_answer

app = Typer()
train = Typer(help="Train a model.", no_args_is_help=True)
app.add_typer(train, name="train")


@app.command()
def shards(
    overrides: Overrides = None,
    zones: Annotated[bool, Option("--zones", help="Sampled frames, for `train zones` and `map`.")] = False,
    config: ConfigFile = None,
) -> None:
    """Write training shards from data.source to data.shards."""
    print((vidloci.make_zone_shards if zones else vidloci.make_shards)(settings(overrides, config)))


@train.command()
def tstar(overrides: Overrides = None, config: ConfigFile = None) -> None:
    """Train the search's head. With no data named, it trains on the demo's."""
    chosen = settings(overrides, config)
    if (config is None or config.stem == "demo") and not (chosen.data.source or chosen.data.shards):
        from vidloci.training._demo import with_demo_data

        chosen = with_demo_data(settings(overrides, config or Path("demo")))
    print(vidloci.train_tstar(chosen))


@train.command()
def zones(overrides: Overrides = None, config: ConfigFile = None) -> None:
    """Train the embedding that finds a palace's zones, without labels."""
    print(vidloci.train_zones(settings(overrides, config)))


@app.command()
def export(
    checkpoint: Annotated[
        Path, Argument(metavar="CHECKPOINT", help="A .ckpt file, or a training run's folder.")
    ],
    folder: Annotated[Path, Argument(metavar="DIR")],
    overrides: Overrides = None,
    config: ConfigFile = None,
) -> None:
    """Write a trained model as safetensors, with its config and model card."""
    settings(overrides, config)  # checked like any command's, though the checkpoint holds all that is used
    print(vidloci.export_checkpoint(checkpoint, folder))


@app.command()
def demo(overrides: Overrides = None, config: ConfigFile = None) -> None:
    """Make a small data set, train a head on it, and answer a question with that head."""
    from vidloci.training._demo import CAVEAT, prepare_demo

    trained, question = prepare_demo(settings(overrides, config or Path("demo")))
    request = question.request
    answer = vidloci.Engine(trained).ask(request.video, request.question, request.options)
    print(f"Video: {request.video}\nHead: {trained.search.checkpoint}\nQuestion: {request.question}")
    print_answer(answer)
    (start_s, end_s), right = (
        question.labels.spans[0],
        request.options[int(question.labels.answer or 0)],
    )
    vidloci.report_answer(
        answer,
        page := request.video.parent.parent / "report.html",
        video=request.video,
        question=request.question,
    )
    print(f"The truth: {right}, on show from {start_s:.0f} s to {end_s:.0f} s.\n{CAVEAT}")
    print(f"The evidence, as a page: {page}")
