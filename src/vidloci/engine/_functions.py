"""The public functions that need several of the engine's parts."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from vidloci.core import AnyPath, Config, log
from vidloci.engine._engine import Engine
from vidloci.models import fetch_models
from vidloci.palace import Palace
from vidloci.planning import plan_by_rules
from vidloci.qa import Answer
from vidloci.search import SearchResult, with_the_heads_encoder

if TYPE_CHECKING:
    from vidloci.evaluation import Table


def download_models(config: Config | None = None) -> dict[str, Path]:
    """Fetch every model that any command could load with these settings, for use without a network.

    Args:
        config: The settings that name the models, or None for the defaults, which take about 5 GB.
            A model that a server runs is not fetched, and nor is a file that is already here.

    Returns:
        The file or folder of each model, by its name in the settings.

    Raises:
        VidlociError: A model cannot be downloaded, or a `.pt` file of ultralytics is missing.

    Example:
        >>> folders = vidloci.download_models(config)
        >>> (folders[config.encoder.model] / "config.json").exists()
        True
    """
    return fetch_models(with_the_heads_encoder(config or Config()))


def remember(result: Answer | SearchResult, palace: AnyPath, *, question: str) -> None:
    """Add the best frame to a palace's file, as a sighting of the thing that was asked about.

    A doubtful search, or a question that names no thing, changes nothing and logs a warning.

    Args:
        result: What `Engine.search` or `Engine.ask` returned.
        palace: The palace's JSON file.
        question: The words that were searched for.

    Raises:
        VidlociError: If the file is not a palace, or cannot be written.

    Example:
        >>> found = vidloci.Engine(config).search("video.mp4", "a red kettle")
        >>> vidloci.remember(found, "palace.json", question="a red kettle")
        >>> vidloci.Palace.load("palace.json").last_seen("red kettle").name
        'red kettle'
    """
    found = result.search if isinstance(result, Answer) else result
    support = result.support if isinstance(result, Answer) else ()
    sightings = [(each.name, each.spans[0][0]) for each in support if each.kind == "found"]
    thing = plan_by_rules(question).thing
    if thing and found.frames and not found.is_doubtful:
        sightings.append((thing, found.frames[0].time_s))
    graph = Palace.load(palace)
    for name, time_s in sightings:
        graph = graph.with_sighting(name, time_s)
        log.info("Remembered: %s at %.1f s", name, time_s)
    if sightings:
        graph.save(palace)
    else:
        log.warning("The search found no thing that is sure enough to remember")


def sweep(
    questions: AnyPath,
    out: AnyPath,
    key: str,
    values: Sequence[object],
    config: Config | None = None,
    *,
    search_only: bool = False,
    limit: int | None = None,
    overwrite: bool = False,
) -> "Table":
    """Evaluate at each value of one setting, and compare the runs. The same call resumes.

    Args:
        questions: A question file, or a benchmark's folder.
        out: The folder for the runs, `table.md`, and two plots: `sweep.png` against the values, and
            `lengths.png` against the videos' length.
        key: A setting, such as `search.k`.
        values: Two or more of its values. The first is the baseline.
        config: The other settings.
        search_only: Find frames, and ask no reader.
        limit: How many questions to take from the start of the file.
        overwrite: Whether to replace a table or a plot that has been edited.

    Raises:
        VidlociError: If the setting or a value is not valid, or a run cannot be made.

    Example:
        >>> table = vidloci.sweep("questions.jsonl", "swept", "search.k", [1, 4], config, search_only=True)
        >>> [row["Run"] for row in table.rows]
        ['search.k=1', 'search.k=4']
    """
    from vidloci.evaluation import run_sweep

    def evaluate(changed: Config, folder: Path) -> None:
        Engine(changed).evaluate(questions, folder, search_only=search_only, limit=limit)

    return run_sweep(evaluate, config or Config(), key, values, Path(out), overwrite)
