import pytest
from support.palaces import flat, handled

import vidloci
from vidloci.palace import merged, renamed, with_interaction, without, without_interaction
from vidloci.palace._marks import sealed


@pytest.fixture(params=["written by hand", "mapped"])
def edit(request, tmp_path):
    """Each edit goes through the file, as the app's do."""
    palace = vidloci.Palace.model_validate(flat())
    (sealed(palace) if request.param == "mapped" else palace).save(tmp_path / "palace.json")

    def edit(change, *arguments):
        change(vidloci.Palace.load(tmp_path / "palace.json"), *arguments).save(tmp_path / "palace.json")
        return vidloci.Palace.load(tmp_path / "palace.json")

    return edit


def test_a_thing_is_renamed_twice_merged_and_deleted_throughout(edit):
    edit(renamed, "thing", "key", "fob")
    palace = edit(renamed, "thing", "fob", "wallet")
    assert [each.object for each in palace.interactions] == ["cup", "wallet", "frying pan"]
    palace = edit(merged, "thing", "wallet", "book")
    assert (palace.last_seen("wallet"), palace.last_seen("book").end_s) == (None, 65)
    assert "on the table" not in edit(without, "thing", "table").last_seen("book").relations
    palace = edit(merged, "thing", "cup", "frying pan")
    assert [each.object for each in palace.interactions] == ["frying pan", "book", "frying pan"]
    assert [each.object for each in edit(without, "thing", "frying pan").interactions] == ["book"]


def test_places_take_what_they_hold_with_them(edit):
    assert edit(renamed, "zone", "z3", "bench").last_seen("key").zone.name == "bench"
    palace = edit(merged, "room", "r2", "r1")
    assert ([room.id for room in palace.rooms], palace.zones[2].room, palace.room_edges) == (["r1"], "r1", ())
    palace = edit(without, "zone", "z3")
    assert (palace.last_seen("key").zone.name, len(palace.zone_edges)) == ("sink", 1)
    assert edit(merged, "zone", "z1", "z2").zones[0].visits == ((0, 40),)
    palace = edit(without, "room", "r1")
    assert (palace.rooms, palace.zones, palace.interactions) == ((), (), ())


def test_things_that_were_handled_together_are_listed_once_when_merged():
    palace = vidloci.Palace.model_validate(
        flat() | {"interactions": [handled("z1", each, "rinsing", 2) for each in ("key", "book")]}
    )
    assert [each.object for each in merged(palace, "thing", "key", "book").interactions] == ["book"]


def test_one_interaction_is_changed_or_deleted(edit):
    palace = edit(with_interaction, 0, "drying", "glass")
    assert [(each.verb, each.object) for each in palace.interactions[:2]] == [
        ("drying", "glass"),
        ("taking", "key"),
    ]
    palace = edit(without_interaction, 0)
    assert (len(palace.interactions), "glass" in palace.model_dump_json()) == (2, False)
    assert edit(without_interaction, 0).last_seen("key").end_s == 65


def test_an_edit_of_what_is_not_there_is_refused(edit):
    for change, error in (
        ((renamed, "thing", "lamp", "light"), "no thing called 'lamp'"),
        ((merged, "zone", "z1", "z9"), "no zone with the id 'z9'"),
        ((merged, "room", "r1", "r1"), "into itself"),
        ((without_interaction, 3), "no interaction number 3"),
    ):
        with pytest.raises(vidloci.VidlociError, match=error):
            edit(*change)
