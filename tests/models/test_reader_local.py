from types import SimpleNamespace

import numpy as np
import pytest

from vidloci import Frame, Query, VidlociError, load_config
from vidloci.core import Cost, pick_precision
from vidloci.models import open_reader, photograph
from vidloci.models._reader_local import LocalReader
from vidloci.planning import plan_by_rules
from vidloci.qa import question_text
from vidloci.search._cells import tile
from vidloci.search._scorers import AttentionScorer
from vidloci.search.tstar import ground

pytestmark = pytest.mark.pretrained
OPTIONS = ["A rocket", "A cat", "A cup of coffee"]


@pytest.fixture(scope="module")
def reader():
    return open_reader(load_config(f"reader.precision={pick_precision('cpu')}").reader, "cpu")  # in torch


def picture(name):
    return np.asarray(photograph(name).resize((384, 384)))


def test_the_choice_follows_the_picture(reader):
    text = question_text("What is this <image>?", OPTIONS)
    assert [reader.choose([picture(name), text], OPTIONS).choice for name in ("cat", "coffee")] == [1, 2]


def test_cached_features_and_a_shared_prefix_change_nothing(reader, monkeypatch):
    prompt = [picture("cat"), question_text("What might be nearby?", OPTIONS)]
    reader.choose([prompt[0], "Another question"], OPTIONS)
    quick = reader.choose(prompt, OPTIONS).probabilities
    monkeypatch.setattr(reader, "_next_logits", lambda inputs: reader._model(**inputs).logits[:, -1])
    assert quick == pytest.approx(reader.choose(prompt, OPTIONS).probabilities, abs=0.04)


def test_answers_that_share_a_pass_are_as_likely_as_alone_and_follow_the_picture(reader):
    prompt, answers = (
        [picture("cat"), "Describe the video."],
        ["a rocket lifts off", "a cat looks at you", "cats"],
    )
    together = reader.likelihoods(prompt, answers)
    assert together == pytest.approx(LocalReader.likelihoods(reader, prompt, answers), abs=0.15)
    assert together[1] > together[0] + 0.3


def test_it_writes_about_what_it_sees(reader):
    assert "cat" in reader.write([picture("cat"), "Which animal is this?"], 12).text.lower()


def test_grounding_works_with_a_model_that_ignores_formats(reader):
    question = "What colour is the spoon beside the cup?"
    video = SimpleNamespace(spread=range, stream=lambda *_: [Frame(0, picture("cat"))])
    models = SimpleNamespace(config=load_config(), open=lambda _: reader)
    query = ground(plan_by_rules(question).literal, question, video, models, Cost())
    assert {"spoon", "cup"} & {word for target in query.targets for word in target.split()}
    assert not any("cat" in target for target in query.targets)


def test_attention_finds_the_cell(reader):
    grid = tile([picture(name) for name in ("rocket", "coffee", "cat", "astronaut")])
    cells, models = SimpleNamespace(grid=grid, side=2, times_s=range(4)), SimpleNamespace(reader=reader)
    assert AttentionScorer(load_config(), models).score(Query("cat", ("cat",)), cells).argmax() == 2
    with pytest.raises(VidlociError, match=r"search\.attention_layer=99"):
        AttentionScorer(load_config("search.attention_layer=99"), models).score(Query("cat", ("cat",)), cells)
