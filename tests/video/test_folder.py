import errno
import os
from pathlib import Path

import pytest

from vidloci import VidlociError
from vidloci.video import scan_folder, subtitles_beside


def touch(folder, *names):
    paths = [folder / name for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return paths


def test_cameras_endings_are_found_and_the_rest_is_counted_in_one_line(tmp_path, caplog):
    videos = touch(tmp_path, "a.264", "b.H264", "c.h265", "d.dav", "e/f.mp4")
    touch(tmp_path, "a.jpg", "b.JPG", "c.xyz", "e/f.srt", "e/f.tum.txt")
    assert scan_folder(tmp_path).videos == videos
    assert caplog.messages == [f"{tmp_path}: skipped what is not a video (2 .jpg, 1 .xyz)"]


@pytest.mark.parametrize(
    "name", ["$RECYCLE.BIN", "System Volume Information", "@eaDir", "#recycle", ".Trash-1"]
)
def test_bins_and_previews_are_left_out_unless_they_are_asked_for(tmp_path, name):
    kept, binned = touch(tmp_path, "a.mp4", f"{name}/a.mp4")
    listing = scan_folder(tmp_path)
    assert (listing.videos, listing.skipped) == ([kept], {"hidden or system": 1})
    assert scan_folder(tmp_path / name).videos == [binned]


def test_a_subfolder_that_cannot_be_read_is_listed(tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):  # permissions do not bind an administrator
        if Path(path).name == "private":
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return real(path)

    kept, hidden = touch(tmp_path, "a.mp4", "private/b.mp4")
    monkeypatch.setattr(os, "scandir", scandir)
    listing = scan_folder(tmp_path)
    assert listing.videos == [kept]
    assert listing.unreadable == {hidden.parent: f"{hidden.parent}: Permission denied"}
    kept.unlink()
    with pytest.raises(VidlociError, match=r"no videos.*private: Permission denied"):
        scan_folder(tmp_path)


def test_subtitles_are_found_as_a_player_finds_them(tmp_path):
    own = touch(tmp_path, "Subs/talk [1].fr.ass", "Talk [1].VTT", "talk [1].en.srt")
    touch(tmp_path, "talk [1].2.mp4", "talk [1].2.srt", "talk [1] again.srt", "talk [1].txt")
    (video,) = touch(tmp_path, "talk [1].mp4")
    assert subtitles_beside(video) == own
