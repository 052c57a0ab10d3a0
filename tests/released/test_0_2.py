"""What version 0.2.0 stored opens whole, and can still be used."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support.datasets import read_lines
from support.stored import holds_all_of, read_json, weights_in
from support.tiny_models import random_owl
from support.web import App

import vidloci
from vidloci.palace.build import Context, Lexicon, Sampling, load_action_head, thing_words
from vidloci.recording import Recordings

PALACE = "together.palace.json"
VISITS = [((0, 20),), ((20, 40),), ((40, 50), (60, 70)), ((50, 60),)]
# Each trainer, with its source, its shards and the kind of model that it exports.
TRAINERS = {
    "tstar": (vidloci.train_tstar, ["data.source=questions.jsonl"], "0.2/shards/tstar", "head"),
    "zones": (vidloci.train_zones, ["data.source=walks"], "shards/zones", "projection"),
    "actions": (
        vidloci.train_actions,
        ["data.source=0.2/narrations.csv", "data.videos=walks"],
        "0.2/shards/actions",
        "actions",
    ),
}


@pytest.fixture
def settings(server):
    return lambda *overrides: vidloci.load_config(*server.settings, *overrides, file="0.2/config.yaml")


@pytest.fixture
def mapper(settings, tmp_path):
    own = ["palace.actions=0.2/exports/actions", "palace.checkpoint=0.2/exports/projection"]
    detector = f"palace.detector={random_owl(tmp_path / 'owl')}"
    return vidloci.Engine(
        settings(
            *own, detector, "palace.describe=false", "palace.caption_every_s=null", "palace.view=first_person"
        )
    )


def handled(palace):
    return [(each.object, each.start_s, each.end_s) for each in palace.interactions]


def test_a_settings_file_gives_its_values_and_keeps_them_through_a_change(command, monkeypatch):
    monkeypatch.setenv("VIDLOCI_SETTINGS", "0.2/settings.yaml")
    config = vidloci.load_config(user_settings=True)
    assert (config.reader.model, config.llm.base_url) == ("qwen2.5vl:7b", "http://localhost:11434/v1")
    assert (config.reader.timeout_s, config.qa.planner, config.search.k) == (300, "llm", 4)
    assert command("reader", "small")[0] == 0
    config = vidloci.load_config(user_settings=True)
    assert (config.reader.backend, config.search.k) == ("local", 4)


def test_a_corrected_palace_of_a_folder_opens_answers_and_is_saved_whole():
    palace = vidloci.Palace.load(f"0.2/palaces/{PALACE}")
    assert [(part.video, part.start_s) for part in palace.recordings] == [("away.mp4", 0), ("home.mp4", 40)]
    assert [zone.visits for zone in palace.zones] == VISITS
    assert (palace.zones[0].name, handled(palace)) == ("porch", [("tomato", 20, 40)])
    assert palace.last_seen("tomato").zone.id == "z2"
    assert palace.of_recording("home.mp4").zones[2].visits == ((0, 10), (20, 30))
    palace.save("again.json")
    again = read_json("again.json")
    migrated = {"format_version": 2, "as_mapped": again["as_mapped"]}
    assert holds_all_of(again, read_json(f"0.2/palaces/{PALACE}") | migrated)


def test_a_palaces_history_is_undone_step_by_step(tiny):
    with App("walks", tiny, "0.2/palaces") as app:
        shown = app.get("palace", palace=PALACE)
        states = []
        for _ in range(shown["undos"]):
            undo = {"action": "undo", "revision": shown["revision"]}
            shown = app.http.patch("palace", params={"palace": PALACE}, json=undo).raise_for_status().json()
            states.append((shown["zones"][0]["name"], [thing["name"] for thing in shown["things"]]))
    assert states == [("porch", ["blue", "tomato"]), ("porch", ["blue", "red"]), ("place", ["blue", "red"])]


def test_corrections_last_through_a_new_mapping(mapper):
    palace = mapper.map_together("walks", out=f"0.2/palaces/{PALACE}")
    assert (palace.zones[0].name, handled(palace)) == ("porch", [("tomato", 20, 40)])


def test_a_palaces_history_is_undone_after_a_new_mapping(mapper, tiny):
    mapper.map_together("walks", out=f"0.2/palaces/{PALACE}")
    with App("walks", tiny, "0.2/palaces") as app:
        for _ in range(3):
            undo = {"action": "undo", "revision": app.get("palace")["revision"]}
            shown = app.http.patch("palace", json=undo).raise_for_status().json()
    assert (shown["zones"][0]["name"], [thing["name"] for thing in shown["things"]]) == (
        "place",
        ["blue", "red"],
    )


def test_the_exported_projection_finds_the_same_zones(mapper):
    assert [zone.visits for zone in mapper.map_together("walks").zones] == VISITS


def test_the_exported_action_head_names_the_same_things(settings):
    recordings = Recordings(settings())
    encoder, head = (
        recordings.models.encoder,
        load_action_head("0.2/exports/actions", recordings.models.encoder),
    )
    things = Lexicon.of_things(thing_words(recordings.config.palace.vocabulary), encoder)
    glances = Sampling(recordings.open(Path("walks/away.mp4")), 1).glances()
    words = things, Lexicon.of_verbs(encoder), Lexicon.of_rooms(encoder)
    chances = head.chances(Context.of(glances, head.smoothing), *words).things
    assert (chances[:, things.words.index("red")] >= 0.4).tolist() == [False] * 5 + [True] * 5


def test_an_exported_moment_head_finds_the_same_moments(settings):
    engine = vidloci.Engine(settings("search.checkpoint=0.2/exports/head"))
    found = engine.search("0.mp4", "the yellow screen")
    assert [frame.time_s for frame in found.frames] == [6.25, 7.5]
    assert [(each.start_s, each.end_s) for each in found.moments] == [(5.625, 6.875), (6.875, 8.125)]


def test_a_run_with_moments_is_scored_compared_and_reported():
    metrics = vidloci.score("questions.jsonl", "0.2/run")
    assert (metrics["accuracy"], metrics["hit@1"]) == (100, 100)
    assert metrics["moment_iou"] == pytest.approx(25.63, abs=0.01)
    assert vidloci.compare("run", "0.2/run").rows[1]["Gain"].value == 25
    vidloci.report_run("0.2/run", "run.html", questions="questions.jsonl")
    assert "25.6%" in Path("run.html").read_text()


def test_a_run_with_moments_resumes_without_asking_again(settings, server):
    records = Path("0.2/run/records.jsonl")
    before = read_lines(records)
    records.write_text("".join(records.read_text().splitlines(keepends=True)[:3]))
    vidloci.Engine(settings("search.checkpoint=0.2/exports/head")).evaluate("questions.jsonl", "0.2/run")
    assert len(server.requests) == 1
    assert holds_all_of(read_lines(records)[:3], before[:3])


@pytest.mark.parametrize("trainer", TRAINERS)
def test_a_checkpoint_exports_the_same_model(trainer):
    kind = TRAINERS[trainer][-1]
    vidloci.export_checkpoint(f"0.2/trained/{trainer}", "again")
    assert np.array_equal(weights_in("again", kind), weights_in(f"0.2/exports/{kind}", kind))
    assert holds_all_of(read_json("again/config.json"), read_json(f"0.2/exports/{kind}/config.json"))


@pytest.mark.parametrize("trainer", ["tstar", "actions"])
def test_training_resumes_from_a_checkpoint_and_keeps_its_shards(trainer, settings, caplog):
    train, source, shards, _ = TRAINERS[trainer]
    before = {path: path.stat().st_mtime_ns for path in Path(shards).glob("*.tar")}
    places = [*source, f"data.shards={shards}", f"train.out=0.2/trained/{trainer}"]
    with caplog.at_level("INFO", "vidloci"):
        vidloci.export_checkpoint(train(settings(*places, "train.steps=5")), "again")
    assert "Resuming from step 4" in caplog.text
    assert read_json("again/config.json")["training"]["step"] == 5
    assert before == {path: path.stat().st_mtime_ns for path in Path(shards).glob("*.tar")}


@pytest.mark.parametrize("trainer", ["tstar", "actions"])
def test_shards_alone_train_the_same_model(trainer, settings):
    train, _, shards, kind = TRAINERS[trainer]
    shutil.rmtree("walks")
    Path("questions.jsonl").unlink()
    vidloci.export_checkpoint(train(settings(f"data.shards={shards}", "train.out=new")), "again")
    new = read_json("again/config.json")
    old = read_json(f"0.2/exports/{kind}/config.json")
    assert new[kind]["trained_on"] == old[kind]["trained_on"]
    measured = {name: new["training"]["validation"][name] for name in old["training"]["validation"]}
    assert measured == pytest.approx(old["training"]["validation"], abs=0.1)
