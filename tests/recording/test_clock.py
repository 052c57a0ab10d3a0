import time
from pathlib import Path

import pytest
from support.videos import SHARED, counter, needs_shared

import vidloci
from vidloci.planning import period_between
from vidloci.recording import clock_of, read_clock

TAGS = {"creation_time": "2024-07-01T10:00:00.000000Z", "firmware": "HD7.01"}
PARIS = "*/phone/*=Europe/Paris"
# A name, its time, and the part of it that is not understood.
NAMES = """
P01-20240303-141516 | 2024-03-03T14:15:16 |
VID20240303141516 | 2024-03-03T14:15:16 |
VID-20240303-WA0001 | 2024-03-03 |
PXL_20240303_011516123.TS | 2024-03-03T01:15:16+00:00 |
GMT20240303-141516_Recording_1920x1080 | 2024-03-03T14:15:16+00:00 |
Standup-20240303_141516UTC-Meeting Recording | 2024-03-03T14:15:16+00:00 |
cam_20240303T141516Z | 2024-03-03T14:15:16+00:00 |
cam 2024-03-03T14:15:16-05:00 | 2024-03-03T14:15:16-05:00 |
Porch (ab12) - 2024-03-03 - 14.15.16+0100 | 2024-03-03T14:15:16+01:00 |
abc-defg-hij (2024-03-03 at 06_15 GMT-8) | 2024-03-03T06:15:00-08:00 |
Door 3-24-2024, 2.15.16pm GMT+5:30 | 2024-03-24T14:15:16+05:30 |
Standup - 2024_03_03 14_15 CET - Recording | 2024-03-03T14:15:00 | CET
2024-03-03 14-15-16 | 2024-03-03T14:15:16 |
bandicam 2024-03-03 14-15-16-123 | 2024-03-03T14:15:16 |
Game 2024.03.03 - 14.15.16.02.DVR | 2024-03-03T14:15:16 |
WIN_20240303_14_15_16_Pro | 2024-03-03T14:15:16 |
vlc-record-2024-03-03-14h15m16s-film | 2024-03-03T14:15:16 |
WhatsApp Video 2024-03-03 at 14.15.16 (1) | 2024-03-03T14:15:16 |
Screen Recording 2024-03-03 at 2.15.16 p.m. | 2024-03-03T14:15:16 |
Screen Recording 2024-03-03 at 12.15.16\u202fAM | 2024-03-03T00:15:16 |
Grabación de pantalla 2024-03-03 a la(s) 2.15.16 p. m. | 2024-03-03T14:15:16 |
Bildschirmaufnahme 2024-03-03 um 14.15.16 | 2024-03-03T14:15:16 |
화면 기록 2024-03-03 오후 2.15.16 | 2024-03-03T14:15:16 |
2024年3月3日 14時15分16秒 | 2024-03-03T14:15:16 |
ScreenRecording_03-24-2024 14-15-16_1 | 2024-03-24T14:15:16 |
Untitled_ Mar 4, 2024 2_15 PM | 2024-03-04T14:15:00 |
Demo - 4 March 2024 | 2024-03-04 |
2024_0303_141516_001F | 2024-03-03T14:15:16 |
NO20240303-141516-000123F | 2024-03-03T14:15:16 |
RecM01_20240303_141516_141600_6D28808 | 2024-03-03T14:15:16 |
NVR_ch1_main_20240303141516_20240303151516 | 2024-03-03T14:15:16 |
2024-03-03/14/door/15.16 | 2024-03-03T14:15:16+00:00 |
record/20240303/14/15 | 2024-03-03T14:15:00 |
2024/03/03/14-15-16 | 2024-03-03T14:15:16 |
2024-03-03/001/dav/14/14.15.16-14.20.00[M][0@0][0] | 2024-03-03T14:15:16 |
2024030314/15M16S | 2024-03-03T14:15:16 |
2024-03-03 14.15.16 Standup/video1234 | 2024-03-03T14:15:16 |
2024-03-03 Birthday/cake | 2024-03-03 |
2024-03-03/old/holidays/cake | |
backup 2024-03-03/cake | |
2011020345 | |
GX010001 | |
A Film 2020 5.1 1080p | |
lecture 12 1920x1080 | |
ScreenRecording_03-04-2024 14-15-16_1 | | 03-04-2024
240303_141516_001_FH | | 240303_141516
Movie on 3-4-24 at 2.15 PM | | 3-4-24
20241302_110250 | | 20241302_110250
1709475316123 | | 1709475316123
2024-03-03 ep 1.05 | 2024-03-03 | ep 1.05
FILE240303-141516F | | FILE240303-141516
Ring_20240303_1415 | 2024-03-03 | 1415
2024-03-03 25.15.16 | 2024-03-03 | 25.15.16
2024-03-03 front door 14.15.16 | 2024-03-03 | 14.15.16
2024-03-03 2.15.16 door PM | 2024-03-03 | 2.15.16 door PM
2024-03-03 - 10.03.2024 trip | 2024-03-03 | 10.03.2024 trip
2024-03-03 10-12 pm | 2024-03-03 | 10-12 pm
2024-03-03 John 14.15 sermon | 2024-03-03 | John 14.15 sermon
2024-03-03 at 8.15.16 in the evening | 2024-03-03 | at 8.15.16 in the evening
2024-03-03 kl. 10.15.16 em | 2024-03-03 | kl. 10.15.16 em
2024-03-03 晚上 8.15.16 | 2024-03-03 | 晚上 8.15.16
cam_2024-03-03T14-15-16-0500 | 2024-03-03T14:15:16 | -0500
cam_2024-03-03_14-15-16_NZDT | 2024-03-03T14:15:16 | NZDT
"""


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


