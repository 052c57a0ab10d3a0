"""A folder's one palace keeps its corrections, whatever happens to the videos and to the files."""

import json
import random
import shutil

import pytest
from support.palaces import flat
from support.videos import coloured

from vidloci import Palace
from vidloci.core import content_stamp
from vidloci.palace import PalaceStore, merged, palaces_folder, renamed, story_of, with_interaction, without
from vidloci.palace._graph import unnumbered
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


def edit(store, change, *arguments):
    store.edit(store.revision(), lambda palace: change(palace, *arguments))


def things(store):
    return {name: [each.object for each in view.interactions] for name, view in store.views().items()}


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
