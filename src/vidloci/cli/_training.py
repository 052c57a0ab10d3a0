"""The commands that make a model: shards, train, export and the demo."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import vidloci
from vidloci.cli._arguments import ConfigFile, Overrides, Overwrite, settings
from vidloci.cli._printing import print_answer

if TYPE_CHECKING:
    from vidloci.training import TrainingEstimate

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
def tstar(
    overrides: Overrides = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the reader calls, disk and time that it would need.")
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Train the search's head. With no data named, it trains on the demo's."""
    from vidloci.training import estimate_training, with_demo_data

    chosen = settings(overrides, config)
    if (config is None or config.stem == "demo") and not (chosen.data.source or chosen.data.shards):
        chosen = with_demo_data(settings(overrides, config or Path("demo")))
    if dry_run:
        _print_estimate(estimate_training(chosen))
    else:
        print(vidloci.train_tstar(chosen))


@train.command()
def distillation(
    overrides: Overrides = None, overwrite: Overwrite = False, config: ConfigFile = None
) -> None:
    """Fit the map from a grid's cells to whole frames, on a folder of videos and without labels."""
    from vidloci.training import train_distillation

    print(train_distillation(settings(overrides, config), overwrite))


@train.command()
def words(overrides: Overrides = None, overwrite: Overwrite = False, config: ConfigFile = None) -> None:
    """Fit how much a match in speech or on screen counts, on labelled queries about one talk."""
    from vidloci.training import train_words

    print(train_words(settings(overrides, config), overwrite))


@train.command()
def zones(overrides: Overrides = None, config: ConfigFile = None) -> None:
    """Train the embedding that finds a palace's zones, with labelled visits or with none."""
    print(vidloci.train_zones(settings(overrides, config)))


@train.command()
def actions(overrides: Overrides = None, config: ConfigFile = None) -> None:
    """Train the head that tells a palace's verbs and things, on a CSV of narrations."""
    print(vidloci.train_actions(settings(overrides, config)))


@app.command()
def export(
    checkpoint: Annotated[
        Path, Argument(metavar="CHECKPOINT", help="A .ckpt file, or a training run's folder.")
    ],
    folder: Annotated[Path, Argument(metavar="DIR")],
    overrides: Overrides = None,
    push: Annotated[
        str | None, Option(metavar="OWNER/NAME", help="Upload it to the Hugging Face Hub.")
    ] = None,
    overwrite: Overwrite = False,
    config: ConfigFile = None,
) -> None:
    """Write a trained model as safetensors, with its config and model card."""
    settings(overrides, config)  # checked like any command's, though the checkpoint holds all that is used
    print(vidloci.export_checkpoint(checkpoint, folder, push=push, overwrite=overwrite))


@app.command()
def demo(overrides: Overrides = None, overwrite: Overwrite = False, config: ConfigFile = None) -> None:
    """Make a small data set, train a head by reward beside a shuffled control, and answer a question."""
    from vidloci.training import CAVEAT, prepare_demo

    prepared = prepare_demo(settings(overrides, config or Path("demo")), overwrite)
    trained = prepared.config
    example = prepared.example
    request = example.request
    answer = vidloci.Engine(trained).ask(request.video, request.question, request.options)
    page = request.video.parent.parent / "report.html"
    vidloci.report_answer(answer, page, video=request.video, question=request.question, overwrite=overwrite)
    for name, gain in prepared.gains.items():
        print(f"{name}:\n  {gain or 'No held-out question was scored'}")
    print(f"Video: {request.video}\nHead: {trained.search.checkpoint}\nQuestion: {request.question}")
    print_answer(answer)
    start_s, end_s = example.labels.spans[0]
    right = request.options[int(example.labels.answer or 0)]
    print(f"The truth: {right}, on show from {start_s:.0f} s to {end_s:.0f} s.\n{CAVEAT}")
    print(f"The evidence, as a page: {page}")


def _print_estimate(estimate: "TrainingEstimate") -> None:
    def length(seconds: float) -> str:
        return f"{seconds / 3600:.1f} h" if seconds > 5400 else f"{seconds / 60:.1f} min"

    print(f"Data: {estimate.questions:,} questions about {estimate.videos:,} videos")
    print(f"Reader calls for rewards: at most {estimate.reward_calls:,}")
    print(f"Reader calls for validation: {estimate.validation_calls:,}")
    if estimate.grounder_calls:
        print(f"Grounder calls: {estimate.grounder_calls:,}")
    print(f"Disk: about {estimate.shard_bytes / 1e6:,.1f} MB of shards")
    print(f"Time to search: about {length(estimate.search_s)}")
    print(f"Time for the reader: at most about {length(estimate.reader_s)}")
    print("Disk and time are scaled up from one video on this machine, and leave out the steps of training.")
