import json

import pytest
from support.server import completion

from vidloci import load_config
from vidloci.core import Cost
from vidloci.models import open_reader
from vidloci.planning import AnswerType, parts_of, plan_by_rules
from vidloci.planning._model_plan import plan_by_model
from vidloci.planning._wording import follow_up


def plan(question, *options):
    return plan_by_rules(question, options)


@pytest.mark.parametrize(
    ("question", "wanted", "sought", "things"),
    [
        ("At what point did I water the fern?", AnswerType.TIME, "water the fern", ["fern"]),
        (
            "How long did it take me to sand the oak door?",
            AnswerType.LENGTH,
            "sand the oak door",
            ["oak door"],
        ),
        ("how many times did i add sugar", AnswerType.TIMES, "add sugar", ["sugar"]),
        ("When did I finish painting?", AnswerType.END, "painting", []),
        ("Any idea where I left my wallet?", AnswerType.LAST_PLACE, "my wallet", ["wallet"]),
        ("Is there a tractor anywhere in the whole video?", AnswerType.PRESENCE, "a tractor", ["tractor"]),
        ("Can you tell me if I turned off the iron?", AnswerType.YES_OR_NO, "the iron", ["iron"]),
        ("What colour was the van by the gate?", AnswerType.COLOUR, "the van by the gate", ["van", "gate"]),
        ("What brand is the drill?", AnswerType.WRITING, "brand is the drill", ["drill"]),
        ("How long did I sand the door before lunch?", AnswerType.LENGTH, "sand the door", ["door"]),
        ("Which tool did I pick up?", AnswerType.DESCRIPTION, "tool I pick up", []),
        ("a man at the end of a pier", AnswerType.DESCRIPTION, "a man at the end of a pier", ["man", "pier"]),
        ("¿Cuándo abrí la ventana?", AnswerType.TIME, "abrí la ventana", []),
        ("Wie oft habe ich die Tür geöffnet?", AnswerType.TIMES, "die Tür geöffnet", []),
        ("雨伞是什么颜色的？", AnswerType.COLOUR, "雨伞", []),
    ],
)
def test_a_question_has_a_kind_a_description_and_things_that_it_takes_for_granted(
    question, wanted, sought, things
):
    found = plan(question)
    assert (found.answer_type, found.grounding.query.text, list(found.things)) == (wanted, sought, things)


@pytest.mark.parametrize(
    ("roundabout", "direct"),
    [
        ("I remember watering the fern at some point. When was that?", "When was I watering the fern?"),
        (
            "I'm looking for the keys. Where did I put them while I ate?",
            "Where did I put the keys while I ate?",
        ),
        ("There was something red on the bench. What was it?", "What was red on the bench?"),
        ("Where did the saw end up once I was done with it?", "Where did I leave the saw?"),
        ("Where did I last see the saw?", "Where did I leave the saw?"),
        ("Once I'd shut the gate, what did I pick up?", "What did I pick up after I shut the gate?"),
        ("What was the last thing I did before lunch?", "What did I do before lunch?"),
        ("When did I lift the finished shelf?", "At what point did I lift the finished shelf?"),
    ],
)
def test_a_roundabout_question_is_planned_as_the_direct_one(roundabout, direct):
    def essence(found):
        anchor = found.grounding.anchor
        return (
            found.answer_type,
            found.grounding.query.text,
            anchor and anchor.text,
            found.things,
        )

    assert essence(plan(roundabout)) == essence(plan(direct))
    assert plan(roundabout).answer_type is not AnswerType.END


def test_a_name_ends_before_its_verb():
    assert plan("What colour was the box the nails came in?").things == ("box", "nails")


def test_a_pronoun_in_the_event_stands_for_the_thing():
    found = plan("Where was the ladder before I moved it?").grounding
    assert (found.query.text, found.relation, found.anchor.text) == (
        "the ladder",
        "before",
        "moved the ladder",
    )


def test_a_polite_question_reaches_the_graph():
    assert plan("Do you know where I left my wallet?").graph_query.names == ("wallet",)


