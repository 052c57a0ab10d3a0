import numpy as np
import pytest
from support.walks import FPS, STOPS, walk

from vidloci.core import PalaceConfig, TuningConfig
from vidloci.data import Trajectory
from vidloci.palace.build import label_zones
from vidloci.palace.build.layer3_rooms import Layout, group_rooms

TUNING = TuningConfig()
VISITS = np.repeat([0, 1, 2, 1, 0], 10 * FPS)


def features(labels, likeness=0.0, noise=0.3):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(labels.max() + 1, 64))[labels] + likeness * rng.normal(size=64)
    vectors += noise * rng.normal(size=vectors.shape)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def poses(stops=STOPS, seed=None):
    times_s, positions, rotations = walk(stops, seed)
    return Trajectory(times_s, positions, rotations.as_matrix())


def zones(vectors, trajectory=None, **settings):
    return label_zones(vectors, np.arange(len(vectors)) / FPS, trajectory, PalaceConfig(**settings)).tolist()


@pytest.mark.parametrize("likeness", [0, 1, 2])
def test_places_are_told_apart_though_they_are_alike(likeness):
    assert zones(features(VISITS, likeness)) == VISITS.tolist()


def test_views_that_are_alike_enough_are_one_place():
    assert set(zones(features(VISITS, likeness=2.5), same_place=0.7)) == {0}


def test_a_long_video_with_many_places_is_labelled_whole():
    labels = np.tile(np.repeat(np.arange(20), 150), 2)
    assert zones(features(labels)) == labels.tolist()


@pytest.mark.parametrize("frames", [1, 5, 200])
def test_one_place_is_one_zone(frames):
    assert zones(features(np.zeros(frames, int))) == [0] * frames


def test_poses_part_places_that_look_alike():
    alike = features(np.repeat([0, 1, 0, 1, 0], 10 * FPS))
    assert zones(alike, poses(seed=3)) == VISITS.tolist()


def test_the_papers_clustering_uses_its_two_thresholds():
    assert zones(features(VISITS), zones="paper") == VISITS.tolist()
    alike = features(VISITS, likeness=2.5)
    assert set(zones(alike, zones="paper")) == {0}
    assert zones(alike, poses(), zones="paper") == VISITS.tolist()


def test_the_ablation_has_as_many_parts_split_by_time():
    assert zones(features(VISITS), zones="time") == (np.arange(200) * 3 // 200).tolist()


@pytest.mark.parametrize("seed", [None, *range(8)])
def test_directions_and_distances_ignore_the_world_frame(seed):
    layout = Layout(VISITS, poses(seed=seed), TUNING)
    assert [(e.origin, e.to, e.direction, e.distance) for e in layout.edges("abc")] == [
        ("a", "b", "right", "far"),
        ("b", "a", "left", "far"),
        ("b", "c", "in front", "very far"),
        ("c", "b", "behind", "very far"),
    ]
    assert (
        layout.position(2)
        == Layout(VISITS, poses(), TUNING).position(2)
        == pytest.approx((4 / 7.2, 6 / 7.2), abs=0.06)
    )


def test_turning_on_the_spot_gives_directions_too():
    layout = Layout(np.repeat([0, 1], 10 * FPS), poses([(1, 1, 0), (1, 1, 60)], seed=2), TUNING)
    assert [edge.direction for edge in layout.edges("ab")] == ["right", "left"]


def test_without_poses_geometry_is_unknown():
    layout = Layout(VISITS, None, TUNING)
    assert {(edge.direction, edge.distance) for edge in layout.edges("abc")} == {(None, None)}
    assert layout.position(0) is None


def test_rooms_join_alike_neighbours_only():
    kitchen, nearly_kitchen, hall = [9, 0, 5], [7, 0, 8], [0, 9, 0]
    logits = np.array([kitchen, nearly_kitchen, hall, kitchen], float)
    assert group_rooms(logits, np.arange(4).repeat(5), np.full(4, 20), TUNING) == ([0, 0, 1, 2], [0, 1, 0])


def test_a_glance_through_a_door_is_no_room():
    logits = np.array([[9, 0], [0, 9]], float)
    assert group_rooms(logits, np.array([0, 1, 0]), np.array([60, 2]), TUNING) == ([0, 0], [0])


def test_neighbours_of_no_clear_kind_are_one_room():
    logits = np.kron(np.eye(2), np.full(3, 9.0))
    assert group_rooms(logits, np.array([0, 1]), np.array([60, 60]), TUNING) == ([0, 0], [None])
