"""Text that is tilted, or in a script that is not read."""

from importlib.resources import files

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from support.videos import encode

from vidloci.core import Cost
from vidloci.recording import Recordings

NOTICE = [
    "Deliveries use the north gate after six",
    "Visitors must sign in at the reception desk",
    "Forklift charging is in the second bay",
]


def slide(lines, degrees=0):
    font = ImageFont.truetype(str(files("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans.ttf"), 30)
    picture = Image.new("RGB", (800, 480), "white")
    for row, line in enumerate(lines):
        ImageDraw.Draw(picture).text((70, 170 + 44 * row), line, "black", font)
    return np.asarray(picture.rotate(degrees, Image.Resampling.BICUBIC, fillcolor="white"))


@pytest.fixture
def recording_of(engine, tmp_path):
    def read(*slides):
        video = encode(tmp_path / "slides.mp4", [shown for shown in slides for _ in range(6)], 1, keyint=6)
        recording = Recordings(engine("tracks.text=auto").config).open(video)
        recording.make(["text"], Cost())
        return recording

    return read


@pytest.mark.parametrize("degrees", [4, -12])
def test_tilted_lines_are_read_and_followed_as_they_change(recording_of, degrees, caplog):
    changed = [NOTICE[0], "Helmets are worn in the yard", NOTICE[2]]
    recording = recording_of(slide(NOTICE, degrees), slide(changed, degrees))
    spans = {cue.text: (cue.start_s, cue.end_s) for cue in recording.cues("text")}
    assert spans == {NOTICE[0]: (0, 11), NOTICE[1]: (0, 5), NOTICE[2]: (0, 11), changed[1]: (6, 11)}
    assert (recording.text_at(0, Cost()), caplog.messages) == (NOTICE, [])


@pytest.mark.parametrize(
    ("lines", "kept"),
    [
        (["Расписание поездов на завтра"], []),
        (["МОСКВА", "Настройка сервера Linux", "Обзор рынка", "Пример кода на Python"], []),
        (["Спасибо за внимание", "Thank you for listening"], ["Thank you for listening"]),
    ],
)
def test_an_unknown_script_gives_a_warning_and_no_nonsense(recording_of, lines, kept, caplog):
    recording = recording_of(slide(lines))
    assert [cue.text for cue in recording.cues("text")] == recording.text_at(0, Cost()) == kept
    assert "slides.mp4: some text on screen is blurred or in a script that is not read" in caplog.text
