import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image
from support.videos import coloured, encode

import vidloci
from vidloci.core import Request
from vidloci.data import read_photo
from vidloci.engine import Pipeline
from vidloci.library import Entry
from vidloci.recording import Recordings


@pytest.fixture
def folder(tmp_path, empty_cache):
    """More videos than a search opens."""
    (folder := tmp_path / "videos").mkdir()
    grey = coloured(tmp_path / "grey.mp4", 8, []).read_bytes()
    for number in range(20):  # each ends in padding of its own, or it would count as a copy
        (folder / f"grey{number}.mp4").write_bytes(grey + b"\0\0\0\x09free" + bytes([number]))
    coloured(folder / "20240303_090000.mp4", 20, [("red", 4, 8)])
    coloured(folder / "20240303_150000.mp4", 60, [("red", 4, 8), ("red", 44, 48)])
    coloured(folder / "z.mp4", 20, [("blue", 10, 14)])
    return folder


@pytest.fixture
def opened(monkeypatch):
    names, open_it = set(), Recordings.open
    monkeypatch.setattr(
        Recordings, "open", lambda self, path, *rest: names.add(path.name) or open_it(self, path, *rest)
    )
    return names


def best(found):
    return Path(found.frames[0].video).name


def catalogue():
    return next(each.path for each in vidloci.list_cache() if each.label.startswith("the catalogue"))


def test_only_what_changed_is_opened(engine, folder, opened):
    before = sorted(folder.iterdir())
    engine().index_folder(folder)
    assert sorted(folder.iterdir()) == before
    (folder / "z.mp4").rename(folder / "moved.mp4")
    (folder / "grey0.mp4").unlink()
    coloured(folder / "grey1.mp4", 8, [("green", 2, 6)])
    coloured(folder / "new.mp4", 8, [("yellow", 2, 6)])
    (folder / "grey9.en.srt").write_text("1\n00:00:02,000 --> 00:00:05,000\nThe zebra escaped\n")
    opened.clear()
    later = engine()
    done = later.index_folder(folder).done
    assert opened == {"moved.mp4", "grey1.mp4", "new.mp4", "grey9.mp4"}
    assert (len(done), done[folder / "moved.mp4"].cost.frames_embedded) == (23, 0)
    with closing(sqlite3.connect(catalogue())) as database:
        assert database.execute("SELECT count(*) FROM checked WHERE key != 'label'").fetchone() == (23,)
    wanted = {"blue": "moved.mp4", "green": "grey1.mp4", "yellow": "new.mp4", "zebra escapes": "grey9.mp4"}
    for query, name in wanted.items():
        opened.clear()
        assert (best(later.search(folder, query)), len(opened) <= 13) == (name, True)


def test_it_survives_a_kill_two_writers_and_damage(engine, folder, monkeypatch, opened):
    make = Entry.make

    def until_killed(recording, tracks):
        if recording.path.name == "z.mp4":
            raise KeyboardInterrupt
        return make(recording, tracks)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Entry, "make", until_killed)
        engine().index_folder(folder)
    opened.clear()
    engine().index_folder(folder)
    assert opened == {"z.mp4"}
    catalogue().write_bytes(b"rubbish" * 1000)
    with ThreadPoolExecutor(2) as pool:
        assert (
            list(pool.map(lambda each: best(each.search(folder, "blue")), [engine(), engine()]))
            == ["z.mp4"] * 2
        )


def test_asking_a_folder_names_the_file(command, tiny, server, folder):
    status, output, _ = command("ask", folder, "blue", "-k", 1, *tiny, *server.settings)
    assert (status, output.splitlines()[0]) == (0, "blue")
    assert output.splitlines()[1].startswith(f"Evidence: {folder / 'z.mp4'}  0:")


def test_clock_time_narrows_a_search_and_is_stated(engine, command, tiny, server, folder):
    found = engine().search(folder, "red on 3 March in the morning")
    assert {Path(each.video).name for each in found.frames} == {"20240303_090000.mp4"}
    assert (found.since, found.until) == ("2024-03-03T05:00:00", "2024-03-03T11:59:59")
    assert "left out 21 videos whose clock time is unknown" in found.notes
    found = json.loads(command("search", folder, "red", "--since", "2024-03-03T15:00:30", "--json", *tiny)[1])
    assert min(each["start_s"] for each in found["moments"]) >= 30
    assert found["moments"][0]["recorded_at"][:-1] == "2024-03-03T15:00:4"
    assert len({each.video for each in engine().search(folder, "red", until="2024-03-03").frames}) == 2
    answer = engine(*server.settings).ask(folder, "What was red yesterday?")
    assert (answer.status, answer.moments, server.requests) == ("unknown", (), [])
    assert engine().search(folder / "z.mp4", "blue", since="2020-01-01").frames == ()
    assert 10 <= engine().search(folder / "z.mp4", "blue yesterday").frames[0].time_s < 14


