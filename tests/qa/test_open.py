import json
import re
from dataclasses import replace

import pytest
from support.palaces import flat
from support.server import completion, failure, pictures_of, see_colours, text_of
from support.videos import colour_of, coloured

from vidloci import Palace, SearchResult
from vidloci.core import Cost
from vidloci.models import Models, Reply
from vidloci.qa._chances import Calibration
from vidloci.qa._presence import worded
from vidloci.qa._sentences import length
from vidloci.recording import Recording, Recordings
from vidloci.search._searcher import Searcher

EVENTS = [("red", 10, 20), ("blue", 30, 70), ("green", 80, 90), ("red", 100, 110)]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return coloured(tmp_path_factory.mktemp("open") / "a.mp4", 120, EVENTS, fps=2, keyint=4)


def honest(request):
    """It says whether the colour that it is asked about is the one in the picture."""
    if "yes or no" not in text_of(request):
        return see_colours(request)
    return completion("Yes." if colour_of(pictures_of(request)[0]) in text_of(request) else "No.")


@pytest.fixture
def ask(engine, server, video):
    server.reply = honest
    asking = engine(*server.settings, "search.k=2")
    return lambda question, **more: asking.ask(video, question, **more)


def test_a_time_and_a_length_come_from_timestamps(ask):
    when = ask("When is the screen green?")
    assert when.answer.startswith("At 1:2")
    assert 80 <= when.shown[0] < 90
    how_long = ask("How long was the screen blue?")
    assert how_long.answer.startswith(("About 39 s", "About 40 s", "About 41 s"))
    assert (how_long.moments[0].start_s, how_long.moments[0].end_s) == pytest.approx((30, 70), abs=2)
    assert how_long.moments[0].holds(how_long.search.frames[0].time_s)


@pytest.mark.parametrize(
    ("question", "opening"),
    [
        ("How many times was the screen red?", "Twice, at 0:"),
        ("How often was the screen blue?", "Once, at 0:"),
        ("Which came first, the green screen or the blue screen?", "The blue screen, at "),
        ("Which came last, the green screen or the blue screen?", "The green screen, at 1:2"),
        ("Did the green screen appear before or after the blue screen?", "After: at 1:2"),
        ("Did the green screen appear before the blue screen?", "No, after: at 1:2"),
        ("When did I last see the red screen?", "At 1:4"),
        ("Is there a green screen anywhere in the whole video?", "Yes, at 1:2"),
        ("How long is the video?", "2 min."),
        ("What colour is the screen at 1:25?", "green green"),
    ],
)
def test_counts_and_orders_are_worked_out(ask, question, opening):
    assert ask(question).answer.startswith(opening)


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        ("When is the screen purple?", "I found nothing that clearly matches 'the screen purple'."),
        ("Which came first, the blue screen or the purple screen?", "'the purple screen'."),
        ("What did the man say to me?", "The file has no sound."),
        ("What is on the screen at 5:30?", "The video ends at 2:00."),
    ],
)
def test_what_is_not_there_is_declined_with_the_reason(ask, question, reason):
    answer = ask(question)
    assert (answer.status, answer.answer_confidence) == ("unknown", None)
    assert answer.answer.startswith("I can't tell. ")
    assert answer.answer.endswith(reason)


@pytest.mark.parametrize(
    ("reply", "status", "words"),
    [
        (json.dumps({"can_tell": True, "answer": "A kite."}), "ok", "A kite."),
        (
            json.dumps({"can_tell": False, "answer": "There is no kite."}),
            "unknown",
            "I can't tell. There is no kite.",
        ),
        ("I cannot tell: it is too dark.", "unknown", "I can't tell. It is too dark."),
        ('{"can_tell": true, "answer": "A ki', "unparsed", ""),
    ],
)
def test_a_server_answers_or_declines_with_or_without_a_schema(ask, server, reply, status, words):
    server.script(failure(400, "response_format is not supported"), completion(reply))
    answer = ask("What is flying?")
    assert (answer.status, answer.answer) == (status, words)
    assert ["response_format" in each for each in server.requests] == [True, False]


def test_a_follow_up_and_two_questions_at_once(ask):
    first = ask("When did I see the blue screen?")
    assert ask("And the green screen?", after=first).answer.startswith("At 1:2")
    both = ask("When did I see the green screen, and how long did that last?")
    assert [line.partition("? ")[2][:6] for line in both.answer.splitlines()] == ["At 1:2", "About "]


def test_the_caller_hears_of_the_moments_before_the_reader_is_asked(ask, server):
    heard = []
    answer = ask(
        "Which is the green screen?",
        on_moments=lambda found: heard.append((len(server.requests), found.frames)),
        on_words=heard.append,
    )
    assert heard == [(0, answer.search.frames), answer.answer]


def test_a_summary_is_chapters_that_start_where_the_picture_changes(engine, server, tmp_path):
    video = coloured(tmp_path / "b.mp4", 60, [("red", 0, 14), ("blue", 14, 44), ("green", 44, 60)], keyint=8)
    asking = engine(*server.settings)
    chapters = asking.chapters(video)
    assert [each.title for each in chapters] == ["Red", "Blue", "Green"]
    assert [each.end_s for each in chapters] == pytest.approx([14, 44, 60], abs=1.5)
    assert len(asking.ask(video, "Summarise this video in two steps").answer.splitlines()) == 2


