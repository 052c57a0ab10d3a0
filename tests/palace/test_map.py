import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import save_file
from support.datasets import read_lines, write_lines
from support.server import completion, pictures_of, text_of
from support.tiny_models import random_dino
from support.videos import COLOURS, colour_of, coloured, counter
from support.walks import FPS, walk, write_poses

import vidloci
from vidloci.models import Box, Models
from vidloci.palace import renamed, without
from vidloci.palace.build import (
    Context,
    Lexicon,
    Sampling,
    _agreement,
    _mapping,
    _small_captions,
    load_action_head,
)
from vidloci.recording import Recordings

PLACES = [("red", 0, 10), ("green", 10, 20), ("blue", 20, 30), ("green", 30, 40), ("red", 40, 50)]
VISITS = [((0, 10), (40, 50)), ((10, 20), (30, 40)), ((20, 30),)]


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
    (tmp_path / "words.txt").write_text("\n".join(COLOURS))
    # The server stands in for the small captioner. The tiny encoder knows colours, and no hands.
    monkeypatch.setattr(_small_captions, "small_captioner", lambda config: config.captioner)
    monkeypatch.setattr(_agreement, "_is_held", lambda *_: True)
    server.reply = lambda request: completion(
        f"holding the {colour_of(pictures_of(request)[0])}." * ("hands" in text_of(request)) or "it"
    )
    own = [
        f"palace.place_model={random_dino(tmp_path / 'dino')}",
        f"palace.vocabulary={tmp_path / 'words.txt'}",
        "palace.describe=false",
        "palace.detect_every_s=10",
        "palace.caption_every_s=4",
    ]
    return [*tiny, *server.settings, *own]


def build(video, settings, *more, poses=None):
    return vidloci.Engine(vidloci.load_config(*settings, *more)).map(video, poses=poses)


def visits(palace):
    return [zone.visits for zone in palace.zones]


def claims(palace):
    return [(i.zone, i.object_id, i.side, i.start_s, i.end_s) for i in palace.interactions]


def test_zones_and_interactions_point_back_to_their_times(video, settings, server):
    palace = build(video, settings)
    assert visits(palace) == VISITS
    assert len({zone.name for zone in palace.zones}) == 3
    assert claims(palace) == [("z1", "red 1", "right", 0, 10), ("z1", "red 1", "right", 40, 50)]
    assert [(each.zone, *each.span) for each in palace.episodes] == [
        (zone, start, start + 10)
        for zone, start in zip(["z1", "z2", "z3", "z2", "z1"], range(0, 50, 10), strict=True)
    ]
    assert all(each.start_s <= each.frame_s < each.end_s for each in palace.episodes)
    server.requests.clear()
    assert (build(video, settings), server.requests) == (palace, [])


def test_neither_witness_is_believed_alone(video, settings, server):
    server.reply = lambda request: completion(
        "stirring the yellow with a purple." if "hands" in text_of(request) else "it"
    )
    palace = build(video, settings)
    assert (palace.interactions, palace.objects, len(palace.episodes)) == ((), (), 5)
    assert not any(place.is_named for place in palace.zones + palace.rooms)
    assert not any("yellow" in text_of(request) or "red" in text_of(request) for request in server.requests)


def test_a_thing_that_the_graph_does_not_name_is_looked_up_in_the_episodes(video, settings, tmp_path):
    engine = vidloci.Engine(vidloci.load_config(*settings, "palace.caption_every_s=null"))
    palace = engine.map(video)
    video.unlink()
    answer = engine.ask(video, "Where did I leave the green?", palace=palace)
    assert (palace.interactions, answer.status, answer.moments[0].start_s) == ((), "ok", 30)
    assert re.fullmatch(
        r"What looks like the green was last seen at 0:3\d\. The picture shows where\.", answer.answer
    )
    named = renamed(palace, "zone", "z2", "easel 12")
    assert (
        "last seen at the easel 12, at 0:3" in engine.ask(video, "Where is the green?", palace=named).answer
    )


