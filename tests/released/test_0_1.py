"""What version 0.1.0 stored opens whole, and can still be used. Only public names and commands appear."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support.datasets import read_lines
from support.server import completion
from support.stored import holds_all_of, read_json, weights_in
from support.tiny_models import random_owl

import vidloci

FRAMES_S = {
    "0.yellow": [6.25, 8.75],
    "0.white": [18.75, 21.25],
    "1.green": [6.25, 8.75],
    "1.purple": [18.75, 21.25],
}
VISITS = [((0, 10), (20, 30)), ((10, 20),)]
# Each trainer, with its source and the kind of model that it exports.
TRAINERS = {
    "tstar": (vidloci.train_tstar, "questions.jsonl", "head"),
    "zones": (vidloci.train_zones, "walks", "projection"),
}


@pytest.fixture
def settings(server):
    return lambda *overrides: vidloci.load_config(*server.settings, *overrides, file="config.yaml")


def test_a_config_gives_its_values():
    config = vidloci.load_config(file="config.yaml")
    assert (config.search.k, config.palace.step_s, config.encoder.model) == (2, 2.0, "models/siglip")
    assert (config.llm.model, config.llm.max_tokens, config.llm.extra_body) == ("colours", 32, {"seed": 7})
    assert (config.reader.max_tokens, config.captioner.max_side) == (256, 64)


def test_a_runs_config_gives_the_settings_that_the_run_recorded():
    config = vidloci.load_config(file="run/config.yaml")
    recorded = read_json("run/run.json")["settings"]
    assert (recorded["index"].pop("merge_tokens"), config.index.grid) == (True, 2)
    for section in ("search", "index", "encoder", "qa", "palace", "reader", "captioner", "llm", "eval"):
        assert holds_all_of(vars(getattr(config, section)), recorded[section]), section


def test_a_palace_opens_answers_and_is_saved_whole():
    palace = vidloci.Palace.load("palace.json")
    assert (palace.video, palace.duration_s) == ("home.mp4", 30)
    assert [zone.visits for zone in palace.zones] == VISITS
    assert [(each.verb, each.object, each.start_s) for each in palace.interactions] == [
        ("painting", "red", 0),
        ("painting", "red", 20),
    ]
    assert palace.order(["keys", "red"]) == ["red", "keys"]
    assert palace.last_seen("keys").zone.id == "z2"
    assert [edge.to for edge in palace.route("z1", "z2")] == ["z2"]
    palace.save("again.json")
    assert holds_all_of(read_json("again.json"), read_json("palace.json") | {"format_version": 2})


def test_a_run_is_scored_compared_and_reported():
    metrics = vidloci.score("questions.jsonl", "run")
    assert (metrics["questions"], metrics["accuracy"], metrics["hit@2"]) == (4, 75, 100)
    assert metrics["categories"]["warm"]["accuracy"] == 100
    found = vidloci.load_keyframes("questions.jsonl", "run")
    assert {name: [frame.time_s for frame in each.frames] for name, each in found.items()} == FRAMES_S
    vidloci.report_run("run", "run.html", questions="questions.jsonl")
    assert "Which colour is the purple screen?" in Path("run.html").read_text()


def test_a_run_resumes_without_asking_again(settings, server):
    records = Path("run/records.jsonl")
    before = read_lines(records)
    records.write_text("".join(records.read_text().splitlines(keepends=True)[:3]))
    metrics = vidloci.Engine(settings("search.scorer=similarity")).evaluate("questions.jsonl", "run")
    assert len(server.requests) == 1
    assert metrics["accuracy"] == 100  # the last question was the wrong one, and this reader knows it
    assert holds_all_of(read_lines(records)[:3], before[:3])


def test_a_run_is_compared_with_a_new_one(settings):
    vidloci.Engine(settings("search.scorer=similarity")).evaluate("questions.jsonl", "new")
    old, new = vidloci.compare("run", "new").rows
    assert (old["accuracy"].value, new["accuracy"].value, new["Gain"].value) == (75, 100, 25)
    records = read_lines(Path("new/records.jsonl"))
    assert {each["id"]: [frame["time_s"] for frame in each["frames"]] for each in records} == FRAMES_S


def test_an_annotated_file_keeps_its_reviews():
    vidloci.convert("questions.annotated.jsonl", "again.jsonl", "questions")
    questions = read_lines(Path("again.jsonl"))
    assert holds_all_of(questions, read_lines(Path("questions.annotated.jsonl")))
    assert (questions[0]["keyframes_s"], questions[0]["labels"]) == ([7, 30], "reviewed")
    assert questions[1]["unanswerable"] == "Too dark"
    assert vidloci.score("questions.annotated.jsonl", "run")["graded"] == 3


def test_an_exported_head_finds_the_same_frames(settings):
    found = vidloci.Engine(settings("search.checkpoint=exports/head")).search("0.mp4", "the yellow screen")
    assert [frame.time_s for frame in found.frames] == [6.25, 8.75]
    assert [frame.score for frame in found.frames] == pytest.approx([0.9992, 0.532], abs=2e-3)


@pytest.mark.parametrize("frames_from", ["video", "shards"])
def test_an_exported_projection_finds_the_same_zones(settings, server, tmp_path, frames_from):
    server.reply = lambda _: completion("Nothing happens.")
    overrides = [
        "palace.checkpoint=exports/projection",
        "palace.caption_every_s=null",
        f"palace.detector={random_owl(tmp_path / 'owl')}",
    ]
    if frames_from == "shards":
        Path("walks/home.mp4").unlink()
        overrides.append("data.shards=shards/zones")
    palace = vidloci.Engine(settings(*overrides)).map("walks/home.mp4")
    assert [zone.visits for zone in palace.zones] == VISITS


@pytest.mark.parametrize("trainer", TRAINERS)
def test_a_checkpoint_exports_the_same_model(trainer):
    _, _, kind = TRAINERS[trainer]
    vidloci.export_checkpoint(f"trained/{trainer}", "again")
    assert np.array_equal(weights_in("again", kind), weights_in(f"exports/{kind}", kind))
    assert holds_all_of(read_json("again/config.json"), read_json(f"exports/{kind}/config.json"))


@pytest.mark.parametrize("trainer", ["tstar"])
def test_training_resumes_from_a_checkpoint_and_keeps_its_shards(trainer, settings, caplog):
    train, source, kind = TRAINERS[trainer]
    shards = {path: path.stat().st_mtime_ns for path in Path("shards", trainer).glob("*.tar")}
    places = [f"data.source={source}", f"data.shards=shards/{trainer}", f"train.out=trained/{trainer}"]
    with caplog.at_level("INFO", "vidloci"):
        vidloci.export_checkpoint(train(settings(*places, "train.steps=5")), "again")
    assert "Resuming from step 4" in caplog.text
    assert read_json("again/config.json")["training"]["step"] == 5
    change = np.abs(weights_in("again", kind) - weights_in(f"exports/{kind}", kind)).max()
    assert 0 < change < 0.2
    assert shards == {path: path.stat().st_mtime_ns for path in Path("shards", trainer).glob("*.tar")}


@pytest.mark.parametrize("trainer", ["tstar"])
def test_shards_alone_train_a_new_model(trainer, settings):
    train, _, kind = TRAINERS[trainer]
    shutil.rmtree("walks")
    Path("questions.jsonl").unlink()
    vidloci.export_checkpoint(train(settings(f"data.shards=shards/{trainer}", "train.out=new")), "again")
    new = read_json("again/config.json")
    old = read_json(f"exports/{kind}/config.json")
    assert new[kind]["trained_on"] == old[kind]["trained_on"]
    assert new["training"]["step"] == 4
    measured = {name: new["training"]["validation"][name] for name in old["training"]["validation"]}
    assert measured == pytest.approx(old["training"]["validation"], abs=0.1)


def test_a_run_of_the_earlier_method_for_zones_is_kept_and_its_shards_are_used(settings):
    shards = {path: path.stat().st_mtime_ns for path in Path("shards/zones").glob("*.tar")}
    places = ["data.source=walks", "data.shards=shards/zones"]
    with pytest.raises(vidloci.VidlociError, match="another method, which can still be exported"):
        vidloci.train_zones(settings(*places, "train.out=trained/zones"))
    # Plain colours have no keypoints, so the camera is never known to stay.
    with pytest.raises(vidloci.VidlociError, match="too few frames are known to be of one place"):
        vidloci.train_zones(settings(*places, "train.out=new"))
    assert shards == {path: path.stat().st_mtime_ns for path in Path("shards/zones").glob("*.tar")}
