"""What all reports share: the frames that they hold, the links to their videos, and rendering."""

import base64
import io
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import numpy as np
from PIL import Image

from vidloci.core import VidlociError, clock, log, write_text
from vidloci.video import Video

LARGE, SMALL = 640, 256  # pixels along a still's longer side
_MOST_STILLS = 800  # of each size, which keeps a page under about 50 MB


class Page:
    """A template asks for stills as it renders. Each is embedded once, and a script puts it in place."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._videos: dict[Path, int] = {}
        self._wanted: dict[tuple[int, int], set[float]] = defaultdict(set)

    def write(self, template: str, **content: Any) -> None:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("vidloci.report"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters["clock"] = clock
        environment.globals |= {"page": self, "LARGE": LARGE, "SMALL": SMALL}
        write_text(self._path, environment.get_template(template).render(content))

    def moment(self, video: str | Path, time_s: float, side: int = SMALL) -> dict[str, Any]:
        """The attributes of something that stands for a time in a video."""
        number = self._videos.setdefault(Path(video), len(self._videos))
        self._wanted[number, side].add(time_s)
        return {"data-video": number, "data-time": time_s}

    def videos(self) -> list[dict[str, Any]]:
        """Call it last, once every moment has been asked for."""
        return [
            {"name": video.name, "url": self._url(video), "stills": self._stills(video, number)}
            for video, number in self._videos.items()
        ]

    def _url(self, video: Path) -> str:
        target, folder = video.resolve(), self._path.resolve().parent
        if target.drive != folder.drive:
            return target.as_uri()
        return "./" + quote(os.fsencode(Path(os.path.relpath(target, folder)).as_posix()))

    def _stills(self, video: Path, number: int) -> list[tuple[float, str]]:
        stills: dict[float, str] = {}
        try:
            footage = Video(video)
            for side in (LARGE, SMALL):
                times_s = set(footage.snap(np.clip(list(self._wanted[number, side]), 0, footage.duration_s)))
                total = sum(len(each) for (_, size), each in self._wanted.items() if size == side)
                for frame in footage.stream(
                    _thinned(times_s - stills.keys(), _MOST_STILLS / max(total, 1)), side
                ):
                    Image.fromarray(frame.pixels).save(jpeg := io.BytesIO(), "JPEG", quality=72)
                    stills[frame.time_s] = (
                        f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
                    )
        except VidlociError as error:
            log.warning("The report lacks frames: %s", error)
        return sorted(stills.items())


def _thinned(times_s: Iterable[float], share: float) -> list[float]:
    return sorted(times_s)[:: max(1, int(np.ceil(1 / share)))]
