from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from support.tiny_models import random_owl
from support.videos import colour_of, coloured

import vidloci
from vidloci.search.selectors import AKS, BOLT, FOCUS


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return coloured(tmp_path_factory.mktemp("video") / "a.mp4", 120, [("red", 70, 80), ("blue", 10, 20)])


def scored(logits, step_s=1.0, **more):
    times_s = np.arange(len(logits)) * step_s
    return SimpleNamespace(
        times_s=times_s, logits=np.array(logits, float), rng=np.random.default_rng(0), **more
    )


def test_aks_keeps_a_clear_peak_and_spreads_over_a_slope():
    peak = np.zeros(64)
    peak[40:44] = [10, 9.9, 9.8, 9.7]
    assert AKS()(scored(peak), 4).tolist() == [40, 41, 42, 43]
    assert AKS()(scored(np.arange(64)), 4).tolist() == [63, 47, 31, 15]
    assert len(AKS()(scored(np.arange(64)), 7)) == 7


def test_bolt_takes_even_quantiles_of_the_density():
    assert sorted(BOLT()(scored(np.ones(80)), 4)) == [9, 29, 49, 69]
    times_s = np.arange(10_001)
    quantiles = np.sort(BOLT(power=1)(scored(times_s), 2)) / 10_000
    assert quantiles == pytest.approx(np.sqrt([0.25, 0.75]), abs=1e-3)


def test_focus_looks_only_in_promising_clips_and_finds_what_the_first_pulls_missed():
    def truth(times_s):
        return np.where(np.abs(times_s - 40) < 1, 9.0, np.where((times_s >= 32) & (times_s < 48), 2.0, 0.0))

    looked = []

    def look(times_s):
        looked.extend(times_s)
        return np.sort(times_s), truth(np.sort(times_s))

    chosen_s = FOCUS()(scored(truth(np.arange(0, 63, 7)), step_s=7.0, look=look), 2)
    assert (chosen_s[0], {time_s // 16 for time_s in looked}) == (40, {2})


@pytest.mark.parametrize("name", ["aks", "bolt", "focus"])
@pytest.mark.parametrize("method", ["topk", "auto"])
def test_each_published_rule_finds_the_colour(engine, video, name, method):
    found = engine(f"search.method={method}", f"search.selector={name}").search(video, "red")
    assert 70 <= found.frames[0].time_s < 80
    assert len({frame.time_s for frame in found.frames}) == len(found.frames) <= 8


def test_an_own_rule_sees_scores_embeddings_and_beliefs_and_decides_the_frames(tiny, video):
    seen = []

    def worst(scores, k):
        seen.append((scores, scores.embeddings, scores.look([15.2])))
        return [15, 100]

    found = vidloci.Engine(vidloci.load_config(*tiny), selector=worst).search(video, "red")
    ((scores, embeddings, (looked_s, looked)),) = seen
    assert [frame.time_s for frame in found.frames] == pytest.approx([15, 100], abs=0.7)
    best = scores.scores.argmax()
    assert 70 <= scores.times_s[best] < 80
    is_red = (scores.times_s >= 70) & (scores.times_s < 80)
    assert ((embeddings @ embeddings[best] > 0.99) == is_red).all()
    assert (looked_s[0], looked[0] < scores.logits[best]) == (pytest.approx(15.2, abs=0.7), True)
    assert found.rounds[-1].times_s == tuple(looked_s)
    assert all(70 <= max(each.belief, key=lambda point: point[1])[0] < 80 for each in found.rounds)
    assert "belief" not in found.to_json()["rounds"][0]


@pytest.mark.parametrize("times_s", [[], [1e9], [np.nan], list(range(9)), [[1, 2]]])
def test_a_rule_that_gives_no_times_of_the_video_is_an_error(tiny, video, times_s):
    with pytest.raises(vidloci.VidlociError, match="from 1 to 8 times"):
        vidloci.Engine(vidloci.load_config(*tiny), selector=lambda *_: times_s).search(video, "red")


def test_a_rule_is_found_by_its_entry_point(engine, video, tmp_path, monkeypatch):
    (tmp_path / "rules.py").write_text("def at(time_s):\n    return lambda video, k: [time_s]\n")
    (tmp_path / "rules-1.dist-info").mkdir()
    (tmp_path / "rules-1.dist-info/METADATA").write_text("Name: rules\nVersion: 1\n")
    (tmp_path / "rules-1.dist-info/entry_points.txt").write_text("[vidloci.selectors]\nat = rules:at\n")
    monkeypatch.syspath_prepend(tmp_path)
    (frame,) = engine("search.selector=at", "search.selector_options.time_s=50").search(video, "red").frames
    assert frame.time_s == pytest.approx(50, abs=0.7)
    with pytest.raises(vidloci.VidlociError, match="choose from aks, bolt, focus, topk, at"):
        engine("search.selector=os:system")


def test_a_scorer_is_passed_as_an_object(tiny, video):
    class Blueness:
        def score(self, query, cells):
            return [float(colour_of(picture) == "blue") for picture in cells.pictures]

    config = vidloci.load_config(*tiny, "search.scorer=null", "search.method=tstar", "grounding=text")
    assert 10 <= vidloci.Engine(config, scorer=Blueness()).search(video, "red").frames[0].time_s < 20


def test_another_model_gets_the_frames_in_time_order(tiny, video):
    frames = vidloci.select_frames(video, "red", 2, vidloci.load_config(*tiny, "search.method=topk"))
    assert [colour_of(frame.pixels) for frame in frames] == ["red"] * 2
    assert 70 <= frames[0].time_s < frames[1].time_s < 80


def test_another_model_gets_no_frames_of_unlikely_moments(tiny, video):
    frames = vidloci.select_frames(video, "red", 4, vidloci.load_config(*tiny))
    assert [colour_of(frame.pixels) for frame in frames] == ["red"] * 4


def test_the_figure_has_the_rounds_the_objects_and_the_span_as_text(engine, video, tmp_path):
    detector = (
        f"detector.model={random_owl(tmp_path / 'owl')}",
        "search.scorer=detector",
        "search.threshold=1",
    )
    settings = "search.method=tstar", "grounding=text", "search.grid=3", "search.rounds=2"
    found = engine(*detector, *settings).search(video, "a $red$ <cup>")
    vidloci.save_figure(found, tmp_path / "a.svg", spans=[(70, 80)])
    texts = {
        each.text for each in ElementTree.parse(tmp_path / "a.svg").iter("{http://www.w3.org/2000/svg}text")
    }
    assert {"a $red$ <cup>", "Round 2 of 2", "Labelled span", f"Targets: {', '.join(found.targets)}"} <= texts
    first = found.rounds[0]
    assert [box.score for box in first.boxes] == pytest.approx(
        [first.scores[box.cell] for box in first.boxes]
    )
    assert first.boxes[0].name in texts


def test_the_command_saves_a_pdf_and_refuses_another_ending_at_once(command, tiny, video, tmp_path):
    assert command("search", video, "red", *tiny, "--figure", tmp_path / "a.pdf")[0] == 0
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    status, output, errors = command("search", video, "red", *tiny, "--figure", tmp_path / "a.gif")
    assert (status, output, "must end in .svg" in errors) == (2, "", True)
