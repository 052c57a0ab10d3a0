"""A folder's one palace keeps its corrections, whatever happens to the videos and to the files."""

import json
import random
import shutil

import numpy as np
import pytest
from support.palaces import flat
from support.videos import coloured

from vidloci import Palace
from vidloci.core import content_stamp
from vidloci.palace import (
    PalaceStore,
    changed,
    merged,
    palaces_folder,
    renamed,
    story_of,
    with_interaction,
    without,
)
from vidloci.palace._graph import Episode, Recipe, encoded, unnumbered
from vidloci.palace._marks import sealed


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    (folder := tmp_path / "videos").mkdir()
    for name in ("a.mp4", "b.mp4"):
        (folder / name).write_text(f"the frames of {name}")
    return folder


def store_of(folder, place=None):
    return PalaceStore(
        place or palaces_folder(folder), lambda: {each.name: each for each in sorted(folder.iterdir())}
    )


def mapping(video, boundary_s=20, verb="heating"):
    content = json.dumps(flat()).replace("20]", f"{boundary_s}]").replace("[20", f"[{boundary_s}")
    about = {"video": video.name, "duration_s": 70, "content": content_stamp(video)}
    return sealed(Palace.model_validate(json.loads(content.replace("heating", verb)) | about))


def with_episodes(palace, looks):
    """Each letter stands for one zone's look."""
    vectors = [encoded(np.eye(3)["xyz".index(look)]) for look in looks]
    episodes = tuple(
        Episode(start_s=start, end_s=end, frame_s=start, zone=zone.id, embedding=vector, place=vector)
        for zone, vector in zip(palace.zones, vectors, strict=True)
        for start, end in zone.visits
    )
    recipe = Recipe(encoder="any", places="any", same_place=0.7, settings="any")
    return sealed(changed(palace, episodes=episodes, recipe=recipe))


def edit(store, change, *arguments):
    store.edit(store.revision(), lambda palace: change(palace, *arguments))


def things(store):
    palace = store.load()
    return {
        part.video: [each.object for each in palace.of_recording(part.video).interactions]
        for part in palace.parts
    }


@pytest.fixture
def store(folder):
    store = store_of(folder)
    store.add(mapping(folder / "a.mp4"))
    edit(store, renamed, "thing", "cup", "vase")
    return store


CORRECTED = ["vase", "key", "frying pan"]
MAPPED = ["cup", "key", "frying pan"]


def test_a_new_recording_joins_and_an_earlier_step_can_still_be_undone(store, folder):
    store.add(mapping((folder / "b.mp4").rename(folder / "0.mp4")))
    assert things(store) == {"0.mp4": MAPPED, "a.mp4": CORRECTED}
    store.take_back(store.revision(), "undo")
    assert things(store) == {"0.mp4": MAPPED, "a.mp4": MAPPED}


def test_a_renamed_video_in_a_renamed_folder_keeps_its_palace(store, folder):
    (folder / "a.mp4").rename(folder / "monday.mp4")
    assert things(store) == {"monday.mp4": CORRECTED}
    assert things(store_of(folder.rename(folder.with_name("films")))) == {"monday.mp4": CORRECTED}


def test_a_replaced_video_has_no_palace_and_the_first_one_comes_back_corrected(store, folder, tmp_path):
    first = shutil.copyfile(folder / "a.mp4", tmp_path / "first")
    (folder / "a.mp4").write_text("the frames of c.mp4")
    assert things(store) == {}
    store.add(mapping(folder / "a.mp4"))
    assert things(store) == {"a.mp4": MAPPED}
    shutil.copyfile(first, folder / "c.mp4")
    assert things(store) == {"a.mp4": MAPPED, "c.mp4": CORRECTED}


def test_a_palace_that_does_not_know_its_content_is_known_by_its_length(folder, tmp_path):
    Palace.model_validate(flat() | {"video": "a.mp4", "duration_s": 70}).save(tmp_path / "maps/a.palace.json")
    coloured(folder / "a.mp4", 70, [], fps=1)
    store = store_of(folder, tmp_path / "maps")
    assert things(store) == {"a.mp4": MAPPED}
    coloured(folder / "a.mp4", 4, [], fps=1)
    assert things(store) == {}


def test_other_files_are_taken_in_once_with_their_corrections_and_are_left_alone(folder, tmp_path):
    file = tmp_path / "maps/a.palace.json"
    renamed(mapping(folder / "a.mp4"), "thing", "cup", "vase").save(file)
    written = file.read_text()
    store = store_of(folder, file.parent)
    edit(store, without, "thing", "key")
    for name in ("a.mp4", "b.mp4"):
        store.add(mapping(folder / name, 21))
    assert things(store) == {"a.mp4": ["vase", "frying pan"], "b.mp4": MAPPED}
    assert file.read_text() == written
    renamed(Palace.load(file), "thing", "frying pan", "wok").save(file)
    assert things(store)["a.mp4"] == ["vase", "wok"]
    store.delete(store.revision())
    assert (things(store), store.count_steps("undo")) == ({}, 0)


