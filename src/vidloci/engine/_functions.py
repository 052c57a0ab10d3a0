"""The public functions that need several of the engine's parts."""

from functools import lru_cache
from pathlib import Path

from vidloci.core import AnyPath, Config, Frame, config_from, log, overridden, parse_settings, to_yaml
from vidloci.engine._engine import Engine
from vidloci.models import fetch_models
from vidloci.palace import Palace
from vidloci.planning import plan_by_rules
from vidloci.qa import Answer
from vidloci.search import SearchResult, with_the_heads_encoder
from vidloci.video import Video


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


def select_frames(
    video: AnyPath, question: str, k: int = 8, config: Config | None = None, *, max_side: int | None = None
) -> list[Frame]:
    """Give the `k` frames of a video that bear most on a question, in time order, for a model of your own.

    The models stay loaded for the next call with the same `k` and settings.

    Args:
        video: A video file.
        question: A question or a description.
        k: How many frames. It replaces `search.k`.
        config: The other settings.
        max_side: The most pixels along a frame's longer side. By default, it keeps its size.

    Raises:
        VidlociError: If the video cannot be read, or the question is empty or too long.

    Example:
        >>> frames = vidloci.select_frames("video.mp4", "What is on the table?", 2, config)
        >>> frames[0].time_s < frames[1].time_s, frames[0].pixels.dtype.name
        (True, 'uint8')
    """
    chosen = overridden(config or Config(), f"search.k={k}")
    if chosen.search.method == "auto" and not chosen.search.selector:
        # A search spreads its frames over distinct moments, and a model is misled by the unlikely ones.
        chosen = overridden(chosen, "search.selector=topk")
    source = Video(video, chosen.video.backend, chosen.video.stream)
    found = _engine(to_yaml(chosen)).search(video, question)
    return source.frames_at(sorted(frame.time_s for frame in found.frames), max_side)


@lru_cache(1)
def _engine(settings: str) -> Engine:
    return Engine(config_from(parse_settings(settings, Path("settings"))))
