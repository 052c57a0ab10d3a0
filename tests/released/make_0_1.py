"""Store one of everything that vidloci 0.1.0 writes. README.md says how to run this.

It uses that release's private modules and test support, so it runs with no other.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import torch
import transformers
from support.datasets import colour_questions
from support.server import Server, completion, pictures_of, see_colours, text_of
from support.tiny_models import colour_siglip
from support.videos import COLOURS, colour_of, coloured
from vidloci.annotate._annotations import Annotations
from vidloci.models._object_finder import Box

import vidloci
from vidloci.models._models import Models

CONFIG = """\
device: cpu
encoder: {model: models/siglip, backend: torch, precision: float32}
search: {k: 2, rounds: 1, grid: 2}
palace: {place_model: models/dino, vocabulary: words.txt, step_s: 2}
reader: {backend: openai, model: colours, max_side: 64, extra_body: {seed: 7}}
llm: {max_tokens: 32}
train: {steps: 4, batch_size: 2, loss: paper, wandb: disabled}
"""


class HandAtRed:
    """Stands in for a detector, whose tiny version finds nothing real."""

    def find(self, picture):
        return [Box("hand", 0.1, (0.7, 0.6, 0.9, 1))] if colour_of(picture) == "red" else []


def mistake_purple(request):
    return completion("A") if "purple" in text_of(request) else see_colours(request)


def make_inputs():
    colour_siglip(Path("models/siglip"))
    torch.manual_seed(0)
    dino = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=32, patch_size=4
    )
    transformers.Dinov2Model(dino).save_pretrained("models/dino")
    transformers.BitImageProcessor().save_pretrained("models/dino")
    colour_questions(Path(), (2, 2))
    Path("walks").mkdir()
    coloured("walks/home.mp4", 30, [("red", 0, 10), ("green", 10, 20), ("red", 20, 30)])
    coloured("walks/away.mp4", 40, [("yellow", 0, 20), ("blue", 20, 40)])
    Path("words.txt").write_text("\n".join(COLOURS) + "\n")
    Path("config.yaml").write_text(CONFIG)


def annotate(config):
    annotations = Annotations(Path("questions.jsonl"), Path("questions.annotated.jsonl"), config.data)
    for number, edit in enumerate([{"keyframes_s": [7.0, 30.0]}, {"unanswerable": "Too dark"}]):
        shown = json.loads(json.dumps(annotations.describe(number)))  # as the page receives it
        annotations.save(number, shown | edit | {"reviewed": True})


def make_paths_relative(checkpoint):
    """Lightning notes where it saved a checkpoint as an absolute path."""
    content = torch.load(checkpoint, weights_only=True)
    for state in content["callbacks"].values():
        for key, value in state.items():
            if isinstance(value, str) and Path(value).is_absolute():
                state[key] = os.path.relpath(value)
    torch.save(content, checkpoint)


def make_outputs(server):
    def settings(*overrides):
        return vidloci.load_config(*server.settings, *overrides, file="config.yaml")

    annotate(settings())
    server.reply = mistake_purple
    vidloci.Engine(settings("search.scorer=similarity")).evaluate("questions.jsonl", "run")

    server.reply = see_colours
    head = settings("data.source=questions.jsonl", "data.shards=shards/tstar", "train.out=trained/tstar")
    make_paths_relative(vidloci.train_tstar(head))
    vidloci.export_checkpoint("trained/tstar", "exports/head")
    found = vidloci.Engine(settings("search.checkpoint=exports/head")).search("0.mp4", "the yellow screen")
    print("The head finds", json.dumps(found.to_json()["frames"]))

    zones = settings("data.source=walks", "data.shards=shards/zones", "train.out=trained/zones")
    make_paths_relative(vidloci.train_zones(zones))
    vidloci.export_checkpoint("trained/zones", "exports/projection")

    Models.object_finder = lambda *_: HandAtRed()
    server.reply = lambda request: completion(
        f"The person is painting {colour_of(pictures_of(request)[0])}. Yes."
    )
    palace = vidloci.Engine(settings("palace.checkpoint=exports/projection")).map("walks/home.mp4")
    palace.with_sighting("keys", 14.0).save("palace.json")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir()
    os.chdir(folder)
    with tempfile.TemporaryDirectory() as cache, Server() as server:
        os.environ["VIDLOCI_CACHE"] = cache
        make_inputs()
        make_outputs(server)
    Path("run/.lock").unlink(missing_ok=True)
    for logs in Path("trained").glob("*/wandb"):
        shutil.rmtree(logs)
