import json

import pytest
from support.palaces import flat, handled
from support.server import completion, pictures_of, text_of
from support.tiny_models import random_language_model

from vidloci import Palace, VidlociError

FLAT = Palace.model_validate(flat())


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Where is my key?", "The key was last seen on the table, right of the book, at the desk, at 1:05."),
        ("What is between the sink and the desk?", "Between the sink and the desk is the stove."),
        (
            "How do I get from the sink to the desk?",
            "From the sink, go right to the stove, then back to the desk.",
        ),
        ("Which came first, the pan or the cup?", "First the cup, then the pan."),
        ("Which did I use first, the pan or the cup?", "First the cup, then the pan."),
        (
            "In what order did I pick up the key, the pan, and the cup?",
            "First the cup, then the key, then the pan.",
        ),
        ("In what order did I handle these: key, pan, cup?", "First cup, then key, then pan."),
        ("In which order did I visit the study and the kitchen?", "First the kitchen, then the study."),
        ("Where's my cup again?", "The cup was last seen at the sink, at 0:07."),
        ("Where did I put the pans?", "The frying pan was last seen at the stove, at 0:30."),
        ("Where is the sink?", "The sink is in the kitchen."),
        ("How do I get to the study from the stove?", "From the stove, go back to the desk."),
    ],
)
def test_the_graph_settles_these_without_a_model(engine, server, question, answer):
    given = engine(*server.settings).ask("absent.mp4", question, palace=FLAT)
    assert (given.answer, given.model, server.requests) == (answer, None, [])
    assert all(each.spans for each in given.support)


@pytest.mark.parametrize(
    ("question", "options"),
    [
        ("What did I do between rinsing the cup and taking the key?", []),
        ("What is the distance between the sink and the desk?", []),
        ("How long did it take from the sink to the desk?", []),
        ("Where is the cup at the start of the video?", []),
        ("Where is my key ring?", []),
        ("What is the reverse order in which I used them?", ["cup, pan", "pan, cup"]),
        ("In what order did I put them away?", ["cup, pan", "pan, cup"]),
        ("In what order did I use them at the desk?", ["cup, pan", "pan, cup"]),
        ("In which order did I last use the cup and the pan?", []),
        ("What did I take in order to cook?", ["cup and pan", "pan and key"]),
    ],
)
def test_questions_that_only_look_like_those_go_to_the_model(engine, server, question, options):
    assert engine(*server.settings).ask("a.mp4", question, options, palace=FLAT).model == "served-1"


@pytest.mark.parametrize("name", ["can", "picture frame", "sheet of paper", "Anna's mug", "oil painting"])
def test_any_name_in_the_graph_can_be_asked_for(engine, name):
    content = flat()
    content["interactions"].append(handled("z2", name, "holding", 30))
    answer = engine().ask("a.mp4", f"Where is my {name}?", palace=Palace.model_validate(content))
    assert answer.answer == f"The {name} was last seen at the stove, at 0:35."


def test_visits_that_are_not_listed_are_counted(engine, server):
    content = flat()
    content["zones"][0]["visits"] = [[100 + 10 * n, 103 + 10 * n] for n in range(12)]
    engine(*server.settings).ask("a.mp4", "Was I often at the sink?", palace=Palace.model_validate(content))
    assert '"times_visited":12,"total_s":36' in text_of(server.requests[0])


def test_a_palace_may_be_given_as_its_file(engine, tmp_path):
    FLAT.save(tmp_path / "flat.json")
    assert "at the desk" in engine().ask("a.mp4", "Where is my key?", palace=tmp_path / "flat.json").answer
    with pytest.raises(VidlociError, match=r"poses\.txt: no such file"):
        engine().ask("a.mp4", "Where is my key?", palace=FLAT, poses="poses.txt")


def test_an_order_among_options_is_settled_only_if_the_graph_has_every_item(engine, server):
    server.script(completion("A"))
    asking, question = engine(*server.settings), "In which order did I use them?"
    assert asking.ask("a.mp4", question, ["Pan, cup, key", "Cup, key, pan"], palace=FLAT).choice == 1
    assert (
        asking.ask("a.mp4", question, ["Pan, cup, fork", "Cup, fork, pan"], palace=FLAT).model == "served-1"
    )


def test_a_large_graph_is_cut_by_relevance_and_the_question_kept(engine, server):
    content = flat()
    content["interactions"] += [handled("z3", f"paper{n}", "reading", 100 + 10 * n) for n in range(500)]
    content["interactions"] += [
        handled("z3", "violin", "tuning", 3000.5),
        handled("z3", "bow", "lifting", 3006),
    ]
    server.script(completion("B"))
    question = "What did I lift after tuning the violin? " + "Think well. " * 100
    asking = engine(*server.settings, "qa.context_tokens=200", "llm.model=text-only")
    answer = asking.ask("a.mp4", question, ["The cello", "A stick"], palace=Palace.model_validate(content))
    (request,) = server.requests
    graph = text_of(request).split("\n")[1]
    assert len(graph) <= 500
    assert {"tuning violin", "lifting bow"} <= {each["did"] for each in json.loads(graph)["interactions"]}
    assert question.strip() in text_of(request)
    assert (request["model"], pictures_of(request)) == ("text-only", [])
    assert (answer.support[0].name, answer.support[0].spans) == ("tuning violin", ((3000.5, 3005.5),))


def test_a_local_text_only_model_serves_as_llm_and_never_cuts_the_prompt(engine, tmp_path):
    model = f"llm.model={random_language_model(tmp_path)}"
    answer = engine(model, "qa.context_tokens=50").ask("a.mp4", "Why?", ["x", "y"], palace=FLAT)
    assert sum(answer.probabilities) == pytest.approx(1)
    with pytest.raises(VidlociError, match=r"reads 64 tokens .* lower .*qa\.context_tokens"):
        engine(model).ask("a.mp4", "Why?", palace=FLAT)
