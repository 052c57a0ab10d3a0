import time

import numpy as np
import pytest
from support.server import completion, failure, pictures_of, see_colours
from support.videos import COLOURS, colour_of

from vidloci import VidlociError, load_config
from vidloci.data import to_jpeg
from vidloci.models import open_reader
from vidloci.training.tstar._rewards import ReaderReward
from vidloci.training.tstar._samples import Sample

pytestmark = pytest.mark.usefixtures("empty_cache")
JPEGS = {name: to_jpeg(np.full((16, 16, 3), colour, np.uint8)) for name, colour in COLOURS.items()}
CELLS = tuple(JPEGS[name] for name in ("red", "blue", "green"))
SAMPLE = Sample("1", "?", ("red", "blue"), 1, (), (), (9, 5, 1), None, CELLS, (JPEGS["grey"],))
EACH = np.array([[0], [1], [2]])


@pytest.fixture
def rewards(server):
    def make(*settings):
        config = load_config(*server.settings, "reader.retries=0", *settings)
        return ReaderReward(lambda: open_reader(config.reader, "cpu"), config.reader, config.train)

    return make


def test_single_frame_answers_are_fetched_together_once_for_every_run(rewards, server):
    server.reply = lambda request: time.sleep(0.3) or see_colours(request)
    assert rewards()([SAMPLE], [EACH])[0].tolist() == [0, 1, 0]
    assert rewards()([SAMPLE], [np.array([[0, 1], [0, 2]])])[0].tolist() == [0.5, 0]
    assert (len(server.requests), server.most_at_once) == (4, 4)


def test_a_set_is_shown_whole_in_time_order(rewards, server):
    assert rewards("train.reward=set")([SAMPLE], [np.array([[1, 2]])])[0].tolist() == [1]
    assert ["green", "blue"] in [list(map(colour_of, pictures_of(each))) for each in server.requests]


def test_the_probability_of_the_right_option_is_the_default_signal(rewards, server):
    def unsure(request):
        chance = 0.4 if colour_of(pictures_of(request)[0]) == "blue" else 0.1
        return completion("A", {"A": 1 - chance, "B": chance})

    server.reply = unsure
    assert rewards()([SAMPLE], [EACH])[0] == pytest.approx([0, 0.3, 0])
    assert rewards("train.signal=correct")([SAMPLE], [EACH])[0].tolist() == [0, 0, 0]


@pytest.mark.parametrize("trouble", [failure(500), completion("")])
def test_a_failed_call_is_not_a_wrong_answer_and_is_asked_again(rewards, server, trouble):
    server.reply = lambda request: (
        trouble if colour_of(pictures_of(request)[0]) == "blue" else see_colours(request)
    )
    assert np.isnan(rewards()([SAMPLE], [EACH])[0]).tolist() == [False, True, False]
    server.reply = see_colours
    assert rewards()([SAMPLE], [EACH])[0].tolist() == [0, 1, 0]


def test_a_server_that_is_down_stops_training(rewards, server):
    server.reply, asking = lambda _: failure(503), rewards()
    with pytest.raises(VidlociError, match="keeps failing"):
        for _ in range(10):
            asking([SAMPLE], [EACH])
