"""The T* paper's figure, for any search: each round's grid, and the belief after it."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from vidloci.core import AnyPath, Output, Span, VidlociError, atomic_path, clock
from vidloci.qa import Answer
from vidloci.search import Round, SearchResult, grid_side, tile
from vidloci.video import Video

_FORMATS = ("svg", "pdf", "png")
_MOST_ROUNDS = 6
_MOST_CELLS = 64
_GRID_PIXELS = 960
_WIDTH_INCHES = 11
_ROW_INCHES = 2.9


def save_figure(
    result: Answer | SearchResult, file: AnyPath, *, spans: Sequence[Span] = (), overwrite: bool = False
) -> None:
    """Draw a search as the T* paper does. Of more than six rounds, the first five and the last are drawn.

    Args:
        result: What `Engine.search` or `Engine.ask` returned. Of a folder, the best video is drawn.
        file: An `.svg`, `.pdf` or `.png` file to write.
        spans: The labelled (start_s, end_s), which are shaded.
        overwrite: Whether to replace a file that is not an unedited figure.

    Raises:
        VidlociError: If the file has another ending or cannot be written, or the result has no frames.

    Example:
        >>> found = vidloci.Engine(config).search("video.mp4", "a cat")
        >>> vidloci.save_figure(found, "search.svg", spans=[(6, 10)])
    """
    found = result.search if isinstance(result, Answer) else result
    if not found.frames:
        raise VidlociError(f"{file}: no frames were searched, so there is nothing to draw")
    with drawing(figure_output(file, overwrite, found.frames[0].video), *_size(found)) as figure:
        _draw_search(figure, found, spans)


def figure_output(file: AnyPath, overwrite: bool, *inputs: AnyPath) -> Output:
    if Path(file).suffix.lower().lstrip(".") not in _FORMATS:
        raise VidlociError(f"{file}: a figure's name must end in .svg, .pdf or .png")
    return Output(file, "figure", inputs, overwrite)


def figure_jpeg(found: SearchResult) -> bytes:
    jpeg = io.BytesIO()
    with _canvas(*_size(found)) as figure:
        _draw_search(figure, found, ())
        figure.savefig(jpeg, format="jpeg", dpi=110)
    return jpeg.getvalue()


@contextmanager
def drawing(output: Output, width: float, height: float) -> Iterator[Any]:
    """Give a matplotlib figure of this many inches, which is saved when the block ends."""
    with _canvas(width, height) as figure:
        yield figure
        with output.writing() as path, atomic_path(path) as partial:
            figure.savefig(partial, format=path.suffix.lower().lstrip("."))


@contextmanager
def _canvas(width: float, height: float) -> Iterator[Any]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # A user's dollar signs are not mathematics. An SVG keeps its text as text, which any script survives.
    with rc_context({"text.parse_math": False, "svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure((width, height), dpi=150, layout="constrained")


def _drawn_rounds(found: SearchResult) -> list[tuple[int, Round]]:
    numbered = list(enumerate(found.rounds, start=1))
    return numbered if len(numbered) <= _MOST_ROUNDS else [*numbered[: _MOST_ROUNDS - 1], numbered[-1]]


def _size(found: SearchResult) -> tuple[float, float]:
    return _WIDTH_INCHES, 0.6 + _ROW_INCHES * (len(_drawn_rounds(found)) + 1)


def _draw_search(figure: Any, found: SearchResult, spans: Sequence[Span]) -> None:
    video = Video(found.frames[0].video)
    frames = [each for each in found.frames if each.video == found.frames[0].video]
    selected = Round(
        "", tuple(each.time_s for each in frames), tuple(each.score for each in frames), belief=found.belief
    )
    rows = [(f"Round {number} of {len(found.rounds)}", each) for number, each in _drawn_rounds(found)]
    rows.append(("The selected frames", selected))
    objects = (
        f"{kind}: {', '.join(names)}"
        for kind, names in (("Targets", found.targets), ("Cues", found.cues))
        if names
    )
    lines = (textwrap.shorten(line, 120) for line in (found.question, ".  ".join(objects)))
    figure.suptitle("\n".join(filter(None, lines)))
    for (title, each), (left, right) in zip(rows, figure.subplots(len(rows), 2, squeeze=False), strict=True):
        left.set_title(
            title + f", its best {_MOST_CELLS} frames" * (len(each.times_s) > _MOST_CELLS), fontsize=10
        )
        _draw_grid(left, video, each)
        _draw_belief(right, each, spans, video.duration_s)


def _draw_grid(axes: Any, video: Video, grid: Round) -> None:
    from matplotlib.patches import Rectangle

    cells = np.sort(np.argsort(grid.scores)[::-1][:_MOST_CELLS]).tolist()
    side = grid_side(len(cells))
    frames = video.frames_at([grid.times_s[cell] for cell in cells], _GRID_PIXELS // side)
    picture = tile([frame.pixels for frame in frames])
    size = np.array(picture.shape[1::-1]) / side
    filled_rows = -(-len(cells) // side)
    axes.imshow(picture[: round(filled_rows * size[1])], interpolation="none")
    axes.set_axis_off()
    boxes = {box.cell: box for box in grid.boxes}
    label = {
        "color": "white",
        "fontsize": min(7, 32 / side),
        "bbox": {"fc": "black", "alpha": 0.6, "lw": 0, "pad": 1},
    }
    for place, cell in enumerate(cells):
        corner = size * (place % side, place // side)
        is_best = grid.scores[cell] == max(grid.scores)
        time = f"{clock(grid.times_s[cell])}  " if side <= 4 else ""
        axes.text(*corner + 3, f"{time}{grid.scores[cell]:.2g}", va="top", **label)
        if is_best:
            axes.add_patch(Rectangle(corner, *size - 1, fill=False, color="gold", lw=1.5))
        if box := boxes.get(cell):
            start, end = np.reshape(box.corners, (2, 2)) * size
            axes.add_patch(Rectangle(corner + start, *end - start, fill=False, color="red", lw=0.6))
            if is_best:
                axes.text(*corner + np.array([3, size[1] - 3]), box.name, va="bottom", **label)


def _draw_belief(axes: Any, grid: Round, spans: Sequence[Span], duration_s: float) -> None:
    for place, span in enumerate(spans):
        axes.axvspan(*span, color="tab:green", alpha=0.35, label=None if place else "Labelled span")
    if grid.belief:
        axes.plot(*zip(*grid.belief, strict=True), lw=0.8, label="Belief")
    axes.plot(grid.times_s, grid.scores, ".", color="tab:orange", label="These frames")
    axes.xaxis.set_major_formatter(lambda time_s, _: clock(time_s))
    axes.set(xlim=(0, duration_s), ylim=(0, None), ylabel="Score")
    axes.legend(fontsize=7, loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False)
