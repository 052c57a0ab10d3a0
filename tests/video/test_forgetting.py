import os
import shutil

import pytest
from support.videos import coloured

import vidloci


@pytest.fixture
def folder(tmp_path, engine, empty_cache):
    (folder := tmp_path / "videos").mkdir()
    for colour in ("red", "green"):
        coloured(folder / f"{colour}.mp4", 12, [(colour, 2, 8)])
        (folder / f"{colour}.srt").write_text(f"1\n00:00:01,000 --> 00:00:02,000\nA {colour} secret\n")
    engine().search(folder, "red")
    return folder


def frames_to_embed(engine, video):
    return engine().index(video).cost.frames_embedded


def is_mentioned(name, cache):
    return any(name.encode() in file.read_bytes() for file in cache.rglob("*.sqlite"))


def test_a_forgotten_video_leaves_nothing_and_the_others_keep_their_tracks(
    folder, engine, command, empty_cache
):
    assert is_mentioned("red.mp4", empty_cache)
    assert command("cache", "forget", folder / "red.mp4")[:2] == (0, f"Forgot {folder / 'red.mp4'}\n")
    assert not is_mentioned("red.mp4", empty_cache)
    assert not any("catalogue" in entry.label for entry in vidloci.list_cache())
    assert frames_to_embed(engine, folder / "green.mp4") == 0
    assert frames_to_embed(engine, folder / "red.mp4") > 0


def test_deleted_and_replaced_videos_are_gone(folder, empty_cache):
    assert vidloci.forget(gone=True) == []
    (folder / "red.mp4").unlink()
    coloured(folder / "green.mp4", 8, [])
    assert vidloci.forget(gone=True) == [folder / "green.mp4", folder / "red.mp4"]
    assert {entry.kind for entry in vidloci.list_cache()} <= {"models"}


def test_a_video_that_was_touched_or_renamed_is_not_gone(folder, engine):
    os.utime(folder / "green.mp4", (0, 0))
    engine().index(renamed := (folder / "red.mp4").rename(folder / "scarlet.mp4"))
    assert vidloci.forget(gone=True) == []
    assert frames_to_embed(engine, renamed) == frames_to_embed(engine, folder / "green.mp4") == 0


def test_a_folder_that_cannot_be_reached_loses_nothing_until_it_is_named(folder, engine, tmp_path):
    away = shutil.move(folder, tmp_path / "away")
    assert vidloci.forget(gone=True) == []
    assert len(vidloci.forget(folder)) == 2
    assert frames_to_embed(engine, away / "red.mp4") > 0


def test_a_drive_that_leaves_an_empty_folder_loses_nothing(tmp_path, empty_cache, monkeypatch):
    (drive := tmp_path / "drive").mkdir()
    video = coloured(drive / "a.mp4", 4, [])
    with monkeypatch.context() as plugged_in:
        plugged_in.setattr(os.path, "ismount", lambda path: str(path) == str(drive))
        vidloci.Video(video)
    video.unlink()
    assert vidloci.forget(gone=True) == []


def test_a_name_that_the_cache_does_not_know_is_an_error(folder):
    with pytest.raises(vidloci.VidlociError, match=r"blue\.mp4: the cache holds nothing"):
        vidloci.forget(folder / "blue.mp4")


def test_a_folder_of_links_is_forgotten_by_what_they_lead_to(folder, tmp_path):
    (links := tmp_path / "links").mkdir()
    (links / "best.mp4").symlink_to(folder / "red.mp4")
    assert vidloci.forget(links) == [folder / "red.mp4"]
