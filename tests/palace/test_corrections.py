import json
from functools import partial

import pytest
from support.palaces import flat, handled

from vidloci import Palace, VidlociError
from vidloci.palace import save_over, with_corrections, without
from vidloci.palace._marks import _unpacked, sealed


def mapped(content):
    listed = {each["id"] for each in content["objects"]}
    handled_things = {each["object_id"]: each["object"] for each in content["interactions"]}
    content["objects"] += [
        {"id": key, "name": name} for key, name in handled_things.items() if key not in listed
    ]
    return sealed(Palace.model_validate(content | {"video": "flat.mp4", "duration_s": 70}))


def second_mapping():
    """The same video, with other ids, slightly other times, and one more thing."""
    text = (
        json.dumps(flat())
        .replace("z1", "z9")
        .replace("cup 1", "cup 7")
        .replace("20]", "21]")
        .replace("[20", "[21")
    )
    content = json.loads(text)
    content["interactions"][0]["end_s"] += 2
    content["interactions"].append(handled("z2", "cup", "filling", 30))
    return mapped(content)


@pytest.fixture
def correct(tmp_path):
    """Edits a mapped file. Returns the palace as it then reads, and as it is when mapped again."""

    def edit(change):
        content = mapped(flat()).model_dump(mode="json")
        change(
            content, {node["id"]: node for kind in ("rooms", "zones", "objects") for node in content[kind]}
        )
        (file := tmp_path / "palace.json").write_text(json.dumps(content))
        read = Palace.load(file)
        videos, grow = {"flat.mp4": tmp_path / "flat.mp4"}, partial(with_corrections, second_mapping())
        again = save_over(file, videos, grow)
        assert Palace.load(file) == again
        assert story(save_over(file, videos, grow)) == story(again)
        return read, again

    return edit


def story(palace):
    zones = {zone.id: zone.name for zone in palace.zones}
    return [f"{each.object} at {zones[each.zone]}" for each in palace.interactions]


def test_an_uncorrected_palace_is_simply_replaced(correct):
    assert correct(lambda *_: None)[1] == second_mapping()


def test_renaming_a_thing_once_is_enough_and_lasts(correct):
    read, again = correct(lambda _, nodes: nodes["cup 1"].update(name="vase"))
    assert story(read) == ["vase at sink", "key at sink", "frying pan at stove"]
    assert story(again) == [*story(read), "cup at stove"]


def test_a_deleted_thing_takes_its_interactions_and_relations_with_it(correct):
    def delete(content, _):
        content["objects"] = [each for each in content["objects"] if each["name"] not in ("cup", "book")]

    read, again = correct(delete)
    assert story(read) == ["key at sink", "frying pan at stove"]
    assert story(again) == [*story(read), "cup at stove"]
    assert again.last_seen("key").relations == ("on the table",)


def test_what_was_deleted_is_nowhere_in_the_file(correct):
    def delete(content, _):
        content["objects"] = [each for each in content["objects"] if each["name"] != "frying pan"]
        del content["interactions"][2]
        assert "frying" not in json.dumps([content, _unpacked(content["as_mapped"])])

    assert "frying" not in correct(delete)[1].model_dump_json()


def test_a_deleted_zone_stays_deleted_with_whatever_is_found_there(correct):
    def delete(content, _):
        content |= without(Palace.model_validate(content), "zone", "z2").model_dump(mode="json")

    again = correct(delete)[1]
    assert ([zone.name for zone in again.zones], story(again)) == (
        ["sink", "desk"],
        ["cup at sink", "key at sink"],
    )


def test_a_changed_direction_zone_and_verb_last(correct):
    def change(content, _):
        content["zone_edges"][0]["direction"] = "left"
        content["interactions"][0] |= {"zone": "z3", "verb": "drying"}

    again = correct(change)[1]
    assert (again.route("sink", "stove")[0].direction, again.interactions[0].verb) == ("left", "drying")
    assert story(again)[:2] == ["cup at desk", "key at sink"]


def test_merged_things_stay_one(correct):
    for palace in correct(lambda _, nodes: nodes["cup 1"].update(same_as="key 1")):
        assert [each.object_id for each in palace.interactions[:2]] == ["key 1"] * 2
        assert story(palace)[:2] == ["key at sink"] * 2


def test_a_deleted_interaction_and_an_added_sighting_last(correct):
    def change(content, _):
        del content["interactions"][2]
        content.update(Palace.model_validate(content).with_sighting("lid", 10).model_dump(mode="json"))

    again = correct(change)[1]
    assert story(again) == ["cup at sink", "key at sink", "cup at stove"]
    assert again.last_seen("lid").zone.id == "z9"


def test_names_of_places_go_to_the_fresh_places(correct):
    again = correct(lambda _, nodes: [nodes["z1"].update(name="tap"), nodes["r2"].update(name="den")])[1]
    assert (again.zones[0].name, again.zones[0].visits, again.rooms[1].name) == ("tap", ((0, 21),), "den")


def test_merged_zones_stay_one(correct):
    read, again = correct(lambda _, nodes: nodes["z2"].update(same_as="z1"))
    assert [zone.visits for zone in again.zones] == [((0, 40),), ((40, 70),)]
    assert [(edge.origin, edge.to) for edge in read.zone_edges] == [("z1", "z3")]
    assert story(again) == ["cup at sink", "key at sink", "frying pan at sink", "cup at sink"]


def test_a_merge_into_nothing_names_its_field(correct):
    with pytest.raises(VidlociError, match=r"palace\.json: zones\[1\]\.same_as: 'z2'"):
        correct(lambda _, nodes: nodes["z2"].update(same_as="z2"))
