import json
import re
import runpy
import subprocess
import sys

import numpy as np
import pytest

import vidloci
from vidloci.core import EncoderConfig, shipped
from vidloci.engine import Pipeline
from vidloci.models import Encoder, photograph
from vidloci.models._shipped_texts import shipped_vectors
from vidloci.video import write_video

pytestmark = pytest.mark.pretrained
SHOTS = ["brick", "coffee", "grass", "astronaut", "gravel", "cat", "rocket", "coins"]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("photographs") / "shots.mp4"
    write_video(path, (np.asarray(photograph(name)) for name in SHOTS for _ in range(4)), 1, (512, 384))
    return path


def shot(found):
    return SHOTS[int(found.frames[0].time_s // 4)]


def test_the_defaults_find_answer_and_doubt(video):
    engine = vidloci.Engine(vidloci.load_config("reader.max_side=448"))  # which spares converting the reader
    present, absent = (
        engine.search(video, "a cup of coffee on a saucer"),
        engine.search(video, "a man skiing"),
    )
    assert shot(present) == "coffee"
    assert absent.confidence < 0.5 < present.confidence
    answer = engine.ask(video, "What colour is the astronaut's suit?", ["Green", "Orange", "Purple"])
    assert (answer.answer, {int(time_s // 4) for time_s in answer.shown}) == ("Orange", {3})


def test_the_default_search_uses_the_shipped_head_without_torch_and_reads_other_languages(video):
    vidloci.Engine().index(video)  # the one conversion does need torch
    words = [sys.executable, "-X", "importtime", "-m", "vidloci", "search", video, "Eine Rakete", "--json"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert ("openvino" in imported, "torch" in imported) == (True, False)
    found = json.loads(done.stdout)
    first = found["moments"][0]
    assert (first["start_s"], first["end_s"]) == pytest.approx((24, 28), abs=1.5)
    assert found["confidence"] > 0.4


def test_a_folder_doubts_what_it_lacks_in_words_and_in_a_photograph(video, tmp_path):
    for name in ("coffee", "cat", "brick"):
        write_video(tmp_path / f"{name}.mp4", [np.asarray(photograph(name))] * 2, 1, (512, 384))
    engine = vidloci.Engine(vidloci.load_config("search.rounds=0", "tracks.text=never"))
    alone, among = (engine.search(place, "a cup of coffee") for place in (tmp_path / "coffee.mp4", tmp_path))
    assert 0.5 < among.confidence < alone.confidence
    assert engine.search(tmp_path, "a birthday cake").is_doubtful
    assert [engine.search(tmp_path, like=f"{video}@{time_s}").is_doubtful for time_s in (5, 25)] == [
        False,
        True,
    ]


def test_the_fixed_texts_are_shipped_as_the_encoder_embeds_them(pytestconfig):
    encoder = Encoder(EncoderConfig(), "cpu")
    vectors = shipped_vectors(encoder.model)
    lists = runpy.run_path(str(pytestconfig.rootpath / "data_prep/embed_texts.py"))["LISTS"]
    assert vectors.keys() == {text for texts in lists.values() for text in texts}
    sample = sorted(vectors)[::300]
    cosines = np.vecdot(encoder.embed_vocabulary(sample), np.stack(list(encoder.embed_texts(sample))))
    assert cosines.min() > 0.98
    assert shipped_vectors("google/siglip-base-patch16-224") == {}


def test_a_head_brings_its_encoder_and_siglip_keeps_its_own(video):
    brought = Pipeline(vidloci.load_config(f"search.checkpoint={shipped('checkpoints') / 'tstar'}"))
    assert brought.config.encoder.model == "google/siglip-base-patch16-224"
    named = Pipeline(vidloci.load_config(f"encoder.model={brought.config.encoder.model}"))
    assert named.searcher.scorer.version == brought.searcher.scorer.version
    assert named.searcher.scorer.version != Pipeline(vidloci.Config()).searcher.scorer.version


def test_download_fetches_the_encoder_that_a_head_brings(monkeypatch):
    monkeypatch.setattr("vidloci.models._models.download", lambda names: {})
    names = vidloci.download_models(
        vidloci.load_config(f"search.checkpoint={shipped('checkpoints') / 'tstar'}")
    )
    assert [name for name in names if "siglip" in name] == ["google/siglip-base-patch16-224"]


def test_the_demo_learns_by_reward_where_its_control_does_not(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, output, errors = command("demo")
    assert status == 0, errors
    learned, control = re.findall(r"The score on 12 held-out questions .*", output)
    assert (learned.endswith("a gain"), control.endswith("a gain")) == (True, False)
    assert re.search(r"^An astronaut\nEvidence.*The truth: An astronaut", output, re.M | re.S)
    assert command("export", "runs/demo", "my-head")[0] == 0
    assert (tmp_path / "my-head/head.safetensors").is_file()


def test_the_detector_verifies_its_target_and_stops(video):
    config = vidloci.load_config("search.method=tstar", "grounding=text", "search.grid=3")
    found = vidloci.Engine(config).search(video, "Where is the cat?")
    assert shot(found) == "cat"
    assert len(found.rounds) == 1
    assert found.rounds[0].verified[0][0] == found.frames[0].time_s
