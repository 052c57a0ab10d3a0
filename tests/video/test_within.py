import shutil

import pytest
from support.videos import coloured

import vidloci


@pytest.fixture
def folder(tmp_path):
    """One video of its own, among several ways to one that lies outside."""
    inside, outside = tmp_path / "inside", tmp_path / "outside"
    inside.mkdir()
    outside.mkdir()
    coloured(outside / "private.mp4", 8, {})
    (outside / "private.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nprivate words\n")
    shutil.copy(outside / "private.mp4", inside / "own.mp4")
    (inside / "alias.mp4").symlink_to(inside / "own.mp4")
    (inside / "link.mp4").symlink_to(outside / "private.mp4")
    (inside / "linked").symlink_to(outside)
    (inside / "own.srt").symlink_to(outside / "private.srt")
    (inside / "playlist.mp4").write_text("ffconcat version 1.0\nfile link.mp4\n")
    return inside


def test_a_folder_is_indexed_without_what_leads_out_of_it(engine, folder):
    batch = engine(f"video.within={folder}").index_folder(folder)
    assert [video.name for video in batch.done] == ["alias.mp4", "own.mp4"]
    assert [video.name for video in batch.unreadable] == ["playlist.mp4"]
    assert "link.mp4" in [video.name for video in engine().index_folder(folder).done]


@pytest.mark.parametrize("name", ["link.mp4", "linked/private.mp4", "../outside/private.mp4", "playlist.mp4"])
def test_a_video_from_outside_is_refused_by_name(engine, folder, name):
    with pytest.raises(vidloci.VidlociError, match=name):
        engine(f"video.within={folder}").search(folder / name, "red")


def test_subtitles_from_outside_are_not_read(engine, folder):
    assert engine().transcript(folder / "own.mp4")[0].text == "private words"
    assert engine(f"video.within={folder}").transcript(folder / "own.mp4") == []
