"""Text on screen: each line with the span for which it was shown, from reading only what changes."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from vidloci.core import Cost, Floats, Pixels, Span, Subtitle, warn_once, words_of
from vidloci.models import Models, TextBox, TextReader
from vidloci.recording._index import FRAME_SIDE, times_near_keyframes
from vidloci.video import Video

_GLANCE_STEP_S = 5.0
_GLANCE_SIDE = 512  # pixels, at which a glance looks for any text at all
_FINDING_SIDE = 1120  # and at which lines are found. They are read at full size.
_MOST_SIDE = 2560
_CHANGE = 40  # of 255: more than compression makes
_LEAST_EDGES = 30  # pixels of such contrast, below which a picture cannot hold a word
_MARGIN = 24  # rows
_MOST_REMEMBERED = 24  # pictures of lines of one size
_MOST_ILLEGIBLE = 1 / 3  # of a screen's long lines. With more, it is taken to be in an unknown script
_LEAST_HEADING = 0.05  # of the picture's height
_SAME_SIZE = 0.75  # A line with no tall letters is this much lower.
_MOST_HEADING_LINES = 3
# Cyrillic letters that have Latin twins are read as those, and some other scripts as noughts.
_LOOKALIKES = re.compile(r"[ABCEHKMOPTXYaceopxy0\W]+")


class ScreenReader:
    """Looks at keyframes for text. Near those that have some, it reads the lines that change."""

    def __init__(self, video: Video, models: Models, step_s: float, cost: Cost) -> None:
        self._video = video
        self._models = models
        self._step_s = step_s
        self._cost = cost
        self._glances_s = times_near_keyframes(video, max(step_s, _GLANCE_STEP_S))
        self._remembered: dict[tuple[int, ...], list[tuple[np.ndarray, str]]] = defaultdict(list)

    def __call__(self, span: Span) -> list[Subtitle]:
        # Each line lasts from the first frame that was seen to show it until halfway to the next without.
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
        # Many lines, or a long one, are text even if they cannot be read at a glance.
        if len(boxes) > 5 or any(box.is_long for box in boxes):
            return True
        longest = sorted(boxes, key=lambda box: -box.size[0])[:3]
        return any(reader.read(box.cut(pixels)) for box in longest)

    def _screens(self, times_s: Floats) -> Iterator[list[str]]:
        """Return the lines on show at each time."""
        lines: dict[TextBox, str] = {}
        known = np.empty(0, np.int16)  # each row as it was when last read
        for frame in self._video.stream(times_s, _MOST_SIDE, self._cost):
            grey = _grey(frame.pixels)
            if grey.shape != known.shape:
                known = np.full_like(grey, -255)
                lines = {}
            changed = abs(grey - known) > _CHANGE
            rows = changed.sum(1) > 2
            for box in [box for box in lines if changed[_lengthened(box)].sum() > 2]:
                rows[box.area[0]] = changed[box.area] = True
                del lines[box]
            for top, bottom in _bands(rows):
                known[top:bottom] = grey[top:bottom]
                for box in self._find(frame.pixels, top, bottom):
                    if changed[box.area].any() and not any(map(box.is_mostly_in, lines)):
                        lines[box] = self._read(box.cut(frame.pixels))
            if _is_unreadable(lines):
                warn_once(
                    f"{self._video.path}: some text on screen is blurred or in a script that is not read; "
                    "only Latin, Chinese and Japanese are"
                )
            yield _texts(lines)

    def _find(self, pixels: Pixels, top: int, bottom: int) -> list[TextBox]:
        scale = min(1, _FINDING_SIDE / max(pixels.shape))
        boxes = self._models.text_reader.find(pixels[top:bottom], scale)
        return [TextBox(np.add(box.corners, [0, top])) for box in boxes]

    def _read(self, line: Pixels) -> str:
        # A line that has scrolled, or come back, is known by its ink and not read again.
        grey = _grey(line)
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
    """Return all the text of one picture at its full size, in reading order."""
    boxes = reader.find(pixels, min(1, _MOST_SIDE / max(pixels.shape)))
    return _texts({box: reader.read(box.cut(pixels)) for box in boxes})


def heading_in(pixels: Pixels, reader: TextReader) -> str | None:
    """Return the largest text of a slide, if it is large enough to be a heading. One word may be a logo."""
    boxes = reader.find(pixels, min(1, _FINDING_SIDE / max(pixels.shape)))
    large = {
        box: reader.read(box.cut(pixels)) for box in boxes if box.size[1] >= _LEAST_HEADING * len(pixels)
    }
    tallest = max((box.size[1] for box, text in large.items() if len(words_of(text)) > 1), default=math.inf)
    lines = _texts(
        {box: text for box, text in large.items() if _SAME_SIZE < box.size[1] / tallest < 1 / _SAME_SIZE}
    )
    return " ".join(lines).strip("-\u2022 ") if 0 < len(lines) <= _MOST_HEADING_LINES else None


def _is_unreadable(lines: dict[TextBox, str]) -> bool:
    long_ones = [text for box, text in lines.items() if box.is_long]
    return long_ones.count("") > _MOST_ILLEGIBLE * len(long_ones)


def _texts(lines: dict[TextBox, str]) -> list[str]:
    """Return the legible lines. Among lines in an unknown script, those that only look Latin are left out."""
    texts = [text for text in lines.values() if text]
    return [text for text in texts if not _LOOKALIKES.fullmatch(text)] if _is_unreadable(lines) else texts


def _grey(pixels: Pixels) -> np.ndarray:
    """Green carries most of the brightness, and red keeps red on black from vanishing."""
    return (2 * pixels[..., 1].astype(np.int16) + pixels[..., 0] + pixels[..., 2]) >> 2


def _lengthened(box: TextBox) -> tuple[slice, slice]:
    """Return its area with room for a character or two at each end, which typing may have filled."""
    rows, columns = box.area
    room = round(box.size[1])
    return rows, slice(max(0, columns.start - room), columns.stop + room)


def _bands(rows: np.ndarray) -> list[tuple[int, int]]:
    """Return the top and bottom of each run of marked rows, with a margin.

    They span the width, so cut no line.
    """
    marked = np.flatnonzero(rows)
    runs = np.split(marked, np.flatnonzero(np.diff(marked) > 2 * _MARGIN) + 1)
    return [(max(0, int(run[0]) - _MARGIN), int(run[-1]) + _MARGIN) for run in runs if len(run)]
