import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from support.datasets import colour_questions, miniature_nextqa
from support.server import completion, pictures_of
from support.tiny_models import random_clip, random_owl, random_yolo_world

import vidloci
from vidloci.data import read_shard
from vidloci.search._head import ADAPTER_PREFIX, load_head
from vidloci.training._checkpoint import read_checkpoint
from vidloci.training._module import HeadModule

SCRIPT = Path(__file__).parents[2] / "train/tstar.py"


@pytest.fixture
def settings(tiny, server, tmp_path):
    data = [f"data.source={colour_questions(tmp_path, (2, 6, 3))}", f"train.out={tmp_path / 'run'}"]
    return [
        *tiny,
        *server.settings,
        *data,
        "search.rounds=1",
        "train.steps=6",
        "train.batch_size=4",
        "train.loss=paper",
    ]


def train_and_export(folder, *settings, file=None):
    config = vidloci.load_config(*settings, file=file)
    return vidloci.export_checkpoint(vidloci.train_tstar(config), folder / "head")


def use(head, *settings, file=None):
    return vidloci.Engine(
        vidloci.load_config(*settings, "search.scorer=trained", f"search.checkpoint={head}", file=file)
    )


@pytest.mark.parametrize("hidden", [0, 4])
def test_the_exported_head_scores_as_the_trained_one(settings, tmp_path, hidden):
    config = vidloci.load_config(*settings, f"train.hidden={hidden}")
    checkpoint = vidloci.train_tstar(config)
    samples = list(read_shard(tmp_path / "run/shards/train-000000.tar"))
    module = HeadModule(samples, None, config.train, 0)
    module.load_state_dict(torch.load(checkpoint, weights_only=True)["state_dict"])
    head = load_head(vidloci.export_checkpoint(tmp_path / "run", tmp_path / "head"))
    features, (slope, offset) = samples[0].features[0], head.calibration
    trained = module(torch.from_numpy(features)).detach().numpy()
    assert all(
        np.array_equal(weight, head.weights[name]) for name, weight in module.exported_weights().items()
    )
    assert head.logits(features) == pytest.approx(slope * trained + offset, abs=1e-4)
    assert trained != pytest.approx(features[:, 0], abs=1e-3)


def test_a_head_is_validated_logged_described_and_used(settings, tmp_path):
    head = train_and_export(tmp_path, *settings)
    assert json.loads((head / "config.json").read_text())["training"]["validation"]["hit@8"] == 100
    assert list((tmp_path / "run/wandb").glob("offline-run-*/*.wandb"))
    card = (head / "README.md").read_text()
    assert "train.steps=6" in card
    assert str(tmp_path.parent) not in card + (head / "config.json").read_text()
    metrics = use(head, *settings, "search.k=1").evaluate(tmp_path / "questions.jsonl", tmp_path / "eval")
    assert metrics["accuracy"] == 100
    with pytest.raises(vidloci.VidlociError, match=r"trained on other features \(encoder\.model"):
        use(head, *settings, f"encoder.model={random_clip(tmp_path / 'clip')}").search(
            tmp_path / "0.mp4", "red"
        )
    with pytest.raises(vidloci.VidlociError, match=r"different train\.loss"):
        vidloci.train_tstar(vidloci.load_config(*settings, "train.loss=group", "train.steps=9"))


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
        vidloci.export_checkpoint(vidloci.train_tstar(vidloci.load_config(*settings)), tmp_path)


@pytest.mark.skipif(os.name == "nt", reason="needs process groups")
def test_the_same_command_resumes_after_a_kill(settings, server, tmp_path):
    command = [sys.executable, SCRIPT, *settings, "train.save_every=2"]
    checkpoint = tmp_path / "run/last.ckpt"
    with subprocess.Popen([*command, "train.steps=100000"], start_new_session=True) as first:
        while not checkpoint.exists():
            assert first.poll() is None
            time.sleep(0.05)
        os.killpg(first.pid, signal.SIGKILL)
    step = read_checkpoint(checkpoint).step
    second = subprocess.run([*command, f"train.steps={step + 3}"], capture_output=True, text=True, check=True)
    assert f"Resuming from step {step}" in second.stderr
    assert second.stdout.strip() == str(checkpoint)
    saved = torch.load(checkpoint, weights_only=True)
    assert saved["global_step"] == saved["optimizer_states"][0]["state"][0]["step"] == step + 3


def test_two_processes_finish_on_uneven_shards_and_count_each_question_once(settings, tmp_path):
    done = subprocess.run(
        [sys.executable, SCRIPT, *settings, "train.devices=2"], timeout=300, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    sizes = {len(list(read_shard(path))) for path in tmp_path.glob("run/shards/*.tar")}
    trained = read_checkpoint(tmp_path / "run/last.ckpt")
    assert len(sizes) == 2
    assert (trained.step, trained.validation["metrics"]["questions"]) == (6, 11 - sum(sizes))
    assert trained.weights["weight"].any()


def test_the_papers_recipe_runs_from_nextqa_to_a_search(server, tmp_path):
    seeing = server.reply
    server.reply = lambda request: seeing(request) if pictures_of(request) else completion("a screen")
    settings = [*server.settings, *random_yolo_world(tmp_path), f"data.source={miniature_nextqa(tmp_path)}"]
    settings += [f"train.out={tmp_path / 'run'}", "train.steps=3", "train.picks=2", "device=cpu"]
    head = train_and_export(tmp_path, *settings, file="tstar_nextqa")
    assert load_head(head).weights["weight"].any()
    assert "accuracy" in json.loads((head / "config.json").read_text())["training"]["validation"]
    video = next(tmp_path.glob("NExTVideo/*/*.mp4"))
    found = use(head, *settings, "search.grid=2", file="tstar_nextqa").search(video, "the red screen")
    assert (len(found.rounds), len(found.frames)) == (3, 8)


def test_a_head_can_read_the_index_and_the_detector_together(settings, tmp_path):
    settings += [f"detector.model={random_owl(tmp_path / 'owl')}", "data.features=both"]
    head = train_and_export(tmp_path, *settings)
    assert load_head(head).weights["weight"].shape == (5 + 1 + 32,)
    assert use(head, *settings).evaluate(tmp_path / "questions.jsonl", tmp_path / "eval")["hit@8"] == 100


def test_an_adapter_is_trained_exported_and_applied(settings, tmp_path):
    settings += [
        f"detector.model={random_owl(tmp_path / 'owl')}",
        "data.features=detector",
        "train.lora_rank=2",
    ]
    head = train_and_export(tmp_path, *settings, "train.learning_rate=0.5")
    weights = load_head(head).weights
    assert all(weight.any() for name, weight in weights.items() if name.startswith(ADAPTER_PREFIX))
    adapted = use(head, *settings).search(tmp_path / "1.mp4", "red")
    config = json.loads((head / "config.json").read_text())
    config["head"]["lora_rank"] = 0
    (head / "config.json").write_text(json.dumps(config))
    assert use(head, *settings).search(tmp_path / "1.mp4", "red").rounds[0].scores != adapted.rounds[0].scores
