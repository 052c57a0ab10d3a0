from types import SimpleNamespace

import numpy as np
import pytest

from vidloci.models import Box
from vidloci.palace.build import Sampling
from vidloci.palace.build._hands import Scene, is_first_person, side_holding
from vidloci.palace.build._objects import Gallery, Track, describe_things, follow, follow_looks, relation

LEFT, RIGHT = Box("hand", 0.1, (0.1, 0.7, 0.3, 1)), Box("hand", 0.2, (0.7, 0.7, 0.9, 1))
STANDING = [Box("person", 0.9, (0.3, 0.1, 0.6, 0.9)), Box("hand", 0.1, (0.5, 0.5, 0.58, 0.58))]


def scenes(frames):
    return [Scene(boxes) for boxes in frames]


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


def test_no_track_crosses_the_time_between_two_looks():
    cup = [Box("cup", 0.9, (0.5, 0.5, 0.6, 0.6))]
    assert [list(each.boxes) for each in follow_looks(dict.fromkeys([3, 4, 20, 40, 42], cup))] == [
        [3, 4],
        [40, 42],
    ]


def test_a_wearers_hands_are_nobody_elses():
    assert is_first_person(scenes([[RIGHT, LEFT], [LEFT], [*STANDING, RIGHT], STANDING]))
    assert not is_first_person(scenes([STANDING] * 3))


@pytest.mark.parametrize(
    ("frames", "side"),
    [
        ([[LEFT]], "left"),
        ([[*STANDING, RIGHT]], "right"),
        ([[RIGHT, LEFT, Box("cup", 0.5, (0.2, 0.6, 0.4, 0.8))]], "left"),
        ([[RIGHT, LEFT, Box("cup", 0.5, (0.2, 0.6, 0.8, 0.8))]], "both"),
        ([[RIGHT, LEFT, Box("book", 0.5, (0.2, 0.6, 0.4, 0.8))]], None),
        ([[LEFT], [RIGHT]], None),
    ],
)
def test_a_side_is_given_only_where_the_detector_shows_it(frames, side):
    assert side_holding("cup", scenes(frames)) == side
