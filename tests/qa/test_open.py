import json
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from support.palaces import flat
from support.server import completion, failure, pictures_of, see_colours, text_of
from support.videos import colour_of, coloured, encode

from vidloci import Palace
from vidloci.core import Subtitle
from vidloci.data import write_subtitles
from vidloci.models import Models, Reply
from vidloci.qa._sentences import length
from vidloci.recording import Recording
from vidloci.search import Searcher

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


def test_a_talks_chapters_are_named_from_their_openings(engine, tmp_path):
    video = coloured(tmp_path / "c.mp4", 40, [("red", 0, 20)], keyint=8)
    said = ["Hello again.", "Today we turn compost heaps.", "Right.", "Next comes pruning old roses."]
    cues = (f"{n + 1}\n00:00:{n}1,000 --> 00:00:{n}8,000\n{text}\n\n" for n, text in enumerate(said))
    video.with_suffix(".srt").write_text("".join(cues))
    asking = engine()
    assert [each.title for each in asking.chapters(video)] == [f'"{said[1]}"', f'"{said[3]}"']
    assert said[3] in asking.ask(video, "What is the talk about in the last 15 seconds?").answer
    assert asking.ask(video, "What is this talk about?").answer == f'Its opening says: "{said[1]}"'


@pytest.mark.parametrize(
    ("question", "opening"),
    [("How often did I go to the sink?", "Once, at 0:00"), ("When did I hold the pan?", "At 0:25")],
)
def test_a_palace_gives_times_without_a_model(engine, server, question, opening):
    answer = engine(*server.settings).ask("gone.mp4", question, palace=Palace.model_validate(flat()))
    assert (answer.answer[: len(opening)], server.requests) == (opening, [])


class Small:
    """The default reader's part: it says what it is told to, as surely as it is told."""

    words = "Green."
    chance = 0.9
    presence = 0.95

    def write(self, prompt, *_):
        return Reply(self.words, "small", 1, chances=(self.chance,))


@pytest.fixture
def small_reader(monkeypatch):
    search = Searcher.search
    monkeypatch.setattr(Models, "reader", reader := Small())
    monkeypatch.setattr(Models, "prepare", lambda *_: None)
    monkeypatch.setattr(
        Searcher, "search", lambda *a, **k: replace(search(*a, **k), confidence=reader.presence)
    )
    return reader


@pytest.mark.parametrize(
    ("change", "opening"),
    [
        ({}, "Green."),
        ({"words": "Red."}, "I can't tell. The best match is at 1:2"),  # The encoder sees green.
        ({"chance": 0.1}, "I can't tell. The best match is at 1:2"),
        ({"presence": 0.7}, "I can't tell. The best match is at 1:2"),
        ({"presence": 0.1}, "I can't tell. I found nothing that clearly matches"),
    ],
)
def test_the_small_reader_answers_only_with_a_second_witness(engine, video, small_reader, change, opening):
    vars(small_reader).update(change)
    assert engine().ask(video, "What colour is the thingamy at 1:25?").answer.startswith(opening)


@pytest.mark.parametrize(
    "question",
    [
        "How far in was it when the screen went green?",
        "When is the screen green?",
        "How long was the screen green?",
        "Why is the screen green?",
        "Is the screen green?",
        "Where did I leave the green box?",
        "Which came first, the green screen or the blue screen?",
    ],
)
def test_any_other_question_gets_the_best_match_and_the_way_to_a_capable_reader(
    engine, video, small_reader, question
):
    answer = engine().ask(video, question)
    assert (answer.status, answer.model) == ("unknown", None)
    assert re.match(r"I can't tell. The best match is .*at 1:2\d", answer.answer)
    assert "`vidloci reader ollama`" in answer.search.notes[-1]


@pytest.mark.parametrize(
    ("words", "status"), [("Acme", "ok"), ("Zenith", "unknown"), ("A green box", "unknown")]
)
def test_a_brand_must_be_legible_in_the_frame(engine, video, small_reader, monkeypatch, words, status):
    monkeypatch.setattr(Recording, "text_at", lambda *_: ["ACME tools"])
    small_reader.words = words
    assert engine("tracks.text=auto").ask(video, "What brand was the green box?").status == status


def test_a_colour_does_not_answer_what_a_thing_is(engine, video, small_reader):
    assert engine().ask(video, "What style is the thingamy at 1:25?").status == "unknown"


@pytest.mark.pretrained
def test_a_talk_gives_the_words_that_answer_with_their_sentence(engine, tmp_path, small_reader):
    small_reader.chance = 0
    video = coloured(tmp_path / "talk.mp4", 60, [])
    said = [
        "Welcome to this talk about keeping bees.",
        "Our hives stand in an orchard near Lyon.",
        "We harvest the honey in late August every year.",
        "A smoker calms the colony before an inspection.",
        "Thank you all for listening.",
    ]
    write_subtitles(
        video.with_suffix(".srt"), [Subtitle(12 * n, 12 * n + 9, text) for n, text in enumerate(said)]
    )
    asking = engine()
    answer = asking.ask(video, "What calms the colony?")
    assert re.fullmatch(rf'A smoker \(at 0:\d\d: "{said[3]}"\)', answer.answer)
    assert (answer.moments[0].holds(40), said[3] in answer.moments[0].text) == (True, True)
    assert asking.ask(video, "What does a queen cost?").status == "unknown"
    assert asking.ask(video, "What grows near Oslo?").answer.endswith("mentions 'Oslo'.")


def test_a_title_slide_names_a_talk(engine, tmp_path):
    slide = Image.new("RGB", (640, 360), "white")
    for top, size, words in ((100, 48, "Keeping Bees"), (220, 18, "A talk for the garden club")):
        ImageDraw.Draw(slide).text((60, top), words, "black", ImageFont.load_default(size))
    video = encode(tmp_path / "talk.mp4", [np.asarray(slide)] * 10, fps=1)
    write_subtitles(video.with_suffix(".srt"), [Subtitle(0, 9, "Sorry, the projector cable keeps slipping.")])
    assert (
        engine("tracks.text=auto").ask(video, "What is this talk about?").answer
        == "Its title slide reads: Keeping Bees"
    )


def test_lengths_are_written_as_people_say_them():
    assert list(map(length, [0.2, 40, 125, 3600, 3725])) == ["1 s", "40 s", "2 min 5 s", "1 h", "1 h 2 min"]