@pytest.mark.parametrize(
    ("question", "span"),
    [
        ("What is on the bench at 5:30?", (328, 332)),
        ("Who walks by between 1:00 and 2:15?", (60, 135)),
        ("What did I hold 2 minutes in?", (118, 122)),
        ("Who came in during the last thirty-five goals?", None),
        ("Who came in during the last 30 seconds?", (570, 600)),
        ("What does the dog carry at the end?", (400, 600)),
        ("What is at the end of the corridor?", None),
        ("Who rang at 5:30 pm?", None),
    ],
)
def test_a_time_narrows_the_search(question, span):
    window = plan(question).window
    assert (window and window.span_in(600)) == span


def test_a_subtitle_is_kept_from_the_encoder_and_a_long_scene_fits_it():
    scene = (
        "A woman in a yellow raincoat stands on the deck of a ferry, and there is a gull on the rail. " * 4
    )
    found = plan(f"{scene}After the subtitle says 'we're nearly there', what does she pick up?").grounding
    assert found.anchor.quoted == "we're nearly there"
    assert ("nearly" in found.anchor.text, "raincoat" in found.anchor.text) == (False, True)
    assert len(found.anchor.text.split()) <= 45


@pytest.mark.parametrize(
    ("question", "options", "wanted", "events"),
    [
        (
            "Which did I wash first, the cup or the pan?",
            [],
            AnswerType.FIRST,
            ["wash the cup", "wash the pan"],
        ),
        ("Did I wash the cup or the pan last?", [], AnswerType.LAST, ["wash the cup", "wash the pan"]),
        (
            "Did I rinse the leek before cutting it?",
            [],
            AnswerType.IS_BEFORE,
            ["rinse the leek", "cutting the leek"],
        ),
        ("How long between waking and eating?", [], AnswerType.GAP, ["waking", "eating"]),
        (
            "Which sequence is right?",
            ["First a ship sails, then a bird lands.", "First a bird lands, then a ship sails."],
            AnswerType.DESCRIPTION,
            ["a ship sails", "a bird lands"],
        ),
    ],
)
def test_events_that_are_compared_are_each_looked_for(question, options, wanted, events):
    found = plan(question, *options)
    assert (found.answer_type, [each.query.text for each in found.events]) == (wanted, events)


@pytest.mark.parametrize(
    ("question", "in_full"),
    [
        ("How long did that take?", "How long did I open the gate?"),
        ("And after that?", "What happened after I open the gate?"),
        ("What about the shed?", "When did I open the shed?"),
        ("Did I lock it?", "Did I lock the gate?"),
        ("Where was the rake before I used it?", "Where was the rake before I used it?"),
    ],
)
def test_a_follow_up_is_written_out(question, in_full):
    assert follow_up(question, "When did I open the gate?", "At 0:44.", 44.0) == in_full


def test_a_follow_up_may_be_about_the_answer_or_its_time():
    earlier = "What did I pick up after lunch?"
    assert follow_up("Where did I put it?", earlier, "A trowel.", 75.0) == "Where did I put the trowel?"
    assert follow_up("What did I do next?", earlier, "A trowel.", 75.0) == "What did I do after 1:15?"


def test_only_whole_questions_are_parted():
    assert parts_of("Who rang, and when did I open up?") == ["Who rang?", "when did I open up?"]
    assert len(parts_of("When did I add salt and pepper?")) == 1


@pytest.mark.parametrize(
    "text", ["?", "before after", "at 0:00", "' " * 9000, "which first, or ?", "the " * 4000]
)
def test_odd_text_still_gives_a_plan(text):
    assert plan(text).grounding.query.text
    assert follow_up(text, text, text, None)


def test_a_language_model_writes_the_plan_or_else_the_rules_stand(server):
    llm = open_reader(load_config(*server.settings).llm, "cpu")
    fields = {"kind": "colour", "look_for": "a kite", "things": ["kite"], "side": "after"}
    fields |= {"other_event": "a boy runs", "appearance": 0, "events": []}
    server.script(completion(json.dumps(fields)), completion('{"kind": "guess"}'))
    ruled = plan("Minkä värinen leija oli, kun poika oli juossut?")
    written = plan_by_model(ruled, llm, Cost())
    assert (written.answer_type, written.things, written.grounding.anchor.text) == (
        AnswerType.COLOUR,
        ("kite",),
        "a boy runs",
    )
    assert set(server.requests[0]["response_format"]["json_schema"]["schema"]["required"]) == set(fields)
    assert plan_by_model(ruled, llm, Cost()) == ruled
