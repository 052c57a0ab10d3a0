"""Undo takes back one step of the app's, whatever has happened to the file since."""

import json
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from support.palaces import flat, handled

from vidloci import Palace, VidlociError
from vidloci.palace import PalaceChanged, PalaceStore, merged, palaces_folder, renamed, without
from vidloci.palace._marks import sealed

NAME = "together.palace.json"
EDITS = [
    (renamed, "thing", "key", "fob"),
    (renamed, "zone", "z1", "basin"),
    (renamed, "room", "r2", "office"),
    (merged, "thing", "key", "book"),
    (merged, "zone", "z3", "z2"),
    (merged, "room", "r2", "r1"),
    (without, "thing", "table"),
    (without, "thing", "key"),
    (without, "zone", "z3"),
    (without, "room", "r2"),
]


def mapping(*replacements):
    text = json.dumps(flat() | {"video": "flat.mp4", "duration_s": 70})
    for old, new in replacements:
        text = text.replace(old, new)
    return sealed(Palace.model_validate_json(text))


def store_in(place):
    return PalaceStore(place, lambda: {"flat.mp4": place / "flat.mp4"})


@pytest.fixture
def store(tmp_path):
    store = store_in(tmp_path)
    store.add(mapping())
    return store


def edit(store, change, *arguments):
    store.edit(store.revision(), lambda palace: change(palace, *arguments))


def step(store, direction):
    store.take_back(store.revision(), direction)
    return Palace.load(store.place / NAME)


def by_hand(file, change):
    content = json.loads(file.read_text())
    change(content)
    file.write_text(json.dumps(content))
    return Palace.load(file)


def correct_much(content):
    content["rooms"][0]["name"] = "galley"
    content["objects"].insert(0, {"id": "lamp 1", "name": "lamp"})
    content["interactions"][0] |= {"verb": "drying", "end_s": 9}
    content["interactions"][-1] = handled("z1", "lid", "lifting", 18)


@pytest.mark.parametrize("change", EDITS, ids=lambda change: f"{change[0].__name__} {change[2]}")
def test_undo_after_a_hand_edit_gives_the_hand_edit_alone(store, tmp_path, change):
    store.load().save(tmp_path / "alone.json")
    edit(store, *change)
    both = by_hand(tmp_path / NAME, correct_much)
    assert step(store, "undo") == by_hand(tmp_path / "alone.json", correct_much)
    assert step(store, "redo") == both


def test_a_name_is_undone_in_interactions_that_were_changed_or_added_by_hand(store, tmp_path):
    def correct(content):
        content["interactions"][1]["start_s"] = 11
        content["interactions"].append(content["interactions"][1] | {"start_s": 50, "end_s": 51})

    edit(store, renamed, "thing", "key", "fob")
    by_hand(tmp_path / NAME, correct)
    acts = [(act.object, act.start_s) for act in step(store, "undo").interactions]
    assert acts == [("cup", 2), ("key", 11), ("frying pan", 25), ("key", 50)]


def test_a_hand_edit_of_the_same_name_stays_and_earlier_steps_can_still_be_undone(store, tmp_path):
    edit(store, renamed, "zone", "z2", "hob")
    edit(store, renamed, "zone", "z1", "basin")
    by_hand(tmp_path / NAME, lambda content: content["zones"][0].update(name="tap"))
    with pytest.raises(PalaceChanged, match="overwritten"):
        step(store, "undo")
    assert [zone.name for zone in step(store, "undo").zones] == ["tap", "stove", "desk"]
    with pytest.raises(VidlociError, match="nothing to undo"):
        step(store, "undo")


def test_an_undo_that_needs_what_was_deleted_by_hand_changes_nothing(store, tmp_path):
    edit(store, without, "thing", "key")
    without(store.load(), "zone", "z3").save(tmp_path / NAME)
    revision = store.revision()
    with pytest.raises(VidlociError, match="'z3' is not an id in zones"):
        step(store, "undo")
    assert (store.revision(), store.count_steps("undo")) == (revision, 1)


def test_undo_after_a_new_mapping_keeps_that_mapping(store, tmp_path):
    edit(store, renamed, "zone", "z1", "basin")
    edit(store, without, "thing", "key")
    store.add(mapping(("[20, 40]", "[20, 39]"), ("[40, 70]", "[39, 70]"), ("heating", "stirring")))
    again = store.load()
    assert (again.zones[0].name, again.last_seen("key")) == ("basin", None)
    palace = step(store, "undo")
    assert (palace.zones[0].name, palace.last_seen("key").zone.name) == ("basin", "desk")
    palace = step(store, "undo")
    assert (palace.zones[0].name, palace.zones[1].visits) == ("sink", ((20, 39),))
    assert [act.verb for act in palace.interactions] == ["rinsing", "taking", "stirring"]


def test_a_history_with_only_earlier_states_is_undone_and_can_be_redone(store, tmp_path):
    file, history = tmp_path / NAME, tmp_path / ".1127c53f115d68c85c6c06b0d177feae.undo"
    history.mkdir()
    texts = []
    for number, name in enumerate(("basin", "tap")):
        texts.append(file.read_text())
        (history / f"{number:09}.json").write_text(texts[-1])
        renamed(Palace.load(file), "zone", "z1", name).save(file)
    last = by_hand(file, correct_much)
    for text in reversed(texts):
        step(store, "undo")
        assert file.read_text() == text
    step(store, "redo")
    assert step(store, "redo") == last


def test_of_two_stores_that_edit_at_once_one_is_refused(store, tmp_path):
    revision, both_inside = store.revision(), threading.Barrier(2, timeout=1)

    def rename(name):
        def change(palace):
            with suppress(threading.BrokenBarrierError):
                both_inside.wait()
            return renamed(palace, "zone", "z1", name)

        store_in(tmp_path).edit(revision, change)

    with ThreadPoolExecutor(2) as pool:
        tries = {name: pool.submit(rename, name) for name in ("basin", "tap")}
    outcomes = {type(done.exception()): name for name, done in tries.items()}
    assert outcomes.keys() == {type(None), PalaceChanged}
    assert store.load().zones[0].name == outcomes[type(None)]


def test_what_vidloci_keeps_in_its_own_folder_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    store = store_in(palaces_folder(tmp_path))
    store.add(mapping())
    assert stat.S_IMODE((store.place / NAME).stat().st_mode) == 0o600
    edit(store, *EDITS[0])
    written = [file for file in store.place.rglob("*") if file.suffix in (".json", ".after")]
    assert [stat.S_IMODE(file.stat().st_mode) for file in written] == [0o600] * 3
    assert stat.S_IMODE(store.place.parent.stat().st_mode) == 0o700
