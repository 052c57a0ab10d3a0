"""The public names that join several rows: `Engine`, with evaluation and the baselines, and downloading."""

from pathlib import Path
from typing import Any

from vidloci import engine
from vidloci.core import AnyPath, Config, VidlociError
from vidloci.models import fetch_models
from vidloci.search import with_the_heads_encoder


class Engine(engine.Engine):
    """Index, search, ask, map and evaluate. A model is loaded when it is first needed, and then kept.

    Args:
        config: From `load_config`. With none, every setting has its default.
        head: A torch module of your own that `train_tstar` trained. `search.checkpoint` has its weights.

    Raises:
        VidlociError: If `device` names one that is not there, or `search.checkpoint` is not a head.

    Example:
        >>> engine = vidloci.Engine(config)
        >>> engine.search("video.mp4", "a cat").frames[0].video
        'video.mp4'
    """

    def __init__(self, config: Config | None = None, *, head: Any = None) -> None:
        config = config or Config()
        if head and config.cluster.workers:
            raise VidlociError("cluster.workers: a head of your own runs only in this process")
        baseline = None
        if config.qa.method not in ("auto", *engine.METHODS):
            from vidloci.evaluation import BASELINES

            baseline = BASELINES[config.qa.method]
        super().__init__(config, baseline, head)

    def evaluate(
        self, questions: AnyPath, out: AnyPath, *, search_only: bool = False, limit: int | None = None
    ) -> dict[str, Any]:
        """Run a question file, or resume its run, and return what `out/metrics.json` holds.

        Args:
            questions: A question file, in any format of docs/formats.md.
            out: The run's folder.
            search_only: Find frames, and ask no reader.
            limit: How many questions to take from the start of the file.

        Raises:
            VidlociError: If a file cannot be read, or `out` holds a run with other settings. A question that
                fails is recorded, and counts as wrong.

        Example:
            >>> engine = vidloci.Engine(config)
            >>> engine.evaluate("questions.jsonl", "searched", search_only=True, limit=2)["questions"]
            2
        """
        from vidloci.evaluation import run_benchmark

        return run_benchmark(self, Path(questions), Path(out), search_only, limit)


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
