import numpy as np
import pytest
from support.videos import coloured

from vidloci import VidlociError
from vidloci.data import Narration, read_narrations
from vidloci.palace.build import verb_forms
from vidloci.training._shards import distinct_parts
from vidloci.training.actions._narrated import things_named, verb_named

EPIC = """\
narration_id,participant_id,video_id,narration_timestamp,start_timestamp,stop_timestamp,narration,verb,all_nouns
P01_01_0,P01,P01_01,00:01:01.089,00:01:00.14,00:01:03.37,put it away,put-down,"['board:chopping', 'knife']"
"""


@pytest.fixture
def read(tmp_path):
    video = coloured(tmp_path / "monday.mp4", 70, [])
    for name in ("P01/P01_01.MP4", "anna/DCIM/GX01.mp4", "ben/DCIM/GX01.mp4"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_bytes(video.read_bytes())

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
        ("monday,00:00:00:12,00:00:01:00,wash", "'start' is 00:00:00:12.*no frames"),
        ("monday,0:00:05;12,0:00:09;00,wash", "no frames"),
        ("monday,0:5,0:75,wash", "'end' is 0:75"),
        ("monday,0,9000,wash", "monday ends at 70 s"),
        ("monday,00:05:12,00:09:00,wash", "from 312 s to 540 s"),
        ("GX01,1,9,wash", "GX01 may be .*anna.* or .*ben"),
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
        ("she dried it", "wiping"),
        ("carries a box", "holding"),
        ("a tipi", None),
    ],
)
def test_the_verb_is_the_first_that_is_known(sentence, verb):
    labels = verb_named(Narration(0, 1, sentence, None, (), ""))
    assert (None if np.isnan(labels[0]) else list(verb_forms())[labels.argmax()]) == verb


@pytest.mark.parametrize(
    "things",
    [
        "knife;onion",
        "knife, onion",
        "the knife; an onion",
        "Knives and onions",
        "['knife', 'onion']",
        "knife/onion",
    ],
)
def test_things_are_read_however_they_are_listed(read, things):
    ((told,),) = read(f'video,start,end,sentence,things\nmonday,1,9,cut it,"{things}"').values()
    assert list(things_named(told, ["knife", "onion", "cup"])) == [1, 1, 0]


def test_one_participant_has_one_name(read):
    rows = [
        "monday,Anna",
        "monday.mp4,",
        "P01_01,\uff41nna.",
        "P01_01,Ben",
        "anna/DCIM/GX01,",
        "anna\\DCIM\\GX01.mp4,",
    ]
    videos = read("video,participant,start,end,sentence\n" + "".join(f"{row},1,9,wash\n" for row in rows))
    participants = [[told.participant for told in narrations] for narrations in videos.values()]
    assert participants == [["Anna", "Anna"], ["Anna", "Ben"], ["anna/DCIM/GX01"] * 2]


def test_two_cameras_files_of_one_name_get_a_shard_each(read):
    videos = read("video,start,end,sentence\nanna/DCIM/GX01,1,9,wash\nben/DCIM/GX01,1,9,cut")
    assert len(set(distinct_parts(videos).values())) == 2


def test_a_narrower_word_is_neither_right_nor_wrong():
    told = Narration(0, 1, "spoon the onions into a pan", None, (), "")
    np.testing.assert_equal(
        things_named(told, ["onion", "pan", "frying pan", "spoon", "cup"]), [1, 1, np.nan, 0, 0]
    )