def test_a_deleted_thing_is_not_found_again_where_it_was_deleted(video, settings, server):
    palace = without(build(video, settings), "thing", "red")
    server.reply = lambda _: completion("I do not know.")
    answer = vidloci.Engine(vidloci.load_config(*settings, "qa.method=palace")).ask(
        video, "Where is the red?", palace=palace
    )
    assert "last seen" not in answer.answer


def test_a_long_video_has_exact_visits_from_every_other_frame(video, settings):
    long = coloured(video, 70, [("red", 0, 20.5), ("green", 20.5, 41), ("blue", 41, 70)], fps=FPS)
    found = visits(build(long, settings, "palace.step_s=0.5"))
    assert np.array(found) == pytest.approx(np.array([[(0, 20.5)], [(20.5, 41)], [(41, 70)]]), abs=0.2)


def test_people_are_the_subjects_of_third_person_video(video, settings, monkeypatch):
    person = [Box("person", 0.9, (0.3, 0.1, 0.6, 0.9))]
    monkeypatch.setattr(HandAtRed, "find", lambda _, picture: person * (colour_of(picture) != "green"))
    found = build(coloured(video, 20, [("red", 0, 10), ("green", 10, 20)], fps=FPS), settings).interactions
    assert [(i.subject, i.object, i.side, i.start_s, i.end_s) for i in found] == [
        ("person 1", "red", None, 0, 10)
    ]


def test_a_capable_captioner_tells_episodes_in_its_own_words(video, settings, server, caplog):
    def tell(request):
        colour = colour_of(pictures_of(request)[0])
        things = [{"name": "Palette Knife", "frames": [2, 3]}] * (colour == "green")
        said = {"verb": "daubing", "things": things, "place": f"{colour} easel", "room": "studio"}
        return completion("I cannot say." if colour == "red" else f"```json\n{json.dumps(said)}\n```")

    server.reply = tell
    with caplog.at_level("INFO", "vidloci"):
        palace = build(video, settings, "palace.describe=null")
    assert re.search(r"about 5 calls to \S+ in 127\.0\.0\.1:\d+, each with 3 frames", caplog.text)
    assert [(i.object, i.start_s, i.end_s) for i in palace.interactions] == [
        ("palette knife", 14, 20),
        ("palette knife", 34, 40),
    ]
    assert [(each.verb, each.zone) for each in palace.actions] == [("daubing", "z3")]
    assert [zone.name for zone in palace.zones[1:]] == ["green easel", "blue easel"]
    assert "things" in server.requests[0]["response_format"]["json_schema"]["schema"]["required"]
    assert "studio" in [room.name for room in palace.rooms]
    assert "2 of the captioner's 5 replies" in caplog.text
    assert build(video, settings, "palace.describe=null") == palace
    assert len(server.requests) == 7  # only what failed is asked again


def test_a_machine_is_worked_at_but_never_picked_up(video, settings, server):
    def tell(request):
        names = ["sewing machine", "cloth"] * (colour_of(pictures_of(request)[0]) == "blue")
        return completion(json.dumps({"things": [{"name": name, "frames": [1, 3]} for name in names]}))

    server.reply = tell
    things = build(video, settings, "palace.describe=null").objects
    assert [(each.name, len(each.moves)) for each in things] == [("sewing machine", 0), ("cloth", 2)]


def test_recordings_mapped_together_share_their_places_and_things(video, settings, command, tmp_path):
    coloured(video.with_name("later.mp4"), 20, [("red", 0, 10), ("blue", 10, 20)], fps=FPS)
    video.with_name("broken.mp4").write_text("no video")
    file = tmp_path / "all.json"
    status, _, errors = command("map", video.parent, "--together", "-o", file, *settings)
    assert (status, "broken.mp4" in errors) == (0, True)
    palace = vidloci.Palace.load(file)
    assert [(part.video, part.start_s) for part in palace.recordings] == [("later.mp4", 0), ("walk.mp4", 20)]
    assert palace.zones[0].visits == ((0, 10), (20, 30), (60, 70))
    assert palace.zones[0].visit_recordings == ("later.mp4", "walk.mp4", "walk.mp4")
    assert [(i.recording, i.object_id) for i in palace.interactions] == [
        ("later.mp4", "red 1"),
        *[("walk.mp4", "red 1")] * 2,
    ]
    assert sorted(visits(palace.of_recording("walk.mp4"))) == VISITS
    engine = vidloci.Engine(vidloci.load_config(*settings))
    answer = engine.ask(video.parent, "Where is my red?", palace=file)
    assert answer.answer.endswith("at 0:50 in walk.mp4. The picture shows where.")
    assert (answer.moments[0].video, answer.moments[0].end_s) == (str(video), 50)
    with pytest.raises(vidloci.VidlociError, match="of one video"):
        engine.ask(video.parent, "Where is my red?", palace=palace.of_recording("walk.mp4"))
    assert engine.ask(video.with_name("later.mp4"), "Where is my red?", palace=file).answer.endswith(
        "at 0:10. The picture shows where."
    )


