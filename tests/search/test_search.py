import sys

import av
import numpy as np
import pytest
from support.videos import coloured, counter

from vidloci import VidlociError

EVENTS = [
    ("red", 20, 26),
    ("blue", 26, 32),
    ("green", 54, 60),
    ("red", 60, 66),
    ("yellow", 66, 72),
    ("red", 100, 106),
]
PLUGIN = """
from support.videos import colour_of

class Exact:
    def __init__(self, sure=1.0):
        self.sure = sure

    def score(self, query, cells):
        return [self.sure * (colour_of(picture) in query.text) for picture in cells.pictures]
"""


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return coloured(tmp_path_factory.mktemp("events") / "events.mp4", 120, EVENTS)


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """An installed package with a scorer that reads the true colour."""
    (tmp_path / "exact.py").write_text(PLUGIN)
    (info := tmp_path / "exact-1.2.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: exact\nVersion: 1.2\n")
    (info / "entry_points.txt").write_text("[vidloci.scorers]\nexact = exact:Exact\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield "search.scorer=exact"
    sys.modules.pop("exact", None)


def times(found):
    return [frame.time_s for frame in found.frames]


@pytest.mark.parametrize(
    "settings",
    [
        [],
        ["search.rounds=0"],
        ["search.method=topk"],
        ["search.method=tstar"],
        ["search.method=tstar", "search.rounds=0"],
    ],
)
def test_the_best_frame_shows_the_thing(engine, video, settings):
    found = engine(*settings, "grounding=text", "search.k=5").search(video, "a green screen")
    assert 54 <= times(found)[0] < 60
    assert len(set(times(found))) == 5
    scores = [frame.score for frame in found.frames]
    assert scores == sorted(scores, reverse=True)


def test_a_short_video_gets_all_its_rounds(engine, tmp_path):
    short = coloured(tmp_path / "short.mp4", 8, [("red", 2, 4)])
    found = engine("search.method=tstar", "grounding=text", "search.grid=3").search(short, "red")
    assert [len(each.times_s) for each in found.rounds] == [9, 9, 9]


def test_uniform_needs_no_model(engine, video):
    found = engine("search.method=uniform", "encoder.model=/nowhere", "search.k=4").search(video, "red")
    assert times(found) == [15, 45, 75, 105]


def test_top_k_returns_only_keyframes(engine, video):
    assert all(time_s % 5 == 0 for time_s in times(engine("search.method=topk").search(video, "red")))


def test_separate_moments_come_before_repeats_of_one(engine, video):
    assert sorted(time_s // 20 for time_s in times(engine("search.k=3").search(video, "red"))) == [1, 3, 5]


@pytest.mark.parametrize("method", ["auto", "topk", "uniform", "tstar", "retrieval"])
@pytest.mark.parametrize("frames", [1, 3, 30])
def test_a_short_video_gives_k_frames_or_all_it_has(engine, tiny, tmp_path, method, frames):
    path = counter(tmp_path / "short.mp4", frames)
    found = engine(f"search.method={method}", "grounding=text").search(
        path, "What comes after the red screen?"
    )
    assert len(set(times(found))) == len(found.frames) == min(frames, 8)


def test_zoom_reaches_an_event_between_indexed_frames(engine, tmp_path):
    path = coloured(tmp_path / "brief.mp4", 30, [("blue", 16.75, 18.25)])
    sparse = ["index.min_step_s=5", "search.k=1"]
    assert not 16.75 <= times(engine(*sparse, "search.rounds=0").search(path, "blue"))[0] < 18.25
    assert 16.75 <= times(engine(*sparse, "search.rounds=3").search(path, "blue"))[0] < 18.25


def test_a_search_does_not_depend_on_those_before_it(engine, video, empty_cache):
    alone = times(engine().search(video, "yellow"))
    used = engine()
    used.search(video, "red")
    assert times(used.search(video, "yellow")) == alone


@pytest.mark.parametrize(
    ("question", "start_s", "end_s"),
    [
        ("When does the red screen first appear?", 20, 26),
        ("the second time the screen is red", 60, 66),
        ("Where was the red screen last seen?", 100, 106),
        ("What happens after the green screen?", 60, 66),
        ("What happens just before the yellow screen?", 60, 66),
        ("What is shown after the first time the screen is red?", 26, 32),
        ("What is shown after the second time the screen is red?", 66, 72),
        ("Which red screen comes after the yellow screen?", 100, 106),
    ],
)
def test_questions_about_time(engine, video, question, start_s, end_s):
    assert start_s <= times(engine().search(video, question))[0] < end_s


def test_the_event_that_sets_the_time_is_among_the_frames(engine, video):
    assert any(
        54 <= time_s < 60 for time_s in times(engine().search(video, "What happens after the green screen?"))
    )


def test_an_appearance_that_is_not_there_is_reported(engine, video):
    assert "only 3 times" in engine().search(video, "the fifth time the screen is red").notes[0]


def test_a_whole_video_question_covers_the_video(engine, video):
    assert times(engine("search.k=4").search(video, "Summarise the video")) == [15, 45, 75, 105]


def test_subtitles_settle_what_the_pictures_cannot(engine, video, tmp_path):
    (tmp_path / "a.srt").write_text("1\n00:01:41,000 --> 00:01:43,000\nMind the invoices!\n")
    question = "the red screen as they mention an invoice"
    assert 100 <= times(engine().search(video, question, subtitles=tmp_path / "a.srt"))[0] < 106
    ignored = engine("search.subtitles=false").search(video, question, subtitles=tmp_path / "a.srt")
    assert times(ignored) == times(engine().search(video, question))


def test_a_subtitle_track_inside_the_video_is_used(engine, video, tmp_path):
    (tmp_path / "a.srt").write_text("1\n00:01:01,000 --> 00:01:03,000\nMind the invoices!\n")
    with (
        av.open(video) as pictures,
        av.open(tmp_path / "a.srt") as words,
        av.open(tmp_path / "both.mkv", "w") as both,
    ):
        streams = {source: both.add_stream_from_template(source.streams[0]) for source in (pictures, words)}
        for source, stream in streams.items():
            for packet in filter(lambda packet: packet.size, source.demux()):
                packet.stream = stream
                both.mux(packet)
    assert 60 <= times(engine().search(tmp_path / "both.mkv", "the red screen and invoices"))[0] < 66


def test_the_papers_loop_starts_evenly_and_zooms_in(engine, plugin, tmp_path):
    path = coloured(tmp_path / "long.mp4", 320, [("red", 200, 225)])
    settings = ["search.method=tstar", "grounding=text", "search.grid=4", "search.rounds=3"]
    found = engine(*settings, plugin).search(path, "red")
    first, second, _ = (np.array(each.times_s) for each in found.rounds)
    assert np.diff(first) == pytest.approx(20, abs=1)
    assert np.abs(second - 210).max() < 80
    assert len({time_s for each in found.rounds for time_s in each.times_s}) == 48
    assert 200 <= times(found)[0] < 225


def test_the_threshold_and_the_budget_stop_the_loop(engine, plugin, video):
    settings = ["search.method=tstar", "grounding=text", "search.grid=4", "search.rounds=99", plugin]
    assert len(engine(*settings, "search.threshold=0.9").search(video, "red").rounds) == 1
    spent = engine(*settings, "search.threshold=0.9", "search.budget=40").search(video, "purple")
    assert [len(each.times_s) for each in spent.rounds] == [16, 16, 8]


def test_retrieval_looks_at_every_second(engine, plugin, video):
    found = engine("search.method=retrieval", "search.grid=4", "search.k=6", plugin).search(video, "yellow")
    assert sum(len(each.times_s) for each in found.rounds) == 120
    assert all(66 <= time_s < 72 for time_s in times(found))


def test_an_outside_scorer_takes_options_and_is_checked(engine, plugin, video):
    assert 54 <= times(engine(plugin, "search.scorer_options.sure=0.5").search(video, "green"))[0] < 60
    with pytest.raises(VidlociError, match="a score from 0 to 1"):
        engine(plugin, "search.scorer_options.sure=7").search(video, "green")
    with pytest.raises(VidlociError, match=r"choose from .*exact"):
        engine("search.scorer=exakt").search(video, "green")


def test_another_encoder_works_by_default_and_is_refused_by_the_shipped_head(engine, video):
    assert 54 <= times(engine("search.scorer=null").search(video, "green"))[0] < 60
    with pytest.raises(VidlociError, match="the shipped head was trained on other features"):
        engine("search.scorer=trained").search(video, "green")
