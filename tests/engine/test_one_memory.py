"""A folder answers as one long recording would, in the order of its clocks."""

import json
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support.palaces import flat
from support.server import completion, see_colours, text_of
from support.videos import coloured
from support.web import App

from vidloci import load_config
from vidloci.library import Entry
from vidloci.models import Models
from vidloci.palace import palace_id
from vidloci.planning import _planner
from vidloci.recording import Recordings

FIRST, SECOND, LAST = "c 2024-03-03 10.00.00.mp4", "a 2024-03-04 10.00.00.mp4", "b 2024-03-05 10.00.00.mp4"


@pytest.fixture
def folder(tmp_path, empty_cache):
    """The order of the names is not that of the clocks."""
    (folder := tmp_path / "videos").mkdir()
    coloured(folder / FIRST, 30, [("red", 4, 12), ("blue", 12, 20)])
    coloured(folder / SECOND, 30, [("yellow", 2, 10), ("green", 10, 18), ("red", 22, 28)])
    coloured(folder / LAST, 30, [("red", 14, 20), ("purple", 22, 28)])
    return folder


def best(result):
    frame = getattr(result, "search", result).frames[0]
    return Path(frame.video).name, frame.time_s


def indexed(app, count):
    while app.get("status")["indexing"]["finished"] < count:
        time.sleep(0.1)
    return app


@pytest.mark.parametrize(
    ("question", "video", "span"),
    [
        ("When does red first appear?", FIRST, (4, 12)),
        ("the second time of red", SECOND, (22, 28)),
        ("Where did I leave the red?", LAST, (14, 20)),
    ],
)
def test_first_and_last_follow_the_clock(engine, folder, question, video, span):
    name, time_s = best(engine().search(folder, question))
    assert (name, span[0] <= time_s <= span[1]) == (video, True)


def test_a_question_is_planned_once(engine, server, folder, monkeypatch):
    planned, plan = [], _planner.plan_by_rules
    monkeypatch.setattr(
        _planner, "plan_by_rules", lambda *given, **named: planned.append(1) or plan(*given, **named)
    )
    engine(*server.settings).ask(folder, "Where did I leave the red?")
    assert len(planned) == 1


def test_a_follow_up_stays_in_its_recording(engine, server, folder):
    asking = engine(*server.settings)
    name, time_s = best(asking.ask(folder, "What happens after that?", after=asking.search(folder, "yellow")))
    assert (name, 2 < time_s < 22) == (SECOND, True)


def test_a_date_is_not_looked_for_as_a_thing(engine, server, folder):
    answer = engine(*server.settings).ask(folder, "What colour is the red screen on 3 March 2024?")
    assert (best(answer)[0], "red" in answer.answer.lower()) == (FIRST, True)
    assert not any("march" in text_of(request).lower() for request in server.requests)


def test_recordings_are_counted_without_a_reader(engine, server, folder):
    assert engine(*server.settings).ask(folder, "How many videos do I have?").answer == "3 recordings."
    assert server.requests == []


def test_a_question_about_speech_goes_to_a_recording_that_has_some(engine, server, folder):
    (folder / LAST).with_suffix(".srt").write_text("1\n00:00:02,000 --> 00:00:06,000\nIt is for the roof\n")
    answer = engine(*server.settings).ask(folder, "What does he say the yellow is for?")
    assert (best(answer)[0], "no sound" in answer.answer) == (LAST, False)


def test_a_models_plan_drives_the_search(engine, server, folder):
    plan = {"kind": "colour", "look_for": "purple", "things": [], "side": "", "other_event": ""}
    plan |= {"appearance": 0, "events": []}
    server.reply = lambda request: (
        completion(json.dumps(plan)) if "look_for" in text_of(request) else see_colours(request)
    )
    planning = engine(*server.settings, "qa.planner=llm")
    for result in (planning.search(folder, "Is it blue?"), planning.ask(folder, "Is it blue?")):
        assert best(result)[0] == LAST
    assert sum("look_for" in text_of(request) for request in server.requests) == 2


def test_the_apps_agent_reads_the_kept_palace(tiny, server, folder, tmp_path):
    (palaces := tmp_path / "palaces").mkdir()
    (palaces / palace_id(LAST, is_folder=False)).write_text(json.dumps(flat() | {"video": LAST}))

    def call(name, **fields):
        function = {"name": name, "arguments": json.dumps(fields)}
        return completion(None, tool_calls=[{"type": "function", "function": function}])

    server.reply = lambda _: call("read_graph", video=LAST)
    with App(folder, [*tiny, *server.settings, "qa.method=agent", "agent.steps=2"], palaces) as app:
        indexed(app, 3).http.get("search", params={"q": "Where is the key?"})
    assert "frying pan" in json.dumps(server.requests[1]["messages"])


def test_the_app_uses_the_catalogue_that_the_command_line_made(tiny, engine, folder, tmp_path, monkeypatch):
    engine().index_folder(folder)
    monkeypatch.setattr(Entry, "pack", lambda _: pytest.fail("An entry was made again"))
    with App(folder, tiny, tmp_path / "palaces") as app:
        found = app.get("search", q="purple")
    assert (found["searched"], found["moments"][0]["video"]) == (3, LAST)


def test_a_recording_that_failed_is_named_once(tiny, server, folder, tmp_path, command):
    (folder / "broken.mp4").write_text("not a video")
    for name in ("search", "ask"):
        _, printed, errors = command(name, folder, "What colour is the red screen?", *tiny, *server.settings)
        assert (printed + errors).count("broken.mp4") == 1
    with App(folder, tiny, tmp_path / "palaces") as app:
        (left_out,) = indexed(app, 4).get("search", q="red")["left_out"]
    assert left_out.startswith("broken.mp4")


@pytest.mark.parametrize(("files", "cause"), [([], "holds no recordings"), (["broken.mp4"], "broken.mp4")])
def test_the_app_does_not_wait_for_what_will_never_come(tiny, tmp_path, files, cause):
    (folder := tmp_path / "videos").mkdir()
    for name in files:
        (folder / name).write_text("not a video")
    with App(folder, tiny, tmp_path / "palaces") as app:
        reply = indexed(app, len(files)).http.get("search", params={"q": "red"})
    assert (reply.status_code, cause in reply.text) == (400, True)


def test_a_corrected_subtitle_costs_one_new_meaning(tiny, tmp_path, empty_cache, monkeypatch):
    embedded = []

    def embed(texts):
        embedded.append(list(texts))
        return np.ones((len(texts), 4))

    monkeypatch.setattr(Models, "sentence_encoder", lambda *_: SimpleNamespace(embed=embed))
    video = coloured(tmp_path / "talk.mp4", 200, [])
    recordings = Recordings(load_config(*tiny, "tracks.meaning_model=somebody/sentences"))
    for last in ("We are going home.", "We are not going home."):
        lines = enumerate(["It is a fine day.", "This is the end of the road.", last])
        cues = (f"{n + 1}\n00:0{n}:00,000 --> 00:0{n}:02,000\n{line}\n" for n, line in lines)
        video.with_suffix(".srt").write_text("\n".join(cues))
        recordings.open(video).words("speech")
    assert (len(embedded[0]), embedded[1]) == (3, ["We are not going home."])
