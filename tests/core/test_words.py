import unicodedata

from vidloci.core import object_phrases, terms


def test_an_accent_stored_apart_from_its_letter_is_the_same_word():
    text = unicodedata.normalize("NFD", "Where is the crème brûlée?")
    assert (terms(text), object_phrases(text)) == ({"crème", "brûlée"}, ("crème brûlée",))


def test_a_plural_matches_its_singular_and_no_other_noun():
    nouns = "box glass knife shelf berry cookie tomato vase key tap tape pan pane"
    assert terms(
        "boxes glasses knives shelves berries cookies tomatoes vases keys taps tapes pans panes"
    ) == terms(nouns)
    assert len(terms(nouns)) == len(nouns.split())
