import csv
import json
import os
import re
import runpy
import signal
import struct
import subprocess
import sys
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from pytorch_lightning import Trainer
from safetensors.numpy import load_file, save_file
from support.datasets import VIVID, colour_questions, miniature_nextqa, read_lines, write_lines
from support.server import completion, pictures_of
from support.tiny_models import random_clip, random_owl, random_yolo_world
from support.videos import coloured

import vidloci
from vidloci.models._detector_transformers import OwlDetector
from vidloci.search._head import ADAPTER_PREFIX, load_head
from vidloci.training import estimate_training
from vidloci.training._export import read_checkpoint
from vidloci.training.tstar._samples import read_shard

ROOT = Path(__file__).parents[2]
SCRIPT = ROOT / "train/tstar.py"


@pytest.fixture
def settings(tiny, server, tmp_path):
    data = [f"data.source={colour_questions(tmp_path, (2, 6, 3))}", f"train.out={tmp_path / 'run'}"]
    steps = ["search.rounds=1", "train.steps=6", "train.batch_size=4", "train.wandb=disabled"]
    return [*tiny, *server.settings, *data, *steps]


def train(*settings, file=None):
    return vidloci.train_tstar(vidloci.load_config(*settings, file=file))


def train_and_export(folder, *settings, file=None):
    return vidloci.export_checkpoint(train(*settings, file=file), folder / "head")


def use(head, *settings, file=None):
    return vidloci.Engine(
        vidloci.load_config(*settings, "search.scorer=trained", f"search.checkpoint={head}", file=file)
    )


def curve(run, name):
    with (run / "metrics.csv").open() as file:
        return [
            (int(row["step"]), float(row["value"])) for row in csv.DictReader(file) if row["name"] == name
        ]


