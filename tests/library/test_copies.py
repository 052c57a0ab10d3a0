"""One file under several names has each of its moments listed once."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters
from support.videos import coloured
from support.web import App


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "videos").mkdir()
    video = coloured(folder / "original.mp4", 20, [("red", 4, 12)])
    (folder / "a.mp4").symlink_to(video)
    (folder / "hard link.mp4").hardlink_to(video)
    shutil.copy(video, folder / "another copy.mp4")
    coloured(folder / "other.mp4", 20, [("red", 14, 18)])
    return folder


def check_once(moments):
    assert {Path(moment["video"]).name for moment in moments} == {"original.mp4", "other.mp4"}


def test_in_the_command_line(command, tiny, folder):
    check_once(json.loads(command("search", folder, "red", "--json", *tiny)[1])["moments"])


def test_with_a_method_that_has_no_index(engine, folder):
    (folder / "other.mp4").unlink()
    found = engine("search.method=uniform").search(folder, "red")
    assert {Path(moment.video).name for moment in found.moments} == {"original.mp4"}


def test_in_the_app(tiny, folder, tmp_path):
    with App(folder, tiny, tmp_path / "palaces") as app:
        while {video["state"] for video in app.get("library")["recordings"]} - {"indexed", "failed"}:
            time.sleep(0.2)
        check_once(app.get("search", q="red")["moments"])


def test_for_an_assistant(tiny, folder):
    async def search():
        words = ["-m", "vidloci", "mcp", str(folder), "--wait", "600", *tiny]
        async with Client(
            StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
        ) as client:
            return await client.call_tool("search", {"query": "red"})

    check_once(json.loads(anyio.run(search).content[0].text)["moments"])


def test_many_copies_crowd_out_no_other_video(engine, folder):
    for number in range(15):
        shutil.copy(folder / "original.mp4", folder / f"one more copy {number}.mp4")
    check_once(map(vars, engine().search(folder, "red").moments))


def test_a_copy_is_found_by_its_own_date_and_its_own_subtitles(engine, folder):
    for day in ("20240303", "20250303"):
        shutil.copy(folder / "original.mp4", folder / f"{day}_090000.mp4")
    (folder / "another copy.srt").write_text("1\n00:00:15,000 --> 00:00:18,000\nThe zebra escaped\n")
    wanted = {"red in 2025": "20250303_090000.mp4", "zebra escapes": "another copy.mp4"}
    for query, name in wanted.items():
        names = {Path(moment.video).name for moment in engine().search(folder, query).moments}
        assert names - {"other.mp4"} == {name}


def test_names_that_give_different_times_are_different_recordings(engine, folder):
    (folder / "other.mp4").unlink()
    for name in ("20240303_090000.mp4", "20240303_090000 (1).mp4", "20250303_090000.mp4"):
        shutil.copy(folder / "original.mp4", folder / name)
    names = {Path(moment.video).name for moment in engine("search.k=32").search(folder, "red").moments}
    assert names == {"20240303_090000.mp4", "20250303_090000.mp4"}
