import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.datasets import VIVID, miniature_longvideobench, miniature_nextqa
from support.server import completion, pictures_of, text_of
from support.videos import colour_of

import vidloci

ROOT = Path(__file__).parents[2]


@pytest.fixture
def benchmark(tmp_path):
    return miniature_longvideobench(tmp_path / "lvb")


@pytest.fixture
def run(engine, server, benchmark, tmp_path):
    def run(*settings):
        return engine(*server.settings, "search.k=2", *settings).evaluate(benchmark, tmp_path / "run")

    return run


def test_subtitles_are_shifted_and_interleaved_and_the_switch_is_recorded(run, server, tmp_path):
    metrics = run()
    assert metrics["official"] == {"XLong": 100, "Medium": 100, "Perception": 100, "Total": 100}
    assert all("Subtitle at 0:15: abracadabra" in text_of(each) for each in server.requests)
    assert vidloci.load_config(file=tmp_path / "run/config.yaml").search.subtitles


def test_without_subtitles_their_files_are_not_needed(run, server, benchmark):
    (benchmark / "subtitles/v0_en.json").unlink()
    assert run("search.subtitles=false")["accuracy"] == 100
    assert "abracadabra" not in "".join(map(text_of, server.requests))


def test_a_submission_has_bare_letters_and_no_guess(run, server, benchmark, tmp_path):
    server.reply = lambda request: completion("Hmm" if "the red screen" in text_of(request) else "It is B.")
    run()
    assert json.loads((tmp_path / "run/submission.json").read_text()) == {
        "v0_0": "",
        "v1_0": "B",
        "v2_0": "B",
    }
    assert vidloci.score(benchmark, tmp_path / "run/submission.json")["accuracy"] == pytest.approx(100 / 3)


@pytest.mark.parametrize("form", ["lmms-eval", "tstar"])
def test_exported_keyframes_are_the_same_frames_with_or_without_the_videos(run, benchmark, tmp_path, form):
    metrics, out = run(), tmp_path / "out.json"
    vidloci.convert(benchmark, out, form, tmp_path / "run")
    assert vidloci.score(benchmark, out)["temporal_f1"] == metrics["temporal_f1"] > 0
    first, exported = json.loads(out.read_text())[0], out.read_text()
    found_s = sorted(
        each.time_s for each in vidloci.load_keyframes(benchmark, tmp_path / "run")["v0_0"].frames
    )
    if form == "tstar":
        assert [s for s, mass in enumerate(first["keyframe_distribution"]) if mass] == sorted(
            {int(t) for t in found_s}
        )
    else:
        assert (first["frame_idx"], first["candidates"]) == ([4 * t for t in found_s], VIVID[:4])
    for video in benchmark.glob("videos/*"):
        video.unlink()
    vidloci.convert(benchmark, out, form, tmp_path / "run")
    assert out.read_text() == exported


def test_the_converter_keeps_long_questions_without_subtitles(benchmark, tmp_path):
    vidloci.convert(
        benchmark, tmp_path / "h.json", "haystack", config=vidloci.load_config("data.subset=haystack")
    )
    (record,) = json.loads((tmp_path / "h.json").read_text())
    assert (record["options"], record["answer"], record["gt_frame_index"]) == (
        "A) red\nB) green\nC) blue\nD) yellow",
        "C",
        [60],
    )


@pytest.mark.parametrize("name", ["nextqa", "longvideobench"])
def test_from_a_benchmarks_folder_to_shards_a_head_and_a_table(name, command, tiny, server, tmp_path):
    source = miniature_nextqa(tmp_path) if name == "nextqa" else miniature_longvideobench(tmp_path / "lvb")
    common, head = [*tiny, *server.settings, "search.k=2", "train.wandb=disabled"], tmp_path / "head"
    training = [
        *common,
        f"data.source={source}",
        f"train.out={tmp_path / 'train'}",
        "train.steps=3",
        "train.batch_size=2",
    ]
    assert command("shards", *training)[0] == command("train", "tstar", *training)[0] == 0
    assert command("export", tmp_path / "train", head)[0] == 0
    trained = ["search.scorer=trained", f"search.checkpoint={head}"]
    script = [sys.executable, ROOT / f"eval/{name}.py", source, "--out", tmp_path / "ours", *common, *trained]
    subprocess.run(script, check=True)
    command("eval", source, "--out", tmp_path / "blind", "--config", name, *common, "qa.method=blind")
    assert any(colour_of(picture) != "grey" for each in server.requests for picture in pictures_of(each))
    table = command("compare", tmp_path / "blind", tmp_path / "ours")[1].splitlines()
    assert table[3].startswith("| ours | **100.0 [43.9, 100.0]** | 100.0 [100.0, 100.0] |")
    assert ("Acc_D" if name == "nextqa" else "XLong") in table[0]


def test_each_script_in_eval_has_its_config():
    scripts = list(ROOT.glob("eval/*.py"))
    assert len(scripts) == 9
    assert all(f'"--config", "{path.stem}"' in path.read_text() for path in scripts)
    assert all(vidloci.load_config(file=path.stem) != vidloci.Config() for path in scripts)
