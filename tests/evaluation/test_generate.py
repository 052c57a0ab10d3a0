import re

import pytest
from support.datasets import read_lines, write_lines
from support.server import completion, pictures_of, text_of
from support.videos import colour_of, coloured

import vidloci
from vidloci.models import Box, Models


class Cup:
    def find(self, _):
        return [Box("cup", 0.9, (0.1, 0.2, 0.3, 0.4))]


def author(request):
    """Writes from the notes, and without the video knows the answer to layout questions alone."""
    text = text_of(request)
    if pictures_of(request):
        return completion(f"The picture shows a {colour_of(pictures_of(request)[0])} wall.")
    if "Write one question" in text:
        opening, topic = re.search(r'begins "(\w+)"', text)[1], re.search(r"Ask (\w+ \w+)", text)[1]
        return completion(f"Question: {opening} about {topic}? Extra.")
    if "Write another answer" in text:
        return completion(f"Wrong answer: not {re.search('Change (.*)[.]', text)[1]}")
    if "Reply with the letter" in text:
        options = re.findall(r"^([A-E])\. (.*)$", text, re.M)
        return completion(next(a for a, option in options if ("Not" in option) != text.startswith("How")))
    return completion(re.search(r"a \w+ wall", text)[0])


@pytest.fixture
def config(tiny, server, monkeypatch, empty_cache):
    monkeypatch.setattr(Models, "object_finder", lambda *_: Cup())
    server.reply = author
    return vidloci.load_config(*tiny, *server.settings)


def test_the_recipe_drops_what_needs_no_video_marks_the_rest_and_resumes(config, server, tmp_path):
    video, out = coloured(tmp_path / "a.mp4", 8, [("red", 0, 8)]), tmp_path / "vmb.jsonl"
    assert vidloci.generate_questions(video, out, config, count=1) == {
        "kept": 3,
        "answered without the video": 1,
    }
    spatial, temporal, told = read_lines(out)
    assert [each["category"] for each in (spatial, temporal, told)] == ["spatial", "temporal", "open"]
    assert (len(set(spatial["options"])), spatial["options"][spatial["answer"]]) == (5, "A red wall")
    assert (spatial["question"], told["answer"]) == ("Where about where one?", "a red wall")
    assert {(each["labels"], each["length_group"]) for each in read_lines(out)} == {
        ("model-labelled", "Short")
    }
    assert any("a red wall. cup 1 [10, 20, 30, 40]" in text_of(each) for each in server.requests)
    calls = len(server.requests)
    vidloci.generate_questions(video, out, config, count=1)
    assert len(server.requests) == calls

    server.reply = lambda request: completion("4" if "Mark an answer" in text_of(request) else "A red wall")
    metrics = vidloci.Engine(config).evaluate(out, tmp_path / "run")
    assert (
        metrics["official"]["Short Spatial"],
        metrics["official"]["All OE"],
        metrics["model_labelled"],
    ) == (100, 4, 3)


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        ("What is next to the fridge?", {"What is next to the fridge?"}),
        ("Is the cup on the table?", set()),
        ("Whatever next?", set()),
    ],
)
def test_a_question_with_another_opening_is_never_joined_to_the_wanted_one(
    config, server, tmp_path, reply, kept
):
    server.reply = lambda request: (
        completion(reply) if "Write one question" in text_of(request) else author(request)
    )
    video, out = coloured(tmp_path / "a.mp4", 8, [("red", 0, 8)]), tmp_path / "vmb.jsonl"
    if kept:
        vidloci.generate_questions(video, out, config, count=1)
        assert {line["question"] for line in read_lines(out)} == kept
    else:
        with pytest.raises(vidloci.VidlociError, match="'not a question and an answer': 4"):
            vidloci.generate_questions(video, out, config, count=1)


def test_distractors_alone_and_none_is_invented(config, server, tmp_path):
    asked = {"video": "absent.mp4", "answer": "a cat", "note": "mine"}
    lines = [asked | {"id": str(n), "question": f"What {n}?"} for n in range(12)] + [
        asked | {"id": "x", "question": "Hard?"}
    ]
    server.reply = lambda request: completion("The cat.") if "Hard?" in text_of(request) else author(request)
    counts = vidloci.add_distractors(write_lines(tmp_path / "q.jsonl", lines), tmp_path / "out.jsonl", config)
    assert counts == {"given options": 12, "too few distractors": 1}
    *done, hard = read_lines(tmp_path / "out.jsonl")
    assert ({each["options"][each["answer"]] for each in done}, hard["answer"]) == ({"A cat"}, "a cat")
    assert len({each["answer"] for each in done}) >= 4
    assert {line["note"] for line in (*done, hard)} == {"mine"}


def test_a_decimal_is_not_taken_for_a_list_number(config, server, tmp_path):
    lengths = [f"2.{n} metres" for n in range(5)]
    server.script(*map(completion, lengths[1:]))
    lines = [{"id": "1", "video": "absent.mp4", "question": "How long?", "answer": lengths[0]}]
    vidloci.add_distractors(write_lines(tmp_path / "q.jsonl", lines), tmp_path / "out.jsonl", config)
    assert sorted(read_lines(tmp_path / "out.jsonl")[0]["options"]) == lengths
