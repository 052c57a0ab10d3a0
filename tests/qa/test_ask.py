import re

import pytest
from support.server import completion, pictures_of, text_of
from support.videos import colour_of, coloured

from vidloci import Keyframe, SearchResult, VidlociError
from vidloci.core import Cost
from vidloci.qa._frames import worth_showing


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return coloured(tmp_path_factory.mktemp("ask") / "a.mp4", 60, [("blue", 40, 44)])


def test_the_reader_sees_the_found_frames_in_time_order_in_one_call(engine, server, video):
    asking = engine(*server.settings, "search.k=4")
    answer = asking.ask(video, "Which is the blue screen?", ["pink", "blue"])
    assert (answer.answer, answer.choice, answer.status) == ("blue", 1, "ok")
    assert list(answer.shown) == sorted(
        f.time_s for f in asking.search(video, "Which is the blue screen?").frames
    )
    (request,) = server.requests
    assert [colour_of(each) == "blue" for each in pictures_of(request)] == [
        40 <= t < 44 for t in answer.shown
    ]


def test_an_open_question_is_answered_in_words(engine, server, video):
    answer = engine(*server.settings, "search.k=1").ask(video, "Which is the blue screen?")
    assert (answer.answer, answer.choice) == ("blue", None)


@pytest.mark.parametrize(("reply", "options"), [("Hard to say", ["x", "y"]), ("", ["x", "y"]), ("", [])])
def test_an_unreadable_reply_is_unparsed(engine, server, video, reply, options):
    server.script(completion(reply))
    answer = engine(*server.settings).ask(video, "blue", options)
    assert (answer.status, answer.choice, answer.reply) == ("unparsed", None, reply)


def test_blind_shows_nothing(engine, server, video):
    assert engine(*server.settings, "qa.method=blind").ask(video, "blue").shown == ()
    assert pictures_of(server.requests[0]) == []


def test_only_subtitles_near_the_frames_reach_the_reader(engine, server, video, tmp_path):
    cues = "1\n00:00:01,000 --> 00:00:02,000\nFar away\n\n2\n00:00:41,000 --> 00:00:42,000\nClose by\n"
    (tmp_path / "a.srt").write_text(cues)
    engine(*server.settings, "search.k=1").ask(video, "blue", subtitles=tmp_path / "a.srt")
    assert "0:41: Close by" in text_of(server.requests[0])
    assert "Far away" not in text_of(server.requests[0])


def test_braces_in_a_question_stay_text(engine, server, video):
    engine(*server.settings, "qa.method=blind", "reader.prompt=Q {question} | {options}").ask(
        video, "{options}", "x y".split()
    )
    assert text_of(server.requests[0]) == "Q {options} | A. x\nB. y"
    with pytest.raises(VidlociError, match=r"reader\.prompt must contain \{question\}"):
        engine(*server.settings, "reader.prompt=Guess").ask(video, "blue")


def test_unlikely_frames_are_withheld_only_when_scores_are_calibrated():
    frames = tuple(
        Keyframe("v", time_s, score) for time_s, score in [(9, 0.5), (3, 0.4), (10, 0.4), (20, 0.1)]
    )
    assert worth_showing(SearchResult(frames, Cost(), confidence=0.9), 0.4) == [9, 3]
    assert worth_showing(SearchResult(frames, Cost(), confidence=0.9), 0) == [9, 3, 10, 20]
    assert worth_showing(SearchResult(frames, Cost()), 0.4) == [9, 3, 10, 20]


def fond_of_the_first_letter(request):
    """It knows that the answer is blue, but likes A more."""
    listed = re.findall(r"^([A-Z])\. (.*)$", text_of(request), re.M)
    weights = {letter: (6 if letter == "A" else 1) * (2 if text == "blue" else 1) for letter, text in listed}
    return completion("A", {letter: weight / sum(weights.values()) for letter, weight in weights.items()})


@pytest.mark.parametrize("place", [1, 2, 3])
def test_rotating_the_options_cancels_a_liking_for_one_letter(engine, server, video, place):
    server.reply = fond_of_the_first_letter
    options = ["red", "green", "pink"]
    options.insert(place, "blue")
    assert engine(*server.settings, "qa.method=blind").ask(video, "Which?", options).answer == "red"
    answer = engine(*server.settings, "qa.method=blind", "qa.rotate_options=true").ask(
        video, "Which?", options
    )
    assert (answer.answer, answer.choice, answer.search.cost.reader_calls) == ("blue", place, 4)
    assert answer.probabilities == pytest.approx([0.4 if each == "blue" else 0.2 for each in options])


@pytest.mark.parametrize("last", ["None of the above", "All answers above.", "Both A and B", "(A) or (B)"])
def test_options_that_point_at_others_stay_in_place(engine, server, video, last):
    server.reply = fond_of_the_first_letter
    engine(*server.settings, "qa.method=blind", "qa.rotate_options=true").ask(video, "?", ["x", "blue", last])
    assert len(server.requests) == 1


@pytest.mark.parametrize(("options", "said"), [([], "B"), (["x", "y"], "y")])
def test_a_reply_without_probabilities_is_asked_for_once(engine, server, video, options, said):
    server.script(completion("B"))
    rotating = engine(*server.settings, "qa.method=blind", "qa.rotate_options=true")
    assert rotating.ask(video, "Which?", options).answer == said
    assert len(server.requests) == 1