def names(store):
    return [visit.zone.name for visit in story_of(store.load())]


def test_a_second_hand_edit_of_a_file_that_was_taken_in_wins(folder, tmp_path):
    palace, file = mapping(folder / "a.mp4"), tmp_path / "maps/a.palace.json"
    store = store_of(folder, file.parent)
    for zone, thing in (("bsain", "vsae"), ("basin", "vase")):
        renamed(renamed(palace, "zone", "z1", zone), "thing", "cup", thing).save(file)
        store.add(mapping(folder / "b.mp4"))
    assert (names(store)[0], things(store)["a.mp4"]) == ("basin", CORRECTED)


def test_a_recording_that_comes_back_does_not_bring_back_an_older_name(folder, tmp_path):
    store = store_of(folder)
    for name in ("a.mp4", "b.mp4"):
        store.add(with_episodes(mapping(folder / name), "xyz"))
    edit(store, renamed, "zone", "z1", "porch")
    (folder / "b.mp4").rename(tmp_path / "b.mp4")
    edit(store, renamed, "zone", "z1", "veranda")
    (tmp_path / "b.mp4").rename(folder / "b.mp4")
    assert names(store) == ["veranda", "stove", "desk"] * 2


def test_zones_that_look_alike_keep_their_own_visits_when_one_recording_is_mapped_again(folder):
    store, first = store_of(folder), with_episodes(mapping(folder / "a.mp4"), "xyx")
    store.add(first)
    edit(store, renamed, "zone", "z1", "left")
    edit(store, renamed, "zone", "z3", "right")
    store.add(with_episodes(mapping(folder / "b.mp4"), "xyy"))
    before = names(store)
    store.add(first)
    assert names(store) == before == ["left", "stove", "right", "left", "stove"]


def test_what_an_undo_brings_back_is_dropped_by_a_mapping_that_does_not_find_it(store, folder):
    edit(store, without, "thing", "frying pan")
    store.add(mapping(folder / "b.mp4"))
    store.take_back(store.revision(), "undo")
    assert things(store)["a.mp4"] == CORRECTED
    store.add(sealed(without(mapping(folder / "a.mp4"), "thing", "frying pan")))
    assert things(store)["a.mp4"] == ["vase", "key"]


def test_a_released_palace_keeps_the_corrections_of_a_video_that_is_away_for_a_while(pytestconfig, tmp_path):
    released = pytestconfig.rootpath / "tests/released/files"
    folder = shutil.copytree(released / "walks", tmp_path / "walks")
    store = store_of(folder, shutil.copytree(released / "0.2/palaces", tmp_path / "palaces"))
    (folder / "away.mp4").rename(tmp_path / "away.mp4")
    edit(store, renamed, "zone", "z3", "hall")
    (tmp_path / "away.mp4").rename(folder / "away.mp4")
    assert (things(store)["away.mp4"], names(store)[0], names(store)[2]) == (["tomato"], "porch", "hall")


def told(palace):
    rooms = {room.id: room.name for room in palace.rooms}
    return [
        (
            unnumbered(visit.zone.name),
            rooms[visit.zone.room],
            visit.start_s,
            [(each.verb, each.object) for each in visit.interactions],
        )
        for visit in story_of(palace)
    ]


@pytest.mark.parametrize("seed", [*range(20), 48, 50, 73])
def test_random_corrections_hold_through_mappings_and_can_all_be_undone(folder, seed):
    rng, store = random.Random(seed), store_of(folder)
    for name in ("a.mp4", "b.mp4"):
        store.add(mapping(folder / name))
    states = []
    for number in range(4):
        palace = store.load()
        kind = rng.choice(["room", "zone", "thing"])
        places = (str(each.id) for each in getattr(palace, f"{kind}s", ()))
        keys = sorted({each.object for each in palace.interactions} if kind == "thing" else places)
        if len(keys) < 2:
            continue
        one, other = rng.sample(keys, 2)
        changes = [(renamed, kind, one, f"name-{number}"), (merged, kind, one, other), (without, kind, one)]
        states.append(told(palace))
        edit(
            store,
            *rng.choice(
                changes + [(with_interaction, 0, f"verb {number}", "mug")] * bool(palace.interactions)
            ),
        )
        corrected = told(store.load())
        store.add(mapping(folder / rng.choice(["a.mp4", "b.mp4"])))
        assert told(store.load()) == corrected
    for state in reversed(states):
        store.take_back(store.revision(), "undo")
        assert told(store.load()) == state
