import pytest

from vidloci.models._replies import parse_choice

OPTIONS = ["A cup", "A red ball", "A ball", "A book"]


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        (" C.", "C"),
        ("b", "B"),
        ("(A)", "A"),
        ("The correct answer is (B).", "B"),
        ("Based on the frames, C", "C"),
        ("Answer: **D**", "D"),
        ("D. A book", "D"),
        ("a book", "D"),
        ("She is holding a red ball.", "B"),
        ("It is B. A is a distractor.", "B"),
        ("Not (A). Final answer: D", "D"),
        ("A person is there, so C", "C"),
        ("<think>Maybe A, or B?</think>\nC", "C"),
        ('```json\n{"answer": "B", "why": "A cup is absent"}\n```', "B"),
        (r"So we get $\boxed{\text{C}}$", "C"),
        ("答案是Ｂ。", "B"),
        ("La respuesta correcta es D", "D"),
        ("The answer is A. Wait, no. The answer is C.", "C"),
    ],
)
def test_a_stated_choice_is_found(reply, letter):
    assert parse_choice(reply, OPTIONS) == "ABCD".index(letter)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "E",
        "A or B",
        "The answer is B or C.",
        "I cannot help with that.",
        "A person walks by.",
        "It is not a book.",
        "Error: timeout",
        "<think>It could be B, because",
        "A. A cup\nB. A red ball",
    ],
)
def test_doubt_is_never_a_choice(reply):
    assert parse_choice(reply, OPTIONS) is None