def test_words_of_time_narrow_a_search_or_are_noted(engine, server, folder):
    shutil.copy(folder / "20240303_090000.mp4", folder / "20250301_090000.mp4")
    for words in ("from 1 March to 5 March 2024", "on Sunday 3 March 2024", "in 2024"):
        found = engine().search(folder, f"red {words}")
        assert {moment.recorded_at[:10] for moment in found.moments} == {"2024-03-03"}
    for video in (folder, folder / "z.mp4"):
        searched = engine().search(video, "blue on 4.3.2024")
        asked = engine(*server.settings).ask(video, "What is blue on 4.3.2024?").search
        for found in (searched, asked):
            assert (found.since, best(found)) == (None, "z.mp4")
            assert found.notes[0].startswith("'on 4.3.2024' was not understood")
    found = engine().search(folder, "blue in 2008")
    assert (best(found), found.notes[0].endswith("so all was searched")) == ("z.mp4", True)


def test_a_tool_that_searches_one_recording_notes_words_of_time_too(engine, folder):
    pipeline = Pipeline(engine().config)
    request = Request(folder, "blue on 4.3.2024", recording=folder / "z.mp4")
    assert "was not understood" in pipeline.search(request, pipeline.collection(request)).notes[0]


def test_index_says_what_it_did_not_understand_of_a_name(command, tiny, tmp_path):
    video = coloured(tmp_path / "04-03-2024.mp4", 4, [])
    assert "Clock: '04-03-2024' in the name was not understood" in command("index", video, *tiny)[1]


def test_a_question_about_one_day_indexes_no_other(engine, folder):
    engine().search(folder, "red", since="2024-03-03T12:00")
    done = engine().index_folder(folder).done
    unindexed = {video.name for video, summary in done.items() if summary.cost.frames_embedded}
    assert unindexed == {video.name for video in done} - {"20240303_150000.mp4"}


@pytest.mark.parametrize("change", [lambda pixels: pixels[30:190, 60:260], lambda pixels: pixels[:, ::-1]])
def test_a_photograph_finds_its_frame_among_frames_of_the_same_colour(engine, tmp_path, change):
    rng = np.random.default_rng(0)
    scenes = rng.integers(0, 256, (6, 24, 32, 1), np.uint8).repeat(10, 1).repeat(10, 2).repeat(3, 3)
    video = encode(tmp_path / "scenes.mp4", list(scenes.repeat(4, 0)), fps=1)
    Image.fromarray(change(scenes[4])).save(tmp_path / "photo.jpg")
    assert 16 <= engine().search(video, like=tmp_path / "photo.jpg").frames[0].time_s < 20


def test_a_photographs_own_frame_ends_the_search_of_a_folder(engine, tmp_path):
    rng = np.random.default_rng(0)
    scenes = rng.integers(0, 256, (3, 24, 32, 3), np.uint8).repeat(10, 1).repeat(10, 2)
    for number, scene in enumerate(scenes * np.eye(3, dtype=np.uint8)[:, None, None]):
        encode(tmp_path / f"{number}.mp4", [scene] * 4, fps=1)
    found = engine().search(tmp_path, like=f"{tmp_path / '1.mp4'}@1")
    assert (best(found), found.cost.scorer_calls) == ("1.mp4", 1)


def test_a_frame_is_a_photograph_alone_or_with_words(command, tiny, folder):
    def search(*words):
        return json.loads(command("search", *words, "--json", *tiny)[1])["frames"][0]

    assert search(folder, "--like", f"{folder / 'z.mp4'}@0:12")["video"].endswith("z.mp4")
    video = folder / "20240303_150000.mp4"
    assert 44 <= search(video, "the last time it is red", "--like", "5")["time_s"] < 48
    assert "not a picture that can be read" in command("search", video, "--like", video, *tiny)[2]
    assert "the question is empty" in command("search", video, " ")[2]


@pytest.mark.parametrize(("name", "depth"), [("a.heic", np.uint8), ("a.png", np.uint16)])
def test_a_phones_picture_and_a_deep_one_keep_their_shades(tmp_path, name, depth):
    pillow_heif.register_heif_opener()
    Image.fromarray(np.full((64, 96), np.iinfo(depth).max // 2, depth)).save(tmp_path / name)
    pixels = read_photo(str(tmp_path / name), tmp_path).pixels
    assert (pixels.shape, pixels.mean()) == ((64, 96, 3), pytest.approx(127, abs=3))
