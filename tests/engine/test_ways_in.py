"""Python, the command line, the app and MCP give a question the same moments."""

import json
import os
import sys
import time
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters
from support.server import Server
from support.videos import coloured
from support.web import App

import vidloci

SEARCHES = ["red", "the blue screen", "abracadabra", "red on 3 March 2024", "the last time of red"]
QUESTIONS = ["What colour is the green screen?", "When did I last see red?", "Where did I leave the red?"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    coloured(folder / "b 2024-03-03 10.00.00.mp4", 30, [("red", 4, 12), ("blue", 18, 24)])
    coloured(folder / "a 2024-03-05 10.00.00.mp4", 30, [("green", 2, 8), ("red", 20, 26)])
    coloured(folder / "talk.mp4", 20, [])
    (folder / "talk.srt").write_text("1\n00:00:11,000 --> 00:00:14,000\nAbracadabra!\n")
    return folder


@pytest.fixture(scope="module")
def settings(tiny):
    with Server() as server:
        yield [*tiny, *server.settings, "search.k=4"]
        server.shutdown()


@pytest.fixture(scope="module")
def engine(settings, folder):
    engine = vidloci.Engine(vidloci.load_config(*settings))
    engine.index_folder(folder)
    return engine


@pytest.fixture(scope="module")
def app(engine, folder, settings, tmp_path_factory):
    with App(folder, settings, tmp_path_factory.mktemp("palaces")) as app:
        while app.get("status")["indexing"]["finished"] < 3:
            time.sleep(0.1)
        yield app


def spans(moments):
    assert moments
    return [
        (Path(each["video"]).name, round(each["start_s"], 2), round(each["end_s"], 2)) for each in moments
    ]


def test_a_search_is_the_same_by_every_way_in(engine, app, folder, settings, command):
    async def by_mcp():
        words = ["-m", "vidloci", "mcp", str(folder), *settings]
        async with Client(
            StdioServerParameters(command=sys.executable, args=words, env=os.environ)
        ) as client:
            results = []
            for query in SEARCHES:
                reply = {"unfinished": True}
                while "unfinished" in reply:
                    reply = json.loads((await client.call_tool("search", {"query": query})).content[0].text)
                results.append(reply)
            return results

    for query, from_mcp in zip(SEARCHES, anyio.run(by_mcp), strict=True):
        expected = spans(engine.search(folder, query).to_json()["moments"])
        printed = json.loads(command("search", folder, query, "--json", *settings)[1])
        for found in (printed, app.get("search", q=query, mode="search"), from_mcp):
            assert spans(found["moments"]) == expected, query


@pytest.mark.parametrize("question", QUESTIONS)
def test_an_answer_is_the_same_by_every_way_in(question, engine, app, folder, settings, command):
    expected = engine.ask(folder, question).to_json()
    printed = json.loads(command("ask", folder, question, "--json", *settings)[1])
    for answer in (printed, app.get("search", q=question)):
        assert (answer["answer"], spans(answer["moments"])) == (
            expected["answer"],
            spans(expected["moments"]),
        )
