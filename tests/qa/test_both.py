import re
from dataclasses import replace

import numpy as np
import pytest
from support.palaces import flat, handled
from support.server import pictures_of, text_of
from support.videos import colour_of, coloured

from vidloci import Palace, remember
from vidloci.palace import build
from vidloci.planning import plan_by_rules
from vidloci.qa._computed import fit
from vidloci.search import steer
from vidloci.search._searcher import Searcher

MUGS = [("red", 3, 6), ("green", 31, 35), ("blue", 60, 64)]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return coloured(tmp_path_factory.mktemp("both") / "a.mp4", 70, MUGS)


@pytest.fixture
def palace():
    content = flat()
    content["interactions"] += [
        handled(f"z{n + 1}", "mug", "holding", s) | {"end_s": e} for n, (_, s, e) in enumerate(MUGS)
    ]
    return Palace.model_validate(content)


@pytest.mark.parametrize(
    ("when", "colour"),
    [("after the sink", "green"), ("after the stove", "blue"), ("before the stove", "red")],
)
def test_the_graph_says_when_and_the_frames_say_which_colour(engine, server, video, palace, when, colour):
    asking = engine(*server.settings, "search.k=1", "qa.method=both")
    answer = asking.ask(
        video, f"What colour was the mug I used {when}?", ["red", "green", "blue"], palace=palace
    )
    (request,) = server.requests
    assert (answer.answer, [colour_of(each) for each in pictures_of(request)]) == (colour, [colour])
    assert '"did":"holding mug"' in text_of(request)
    assert "book" not in text_of(request)


def test_a_search_is_steered_by_the_short_name_of_a_thing(palace):
    prior = steer(palace, plan_by_rules("the pan I used after the sink").steering)
    assert (prior.settles_time, prior.subject[0][0]) == (True, (25, 30))


@pytest.mark.parametrize("question", ["How many rooms are there?", "Where did I spend the most time?"])
def test_a_question_about_all_the_places_is_shown_them(engine, server, video, palace, question):
    engine(*server.settings).ask(video, question, palace=palace)
    assert re.findall(r'"zone":"(\w+)"', text_of(server.requests[0])) == ["sink", "stove", "desk"]


@pytest.mark.parametrize(
    ("question", "options", "confidence", "remembered"),
    [
        ("Which did I pick up last?", ["a giraffe", "a tuba"], 0.01, []),
        ("In what order did I see them?", ["tuba, key", "key, tuba"], 0.01, []),
        ("Where is the giraffe?", ["here", "there"], 0.01, []),
        ("Why do they laugh?", [], 0.9, []),
        ("Where is the man going?", [], 0.9, []),
        ("Whose is the giraffe?", [], 0.9, ["giraffe"]),
        ("a sheet of paper", [], 0.9, ["sheet of paper"]),
    ],
)
def test_only_a_thing_that_was_surely_found_is_remembered(
    engine, server, video, palace, tmp_path, monkeypatch, question, options, confidence, remembered
):
    search = Searcher.search
    monkeypatch.setattr(Searcher, "search", lambda *a, **k: replace(search(*a, **k), confidence=confidence))
    palace.save(file := tmp_path / "palace.json")
    remember(engine(*server.settings).ask(video, question, options, palace=file), file, question=question)
    assert [each.name for each in Palace.load(file).objects[3:]] == remembered
    assert not any("last seen" in text_of(each) for each in server.requests)


def test_the_search_supplies_what_the_graph_lacks(engine, server, video, palace):
    orders = ["Blue, key, red", "Red, key, blue", "Key, red, blue"]
    answer = engine(*server.settings, "qa.method=both").ask(
        video, "In what order did I see them?", orders, palace=palace
    )
    assert (answer.choice, server.requests) == (1, [])


def test_what_was_found_is_written_back_and_then_needs_no_video(command, tiny, video, palace, tmp_path):
    palace.save(file := tmp_path / "palace.json")
    for _ in range(2):
        assert command("search", video, "green", "--palace", file, "--remember", *tiny)[0] == 0
    (sighting,) = Palace.load(file).objects[-1].sightings
    assert (sighting.zone, sighting.found_by, 31 <= sighting.start_s < 35) == ("z2", "search", True)
    assert set(Palace.load(file).interactions) == set(palace.interactions)
    assert "at the stove" in command("ask", "gone.mp4", "Where is my green?", "--palace", file)[1]


@pytest.mark.parametrize(
    ("question", "settings", "method"),
    [
        ("What colour is the mug?", [], "frames"),
        ("Where is the mug?", [], "frames"),
        ("What did I do after the red screen?", [], "frames"),
        ("Which way is the arrow pointing?", [], "frames"),
        ("How many goals went in?", [], "frames"),
        ("Which room is this?", [], "frames"),
        ("Where did I leave my key?", [], "frames"),
        ("How do I get from the sink to the desk?", [], "palace"),
        ("How many times did I go to the sink?", [], "frames"),
        ("Where did I spend the most time?", [], "both"),
        ("Where did I spend the most time?", ["qa.auto_map_s=60"], "frames"),
    ],
)
def test_auto_maps_only_for_a_question_that_needs_it(
    engine, server, video, palace, monkeypatch, question, settings, method
):
    maps = []
    monkeypatch.setattr(
        build, "map_recording", lambda *_: maps.append(1) or build.Mapped(palace, [], np.empty(0), 0)
    )
    answer = engine(*server.settings, *settings).ask(video, question)
    assert (answer.method, len(maps), bool(answer.shown)) == (method, method != "frames", method != "palace")


@pytest.mark.parametrize(
    ("question", "estimated"),
    [
        ("Which of these did I see last?", "blue"),
        ("Which of these did I see first?", "red"),
        ("I stand at the red. Which of these is farthest from me?", "blue"),
        ("I am standing by the green, facing the blue. Which is behind me?", "red"),
        ("Which of these did I see first after the red?", None),
        ("Which is the first to appear?", "red"),
        ("Which colour is the first car?", None),
    ],
)
def test_options_are_found_and_compared_in_time_or_on_the_plan(
    engine, server, video, palace, tmp_path, question, estimated
):
    (poses := tmp_path / "poses.txt").write_text("".join(f"{t} 0 0 {t / 10} 0 0 0 1\n" for t in range(70)))
    options = ["green", "red", "blue"]
    engine(*server.settings, "qa.method=both").ask(video, question, options, palace=palace, poses=poses)
    assert re.findall(r"probably: (\w+)", text_of(server.requests[0])) == [estimated] * bool(estimated)


def test_sides_are_those_of_someone_who_faces_that_way():
    east, north = [1, 0], [0, 1]
    assert [
        fit(side, np.array([east, north, [-1, 0]]), north).argmax() for side in ("right", "ahead", "left")
    ] == [0, 1, 2]
    assert fit("between", np.array([east, [0.1, 0.5], [0, 2]]), north).argmax() == 1
