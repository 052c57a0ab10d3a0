"""What the small captioner said is read, and claimed only where the encoder sees the same."""

from types import SimpleNamespace

import numpy as np
import pytest

from vidloci.core import PalaceConfig
from vidloci.palace.build import SMOOTHING, FramePairs, thing_words
from vidloci.palace.build._action_head import Chances
from vidloci.palace.build._agreement import Agreement
from vidloci.palace.build._place_names import _agreed
from vidloci.palace.build._small_captions import Caption, things_in, verb_in

WORDS = ["bowl", "sponge", "cloth"]
AXES = [*WORDS, "ukulele", "hand", "kitchen", "sink", "stove", "photo", "still"]


class WordEncoder:
    """A text or a picture is the sum of the axes that it mentions."""

    inputs = SimpleNamespace(logit_scale=10)

    def embed_vocabulary(self, texts):
        vectors = np.array([[axis in text for axis in AXES] for text in texts], "f") + 1e-3
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def claims(pictures, captions, usual=None, zones=None):
    """`usual` is the thing that the head is sure of, whatever it sees."""

    def chances(context, things, verbs, rooms):
        rows = np.ones((len(pictures), 1))
        return Chances(
            rows * [word == usual for word in things.words],
            rows * [word == "washing" for word in verbs.words],
        )

    frames = np.arange(len(pictures)) * 4
    views = WordEncoder().embed_vocabulary(pictures)[:, None].repeat(2, 1)
    head = SimpleNamespace(smoothing=SMOOTHING, chances=chances)
    agreement = Agreement(
        "hands", FramePairs(frames, frames + 1.0, views), captions, WORDS, head, WordEncoder(), PalaceConfig()
    )
    zones = np.zeros(4 * len(pictures), int) if zones is None else zones
    return [(each.verb, each.thing, each.first, each.last) for each in agreement.segments(zones)]


@pytest.mark.parametrize(
    ("caption", "things", "verb"),
    [
        ("using a yellow sponge to scrub the sink", ("sponge",), "washing"),
        ("stirring the food in a frying pan with a wooden spoon", ("frying pan", "wooden spoon"), "stirring"),
        ("using a tool to cut a piece of brie", ("brie",), "cutting"),
        ("using a small", (), "using"),
        ("", (), None),
    ],
)
def test_a_caption_is_read(caption, things, verb):
    assert (things_in(caption, thing_words(None)), verb_in(caption)) == (things, verb)


def test_a_thing_is_claimed_while_it_is_in_hand_and_not_while_it_lies_there():
    pictures = ["hand bowl"] * 3 + ["still bowl"] * 3
    assert claims(pictures, [Caption(4, ("bowl",), "stirring"), Caption(16, ("bowl",), None)]) == [
        ("handling", "bowl", 0, 10)
    ]


def test_a_name_need_not_be_in_the_list_and_a_verb_needs_both_witnesses():
    once = [Caption(0, ("ukulele",), "washing")]
    assert claims(["hand ukulele"] * 2, once) == []
    assert claims(["hand ukulele"] * 2, [*once, Caption(4, ("ukulele",), None)]) == [
        ("washing", "ukulele", 0, 6)
    ]


def test_what_is_usual_at_a_sink_is_not_claimed_against_the_picture():
    assert claims(["hand cloth"] * 3, [Caption(4, ("sponge",), "washing")], usual="sponge") == []
    assert claims(["hand sponge"] * 3, [Caption(4, (), "washing")], usual="sponge") == []


@pytest.mark.parametrize(
    ("said", "view", "name"),
    [
        ("kitchen sink", "sink", "sink"),
        ("sink", "stove", None),
        ("ukulele", "ukulele", "ukulele"),
        ("", "sink", None),
    ],
)
def test_a_zone_is_named_only_if_the_encoder_puts_that_name_first(said, view, name):
    assert _agreed(said, WordEncoder().embed_vocabulary([view])[0], "zone", WordEncoder()) == name


def test_a_claim_ends_with_its_visit():
    found = claims(["hand bowl"] * 4, [Caption(0, ("bowl",), None)], zones=np.repeat([0, 1], [6, 10]))
    assert [each[2:] for each in found] == [(0, 5), (8, 14)]
