import io
import json

import numpy as np
import pytest
from PIL import Image
from support.videos import colour_of, coloured

import vidloci
from vidloci.models import Models
from vidloci.video import videos_in


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "videos/deep").mkdir(parents=True)
    coloured(tmp_path / "videos/a.mp4", 20, [("red", 4, 8)])
    coloured(tmp_path / "videos/deep/b.MP4", 20, [("blue", 10, 14)])
    (tmp_path / "videos/notes.txt").write_text("not a video")
    (tmp_path / "videos/broken.mp4").write_bytes(b"rubbish")
    return tmp_path / "videos"


def test_a_folder_is_indexed_and_searched_past_an_unreadable_file(command, tiny, folder):
    status, output, errors = command("index", folder, *tiny)
    assert (status, len(output.splitlines()), errors.count("Left out"), "notes.txt" in errors) == (
        0,
        2,
        1,
        False,
    )
    for colour, name, start_s in (("blue", "b.MP4", 10), ("red", "a.mp4", 4)):
        found = json.loads(command("search", folder, colour, "--json", "-k", 3, *tiny)[1])
        best, (unreadable,) = found["frames"][0], found["unreadable"]
        assert (best["video"].endswith(name), start_s <= best["time_s"] < start_s + 4) == (True, True)
        assert (len(found["frames"]), "broken.mp4" in unreadable) == (3, True)


def test_linked_folders_are_followed_once_and_hidden_ones_skipped(folder):
    (folder / "deep").rename(folder.parent / "elsewhere")
    (folder / "linked").symlink_to(folder.parent / "elsewhere")
    (folder / "linked/circle").symlink_to(folder)
    (folder / ".Trash").mkdir()
    (folder / "broken.mp4").rename(folder / ".Trash/broken.mp4")
    assert videos_in(folder) == [folder / "a.mp4", folder / "linked/b.MP4"]


def test_saved_frames_and_clips_show_the_moment(command, tiny, folder, tmp_path):
    command("search", folder, "blue", "-k", 1, "--save", tmp_path / "found", *tiny)
    picture, clip = sorted((tmp_path / "found").iterdir())
    assert colour_of(Image.open(picture)) == "blue"
    frames = vidloci.Video(clip).frames_at(np.arange(0, 6, 0.5))
    assert (colour_of(frames[6].pixels), {colour_of(each.pixels) for each in frames}) == (
        "blue",
        {"blue", "grey"},
    )


def test_with_no_question_it_takes_many_and_outlives_a_bad_one(command, tiny, server, folder, monkeypatch):
    loads, load = [], Models.__init__
    monkeypatch.setattr(Models, "__init__", lambda *arguments: loads.append(1) or load(*arguments))
    monkeypatch.setattr("sys.stdin", io.StringIO("red?\n\nred? | only one\nWhich is red? | pink | red\n"))
    status, output, errors = command("ask", folder / "a.mp4", *tiny, *server.settings, "-k", 1, "--json")
    replies = list(map(json.loads, output.splitlines()))
    assert [(each.get("answer"), each.get("choice")) for each in replies] == [
        ("red", None),
        (None, None),
        ("red", 1),
    ]
    assert (status, len(loads), "2 to 26 options" in errors) == (0, 1, True)
