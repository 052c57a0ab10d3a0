from types import SimpleNamespace

import numpy as np
import pytest

from vidloci.models import Box
from vidloci.palace.build import Sampling
from vidloci.palace.build._hands import (
    Contact,
    find_tracklets,
    is_first_person,
    people_contacts,
    wearer_contacts,
    word_chances,
)
from vidloci.palace.build._interactions import verb_in
from vidloci.palace.build._objects import Gallery, Track, describe_things, follow, relation

LEFT, RIGHT = Box("hand", 0.1, (0.1, 0.7, 0.3, 1)), Box("hand", 0.2, (0.7, 0.7, 0.9, 1))
STANDING = [Box("person", 0.9, (0.3, 0.1, 0.6, 0.9)), Box("hand", 0.1, (0.5, 0.5, 0.58, 0.58))]


def test_a_track_survives_a_missed_frame_and_a_wrong_name():
    def cup(frame, name="cup"):
        return [Box(name, 0.1, (0.1 + frame / 50, 0.4, 0.3 + frame / 50, 0.6))]

    (track,) = follow([cup(0), cup(1, "bowl"), [], cup(3), cup(4), [Box("cat", 0.9, (0.8, 0, 1, 0.2))]])
    assert (track.name, list(track.boxes)) == ("cup", [0, 1, 3, 4])


def test_a_thing_keeps_its_id_unless_it_looks_different_or_is_seen_twice_at_once():
    red, blue = np.eye(2)
    known = Gallery()
    views = [(red, {0, 1}), (blue, {5}), (red, {9}), (red, {9, 10})]
    assert [known.identify("cup", *view) for view in views] == ["cup 1", "cup 2", "cup 1", "cup 3"]


@pytest.mark.parametrize(
    ("other", "name", "expected"),
    [
        ((0.2, 0.5, 0.45, 0.7), "book", "right of"),
        ((0.65, 0.5, 0.8, 0.7), "book", "left of"),
        ((0, 0.5, 0.1, 0.7), "book", None),
        ((0.1, 0.4, 0.9, 1), "table", "on"),
        ((0.1, 0.4, 0.9, 1), "window", None),
    ],
)
def test_where_the_key_is(other, name, expected):
    assert relation((0.5, 0.55, 0.6, 0.65), other, name) == expected


def test_a_carried_thing_is_seen_in_each_zone_beside_what_is_there():
    cup = Track("cup", dict.fromkeys(range(5, 27), Box("cup", 0.9, (0.5, 0.5, 0.6, 0.6))))
    sponge = Track("sponge", dict.fromkeys(range(20), Box("sponge", 0.9, (0.3, 0.5, 0.45, 0.6))))
    recording = Sampling(SimpleNamespace(frames=SimpleNamespace(duration_s=30)), 1, np.arange(30) + 0.5)
    things = describe_things({sponge: "s", cup: "c"}, recording, lambda n, _: "sink" if n < 20 else "stove")
    assert [(e.zone, e.start_s, e.end_s, len(e.relations)) for e in things["c"].sightings] == [
        ("sink", 5, 20, 1),
        ("stove", 20, 27, 0),
    ]


def test_a_wearers_hands_have_sides_and_other_peoples_are_not_theirs():
    frames = [[RIGHT, LEFT], [LEFT], [*STANDING, RIGHT], STANDING]
    assert [(c.frame, c.side) for c in wearer_contacts(frames, 4 / 3)] == [
        (0, "left"),
        (0, "right"),
        (1, "left"),
        (2, "right"),
    ]
    assert is_first_person(frames)


def test_in_third_person_video_people_are_the_subjects():
    frames = [STANDING] * 3
    contact, *_ = people_contacts(frames, {follow(frames)[0]: "person 1"}, 1)
    assert not is_first_person(frames)
    assert (contact.subject, contact.side, contact.crop) == ("person 1", None, (0.3, 0.3, 0.78, 0.78))


def test_tracklets_follow_each_hand_through_a_slip_and_the_detector_breaks_ties():
    words, times_s = ["knife", "apple", "pear", "cup", "table"], np.arange(20.0)
    contacts = [
        Contact(frame, "hands", side, (0, 0, 1, 1), frozenset(["apple"] * (side == "left" and frame < 10)))
        for frame in range(20)
        for side in ("left", "right")
    ]
    logits = np.zeros((20, 2, 5))
    logits[:10, 1, 0] = logits[:10, 0, 1:3] = logits[10:, :, 3] = logits[:, :, 4] = 20
    logits[4, 1, 0] = 0
    chances = word_chances(contacts, times_s, logits.reshape(40, 5), words)
    tracklets = find_tracklets(contacts, times_s, chances, np.zeros((40, 1)), words)
    assert len(tracklets) <= 14 * 20 / 60
    tracklets = [each for each in tracklets if each.confidence > 0.5]
    assert {(each.name, each.side, each.frames[0], each.frames[-1]) for each in tracklets} == {
        ("knife", "right", 0, 9),
        ("apple", "left", 0, 9),
        ("cup", "both", 10, 19),
    }


@pytest.mark.parametrize(
    ("caption", "thing", "verb"),
    [
        ("holding a jar and stirring the soup", "soup", "stirring"),
        ("holding a jar and stirring the soup", "jar", "holding"),
        ("slicing on a cutting board with a knife", "knife", "slicing"),
        ("using their hands to cut an apple", "apple", "cutting"),
        ("using his hands to wipe a plate", "plate", "wiping"),
        ("near something", "cup", "handling"),
        (None, "cup", "handling"),
    ],
)
def test_the_verb_comes_from_the_caption(caption, thing, verb):
    assert verb_in(caption, thing) == verb
