import json
import os
import re
from functools import reduce
from operator import getitem
from pathlib import Path

import jsonschema
import networkx
import pytest
from support.palaces import flat, handled

from vidloci import Palace, VidlociError

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/palace.schema.json").read_text())


def load(tmp_path, content):
    (tmp_path / "palace.json").write_text(json.dumps(content), "utf-8-sig")
    return Palace.load(tmp_path / "palace.json")


def test_it_loads_back_whole_and_fits_the_published_schema(tmp_path):
    palace = load(tmp_path, flat())
    palace.save(tmp_path / "again.json")
    assert Palace.load(tmp_path / "again.json") == palace
    assert Palace.model_json_schema() == SCHEMA
    jsonschema.validate(json.loads((tmp_path / "again.json").read_text()), SCHEMA)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("zones", 1, "room"), "r9", "zones[1].room: 'r9' is not an id in rooms"),
        (("zones", 1, "id"), "z1", "zones[1].id: 'z1' is used twice"),
        (("zones", 0, "visits"), [[5, 2]], "zones[0].visits[0]: it ends before it starts"),
        (("zones", 0, "nmae"), "tap", "zones[0].nmae"),
        (("zones", 0, "id"), None, "zones[0].id"),
        (("interactions", 2, "side"), "up", "interactions[2].side"),
        (("interactions", 2, "end_s"), 1, "interactions[2]: end_s is before start_s"),
        (("zone_edges", 0, "from"), "z7", "zone_edges[0].from"),
        (("objects", 0, "sightings", 0, "zone"), "z7", "objects[0].sightings[0].zone"),
        (("duration_s",), float("nan"), "duration_s"),
        (("format_version",), 3, "format_version is 3"),
    ],
)
def test_a_mistake_names_its_field(tmp_path, place, value, message):
    content = flat()
    reduce(getitem, place[:-1], content)[place[-1]] = value
    with pytest.raises(VidlociError, match=re.escape(f"palace.json: {message}")):
        load(tmp_path, content)


def test_networkx_has_all_three_layers(tmp_path):
    graph = load(tmp_path, flat()).to_networkx()
    path = networkx.shortest_path(graph, ("subject", "hands"), ("room", "r2"))
    assert path == [("subject", "hands"), ("object", "key 1"), ("zone", "z3"), ("room", "r2")]


def test_plain_functions_need_no_model(tmp_path):
    palace = load(tmp_path, flat())
    assert palace.order(["the desk", "pan", "cups"]) == ["cups", "pan", "the desk"]
    assert palace.last_seen("my keys").relations == ("on the table", "right of the book")
    assert palace.last_seen("piano") is None
    assert [zone.name for zone in palace.between("sink", "desk")] == ["stove"]
    assert [(edge.to, edge.direction) for edge in palace.route("sink", "desk")] == [
        ("z2", "right"),
        ("z3", "behind"),
    ]
    assert [(edge.to, edge.direction) for edge in palace.route("stove", "sink")] == [("z1", None)]
    with pytest.raises(VidlociError, match="or zone called 'garden'"):
        palace.route("sink", "garden")


def test_with_positions_between_is_geometry_not_the_route(tmp_path):
    content = flat()
    for zone, position in zip(content["zones"], [(0, 0), (1, 0), (0.5, 0.05)], strict=True):
        zone["position"] = position
    palace = load(tmp_path, content)
    assert [zone.name for zone in palace.between("sink", "stove")] == ["desk"]
    assert palace.between("sink", "desk") == []


@pytest.mark.parametrize(
    "names", [("left desk", "right desk"), ("sink by the counter", "counter by the sink")]
)
def test_names_that_share_their_words_are_told_apart(tmp_path, names):
    content = flat()
    content["zones"][0]["name"], content["zones"][1]["name"] = names
    assert [(edge.origin, edge.to) for edge in load(tmp_path, content).route(*names[::-1])] == [("z2", "z1")]


def test_nothing_is_known_to_lie_between_zones_that_were_never_linked(tmp_path):
    assert load(tmp_path, flat() | {"zone_edges": []}).between("sink", "desk") is None


def test_a_thing_that_was_carried_was_last_where_it_was_put_down(tmp_path):
    content = flat()
    content["interactions"].append(handled("z1", "box", "carrying", 16))
    assert load(tmp_path, content).last_seen("boxes").zone.name == "stove"


def test_saving_keeps_a_link_and_its_mode_and_any_file_name(tmp_path):
    palace = load(tmp_path, flat()).model_copy(update={"video": os.fsdecode(b"caf\xe9.mp4")})
    (file := tmp_path / "palace.json").chmod(0o600)
    (link := tmp_path / "link.json").symlink_to(file)
    palace.save(link)
    assert (Palace.load(file), file.stat().st_mode & 0o777) == (palace, 0o600)
