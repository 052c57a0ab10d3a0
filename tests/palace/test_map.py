import json
from types import SimpleNamespace

import numpy as np
import pytest
from support.datasets import write_lines
from support.server import completion, pictures_of
from support.tiny_models import random_dino
from support.videos import COLOURS, colour_of, coloured, counter
from support.walks import FPS, walk, write_poses

import vidloci
from vidloci.models import Box, Models
from vidloci.palace.build import Sampling

PLACES = [("red", 0, 10), ("green", 10, 20), ("blue", 20, 30), ("green", 30, 40), ("red", 40, 50)]


class HandAtRed:
    """Stands in for a detector, whose tiny version finds nothing real."""

    def find(self, picture):
        return [Box("hand", 0.1, (0.7, 0.6, 0.9, 1))] * (colour_of(picture) == "red")


@pytest.fixture
def video(tmp_path):
    (tmp_path / "videos").mkdir()
    return coloured(tmp_path / "videos/walk.mp4", 50, PLACES, fps=FPS)


@pytest.fixture
def settings(tiny, server, tmp_path, monkeypatch, empty_cache):
    monkeypatch.setattr(Models, "object_finder", lambda *_: HandAtRed())
    server.reply = lambda request: completion(
        f"The person is painting {colour_of(pictures_of(request)[0])}. Yes."
    )
    (tmp_path / "words.txt").write_text("\n".join(COLOURS))
    own = [
        f"palace.place_model={random_dino(tmp_path / 'dino')}",
        f"palace.vocabulary={tmp_path / 'words.txt'}",
    ]
    return [*tiny, *server.settings, *own]


def build(video, settings, *more, poses=None):
    return vidloci.Engine(vidloci.load_config(*settings, *more)).map(video, poses=poses)


def test_zones_and_interactions_point_back_to_their_times(video, settings, server):
    palace = build(video, settings)
    assert [zone.visits for zone in palace.zones] == [((0, 10), (40, 50)), ((10, 20), (30, 40)), ((20, 30),)]
    assert len({zone.name for zone in palace.zones}) == 3
    assert [(i.zone, i.object_id, i.verb, i.side, i.start_s, i.end_s) for i in palace.interactions] == [
        ("z1", "red 1", "painting", "right", 0, 10),
        ("z1", "red 1", "painting", "right", 40, 50),
    ]
    calls = len(server.requests)
    assert build(video, settings) == palace
    assert len(server.requests) == calls


def test_three_pose_formats_in_three_worlds_give_one_graph(video, settings, tmp_path):
    files = [
        write_poses(tmp_path / name, *walk(seed=seed))
        for seed, name in enumerate(["a.txt", "a.json", "images.txt"])
    ]
    first, second, third = (build(video, settings, poses=file) for file in files)
    assert first == second == third
    assert [edge.direction for edge in first.zone_edges] == ["right", "left", "in front", "behind"]


def test_amego_tracklets_take_the_place_of_ours(video, settings, tmp_path):
    def tracklet(frames, cluster, side):
        return {
            "num_frame": list(frames),
            "obj_bbox": [[100, 100, 90, 90]] * len(frames),
            "side": [side] * len(frames),
            "cluster": cluster,
        }

    tracklets = [tracklet(range(129, 145), 7, ["left", "right"]), tracklet(range(49, 65), 7, "left")]
    (tmp_path / "hoi.json").write_text(json.dumps(tracklets))
    imported = f"palace.tracklets={tmp_path / 'hoi.json'}"
    assert [
        (i.object_id, i.side, i.start_s, i.end_s) for i in build(video, settings, imported).interactions
    ] == [
        ("green #7", "left", 12, 16),
        ("green #7", "both", 32, 36),
    ]
    with pytest.raises(vidloci.VidlociError, match=r"palace\.tracklets_fps"):
        build(video, settings, imported, "palace.tracklets_fps=1")


def test_shards_stand_in_for_the_video(video, settings, tmp_path):
    direct, shards = build(video, settings), f"data.shards={tmp_path / 'shards'}"
    vidloci.make_zone_shards(vidloci.load_config(*settings, shards, f"data.source={video.parent}"))
    with pytest.raises(vidloci.VidlociError, match="no single shard"):
        build(coloured(tmp_path / "walk.mp4", 9, []), settings, shards)
    video.unlink()
    from_shards = build(video, settings, shards)
    assert [zone.visits for zone in from_shards.zones] == [zone.visits for zone in direct.zones]
    assert from_shards.interactions == direct.interactions


def test_a_projection_is_trained_exported_used_and_refused(video, settings, tmp_path, colour_siglip):
    coloured(video.with_name("other.mp4"), 50, [("yellow", 0, 25), ("blue", 25, 50)], fps=FPS)
    write_poses(video.with_name("walk.tum.txt"), *walk())
    training = [
        f"data.source={video.parent}",
        f"train.out={tmp_path / 'run'}",
        "train.steps=4",
        "train.batch_size=2",
    ]
    folder = vidloci.export_checkpoint(
        vidloci.train_zones(vidloci.load_config(*settings, *training)), tmp_path / "out"
    )
    figures = json.loads((folder / "config.json").read_text())["training"]["validation"]
    assert figures["loss"] != figures["frozen_loss"]
    assert len(build(video, settings, f"palace.checkpoint={folder}").zones) == 3
    with pytest.raises(vidloci.VidlociError, match="trained on other features"):
        build(video, settings, f"palace.checkpoint={folder}", f"palace.place_model={colour_siglip}")
    with pytest.raises(vidloci.VidlociError, match="not an exported head"):
        vidloci.Engine(vidloci.load_config(f"search.checkpoint={folder}")).search(video, "red")


def test_eval_answers_from_the_palace(video, settings, server, tmp_path):
    captioning = server.reply
    server.reply = lambda request: captioning(request) if pictures_of(request) else completion("B")
    question = {
        "id": 1,
        "video": "videos/walk.mp4",
        "question": "What was painted?",
        "options": ["blue", "red"],
        "answer": 1,
    }
    engine = vidloci.Engine(vidloci.load_config(*settings, "qa.method=palace"))
    assert engine.evaluate(write_lines(tmp_path / "q.jsonl", [question]), tmp_path / "run")["accuracy"] == 100
    assert json.loads((tmp_path / "run/records.jsonl").read_text())["support"][0]["name"] == "painting red"


def test_a_frame_held_for_long_keeps_its_whole_time(tmp_path):
    path = counter(tmp_path / "screen.mp4", 301, ticks=[0, *range(600, 900)])
    footage = vidloci.Video(path)
    assert Sampling(SimpleNamespace(frames=footage), 1.0).span(0, 0) == pytest.approx((0, 60), abs=0.5)
    assert np.diff(footage.spread(8)).min() > 0.5