def wandb_steps(file, name):
    """An offline run is a LevelDB log: blocks of 32 KiB, in which each piece of a record has a header."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, place, record, steps = file.read_bytes(), 7, b"", []
    while place < len(content):
        length, kind = struct.unpack_from("<HB", content, place + 4)
        record += content[place + 7 : place + 7 + length]
        place += 7 + length
        if -place % 32768 < 7:
            place += -place % 32768
        if kind in (1, 4):  # a whole record, or its last piece
            items = Record.FromString(record).history.item
            row = {item.key or item.nested_key[0]: item.value_json for item in items}
            if name in row:
                steps.append(int(row["trainer/global_step"]))
            record = b""
    return steps


def test_a_head_learns_what_the_encoder_gets_wrong_and_finds_whole_moments(tiny, server, tmp_path, caplog):
    """Each question names another colour than the one in its span."""
    questions = colour_questions(tmp_path, (6,) * 4)
    renamed = {
        "red": "green",
        "green": "blue",
        "blue": "yellow",
        "yellow": "purple",
        "purple": "white",
        "white": "red",
    }
    write_lines(questions, [q | {"question": renamed[q["id"].split(".")[1]]} for q in read_lines(questions)])
    settings = [*tiny, f"data.source={questions}", f"train.out={tmp_path / 'run'}", "data.reward_share=0"]
    settings += [
        "train.steps=130",
        "train.learning_rate=0.2",
        "train.batch_size=6",
        "train.hidden=4",  # A wider layer can saturate at this rate.
        "train.validate_every=60",
    ]
    with caplog.at_level("INFO", "vidloci"):
        head = train_and_export(tmp_path, *settings)

    hits = dict(curve(tmp_path / "run", "validation/hit@1"))
    assert (list(hits), hits[0], hits[130]) == ([0, 60, 120, 130], 0, 100)
    assert "Step 0 of 130, held out: hit@1 0" in caplog.text
    assert re.search(r"Step 6 of 130: loss \d", caplog.text)
    assert list((tmp_path / "run/wandb").glob("offline-run-*/*.wandb"))
    assert server.requests == []

    metrics = use(head, *settings).evaluate(questions, tmp_path / "eval", search_only=True)
    assert (metrics["hit@1"], metrics["moment_iou"] > 60) == (100, True)
    card = (head / "README.md").read_text()
    assert ("train.steps=130" in card, f"vidloci {vidloci.__version__}" in card) == (True, True)
    assert str(tmp_path.parent) not in card + (head / "config.json").read_text()
    assert use(head, *settings).search(tmp_path / "0.mp4", "red").confidence is None  # too few examples


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_run_by_reward_says_whether_it_learned(shuffled, tiny, server, tmp_path, caplog):
    """Each question names another colour than its answer, so only the reader's reward can show the way."""
    questions = colour_questions(tmp_path, (6,) * 6)
    renamed = dict(zip(VIVID, np.roll(VIVID, 1).tolist(), strict=True))
    write_lines(questions, [q | {"question": renamed[q["id"].split(".")[1]]} for q in read_lines(questions)])
    run = tmp_path / "run"
    settings = [*tiny, *server.settings, f"data.source={questions}", f"train.out={run}", "search.k=1"]
    settings += [
        "data.validation_share=0.4",
        "data.candidates=50",
        "search.rounds=1",
        "train.teacher=reader",
        "train.head=moment",
    ]
    settings += [
        "train.steps=100",
        "train.batch_size=6",
        "train.learning_rate=0.1",
        "train.validate_every=50",
        "train.loss=exact",
    ]
    with caplog.at_level("INFO", "vidloci"):
        train(*settings, f"train.shuffle_rewards={shuffled}")

    assert "prefers a labelled frame to a rival 100% of the time" in caplog.text
    assert caplog.messages[-1].startswith("The score on 12 held-out questions went from 0.0 to")
    assert (", a gain" in caplog.text) == (not shuffled)
    rewards = curve(run, "validation/reward")
    assert (rewards[-1][1] > rewards[0][1] + 0.5) == (not shuffled)
    assert curve(run, "train/kl")[0][1] < 0.05 < curve(run, "train/kl")[-1][1]
    assert all(
        len(curve(run, f"train/{name}")) == 100 for name in ("entropy", "gradient_norm", "no_advantage_share")
    )
    best = read_checkpoint(run / "best.ckpt").validation["metrics"]["hit@1"]
    assert best == max(value for _, value in curve(run, "validation/hit@1")[1:])
    assert np.asarray(Image.open(run / "curves.png")).std() > 0
    (exported,) = run.glob("wandb/offline-run-*/export/head.safetensors")
    assert b"head.safetensors" in next(exported.parents[1].glob("*.wandb")).read_bytes()


def test_a_reward_near_chance_is_called_so_before_training(settings, server, tmp_path, caplog, empty_cache):
    server.reply = lambda _: completion("A")
    train(*settings, "train.teacher=reader")
    assert "That may be chance" in caplog.text
    assert {share for _, share in curve(tmp_path / "run", "train/no_advantage_share")} == {1}


def test_a_scan_is_one_cached_round_over_the_whole_video(settings, tmp_path, monkeypatch):
    settings += [f"detector.model={random_owl(tmp_path / 'owl')}", "search.rounds=0", "search.grid=2"]
    settings += ["train.signal=probability", "data.episode_s=0", "data.split=null", "data.candidates=5"]
    head = train_and_export(tmp_path, *settings, file="tstar_owl")
    assert {len(each.cells) for path in tmp_path.glob("run/shards/*.tar") for each in read_shard(path)} == {5}
    first = use(head, *settings, file="tstar_owl").search(tmp_path / "1.mp4", "red")
    monkeypatch.setattr(OwlDetector, "embed_boxes", lambda *_: pytest.fail("scanned again"))
    again = use(head, *settings, file="tstar_owl").search(tmp_path / "1.mp4", "red")
    assert (again.frames, again.cost.frames_decoded, again.cost.scorer_calls) == (first.frames, 0, 9)


