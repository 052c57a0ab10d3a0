import shutil
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from support.datasets import VIVID
from support.videos import coloured, counter

import vidloci
from vidloci.core import Cost, Crop
from vidloci.models import Encoder
from vidloci.recording import Recordings

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture
def build(tiny):
    def build(path, *settings):
        config, cost = vidloci.load_config(*tiny, *settings), Cost()
        return Recordings(config).open(Path(path)).index(cost), cost

    return build


@pytest.mark.parametrize("keyint", [1, 7, 20, 1000])
def test_density_does_not_depend_on_the_keyframes(build, tmp_path, keyint):
    index, _ = build(counter(tmp_path / "a.mp4", 600, keyint=keyint))
    assert 25 <= len(index.times_s) <= 36
    assert np.diff([*index.times_s, 60]).max() <= 3


@pytest.mark.parametrize(("keyint", "frames"), [(1, 60), (30, 20), (1000, 12)])
def test_a_keyframe_index_is_neither_bloated_nor_blind(build, tmp_path, keyint, frames):
    assert (
        len(build(counter(tmp_path / "a.mp4", 600, keyint=keyint), "index.keyframes_only=true")[0].times_s)
        == frames
    )


@pytest.mark.parametrize(("budget", "is_exact", "step_s"), [(720, True, 2), (24, True, 5), (20, False, 3)])
def test_frames_are_tiled_only_where_whole_frames_would_lie_too_far_apart(
    build, tmp_path, budget, is_exact, step_s
):
    index, _ = build(counter(tmp_path / "a.mp4", 600, keyint=1), f"index.frames={budget}")
    assert (index.is_exact, np.median(np.diff(index.times_s))) == (is_exact, step_s)


def test_effort_makes_the_index_denser(build, tmp_path):
    assert len(build(counter(tmp_path / "a.mp4", 600), "search.effort=2")[0].times_s) == 60


def test_a_still_scene_is_embedded_once_and_shots_are_found(engine, tmp_path):
    summary = engine().index(coloured(tmp_path / "a.mp4", 60, [("red", 20, 30)], keyint=8))
    assert (summary.frames, summary.cost.frames_embedded, summary.shot_starts_s) == (30, 3, (0, 20, 30))


def test_the_cache_follows_content_and_settings(build, tmp_path):
    path = counter(tmp_path / "a.mp4")
    assert build(path)[1].frames_embedded == 10
    assert build(shutil.copy(path, tmp_path / "renamed.mp4"))[1].frames_decoded == 0
    assert build(path, "index.skip_duplicates=false")[1].frames_embedded == 10
    assert build(counter(path, 199))[1].frames_embedded == 10


def test_whoever_wants_a_frame_that_the_index_embedded_exactly_gets_it_free(tiny, tmp_path):
    recording = Recordings(vidloci.load_config(*tiny, "index.grid=1")).open(counter(tmp_path / "a.mp4"))
    index, cost = recording.index(Cost()), Cost()
    again = recording.embed([Crop(time_s) for time_s in index.times_s.tolist()], cost)
    assert (again == index.embeddings).all()
    assert cost.frames_decoded == 0


def test_an_interrupted_index_resumes_to_the_same_result(build, tmp_path, monkeypatch):
    path, embed = counter(tmp_path / "a.mp4", 1000, keyint=10), Encoder.embed_pictures

    def stop_early(*arguments):
        yield from (vector for vector, _ in zip(embed(*arguments), range(70), strict=False))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Encoder, "embed_pictures", stop_early)
        build(path, "search.effort=2")
    resumed, cost = build(path, "search.effort=2")
    assert cost.frames_embedded == 100 - 64
    vidloci.clear_cache()
    assert resumed.embeddings == pytest.approx(build(path, "search.effort=2")[0].embeddings, abs=1e-3)


def test_a_tiled_index_resumes_to_the_same_result_among_duplicates(build, tmp_path, monkeypatch):
    events = [(VIVID[number % 6], 7 * number, 7 * number + 5) for number in range(28)]
    path, embed = coloured(tmp_path / "a.mp4", 200, events), Encoder.embed_grids
    settings = "index.frames=100", "index.max_step_s=2"

    def stop_early(*arguments):
        yield from islice(embed(*arguments), 30)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Encoder, "embed_grids", stop_early)
        build(path, *settings)
    resumed, rest = build(path, *settings)
    vidloci.clear_cache()
    whole, cost = build(path, *settings)
    assert (whole.is_exact, 0 < rest.frames_embedded < cost.frames_embedded < len(whole.times_s)) == (
        False,
        True,
    )
    assert resumed.embeddings == pytest.approx(whole.embeddings, abs=1e-3)


@pytest.mark.parametrize(("merges", "grid"), [("true", 2), ("false", 1)])
def test_a_settings_file_that_speaks_of_merging_tokens_sets_the_grid(tmp_path, merges, grid):
    (tmp_path / "old.yaml").write_text(f"index: {{merge_tokens: {merges}}}")
    assert vidloci.load_config(file=tmp_path / "old.yaml").index.grid == grid


def test_two_writers_leave_one_whole_index(build, tiny, tmp_path):
    path = counter(tmp_path / "a.mp4", 1000)
    command = [sys.executable, "-m", "vidloci", "index", path, *tiny]
    assert [writer.wait() for writer in [subprocess.Popen(command) for _ in range(2)]] == [0, 0]
    index, cost = build(path)
    assert (len(index.times_s), cost.frames_decoded) == (50, 0)


def test_the_cache_is_listed_and_cleared(build, tmp_path):
    build(counter(tmp_path / "a.mp4"))
    (entry,) = (each for each in vidloci.list_cache() if each.kind == "index")
    assert (entry.kind, entry.label) == ("index", str(tmp_path / "a.mp4"))
    assert vidloci.clear_cache("index") == entry.size_bytes
    assert {each.kind for each in vidloci.list_cache()} == {"videos"}