def test_an_action_head_learns_what_the_narrations_say(video, settings, tmp_path, caplog):
    """Nothing in the encoder links a red picture with the word "blue"."""
    told = {"red": "stirred the blue", "green": "I am washing yellow", "blue": "cut the red"}
    rows = [
        f"{name},{start},{end},{told[colour]}" for name in ("walk", "b.mp4") for colour, start, end in PLACES
    ]
    shutil.copyfile(video, video.with_name("b.mp4"))
    (source := video.with_name("told.csv")).write_text("\n".join(["video,start,end,sentence", *rows]))
    training = [
        f"data.source={source}",
        f"train.out={tmp_path / 'run'}",
        "train.steps=60",
        "train.wandb=disabled",
    ]
    with caplog.at_level("INFO", "vidloci"):
        checkpoint = vidloci.train_actions(vidloci.load_config(*settings, *training))
    assert "untrained precision 0.00, recall 0.00, F1 0.00. The trained model is the best" in caplog.text
    folder = vidloci.export_checkpoint(checkpoint, tmp_path / "out")
    found = build(video, settings, f"palace.actions={folder}").interactions
    assert {(i.verb, i.object) for i in found} == {("handling", "red")}  # The head alone names nothing.
    recordings = Recordings(vidloci.load_config(*settings))
    encoder = recordings.models.encoder
    head, things = load_action_head(str(folder), encoder), Lexicon.of_things(list(COLOURS), encoder)
    context = Context.of(Sampling(recordings.open(video), 1).glances(), head.smoothing)
    chances = head.chances(context, things, Lexicon.of_verbs(encoder), Lexicon.of_rooms(encoder)).things
    assert [things.words[word] for word in chances[[1, 4, 6]].argmax(1)] == ["blue", "yellow", "red"]
    config = json.loads((folder / "config.json").read_text())
    assert config["training"]["validation"]["verb_specialist_loss"] < 0.1

    config["actions"]["trained_on"]["encoder.model"] = "another"
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(vidloci.VidlociError, match="trained on other features"):
        build(video, settings, f"palace.actions={folder}")


def test_three_pose_formats_in_three_worlds_give_one_graph(video, settings, tmp_path):
    files = [
        write_poses(tmp_path / name, *walk(seed=seed))
        for seed, name in enumerate(["a.txt", "a.json", "images.txt"])
    ]
    first, second, third = (build(video, settings, poses=file) for file in files)
    assert (
        (first.zones, first.zone_edges)
        == (second.zones, second.zone_edges)
        == (third.zones, third.zone_edges)
    )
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
    assert visits(from_shards) == visits(direct)
    assert claims(from_shards) == claims(direct)