def test_frames_go_to_distinct_moments_first(settings, tmp_path):
    head = train_and_export(
        tmp_path, *settings, "train.teacher=spans", "train.steps=80", "train.learning_rate=0.1"
    )
    found = use(head, *settings, "search.k=30").search(tmp_path / "0.mp4", "the yellow screen")
    places = [
        next(n for n, each in enumerate(found.moments) if each.holds(frame.time_s)) for frame in found.frames
    ]
    count = len(found.moments)
    assert 3 <= count < 15
    assert places[:count] == list(range(count))
    assert len({frame.time_s for frame in found.frames}) == len(found.frames)
    spans = sorted((each.start_s, each.end_s) for each in found.moments)
    assert all(before[1] <= after[0] for before, after in pairwise(spans))


@pytest.mark.parametrize(
    ("teacher", "asks_reader", "finds_bounds"),
    [("auto", True, True), ("reader", True, False), ("spans", False, True)],
)
def test_each_teacher_is_used_only_when_chosen(
    teacher, asks_reader, finds_bounds, settings, server, tmp_path, empty_cache
):
    head = load_head(train_and_export(tmp_path, *settings, f"train.teacher={teacher}", "train.loss=paper"))
    assert (bool(server.requests), head.finds_bounds) == (asks_reader, finds_bounds)
    assert ("up" in head.weights, head.weights["correction"].any()) == (finds_bounds, True)


def test_a_shuffled_control_learns_nothing_from_spans(settings, tmp_path):
    assert not load_head(train_and_export(tmp_path, *settings, "train.shuffle_rewards=true")).finds_bounds


def test_a_finished_run_is_not_passed_off_as_one_with_another_loss(settings):
    train(*settings)
    with pytest.raises(vidloci.VidlociError, match="different own loss"):
        vidloci.train_tstar(vidloci.load_config(*settings), loss=lambda prediction: prediction.logits.mean())


def test_a_teacher_that_the_shards_lack_is_refused(settings):
    with pytest.raises(vidloci.VidlociError, match=r"train\.teacher=both.*data\.reward_share"):
        train(*settings, "train.teacher=both", "data.reward_share=0")


def test_a_head_and_a_run_refuse_other_settings(settings, tmp_path):
    head = train_and_export(tmp_path, *settings)
    other = use(head, *settings, f"encoder.model={random_clip(tmp_path / 'clip')}")
    with pytest.raises(vidloci.VidlociError, match=r"trained on other features \(encoder\.model"):
        other.search(tmp_path / "0.mp4", "red")
    with pytest.raises(vidloci.VidlociError, match=r"different train\.loss"):
        train(*settings, "train.loss=paper", "train.steps=9")


def test_grids_are_drawn_again_by_the_head_as_it_learns(settings, tmp_path):
    train(*settings, "train.steps=25", "train.redraw_every=10", "train.learning_rate=0.5", "search.grid=2")
    folders = sorted(tmp_path.glob("run/shards*"))
    assert [each.name for each in folders] == ["shards", "shards-from-step-10", "shards-from-step-20"]
    first, _, last = (
        [each.times_s for path in sorted(folder.glob("*.tar")) for each in read_shard(path)]
        for folder in folders
    )
    assert len(first) == len(last)
    assert first != last
    assert [step for step, _ in curve(tmp_path / "run", "train/loss")] == list(range(1, 26))


def test_a_researchers_own_reward_loss_and_head_train_and_search(
    settings, server, tmp_path, capsys, empty_cache
):
    main = runpy.run_path(ROOT / "examples/own_parts.py")["main"]
    question = read_lines(tmp_path / "questions.jsonl")[0]
    main(tmp_path / "questions.jsonl", tmp_path / "0.mp4", question["question"], *settings)
    ((start_s, end_s),) = question["spans"]
    assert start_s <= float(capsys.readouterr().out.split()[-2]) <= end_s
    assert server.requests == []
    weights = load_file(tmp_path / "run/head/head.safetensors")
    assert (list(weights), weights["correction"].any()) == (["correction"], True)
    with pytest.raises(vidloci.VidlociError, match=r"needs Engine\(config, head=LinearHead\(\)\)"):
        use(tmp_path / "run/head", *settings).search(tmp_path / "0.mp4", "red")


