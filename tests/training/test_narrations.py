import numpy as np
import pytest

from vidloci import VidlociError
from vidloci.data import Narration, read_narrations
from vidloci.palace.build import verb_forms
from vidloci.training._actions import things_named, verb_named

EPIC = """\
narration_id,participant_id,video_id,narration_timestamp,start_timestamp,stop_timestamp,narration,verb,all_nouns
P01_01_0,P01,P01_01,00:01:01.089,00:01:00.14,00:01:03.37,put it away,put-down,"['board:chopping', 'knife']"
"""


@pytest.fixture
def read(tmp_path):
    (tmp_path / "P01").mkdir()
    (tmp_path / "P01/P01_01.MP4").write_text("never opened")

    def from_text(text):
        (tmp_path / "told.csv").write_text(text)
        return read_narrations(tmp_path / "told.csv", None)

    return from_text


def test_epic_kitchens_own_table(read, tmp_path):
    told = Narration(60.14, 63.37, "put it away", "put-down", ("chopping board", "knife"), "P01")
    assert read(EPIC) == {tmp_path / "P01/P01_01.MP4": [told]}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("absent,0,1,wash", "has no video absent"),
        ("P01_01,5,1,wash", "end after"),
        ("P01_01,x,1,wash", "'start'"),
    ],
)
def test_a_bad_row_is_named(read, row, message):
    with pytest.raises(VidlociError, match=rf"told\.csv, line 2: .*{message}"):
        read(f"video,start,end,sentence\n{row}\n")


@pytest.mark.parametrize(
    ("sentence", "verb"),
    [
        ("I chopped onions", "cutting"),
        ("slicing, then stirring", "cutting"),
        ("washes up", "washing"),
        ("a tipi", None),
    ],
)
def test_the_verb_is_the_first_that_is_known(sentence, verb):
    labels = verb_named(Narration(0, 1, sentence, None, (), ""))
    assert (None if np.isnan(labels[0]) else list(verb_forms())[labels.argmax()]) == verb


def test_a_narrower_word_is_neither_right_nor_wrong():
    told = Narration(0, 1, "spoon the onions into a pan", None, (), "")
    np.testing.assert_equal(
        things_named(told, ["onion", "pan", "frying pan", "spoon", "cup"]), [1, 1, np.nan, 0, 0]
    )
