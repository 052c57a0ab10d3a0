import unicodedata

from vidloci.core import object_phrases, terms, words_of


def test_an_accent_stored_apart_from_its_letter_is_the_same_word():
    text = unicodedata.normalize("NFD", "Where is the crème brûlée?")
    assert (terms(text), object_phrases(text)) == (terms("creme brulee"), ("crème brûlée",))


def test_a_plural_matches_its_singular_and_no_other_noun():
    nouns = "box glass knife shelf berry cookie tomato vase key tap tape pan pane"
    assert terms(
        "boxes glasses knives shelves berries cookies tomatoes vases keys taps tapes pans panes"
    ) == terms(nouns)
    assert len(terms(nouns)) == len(nouns.split())


def test_a_vowel_sign_does_not_split_its_word():
    assert (words_of("नई किताबें, कम"), object_phrases("नई किताबें")) == (["नई", "किताबें", "कम"], ("नई किताबें",))


def test_thai_is_split_into_words_and_latin_is_parted_from_japanese():
    assert words_of("ดื่มน้ำที่สวน") == ["ดื่ม", "น้ำ", "ที่", "สวน"]
    assert words_of("東京でｉＰｈｏｎｅを") == ["東京で", "iphone", "を"]
