import numpy as np
import pytest
from support.walks import FPS, STOPS, walk

from vidloci.core import PalaceConfig
from vidloci.data import Trajectory
from vidloci.palace.build import cluster, same_place_of, settle, stays_in
from vidloci.palace.build._place_names import with_namesakes_joined
from vidloci.palace.build.layer2_zones import _cluster_online
from vidloci.palace.build.layer3_rooms import Layout, group_rooms

REACH = PalaceConfig().tuning.reach
VISITS = np.repeat([0, 1, 2, 1, 0], 10 * FPS)


def features(labels, likeness=0.0, noise=0.3):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(labels.max() + 1, 64))[labels] + likeness * rng.normal(size=64)
    vectors += noise * rng.normal(size=vectors.shape)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def poses(stops=STOPS, seed=None):
    times_s, positions, rotations = walk(stops, seed)
    return Trajectory(times_s, positions, rotations.as_matrix())


def zones(vectors, trajectory=None, stays=None, **settings):
    config = PalaceConfig(**settings)
    groups = cluster(vectors, np.arange(len(vectors)) / FPS, same_place_of(config, None))
    stays = np.arange(len(vectors)) if stays is None else stays
    return settle(groups, vectors, stays, trajectory, config).tolist()


def by_the_paper(vectors, positions=None):
    positions = np.full((len(vectors), 3), np.nan) if positions is None else positions
    return _cluster_online(vectors, positions, PalaceConfig.similarity, PalaceConfig.distance).tolist()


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


def test_a_fridge_is_one_zone_open_or_shut():
    shut, opened, sink = 0, 1, 2
    looks = features(np.repeat([shut, opened, shut, sink, opened], 40))
    assert len(set(zones(looks))) == 3
    assert zones(looks, stays=np.repeat([0, 0, 0, 1, 2], 40)) == np.repeat([0, 0, 0, 1, 0], 40).tolist()


def views(lefts, held=False, stamp=False):
    """A camera pans over a wall of random blocks."""
    rng = np.random.default_rng(0)
    wall, box, clock = (
        rng.integers(256, size=(*size, 1), dtype=np.uint8).repeat(8, 0).repeat(8, 1).repeat(3, 2)
        for size in ((30, 400), (18, 24), (2, 36))
    )
    for number, left in enumerate(lefts):
        picture = wall[:, left : left + 320].copy()
        if held:
            picture[96:, 66:258] = box if number % 2 else 0
        if stamp:
            picture = np.full_like(picture, 40 * number)
            picture[24:40, 16:304] = clock
        yield picture


def test_the_camera_stays_while_the_head_sways_or_a_box_is_held_up():
    assert stays_in(views([100, 130, 90, 120, 900, 930, 910], held=True)).tolist() == [0, 0, 0, 0, 1, 1, 1]


def test_a_slow_walk_is_travel_and_a_clock_on_the_picture_is_no_background():
    assert stays_in(views(range(0, 1200, 50)))[-1] >= 4
    assert stays_in(views([0] * 4, stamp=True)).tolist() == [0, 1, 2, 3]


def test_neighbours_of_one_name_are_one_zone_unless_a_room_has_many_such():
    labels = np.array([0, 1, 2, 3, 4, 5, 6])
    joined, names = with_namesakes_joined(labels, ["sink", "sink", "counter", "counter", None, None, "sink"])
    assert (joined.tolist(), names) == (
        [0, 0, 1, 2, 3, 4, 5],
        ["sink", "counter", "counter", None, None, "sink"],
    )


def test_poses_part_places_that_look_alike():
    alike = features(np.repeat([0, 1, 0, 1, 0], 10 * FPS))
    assert zones(alike, poses(seed=3)) == VISITS.tolist()


def test_the_papers_clustering_uses_its_two_thresholds():
    assert by_the_paper(features(VISITS)) == VISITS.tolist()
    alike = features(VISITS, likeness=2.5)
    assert set(by_the_paper(alike)) == {0}
    assert by_the_paper(alike, poses().positions) == VISITS.tolist()


def test_the_ablation_has_as_many_parts_split_by_time():
    assert zones(features(VISITS), zones="time") == (np.arange(200) * 3 // 200).tolist()


@pytest.mark.parametrize("seed", [None, *range(8)])
def test_directions_and_distances_ignore_the_world_frame(seed):
    layout = Layout(VISITS, poses(seed=seed), REACH)
    assert [(e.origin, e.to, e.direction, e.distance) for e in layout.edges("abc")] == [
        ("a", "b", "right", "far"),
        ("b", "a", "left", "far"),
        ("b", "c", "in front", "very far"),
        ("c", "b", "behind", "very far"),
    ]
    assert (
        layout.position(2)
        == Layout(VISITS, poses(), REACH).position(2)
        == pytest.approx((4 / 7.2, 6 / 7.2), abs=0.06)
    )


def test_turning_on_the_spot_gives_directions_too():
    layout = Layout(np.repeat([0, 1], 10 * FPS), poses([(1, 1, 0), (1, 1, 60)], seed=2), REACH)
    assert [edge.direction for edge in layout.edges("ab")] == ["right", "left"]


def test_without_poses_geometry_is_unknown():
    layout = Layout(VISITS, None, REACH)
    assert {(edge.direction, edge.distance) for edge in layout.edges("abc")} == {(None, None)}
    assert layout.position(0) is None


def test_rooms_join_alike_neighbours_only():
    kitchen, nearly_kitchen, hall = [9, 0, 5], [7, 0, 8], [0, 9, 0]
    logits = np.array([kitchen, nearly_kitchen, hall, kitchen], float)
    assert group_rooms(logits, np.arange(4).repeat(5), np.full(4, 20)).tolist() == [0, 0, 1, 2]


def test_a_glance_through_a_door_is_no_room():
    logits = np.array([[9, 0], [0, 9]], float)
    assert group_rooms(logits, np.array([0, 1, 0]), np.array([60, 2])).tolist() == [0, 0]


def test_neighbours_of_no_clear_kind_are_one_room():
    logits = np.kron(np.eye(2), np.full(3, 9.0))
    assert group_rooms(logits, np.array([0, 1]), np.array([60, 60])).tolist() == [0, 0]
