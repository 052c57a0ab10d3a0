"""plans.jsonl holds model-written questions, and the plan that the rules give each. It pins the rules."""

import json
from dataclasses import astuple
from pathlib import Path

from vidloci.planning import plan_by_rules

GOLDEN = Path(__file__).with_name("plans.jsonl")


def outline(plan):
    grounding = plan.grounding
    graph_query = plan.graph_query
    comparison = plan.time_comparison or plan.place_comparison
    fields = {
        "answer_type": plan.answer_type.name.lower(),
        "look_for": grounding.query.text,
        "targets": grounding.query.targets,
        "quoted": grounding.query.quoted,
        "relation": grounding.relation,
        "anchor": grounding.anchor and grounding.anchor.text,
        "ordinal": grounding.ordinal,
        "tracks": grounding.tracks,
        "things": plan.things,
        "events": [event.query.text for event in plan.events],
        "window": plan.window and plan.window.span_in(600),
        "graph_query": graph_query and [graph_query.kind.name.lower(), *graph_query.names],
        "needs_graph": plan.needs_graph,
        "needs_speech": plan.needs_speech,
        "compares": comparison and astuple(comparison),
        "about_a_frame": plan.about_a_frame,
    }
    return json.loads(json.dumps({name: value for name, value in fields.items() if value}))


def test_every_question_has_its_plan():
    rows = list(map(json.loads, GOLDEN.read_text("utf-8").splitlines()))
    plans = [plan_by_rules(row["question"], tuple(row.get("options", ()))) for row in rows]
    assert len(rows) > 200
    assert list(map(outline, plans)) == [row["plan"] for row in rows]
