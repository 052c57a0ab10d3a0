from vidloci.planning import is_question


def test_a_description_is_only_searched_for_and_a_question_is_answered():
    descriptions = ["a dog on a beach", "can opener", "opening the fridge", "the man who waves", ""]
    questions = ["where did I leave my keys", "a red car?", "Do you know who came in", "Summarise this video"]
    assert list(filter(is_question, descriptions + questions)) == questions
