import numpy as np
import pytest

import vidloci
from vidloci.models import photograph
from vidloci.video import write_video

pytestmark = pytest.mark.pretrained
SHOTS = ["brick", "coffee", "grass", "astronaut", "gravel", "cat", "rocket", "coins"]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("photographs") / "shots.mp4"
    write_video(path, (np.asarray(photograph(name)) for name in SHOTS for _ in range(4)), 1, (512, 384))
    return path


def shot(found):
    return SHOTS[int(found.frames[0].time_s // 4)]


def test_the_defaults_find_answer_and_doubt(video):
    engine = vidloci.Engine()
    present, absent = (
        engine.search(video, "a cup of coffee on a saucer"),
        engine.search(video, "a man skiing"),
    )
    assert shot(present) == "coffee"
    assert absent.confidence < 0.5 < present.confidence
    answer = engine.ask(video, "What colour is the astronaut's suit?", ["Green", "Orange", "Purple"])
    assert (answer.answer, {int(time_s // 4) for time_s in answer.shown}) == ("Orange", {3})


def test_the_detector_verifies_its_target_and_stops(video):
    config = vidloci.load_config("search.method=tstar", "grounding=text", "search.grid=3")
    found = vidloci.Engine(config).search(video, "Where is the cat?")
    assert shot(found) == "cat"
    assert len(found.rounds) == 1
    assert found.rounds[0].verified[0][0] == found.frames[0].time_s