def test_a_talks_chapters_are_named_from_its_own_words(engine, tmp_path):
    video = coloured(tmp_path / "c.mp4", 40, [("red", 0, 20)], keyint=8)
    said = ["Now the compost heap.", "Turn the compost heap.", "Prune the roses.", "So the roses flower."]
    cues = (f"{n + 1}\n00:00:{n}1,000 --> 00:00:{n}8,000\n{text}\n\n" for n, text in enumerate(said))
    video.with_suffix(".srt").write_text("".join(cues))
    assert [each.title for each in engine().chapters(video)] == [
        "Talk about: compost heap",
        "Talk about: roses",
    ]


@pytest.mark.parametrize(
    ("question", "opening"),
    [("How often did I go to the sink?", "Once, at 0:00"), ("When did I hold the pan?", "At 0:25")],
)
def test_a_palace_gives_times_without_a_model(engine, server, question, opening):
    answer = engine(*server.settings).ask("gone.mp4", question, palace=Palace.model_validate(flat()))
    assert (answer.answer[: len(opening)], server.requests) == (opening, [])


class Unsure:
    """The default reader's part: it sees the colour, and says what it is told to, as surely as it is told."""

    chance = 0.9
    words = None

    def write(self, prompt, *_):
        colour = colour_of(prompt[0])
        if "yes or no" in prompt[-1]:
            return Reply("Yes" if colour in prompt[-1] else "No", "small", 1, chances=(0.99,))
        return Reply(self.words or f"{colour}.", "small", 1, chances=(self.chance,))


@pytest.fixture
def small_reader(monkeypatch):
    search = Searcher.search
    weights = {
        "seen": {"sight": 1, "offset": 0},
        "reading": {"certainty": 1, "offset": 0},
        "length": {"offset": -1},
        "time": {"clarity": 4, "offset": -1},
    }
    monkeypatch.setattr(Searcher, "search", lambda *a, **k: replace(search(*a, **k), confidence=0.9))
    monkeypatch.setattr(Models, "reader", reader := Unsure())
    monkeypatch.setattr(Calibration, "holds_for", lambda *_: True)
    monkeypatch.setattr("vidloci.qa._open.calibration", lambda: Calibration("", "", 0.5, weights))
    return reader


def test_the_measured_reader_is_held_to_its_signs(engine, video, small_reader):
    asking = engine()
    sure = asking.ask(video, "What colour is the green thingamy?")
    assert (sure.answer, sure.answer_confidence) == ("Green.", pytest.approx(0.99 * 0.9))
    assert (
        asking.ask(video, "What colour is the purple cat?").answer == "I can't tell. I found no purple cat."
    )
    small_reader.chance = 0.45
    unsure = asking.ask(video, "What colour is the green thingamy?")
    assert (unsure.status, unsure.reply) == ("unknown", "Green.")
    assert 80 <= unsure.search.frames[0].time_s < 90


def test_the_word_first_does_not_make_a_time_surer(engine, video, small_reader):
    any_time, first = (
        engine().ask(video, f"When did I {word}see the red screen?") for word in ("", "first ")
    )
    assert first.answer.startswith("At 0:1")
    assert first.answer_confidence == pytest.approx(any_time.answer_confidence, abs=0.1)
    assert first.answer_confidence < 0.85  # it is red twice


def test_a_doubtful_length_is_declined_with_the_stretch_to_watch(engine, video, small_reader):
    answer = engine().ask(video, "How long was the blue screen shown?")
    assert answer.status == "unknown"
    assert re.search(r"runs from 0:(29|3[01]) to 1:(09|1[01]), but its ends are unclear", answer.answer)


@pytest.mark.parametrize(
    ("words", "status"),
    [("located in the room", "unknown"), ("a green box", "unknown"), ("on a shelf", "ok")],
)
def test_a_reply_that_only_echoes_the_question_is_no_answer(engine, video, small_reader, words, status):
    small_reader.words = words
    assert engine().ask(video, "Where was the green box?").status == status


@pytest.mark.parametrize(
    ("words", "answer"), [("Acme", "Acme."), ("Zenith", "I can't tell. I could not read it.")]
)
def test_a_brand_must_be_legible_in_the_frame(engine, video, small_reader, monkeypatch, words, answer):
    monkeypatch.setattr(Recording, "text_at", lambda *_: ["ACME tools"])
    small_reader.words = words
    assert engine("tracks.text=auto").ask(video, "What brand was the green box?").answer == answer


def test_a_name_that_is_never_said_rules_a_question_out(engine, video, tmp_path):
    (cues := tmp_path / "a.srt").write_text("1\n00:00:01,000 --> 00:00:05,000\nWe prune roses in Lyon\n")
    recording = Recordings(engine().config).open(video, cues)
    found = SearchResult((), Cost(), confidence=0.9)
    here, elsewhere = (worded(f"roses in {town}", [town], found, recording) for town in ("Lyon", "Oslo"))
    assert (here.is_ruled_out, here.signs["missing"]) == (False, 0)
    assert (elsewhere.is_ruled_out, elsewhere.doubt) == (True, "Nothing said or written mentions 'Oslo'.")


def test_lengths_are_written_as_people_say_them():
    assert list(map(length, [0.2, 40, 125, 3600, 3725])) == ["1 s", "40 s", "2 min 5 s", "1 h", "1 h 2 min"]
