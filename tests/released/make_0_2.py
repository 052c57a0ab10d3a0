"""Store one of each format that vidloci 0.2.0 added or changed. README.md says how to run this.

It uses that release's private modules and test support, so it runs with no other.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import torch
from support.server import Server, completion, pictures_of
from support.tiny_models import random_owl
from support.videos import colour_of
from support.web import App

import vidloci
from vidloci.core import save_reader

CONFIG = """\
device: cpu
encoder: {model: models/siglip, backend: torch, precision: float32}
search: {k: 2, rounds: 1, grid: 2}
tracks: {text: never, meaning_model: null}
palace: {place_model: models/dino, vocabulary: words.txt, step_s: 2}
reader: {backend: openai, model: colours, max_side: 64}
train: {steps: 4, batch_size: 2, rank: 4, wandb: disabled}
"""
NARRATIONS = """\
video,start,end,sentence,participant
home.mp4,0,10,wash the red,first
home.mp4,10,20,cut the green,first
away.mp4,0,20,wash the yellow,second
away.mp4,20,40,cut the blue,second
"""
PALACE = "together.palace.json"
TINY = [
    "encoder.model=models/siglip",
    "encoder.backend=torch",
    "search.scorer=similarity",
    "tracks.text=never",
]


def make_paths_relative(checkpoint):
    """Lightning notes where it saved a checkpoint as an absolute path."""
    content = torch.load(checkpoint, weights_only=True)
    for state in content["callbacks"].values():
        for key, value in state.items():
            if isinstance(value, str) and Path(value).is_absolute():
                state[key] = os.path.relpath(value)
    torch.save(content, checkpoint)


def train(settings):
    for task, trainer, source, kind in [
        ("tstar", vidloci.train_tstar, "questions.jsonl", "head"),
        ("zones", vidloci.train_zones, "walks", "projection"),
        ("actions", vidloci.train_actions, "0.2/narrations.csv", "actions"),
    ]:
        shards = "shards/zones" if task == "zones" else f"0.2/shards/{task}"  # that format did not change
        places = [f"data.source={source}", f"data.shards={shards}", f"train.out=0.2/trained/{task}"]
        videos = ["data.videos=walks"] if task == "actions" else []
        make_paths_relative(trainer(settings(*places, *videos)))
        vidloci.export_checkpoint(f"0.2/trained/{task}", f"0.2/exports/{kind}")


def correct_a_palace(settings):
    """Map the folder, and make three corrections in the app, which keeps their history."""
    Path("0.2/palaces").mkdir()
    vidloci.Engine(settings()).map_together("walks", out=f"0.2/palaces/{PALACE}")
    with App("walks", TINY, "0.2/palaces") as app:
        for edit in [
            {"action": "rename", "kind": "zone", "key": "z1", "to": "porch"},
            {"action": "rename", "kind": "thing", "key": "red", "to": "tomato"},
            {"action": "delete", "kind": "thing", "key": "blue"},
        ]:
            revision = app.get("palace", palace=PALACE)["revision"]
            edited = app.http.patch("palace", params={"palace": PALACE}, json=edit | {"revision": revision})
            assert edited.is_success, edited.text


def make_outputs(server, scratch):
    def settings(*overrides):
        return vidloci.load_config(*server.settings, *overrides, file="0.2/config.yaml")

    train(settings)
    with_head = vidloci.Engine(settings("search.checkpoint=0.2/exports/head"))
    with_head.evaluate("questions.jsonl", "0.2/run")
    print("The head finds", json.dumps(with_head.search("0.mp4", "the yellow screen").to_json()))

    os.environ["VIDLOCI_SETTINGS"] = "0.2/settings.yaml"
    save_reader("ollama", "reader.timeout_s=300", "search.k=4")

    server.reply = lambda request: completion(f"The person is holding {colour_of(pictures_of(request)[0])}.")
    own = ["palace.actions=0.2/exports/actions", "palace.checkpoint=0.2/exports/projection"]
    detector = f"palace.detector={random_owl(scratch / 'owl')}"
    correct_a_palace(lambda: settings(*own, detector, "palace.describe=false", "palace.view=first_person"))


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    Path("0.2").mkdir()
    Path("0.2/config.yaml").write_text(CONFIG)
    Path("0.2/narrations.csv").write_text(NARRATIONS)
    with tempfile.TemporaryDirectory() as scratch, Server() as server:
        os.environ["VIDLOCI_CACHE"] = scratch
        make_outputs(server, Path(scratch))
    Path("0.2/run/.lock").unlink(missing_ok=True)
    for logs in Path("0.2/trained").glob("*/wandb"):
        shutil.rmtree(logs)
