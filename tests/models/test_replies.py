import pytest

from vidloci.models import parse_choice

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
        ("<|channel|>analysis<|message|>A? No.<|end|><|start|>assistant<|channel|>final<|message|>B", "B"),
        ("[THINK]The answer is A[/THINK]D", "D"),
        ("◁think▷A, surely◁/think▷(C)", "C"),
        ("so it might be A</think>B", "B"),
        ("<|begin_of_box|>C<|end_of_box|>", "C"),
        ('{"reasoning": "At first the answer is A, but no.", "answer": "C"}', "C"),
        ('{"answer": "d", "reasoning": "The answer is A only if it is a cup."}', "D"),
        ('{"final_answer": "A book", "answer": "A"}', "D"),
        ('{"respuesta": "B"}', "B"),
        ("{'answer': 'B'}", "B"),
        ("<answer>c</answer>", "C"),
        ("The answer is (b).", "B"),
        ("Option d", "D"),
        ("I think it's option c.", "C"),
        ("I think option c fits best", "C"),
        ("I'd go with b.", "B"),
        ("It is not a, so d", "D"),
        ("the answer is c because it is round", "C"),
        ("I choose option a.", "A"),
        ("d) a book", "D"),
        ("She holds a book, e.g. a novel.", "D"),
        ("Ответ: В", "B"),
        ("Die richtige Antwort lautet C, nicht A.", "C"),
        ("La bonne réponse est l'option D.", "D"),
        ("A resposta correta é a letra B", "B"),
        ("正解は「C」です。", "C"),
        ("정답은 D입니다", "D"),
        ("不是A，我选择B", "B"),
        ("A is tempting and B is close.\n\nD", "D"),
        ("The wrong answer is A; the right option is C", "C"),
        ("C picks up a book.", "D"),
        ("The answer is A. Wait, no. The answer is C.", "C"),
        ("Answer: B\nAnswer A is unlikely, and answer C shows a toy.", "B"),
        ("Antwort: B. Antwort A ist falsch.", "B"),
        ("Answer B because it is round", "B"),
        ("B. I would not choose A.", "B"),
        ("(B) I didn't pick C, as it is dull", "B"),
        ("B. Option C is right next to it.", "B"),
        ("B. It is C who holds it.", "B"),
        ("A. Hmm, actually C is right.", "C"),
        ("It is not A or B, so D", "D"),
        ("D rather than A", "D"),
        ("In the video, C picks up a book.", "D"),
        ("C is reading a book", "D"),
        ("C seems most likely", "C"),
        ("The answer is B. The second best option is C.", "B"),
        ("The answer is B. If the cup were red, the answer would be A.", "B"),
        ("If I had to guess, the answer would be B.", "B"),
        ("The answer is B. Answer A: no cup. Answer C: no bowl.", "B"),
        ("B. the round one. It is tempting to choose A, but no.", "B"),
        ("A: no cup is seen. B: yes, it is round. So B.", "B"),
        ("A and C are incorrect. A book is used.", "D"),
        ("The answer is A based on the frames.", "A"),
        ("Option A appears correct.", "A"),
        ("I would choose A here.", "A"),
        ("**B**\n\nIt is round; options A and C do not appear.", "B"),
        ("B\nA is about a cup.", "B"),
        ("A. A cup\n\nExplanation:\nB. not seen\nC. not seen", "A"),
        ("A. no\nB. yes\nC. no\nThe most likely option is **B**.", "B"),
        ("A. no\nB. yes\nC. no\n\n**B. A red ball**", "B"),
        ("Answer: B. It is round and [cut off]", "B"),
        ("A car il y a une tasse", "A"),
        ('I began with {"answer": "A"}, but no. Final answer: B', "B"),
        ("{'reasoning': 'The answer is A at first', 'answer': 'C', 'note': 'so the answer is not D'}", "C"),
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
        '{"answer": null, "reasoning": "B is not shown"}',
        '{"answer": 1}',
        '{"answer": ["A", "C"]}',
        "[THINK]The answer is A",
        "答案是A或B",
        "Answer: B or maybe C",
        "C walks to the door.",
        "A. A cup\nB. A red ball",
        "It is not A or B.",
        "I don't think the answer is A.",
        "Option A is unlikely.",
        "Antwort A ist falsch.",
        "N/A",
        "The answer is A or B depending on the light.",
        "A TV is shown.",
        "A car is shown.",
        "A 3 year old is shown.",
        "Options A and C are incorrect.",
        "Let me look at each in turn.\n\nOption B: round. The frames show [cut off]",
        "C cannot be seen.",
        "It is dark while C is walking.",
    ],
)
def test_doubt_is_never_a_choice(reply):
    assert parse_choice(reply, OPTIONS) is None


def test_a_letter_that_the_options_use_as_a_name_is_not_a_choice_by_itself():
    options = ["C cooks", "C cleans", "C reads"]
    assert [parse_choice(e, options) for e in ("A man talks to C.", "C", "I lean to (C).")] == [None, 2, 2]


@pytest.mark.parametrize("form", ["Answer: {}", "The answer is {}", "{}", "Final answer: **{}**"])
def test_an_option_that_begins_with_a_letter_is_not_that_letter(form):
    options = ["C is cooking a meal.", "A Mona Lisa painting", "A and B", "D minor", "I do not know"]
    assert [parse_choice(form.format(each), options) for each in options] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("reply", "choice"), [("He takes vitamin c.", 0), ("It is b or c.", None), ("The answer is b or c", None)]
)
def test_a_small_letter_may_be_a_word_or_a_doubt(reply, choice):
    assert parse_choice(reply, ["vitamin c", "iron", "zinc"]) == choice
