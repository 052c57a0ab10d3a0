"""Text on screen: each line with the span for which it was shown, from reading only what changes."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from vidloci.core import Cost, Floats, Pixels, Span, Subtitle
from vidloci.library._index import FRAME_SIDE, times_near_keyframes
from vidloci.models import Models, Rectangle, TextReader
from vidloci.video import Video

_GLANCE_STEP_S = 5.0
_GLANCE_SIDE = 512  # pixels, at which a glance looks for any text at all
_FINDING_SIDE = 1120  # and at which lines are found. They are read at full size.
_MOST_SIDE = 2560
_CHANGE = 40  # of 255: more than compression makes
_LEAST_EDGES = 30  # pixels of such contrast, below which a picture cannot hold a word
_MARGIN = 24  # rows
_MOST_REMEMBERED = 24  # pictures of lines of one size


class ScreenReader:
    """Glances at keyframes for text. Near those that have some, it reads the lines that change."""

    def __init__(self, video: Video, models: Models, step_s: float, cost: Cost) -> None:
        self._video = video
        self._models = models
        self._step_s = step_s
        self._cost = cost
        self._glances_s = times_near_keyframes(video, max(step_s, _GLANCE_STEP_S))
        self._remembered: dict[tuple[int, ...], list[tuple[np.ndarray, str]]] = defaultdict(list)

    def __call__(self, span: Span) -> list[Subtitle]:
        """Each line lasts from the first frame that was seen to show it until halfway to the next without."""
        lines = []
        for times_s in self._stretches_with_text(span):
            since_s: dict[str, float] = {}
            ends_s = np.minimum(times_s + self._step_s / 2, span[1])
            for place, shown in enumerate([*self._screens(times_s), []]):
                for text in [text for text in since_s if text not in shown]:
                    lines.append(Subtitle(since_s.pop(text), float(ends_s[place - 1]), text))
                since_s = {text: since_s.get(text, float(times_s[place])) for text in shown}
        return sorted(lines, key=lambda line: line.start_s)

    def _stretches_with_text(self, span: Span) -> list[Floats]:
        """Runs of frame times: those next to a glance that saw text."""
        times_s = np.arange(*span, self._step_s)
        before = np.searchsorted(self._glances_s, times_s, "right") - 1
        after = np.minimum(before + 1, len(self._glances_s) - 1)
        wanted = np.union1d(before, after)
        has_text = np.zeros(len(self._glances_s), bool)
        frames = self._video.stream(self._glances_s[wanted], FRAME_SIDE, self._cost)
        last = None
        for place, frame in zip(wanted, frames, strict=True):
            grey = _grey(frame.pixels)
            if (
                last is not None
                and grey.shape == last.shape
                and (abs(grey - last) > _CHANGE).sum() < _LEAST_EDGES
            ):
                has_text[place] = has_text[place - 1]
            else:
                last = grey
                has_text[place] = self._glance(frame.pixels, grey)
        places = np.flatnonzero(has_text[before] | has_text[after])
        runs = np.split(places, np.flatnonzero(np.diff(places) > 1) + 1)
        return [np.unique(self._video.snap(times_s[run])) for run in runs if len(run)]

    def _glance(self, pixels: Pixels, grey: np.ndarray) -> bool:
        if (abs(grey[:, 2:] - grey[:, :-2]) > _CHANGE).sum() < _LEAST_EDGES:
            return False
        reader = self._models.text_reader
        boxes = reader.find(pixels, _GLANCE_SIDE / max(grey.shape))
        widest = sorted(boxes, key=lambda box: box[0] - box[2])[:3]
        # Many lines are text even if they are too small to read at a glance.
        return len(boxes) > 5 or any(reader.read(pixels[_area(box)]) for box in widest)

    def _screens(self, times_s: Floats) -> Iterator[list[str]]:
        """The lines on show at each time."""
        lines: dict[Rectangle, str] = {}
        known = np.empty(0, np.int16)  # each row as it was when last read
        for frame in self._video.stream(times_s, _MOST_SIDE, self._cost):
            grey = _grey(frame.pixels)
            if grey.shape != known.shape:
                known = np.full_like(grey, -255)
                lines = {}
            changed = abs(grey - known) > _CHANGE
            rows = changed.sum(1) > 2
            for box in [box for box in lines if changed[_area(_lengthened(box))].sum() > 2]:
                rows[box[1] : box[3]] = changed[_area(box)] = True
                del lines[box]
            for top, bottom in _bands(rows):
                known[top:bottom] = grey[top:bottom]
                for box in self._find(frame.pixels, top, bottom):
                    if changed[_area(box)].any() and not any(_overlap(box, other) for other in lines):
                        lines[box] = self._read(frame.pixels[_area(box)], grey[_area(box)])
            yield [text for text in lines.values() if text]

    def _find(self, pixels: Pixels, top: int, bottom: int) -> list[Rectangle]:
        scale = min(1, _FINDING_SIDE / max(pixels.shape))
        boxes = self._models.text_reader.find(pixels[top:bottom], scale)
        return [(left, top + upper, right, top + lower) for left, upper, right, lower in boxes]

    def _read(self, line: Pixels, grey: np.ndarray) -> str:
        """A line that has scrolled, or come back, is known by its ink and not read again."""
        rows, columns = np.nonzero(abs(grey - np.median(grey)) > 1.5 * _CHANGE)
        if not len(rows):
            return self._models.text_reader.read(line)
        ink = grey[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        alike = self._remembered[ink.shape]
        for other, text in alike:
            if (abs(ink - other) > 2 * _CHANGE).sum() <= 2:
                return text
        alike.insert(0, (ink.astype(np.uint8), self._models.text_reader.read(line)))
        del alike[_MOST_REMEMBERED:]
        return alike[0][1]


def lines_in(pixels: Pixels, reader: TextReader) -> list[str]:
    """All the text of one picture at its full size, in reading order."""
    boxes = reader.find(pixels, min(1, _MOST_SIDE / max(pixels.shape)))
    return list(filter(None, (reader.read(pixels[_area(box)]) for box in boxes)))


def _grey(pixels: Pixels) -> np.ndarray:
    """Green carries most of the brightness, and red keeps red on black from vanishing."""
    return (2 * pixels[..., 1].astype(np.int16) + pixels[..., 0] + pixels[..., 2]) >> 2


def _area(box: Rectangle) -> tuple[slice, slice]:
    return slice(box[1], box[3]), slice(box[0], box[2])


def _lengthened(box: Rectangle) -> Rectangle:
    """By the room for a character or two, which typing may have filled."""
    left, top, right, bottom = box
    return max(0, left - (bottom - top)), top, right + bottom - top, bottom


def _overlap(box: Rectangle, other: Rectangle) -> bool:
    across = min(box[2], other[2]) - max(box[0], other[0])
    down = min(box[3], other[3]) - max(box[1], other[1])
    return across > (box[2] - box[0]) / 2 and down > (box[3] - box[1]) / 2


def _bands(rows: np.ndarray) -> list[tuple[int, int]]:
    """The top and bottom of each run of marked rows, with a margin. They span the width, so cut no line."""
    marked = np.flatnonzero(rows)
    runs = np.split(marked, np.flatnonzero(np.diff(marked) > 2 * _MARGIN) + 1)
    return [(max(0, int(run[0]) - _MARGIN), int(run[-1]) + _MARGIN) for run in runs if len(run)]
