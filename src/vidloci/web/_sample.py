"""A library for someone who has brought none: the demo's photographs, as three short recordings."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from vidloci.core import Pixels, Subtitle, cache_folder, log
from vidloci.data import write_subtitles
from vidloci.models import photograph
from vidloci.video import write_video

SUGGESTIONS = ("a cup of coffee", "a rocket on its launch pad", "What colour is the saucer under the coffee?")
# Each recording's photographs, and the made-up name that its subtitles give some of them.
_RECORDINGS = {
    "Space 2025-06-02 20.15.00": {"hubble_deep_field": None, "rocket": "Saffron", "astronaut": "Juniper"},
    "Home 2025-06-02 08.30.00": {"brick": None, "coffee": "Tundra", "cat": "Quartz", "grass": None},
    "Museum 2025-06-01 14.00.00": {"gravel": None, "camera": "Marlin", "coins": "Willow", "text": None},
}
_SIZE = (640, 360)
_FPS = 12
_SHOT_S = 6
_ZOOM = 0.06  # of each side, over a shot
_CENTRE = (0.5, 0.25)  # faces are near the top


def sample_folder() -> Path:
    """It is made once, in the cache."""
    folder = cache_folder("videos") / "sample"
    for name, shots in _RECORDINGS.items():
        video = folder / f"{name}.mp4"
        if not video.exists():
            log.info("Making the sample %s", video.name)
            cues = [
                Subtitle(place * _SHOT_S, (place + 1) * _SHOT_S, f"This is exhibit {exhibit}.")
                for place, exhibit in enumerate(shots.values())
                if exhibit
            ]
            write_subtitles(folder / f"{name}.srt", cues)
            write_video(video, (each for shot in shots for each in _zoom_in(photograph(shot))), _FPS, _SIZE)
    return folder


def _zoom_in(image: Image.Image) -> Iterator[Pixels]:
    whole = ImageOps.fit(image, _SIZE, Image.Resampling.LANCZOS, centering=_CENTRE)
    for margin in np.linspace(0, _ZOOM, _SHOT_S * _FPS):
        left, top = margin * _SIZE[0], margin * _SIZE[1]
        yield np.asarray(whole.resize(_SIZE, box=(left, top, _SIZE[0] - left, _SIZE[1] - top)))