@pytest.mark.parametrize("reward", ["single", "set"])
def test_a_dry_run_bounds_the_calls_and_foresees_the_disk(reward, settings, server, tmp_path, empty_cache):
    config = vidloci.load_config(*settings, f"train.reward={reward}", "train.picks=2", "train.samples=3")
    estimate = estimate_training(config)
    assert (estimate.videos, estimate.questions, (tmp_path / "run").exists()) == (3, 11, False)
    server.requests.clear()
    vidloci.train_tstar(config)
    assert 0 < len(server.requests) <= estimate.reward_calls + estimate.validation_calls <= 300
    disk = sum(path.stat().st_size for path in tmp_path.glob("run/shards/*.tar"))
    assert disk / 2 < estimate.shard_bytes < disk * 2


def test_export_neither_unpickles_nor_overwrites(settings, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    torch.save({"vidloci": Trap()}, tmp_path / "trap.ckpt")
    with pytest.raises(vidloci.VidlociError, match=r"trap\.ckpt"):
        vidloci.export_checkpoint(tmp_path / "trap.ckpt", tmp_path / "head")
    assert not (tmp_path / "sprung").exists()
    (tmp_path / "README.md").write_text("Mine")
    with pytest.raises(vidloci.VidlociError, match="would be lost"):
        vidloci.export_checkpoint(train(*settings), tmp_path)


@pytest.mark.skipif(os.name == "nt", reason="needs process groups")
def test_the_same_command_resumes_after_a_kill_with_one_curve_and_one_wandb_run(settings, server, tmp_path):
    command = [sys.executable, SCRIPT, *settings, "train.save_every=2", "train.wandb=offline"]
    checkpoint = tmp_path / "run/last.ckpt"
    with subprocess.Popen([*command, "train.steps=100000"], start_new_session=True) as first:
        while not checkpoint.exists():
            assert first.poll() is None
            time.sleep(0.05)
        os.killpg(first.pid, signal.SIGKILL)
    step = read_checkpoint(checkpoint).step
    second = subprocess.run([*command, f"train.steps={step + 3}"], capture_output=True, text=True)
    assert second.returncode == 0, second.stderr
    assert f"Resuming from step {step}" in second.stderr
    assert second.stdout.strip() == str(checkpoint)
    saved = torch.load(checkpoint, weights_only=True)
    assert saved["global_step"] == saved["optimizer_states"][0]["state"][0]["step"] == step + 3
    assert [each for each, _ in curve(tmp_path / "run", "train/loss")] == list(range(1, step + 4))
    (whole,) = tmp_path.glob("run/wandb/offline-run-*/*.wandb")  # so no part can replace another on sync
    (earlier,) = tmp_path.glob("run/wandb-superseded/offline-run-*/*.wandb")
    assert (whole.name, wandb_steps(whole, "train/loss")) == (earlier.name, list(range(1, step + 4)))
    assert wandb_steps(whole, "validation/hit@1") == [0, step + 3]


@pytest.mark.parametrize("redraw_every", [0, 3])
def test_a_run_that_is_killed_at_every_checkpoint_has_every_step_once(
    settings, tmp_path, monkeypatch, redraw_every
):
    class Killed(BaseException):
        pass

    def save_and_die(trainer, *arguments, save=Trainer.save_checkpoint):
        save(trainer, *arguments)
        if arguments[0].name == "last.ckpt":
            raise Killed

    monkeypatch.setattr(Trainer, "save_checkpoint", save_and_die)
    settings += ["train.teacher=spans", "train.steps=7", "train.save_every=1", "train.validate_every=2"]
    for step in range(1, 8):
        with suppress(Killed):
            train(*settings, f"train.redraw_every={redraw_every}")
        assert read_checkpoint(tmp_path / "run/last.ckpt").step == step
    assert [step for step, _ in curve(tmp_path / "run", "train/loss")] == list(range(1, 8))
    assert [step for step, _ in curve(tmp_path / "run", "validation/hit@1")] == [0, 2, 4, 6, 7]


def test_two_processes_with_workers_finish_on_uneven_shards_and_count_each_question_once(settings, tmp_path):
    words = [sys.executable, SCRIPT, *settings, "train.devices=2", "train.workers=2", "train.loss=paper"]
    done = subprocess.run(words, timeout=300, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    sizes = {len({each.id for each in read_shard(path)}) for path in tmp_path.glob("run/shards/*.tar")}
    trained = read_checkpoint(tmp_path / "run/last.ckpt")
    assert len(sizes) == 2
    assert (trained.step, trained.validation["metrics"]["questions"]) == (6, 11 - sum(sizes))
    assert trained.weights["up"].any()


def test_the_papers_recipe_runs_from_nextqa_to_a_search(server, tmp_path):
    seeing = server.reply
    server.reply = lambda request: seeing(request) if pictures_of(request) else completion("a screen")
    settings = [*server.settings, *random_yolo_world(tmp_path), f"data.source={miniature_nextqa(tmp_path)}"]
    settings += [f"train.out={tmp_path / 'run'}", "train.steps=3", "train.picks=2", "device=cpu"]
    head = train_and_export(tmp_path, *settings, file="tstar_nextqa")
    weights = load_head(head).weights
    assert (sorted(weights), weights["weight"].any()) == (["mean", "scale", "weight"], True)
    assert "accuracy" in json.loads((head / "config.json").read_text())["training"]["validation"]
    video = next(tmp_path.glob("NExTVideo/*/*.mp4"))
    found = use(head, *settings, "search.grid=2", file="tstar_nextqa").search(video, "the red screen")
    assert (len(found.rounds), len(found.frames)) == (3, 8)


def test_a_cell_head_reads_the_index_and_the_detector_together(settings, tmp_path):
    settings += [f"detector.model={random_owl(tmp_path / 'owl')}", "data.features=both", "train.loss=paper"]
    head = train_and_export(tmp_path, *settings, "train.learning_rate=0.001")
    weights = load_file(head / "head.safetensors")
    assert weights["weight"].shape == (5 + 14,)

    def scores_with(kept):
        save_file(weights | {"weight": weights["weight"] * kept}, head / "head.safetensors")
        return use(head, *settings).search(tmp_path / "1.mp4", "red").rounds[0].scores

    of_index = np.arange(19) < 5
    assert len({scores_with(of_index), scores_with(~of_index), scores_with(True)}) == 3


def test_an_adapter_is_trained_exported_and_applied(settings, tmp_path):
    settings += [
        f"detector.model={random_owl(tmp_path / 'owl')}",
        "data.features=detector",
        "train.lora_rank=2",
        "train.lora_learning_rate=0.005",
    ]
    head = train_and_export(tmp_path, *settings, "train.learning_rate=0.5", "train.loss=paper")
    weights = load_head(head).weights
    assert all(weight.any() for name, weight in weights.items() if name.startswith(ADAPTER_PREFIX))
    adapted = use(head, *settings).search(tmp_path / "1.mp4", "red")
    config = json.loads((head / "config.json").read_text())
    config["head"]["lora_rank"] = 0
    (head / "config.json").write_text(json.dumps(config))
    assert use(head, *settings).search(tmp_path / "1.mp4", "red").rounds[0].scores != adapted.rounds[0].scores


def test_captions_of_whole_clips_are_validated_by_their_quiz(settings, tmp_path):
    for colour in VIVID:
        coloured(tmp_path / f"{colour}.mp4", 6, [(colour, 0, 6)])
    rows = [f"{colour}.mp4,the {colour}" for colour in VIVID]
    (captions := tmp_path / "captions.csv").write_text("\n".join(["video,caption", *rows]))
    train(*settings, f"data.source={captions}", "data.validation_share=0.3", "train.steps=1")
    with (tmp_path / "run/metrics.csv").open() as file:
        assert {row["value"] for row in csv.DictReader(file) if row["name"] == "validation/accuracy"} == {
            "100.0"
        }
