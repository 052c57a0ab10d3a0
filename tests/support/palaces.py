"""A small palace, as a user might have written it."""


def edge(start, end, direction):
    return {"from": start, "to": end, "direction": direction, "distance": "close"}


def handled(zone, thing, verb, start_s):
    times = {"start_s": start_s, "end_s": start_s + 5}
    return {
        "zone": zone,
        "subject": "hands",
        "object": thing,
        "object_id": f"{thing} 1",
        "verb": verb,
        "side": "right",
        **times,
    }


def flat():
    beside = [{"relation": "on", "object_id": "table 1"}, {"relation": "right of", "object_id": "book 1"}]
    return {
        "format_version": 1,
        "rooms": [{"id": "r1", "name": "kitchen"}, {"id": "r2", "name": "study"}],
        "zones": [
            {"id": "z1", "name": "sink", "room": "r1", "visits": [[0, 20]]},
            {"id": "z2", "name": "stove", "room": "r1", "visits": [[20, 40]]},
            {"id": "z3", "name": "desk", "room": "r2", "visits": [[40, 70]]},
        ],
        "objects": [
            {
                "id": "key 1",
                "name": "key",
                "sightings": [{"zone": "z3", "start_s": 60, "end_s": 65, "relations": beside}],
            },
            {"id": "table 1", "name": "table"},
            {"id": "book 1", "name": "book"},
        ],
        "interactions": [
            handled("z1", "cup", "rinsing", 2),
            handled("z1", "key", "taking", 12),
            handled("z2", "frying pan", "heating", 25),
        ],
        "zone_edges": [edge("z1", "z2", "right"), edge("z2", "z3", "behind")],
        "room_edges": [edge("r1", "r2", "behind")],
    }
