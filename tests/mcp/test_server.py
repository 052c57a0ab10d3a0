"""The official client drives the real command."""

import base64
import io
import json
import os
import sys

import anyio
import numpy as np
import pytest
from mcp import Client, StdioServerParameters
from PIL import Image
from support.palaces import flat
from support.videos import COLOURS, colour_of, coloured, encode

import vidloci
from vidloci.palace import palaces_folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("mcp")
    folder = root / "videos"
    (folder / "später").mkdir(parents=True)
    coloured(folder / "VID_20240303_101500.mp4", 90, [("red", 10, 20), ("red", 70, 80)])
    cues = (f"{n}\n00:00:{n:02},000 --> 00:00:{n:02},900\nLine {n}\n" for n in range(1, 26))
    (folder / "VID_20240303_101500.srt").write_text("\n".join(cues))
    halves = np.full((48, 64, 3), COLOURS["green"], np.uint8)
    halves[:, 48:] = COLOURS["blue"]
    encode(folder / "später/halves.mp4", [halves] * 40, fps=4)
    coloured(root / "private.mp4", 20, [("purple", 0, 20)])
    (folder / "link.mp4").symlink_to(root / "private.mp4")
    (folder / "up").symlink_to(root)
    (folder / "playlist.mp4").write_text("ffconcat version 1.0\nfile link.mp4\n")
    (root / "palace.json").write_text(json.dumps(flat() | {"video": "VID_20240303_101500.mp4"}))
    return folder


def client_of(*arguments):
    words = ["-m", "vidloci", "mcp", *map(str, arguments)]
    return Client(StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ)))


def colours_in(result):
    pictures = (base64.b64decode(part.data) for part in result.content if part.type == "image")
    return [colour_of(Image.open(io.BytesIO(picture))) for picture in pictures]


def test_an_assistant_uses_every_tool_and_reaches_nothing_outside(folder, tiny, tmp_path, empty_cache):
    dated = "VID_20240303_101500.mp4"
    before = sorted(folder.iterdir())
    progress = []

    async def note(done, total, message):
        progress.append(done)

    async def converse():
        options = ["--clips", tmp_path / "clips", "--palace", folder.parent / "palace.json", "--wait", 0.7]
        async with client_of(folder, *tiny, *options) as client:
            unfinished = []

            async def call(name, **arguments):
                while True:
                    result = await client.call_tool(name, arguments, progress_callback=note)
                    if '"unfinished"' not in result.content[0].text:
                        return result
                    unfinished.append(name)

            async def fields(name, **arguments):
                return json.loads((await call(name, **arguments)).content[0].text)

            tools = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
            assert [name for name, reads_only in tools.items() if not reads_only] == ["save_clip"]

            listed = (await fields("list_recordings"))["recordings"]
            assert [each["video"] for each in listed] == [dated, "playlist.mp4", "später/halves.mp4"]
            assert (listed[0]["length_s"], listed[0]["recorded_at"]) == (90, "2024-03-03T10:15:00")
            assert "unreadable" in listed[1]

            found = await fields("search", query="green")
            assert found["moments"][0]["video"] == "später/halves.mp4"
            assert "search" in unfinished  # loading the encoder outlasts the wait
            assert progress
            late = await fields("search", query="red", video=dated, start_s=40)
            assert 70 <= late["moments"][0]["best_frame_s"] < 80
            dated_only = await fields("search", query="green", since="2024-03-03", until="2024-03-03")
            assert {moment["video"] for moment in dated_only["moments"]} == {dated}

            assert colours_in(await call("look", video=dated, times_s=[15, 40])) == ["red", "grey"]
            close = await call("look", video="später/halves.mp4", times_s=[1], crop=[0.8, 0, 1, 1])
            assert colours_in(close) == ["blue"]

            second = await fields("read", video=dated, page=2)
            assert [line["quote"] for line in second["lines"]] == [f"Line {n}" for n in range(21, 26)]
            assert [line["quote"] for line in (await fields("read", video=dated, about="23"))["lines"]] == [
                "Line 23"
            ]
            assert (await fields("read", video="später/halves.mp4"))["notes"] == ["the file has no sound"]
            graph = await fields("read_graph", video=dated, about="stove")
            assert "stove" in [each["entry"].get("zone") for each in graph["entries"]]

            saved = await fields("save_clip", video=dated, start_s=12, end_s=15)
            (clip,) = (tmp_path / "clips").iterdir()
            assert saved["saved_as"] == str(clip)
            assert vidloci.Video(clip).duration_s == 3
            assert colour_of(vidloci.Video(clip).frames_at([1])[0].pixels) == "red"

            outside = ["../private.mp4", str(folder.parent / "private.mp4"), "link.mp4", "up/private.mp4"]
            for name in [*outside, "playlist.mp4", "", "\0"]:
                assert (await call("look", video=name, times_s=[1])).is_error
                assert (await call("save_clip", video=name, start_s=0, end_s=1)).is_error
            assert (await call("look", video=dated, times_s=list(range(13)))).is_error
            assert (await call("delete")).is_error

    anyio.run(converse)
    assert sorted(folder.iterdir()) == before


