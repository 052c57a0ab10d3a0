import pytest

from vidloci.core import object_phrases
from vidloci.planning import plan_by_rules


def ground(question):
    return plan_by_rules(question).grounding


@pytest.mark.parametrize(
    ("question", "relation", "anchor", "ordinal"),
    [
        ("What did I do right after drying my hands?", "after", "drying my hands", 0),
        ("Before the dog barks, who opens the gate?", "before", "the dog barks", 0),
        ("What happens after the second time the bell rings?", "after", "the bell rings", 2),
        ("Where did I last see my keys?", "nth", None, -1),
        ("the 3rd time a bus passes", "nth", None, 3),
        ("When does the cat first appear?", "nth", None, 1),
        ("Summarise the recording", "whole", None, 0),
        ("What is on the first shelf?", None, None, 0),
        ("a mechanic in a blue overall", None, None, 0),
        ("After washing the cup what did I pick up?", "after", "washing the cup", 0),
        ("Who looks after the baby?", None, None, 0),
        ("a runner rests after a race", None, None, 0),
    ],
)
def test_relations_are_read_only_where_time_is_meant(question, relation, anchor, ordinal):
    found = ground(question)
    assert (found.relation, found.anchor and found.anchor.text, found.ordinal) == (relation, anchor, ordinal)


def test_objects_are_the_noun_phrases():
    assert object_phrases("What colour is the coffee mug on the wooden table?") == (
        "coffee mug",
        "wooden table",
    )


@pytest.mark.parametrize("question", ["?", "what?", "after", "猫はどこ？", "first", "a = b"])
def test_any_text_gives_something_to_look_for(question):
    query = ground(question).query
    assert query.text
    assert all(query.targets)