def test_a_projection_is_trained_exported_used_and_refused(video, settings, tmp_path, colour_siglip):
    for name in ("other", "third"):  # In these, one place changes its look.
        coloured(video.with_name(f"{name}.mp4"), 50, [("white", 0, 25), ("grey", 25, 50)], fps=FPS)
        video.with_name(f"{name}.labels.json").write_text('{"visits": [{"zone": 1, "start": 0, "end": 50}]}')
    labelled = [{"zone": colour, "start": start, "end": end} for colour, start, end in PLACES]
    video.with_name("walk.labels.json").write_text(json.dumps({"visits": labelled}))
    training = [f"data.source={video.parent}", f"train.out={tmp_path / 'run'}", "train.zones.rank=1"]
    folder = vidloci.export_checkpoint(
        vidloci.train_zones(vidloci.load_config(*settings, *training)), tmp_path / "out"
    )
    assert "untrained ARI 1.00. The trained model is no better than" in (folder / "README.md").read_text()
    assert visits(build(video, settings, f"palace.checkpoint={folder}")) == VISITS

    # The frozen encoder finds those zones too. A projection that cannot tell green from blue must not.
    recordings = Recordings(vidloci.load_config(*settings))
    green, blue = Sampling(recordings.open(video), 1).places(recordings.models.place_encoder)[[15, 25]]
    axis = (green - blue) / np.linalg.norm(green - blue)
    save_file({"down": axis[:, None], "up": -axis[None]}, folder / "projection.safetensors")
    assert visits(build(video, settings, f"palace.checkpoint={folder}")) == [VISITS[0], ((10, 40),)]

    with pytest.raises(vidloci.VidlociError, match="trained on other features"):
        build(video, settings, f"palace.checkpoint={folder}", f"palace.place_model={colour_siglip}")
    with pytest.raises(vidloci.VidlociError, match="not an exported head"):
        vidloci.Engine(vidloci.load_config(f"search.checkpoint={folder}")).search(video, "red")


def test_eval_answers_from_the_palace(video, settings, server, tmp_path):
    said = server.reply
    server.reply = lambda request: said(request) if pictures_of(request) else completion("B")
    question = {
        "id": 1,
        "video": "videos/walk.mp4",
        "question": "What was painted?",
        "options": ["blue", "red"],
        "answer": 1,
    }
    engine = vidloci.Engine(vidloci.load_config(*settings, "qa.method=palace"))
    assert engine.evaluate(write_lines(tmp_path / "q.jsonl", [question]), tmp_path / "run")["accuracy"] == 100
    assert json.loads((tmp_path / "run/records.jsonl").read_text())["support"][0]["name"] == "handling red"


def test_eval_uses_a_corrected_palace(video, settings, tmp_path):
    (maps := tmp_path / "maps").mkdir()
    renamed(build(video, settings), "zone", "z1", "easel").save(maps / "any.palace.json")
    coloured(video.with_name("other.mp4"), 5, [])
    questions = [
        {"id": name, "video": f"videos/{name}.mp4", "question": "Where is the red?"}
        for name in ("walk", "other")
    ]
    engine = vidloci.Engine(vidloci.load_config(*settings, f"eval.palaces={maps}", "eval.judge=false"))
    engine.evaluate(write_lines(tmp_path / "q.jsonl", questions), tmp_path / "run")
    walked, other = sorted(
        read_lines(tmp_path / "run/records.jsonl"), key=lambda each: each["id"], reverse=True
    )
    assert ("at the easel" in walked["answer"], "has no palace of" in other["error"]) == (True, True)


def test_a_corrected_palace_takes_a_new_recording_without_mapping_the_others(
    video, settings, monkeypatch, tmp_path
):
    engine, file = vidloci.Engine(vidloci.load_config(*settings)), tmp_path / "all.json"
    engine.map_together(video.parent, out=file)
    rename_a_zone(file)
    video.rename(video.with_name("z 2024-03-01 10.00.00.mp4"))
    new = coloured(
        video.with_name("a 2024-03-02 10.00.00.mp4"), 20, [("yellow", 0, 10), ("red", 10, 20)], fps=FPS
    )
    mapped, real = [], _mapping._map
    monkeypatch.setattr(_mapping, "_map", lambda *given: mapped.append(given[0].path) or real(*given))
    palace = engine.map_together(video.parent, out=file)
    assert (mapped, [part.video[0] for part in palace.recordings]) == ([new], ["z", "a"])
    assert (palace.zones[0].name, palace.zones[0].visits) == ("my easel", ((0, 10), (40, 50), (60, 70)))
    answer = engine.ask(video.parent, "Where did I leave the yellow?", palace=file)
    assert answer.moments[0].video == str(new)

    again = vidloci.Engine(vidloci.load_config(*settings, "palace.step_s=2")).map_together(
        video.parent, out=file
    )
    assert (len(mapped), len(again.zones)) == (3, 4)
    assert [zone.visits for zone in again.zones if zone.name == "my easel"] == [palace.zones[0].visits]