def test_the_graph_has_the_corrections_made_in_the_app(folder, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    kept = palaces_folder(folder) / "später/halves.palace.json"
    kept.parent.mkdir(parents=True)
    kept.write_text(json.dumps(flat() | {"video": "halves.mp4"}).replace('"sink"', '"my basin"'))

    async def read_graph():
        async with client_of(folder, *tiny) as client:
            return await client.call_tool("read_graph", {"video": "später/halves.mp4"})

    assert '"zone": "my basin"' in anyio.run(read_graph).content[0].text


def test_arguments_are_taken_as_clients_send_them(folder, tiny):
    dated = "VID_20240303_101500.mp4"

    async def converse():
        async with client_of(folder, *tiny, "--wait", 600) as client:
            for times_s in ("[15, 40]", "15, 40", ["15", "40"]):
                looked = await client.call_tool("look", {"video": dated, "times_s": times_s, "crop": ""})
                assert colours_in(looked) == ["red", "grey"]
            close = {"video": "später/halves.mp4", "times_s": 1, "crop": "[0.8, 0, 1, 1]"}
            assert colours_in(await client.call_tool("look", close)) == ["blue"]
            for blank in (None, "", "null"):
                blanks = dict.fromkeys(("start_s", "end_s", "page", "track"), blank)
                read = await client.call_tool("read", {"video": dated} | blanks)
                assert json.loads(read.content[0].text)["lines"][0]["quote"] == "Line 1"
            found = await client.call_tool("search", {"query": "green", "video": "", "toolCallId": "call_1"})
            result, note = (json.loads(part.text) for part in found.content if part.type == "text")
            assert result["moments"][0]["video"] == "später/halves.mp4"
            assert note == {"ignored_arguments": ["toolCallId"]}
            for wrong in ({"times_s": "soon"}, {"times_s": [1], "crop": "the top"}):
                refused = await client.call_tool("look", {"video": dated} | wrong)
                assert refused.is_error
                assert refused.content[0].text.startswith(list(wrong)[-1])

    anyio.run(converse)


def test_twelve_frames_of_noise_stay_under_a_megabyte(tiny, tmp_path):
    noise = np.random.default_rng(0).integers(-120, 120, (12, 768, 768, 1))
    encode(tmp_path / "noise.avi", list(np.uint8((noise + COLOURS["red"]).clip(0, 255))), 1, "rawvideo")

    async def look(times_s):
        async with client_of(tmp_path, *tiny, "--wait", 600) as client:
            return [await client.call_tool("look", {"video": "noise.avi", "times_s": at}) for at in times_s]

    twelve, one = anyio.run(look, [list(range(12)), [0]])
    assert colours_in(twelve) == ["red"] * 12
    assert 500_000 < len(twelve.model_dump_json()) < 1_000_000
    assert Image.open(io.BytesIO(base64.b64decode(one.content[1].data))).size == (768, 768)


def test_a_missing_folder_is_named_on_standard_error(command, tmp_path):
    assert command("mcp", tmp_path / "gone") == (2, "", f"error: {tmp_path / 'gone'}: not a folder\n")