@pytest.mark.parametrize(("name", "time", "unread"), [line.split("|") for line in NAMES.strip().splitlines()])
def test_a_name_is_read_whole_or_the_rest_is_noted(name, time, unread):
    clock, notes = read_clock(Path(f"/videos/{name.strip()}.mp4"), {}, None, 5)
    assert (clock.at(0) if clock else "") == time.strip()
    assert [note.split("'")[1] for note in notes] == ([unread.strip()] if unread else [])


@pytest.mark.parametrize("rule", [None, PARIS])
@pytest.mark.parametrize(
    ("name", "tag", "duration_s", "time"),
    [
        ("VID_20240303_141516", "2024-03-03T13:15:21Z", 5, "2024-03-03T14:15:16+01:00"),
        ("20240703_141516", "2024-07-03T12:45:18Z", 1800, "2024-07-03T14:15:16+02:00"),
        ("20240703_141516", "2024-07-03T12:15:16Z", 100, "2024-07-03T14:15:16+02:00"),
        ("20240303_221516", "2024-03-04T03:15:21Z", 5, "2024-03-03T22:15:16-05:00"),
    ],
)
def test_the_gap_between_a_phones_name_and_its_tag_is_its_zone(name, tag, duration_s, time, rule):
    assert clock_of(Path(f"x/phone/{name}.mp4"), {"creation_time": tag}, rule, duration_s).at(0) == time


@pytest.mark.parametrize(
    ("name", "tag"),
    [
        ("PXL_20240303_131516123", None),
        ("cam_20240303_131516", None),
        ("cam_20240303_131516", "2024-03-03T13:15:16Z"),
        ("VID_20240303_141516", None),
        ("20240303_141516", "2024-03-03T13:19:00Z"),  # it was paused
    ],
)
def test_a_zone_moves_only_a_time_that_is_not_local(name, tag):
    tags = {"creation_time": tag} if tag else {}
    assert start(f"x/phone/{name}.mp4", tags, PARIS)[0] == "2024-03-03T14:15:16+01:00"


def test_samsungs_offset_gives_a_renamed_file_its_local_time(tmp_path):
    tags = {"creation_time": "2024-03-03T01:15:16Z", "com.samsung.android.utc_offset": "-0800"}
    video = counter(
        tmp_path / "birthday.mp4",
        frames=5,
        container_options={"movflags": "use_metadata_tags"},  # it then holds creation_time twice
        prepare=lambda stream: stream.container.metadata.update(tags),
    )
    assert start(video, vidloci.Video(video).tags)[0] == "2024-03-02T17:15:16-08:00"


def test_a_tag_that_cannot_be_read_is_noted():
    notes = ["'3rd inst.' in the tag date was not understood"]
    assert read_clock(Path("a.mp4"), {"date": "3rd inst."}, None, 5) == (None, notes)


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="Windows cannot change a process's zone")
def test_a_time_in_utc_falls_on_the_users_day(monkeypatch):
    clock = clock_of(Path("PXL_20240303_011516123.mp4"), {}, None)
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "PST8")
        time.tzset()
        spans = [clock.span_of(period_between(day, day), 5) for day in ("2024-03-02", "2024-03-03")]
    time.tzset()
    assert spans == [(0, 5), None]


def test_a_name_that_disagrees_with_the_tag_is_noted():
    clock, notes = read_clock(Path("2019-05-06 wedding.mp4"), TAGS, None, 5)
    assert (clock.source, notes) == ("creation_time", ["the name says 2019-05-06 instead"])


def test_a_correction_matches_a_name_as_macos_stores_it():
    assert start("Cafe\u0301.mp4", TAGS, "caf\u00e9*=+1h")[0] == "2024-07-01T11:00:00"


@pytest.mark.parametrize("day", ["1904-01-01", "1970-01-01", "2036-02-06", "9999-12-31"])
def test_an_unset_clock_is_unknown(day):
    notes = [f"creation_time says {day}, so that clock was not set"]
    assert read_clock(Path("x/phone/a.mp4"), {"creation_time": f"{day}T23:28:16Z"}, None, 5) == (None, notes)


def test_a_clock_that_runs_years_ahead_can_be_corrected():
    assert start("a.mp4", {"creation_time": "2099-01-01T10:00:00Z"}, "a*=-27394d")[0] == "2024-01-01T10:00:00"


def test_corrections():
    assert start("a.mp4", TAGS, "HD7*=-1h30m") == ("2024-07-01T08:30:00", "creation_time, corrected")
    assert start("x/phone/a.mp4", TAGS, "b*=+1d, */phone/*=Europe/Paris")[0] == "2024-07-01T12:00:00+02:00"
    with pytest.raises(vidloci.VidlociError, match=r"clock\.corrections: 'a=soon'"):
        vidloci.Engine(vidloci.load_config("clock.corrections=a=soon"))
