import time

import pytest
from support.videos import coloured
from support.web import FOR_THE_WORKER_MS, App

TILED = "index.frames=4"  # so any video of over ten seconds is tiled


@pytest.fixture
def folder(tmp_path, empty_cache):
    (folder := tmp_path / "videos").mkdir()
    coloured(folder / "red.mp4", 60, [("red", 10, 50)])
    for number in range(3):
        coloured(folder / f"blue{number}.mp4", 60, [("blue", 10 * number, 10 * number + 5)])
    return folder


def looks_for_red(searching, folder):
    searching.index_folder(folder)
    found = searching.search(folder, "red")
    assert (found.frames[0].video.endswith("red.mp4"), 10 <= found.frames[0].time_s < 50) == (True, True)
    return found.cost.frames_embedded


def test_only_the_videos_that_lead_are_looked_at_closely(engine, folder):
    assert looks_for_red(engine(TILED, "search.k=2"), folder) == 18


def test_short_videos_get_a_few_looks_in_a_close_race_and_more_if_asked_for(engine, folder):
    assert looks_for_red(engine(), folder) == 0
    coloured(folder / "also red.mp4", 60, [("red", 10, 45)])
    assert 0 < looks_for_red(engine(), folder) <= 8
    assert looks_for_red(engine("search.rounds=2"), folder) > 8


def test_an_idle_app_takes_the_close_looks_in_advance(engine, tiny, folder, tmp_path):
    with App(folder, [*tiny, TILED], tmp_path / "palaces") as app:
        deadline = time.monotonic() + FOR_THE_WORKER_MS / 1000
        while (now := app.get("status")["indexing"])["state"] != "idle" or now["finished"] < 4:
            assert time.monotonic() < deadline
            time.sleep(0.2)
    assert looks_for_red(engine(TILED), folder) == 0
