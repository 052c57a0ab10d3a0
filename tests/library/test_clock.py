from datetime import date
from pathlib import Path

import pytest
from support.videos import SHARED, needs_shared

import vidloci
from vidloci.library import clock_of
from vidloci.planning import period_between, periods_in

TAGS = {"creation_time": "2024-07-01T10:00:00.000000Z", "firmware": "HD7.01"}


def start(name, tags=None, corrections=None):
    clock = clock_of(Path(name), tags or {}, corrections)
    return clock and (clock.at(0), clock.source)


@needs_shared
@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("iphone6.mov", "2019-07-24T11:25:40+03:00"),
        ("iphone14_hdr.MOV", "2023-05-09T12:41:46+01:00"),
        ("gopro_hero7.mp4", "2019-05-06T11:13:28"),
        ("compact_camera.AVI", "2020-08-28"),
    ],
)
def test_real_cameras(name, time):
    assert start(name, vidloci.Video(SHARED / "cameras" / name).tags)[0] == time


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("P01-20240202-110250.mp4", "2024-02-02T11:02:50"),
        ("VID20240202110250.mp4", "2024-02-02T11:02:50"),
        ("PXL_20240202_110250123.mp4", "2024-02-02T11:02:50"),
        ("2024-02-02 11-02-50.mkv", "2024-02-02T11:02:50"),
        ("Screen Recording 2024-02-02 at 1.02.50 PM.mov", "2024-02-02T13:02:50"),
        ("VID-20240202-WA0001.mp4", "2024-02-02"),
        ("2011020345.mp4", None),
        ("20241302_110250.mp4", None),
    ],
)
def test_names(name, time):
    assert start(name) == (time and (time, "name"))


def test_a_correction_matches_a_name_as_macos_stores_it():
    assert start("Cafe\u0301.mp4", TAGS, "caf\u00e9*=+1h")[0] == "2024-07-01T11:00:00"


def test_an_unset_clock_is_unknown():
    assert start("a.mp4", {"creation_time": "1970-01-01T00:00:00.000000Z"}) is None


def test_corrections():
    assert start("a.mp4", TAGS, "HD7*=-1h30m") == ("2024-07-01T08:30:00", "creation_time, corrected")
    assert start("x/phone/a.mp4", TAGS, "b*=+1d, */phone/*=Europe/Paris")[0] == "2024-07-01T12:00:00+02:00"
    with pytest.raises(vidloci.VidlociError, match=r"clock\.corrections: 'a=soon'"):
        vidloci.Engine(vidloci.load_config("clock.corrections=a=soon"))


@pytest.mark.parametrize(
    ("words", "period"),
    [
        ("yesterday afternoon", "from 2024-03-05 12:00:00 to 2024-03-05 17:59:59"),
        ("last night", "from 2024-03-05 18:00:00 to 2024-03-06 05:59:59"),
        ("on 3 March", "from 2024-03-03 00:00:00 to 2024-03-03 23:59:59"),
        ("on December 24th", "from 2023-12-24 00:00:00 to 2023-12-24 23:59:59"),
        ("on the morning of 3 Feb 2021", "from 2021-02-03 05:00:00 to 2021-02-03 11:59:59"),
        ("last week", "from 2024-02-26 00:00:00 to 2024-03-03 23:59:59"),
        ("last Wednesday", "from 2024-02-28 00:00:00 to 2024-02-28 23:59:59"),
        ("in May", "from 2023-05-01 00:00:00 to 2023-05-31 23:59:59"),
        ("two days ago", "from 2024-03-04 00:00:00 to 2024-03-04 23:59:59"),
        ("since Monday", "from 2024-03-04 00:00:00"),
        ("before 2024-01-01", "until 2023-12-31 23:59:59"),
    ],
)
def test_words_of_time(words, period):
    rest, periods = periods_in(f"What did I cook {words}?", date(2024, 3, 6))
    assert (rest, str(periods[0])) == ("What did I cook?", period)


@pytest.mark.parametrize(
    "text", ["a cat sat in the sun", "it may rain", "soldiers on march", 'the song "Yesterday"', "on 31 June"]
)
def test_other_words_are_not_dates(text):
    assert periods_in(text, date(2024, 3, 6)) == (text, [])


@pytest.mark.parametrize("ends", [("soon", None), ("2024-03-04", "2024-03-03")])
def test_bad_ends_are_refused(ends):
    with pytest.raises(vidloci.VidlociError, match="--since"):
        period_between(*ends)