def test_the_palace_of_a_video_that_was_since_trimmed_does_not_answer(video, settings):
    palace = build(video, settings)
    coloured(video, 4, [])
    with pytest.raises(vidloci.VidlociError, match="before it changed"):
        vidloci.Engine(vidloci.load_config(*settings)).ask(video, "Where is the red?", palace=palace)


def test_a_frame_held_for_long_keeps_its_whole_time(tmp_path):
    path = counter(tmp_path / "screen.mp4", 301, ticks=[0, *range(600, 900)])
    footage = vidloci.Video(path)
    assert Sampling(SimpleNamespace(frames=footage), 1.0).span(0, 0) == pytest.approx((0, 60), abs=0.5)
    assert np.diff(footage.spread(8)).min() > 0.5


def rename_a_zone(file, **more):
    content = json.loads(file.read_text()) | more
    content["zones"][0]["name"] = "my easel"
    file.write_text(json.dumps(content))


CORRECTIONS = {
    "of another video": lambda file: rename_a_zone(file, content="1 0"),
    "without its copy": lambda file: rename_a_zone(file, as_mapped="AAAA"),
    "mistyped": lambda file: file.write_text(file.read_text().replace(",", "", 1)),
    "released": lambda file: shutil.copyfile(Path(__file__).parents[1] / "released/files/palace.json", file),
    "no palace": lambda file: file.write_text("Buy milk"),
    "read-only": lambda file: file.chmod(0o444),
}


@pytest.mark.parametrize("correct", CORRECTIONS.values(), ids=CORRECTIONS)
def test_corrections_that_cannot_be_kept_are_refused_before_any_work(
    video, settings, command, monkeypatch, correct
):
    file = video.with_name("palace.json")
    build(video, settings).save(file)
    correct(file)
    corrected = file.read_bytes()
    monkeypatch.setattr(_mapping, "_map", lambda *_: pytest.fail("mapping began"))
    status, _, errors = command("map", video, "-o", file, *settings)
    assert (status, file.read_bytes()) == (2, corrected)
    assert str(file) in errors
    assert "another" in errors


def test_an_untouched_palace_is_replaced_however_it_is_laid_out(video, settings, command):
    file = video.with_name("palace.json")
    file.touch()
    poses = write_poses(video.with_name("poses.txt"), *walk(seed=1))
    assert command("map", video, "-o", file, "--poses", poses, *settings)[0] == 0
    file.write_text(json.dumps(json.loads(file.read_text()), sort_keys=True))
    assert command("map", video, "-o", file, *settings)[0] == 0
    assert [zone.position for zone in vidloci.Palace.load(file).zones] == [None] * 3


def test_a_correction_made_during_mapping_is_kept(video, settings, monkeypatch):
    file = video.with_name("palace.json")
    build(video, settings).save(file)
    real = _mapping._map
    monkeypatch.setattr(_mapping, "_map", lambda *arguments: rename_a_zone(file) or real(*arguments))
    vidloci.Engine(vidloci.load_config(*settings)).map(video, out=file)
    assert vidloci.Palace.load(file).zones[0].name == "my easel"


def test_a_folder_goes_on_past_a_corrected_palace(video, settings, tmp_path):
    other = shutil.copyfile(video, video.with_name("other.mp4"))
    engine = vidloci.Engine(vidloci.load_config(*settings))
    files = engine.map_folder(video.parent, tmp_path / "maps").done
    rename_a_zone(files[other], as_mapped=None)
    again = engine.map_folder(video.parent, tmp_path / "maps")
    assert list(again.done) == [video]
    assert f"{files[other]}: it may hold corrections" in again.unreadable[other]
    assert vidloci.Palace.load(files[other]).zones[0].name == "my easel"


def test_a_read_only_palace_is_refused_before_the_search_that_would_be_remembered(command, tmp_path):
    file = tmp_path / "palace.json"
    file.touch(0o444)
    status, _, errors = command("search", "absent.mp4", "a cup", "--palace", file, "--remember")
    assert (status, f"{file}: it is read-only" in errors) == (2, True)
