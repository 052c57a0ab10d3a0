import json

from tokenizers import SentencePieceUnigramTokenizer

from vidloci.models._sentence_encoder import Splitter


def test_a_part_of_the_vocabulary_splits_texts_as_the_whole_does():
    whole = SentencePieceUnigramTokenizer()
    corpus = ["the cat sat on the mat", "that cat chats", "кошка и кошки", "他买了电脑和电话"] * 20
    whole.train_from_iterator(corpus, 60, False, ["<s>", "<unk>"], unk_token="<unk>")
    texts = ["ｃａｔ chats", "电脑 ✈", ""]
    assert Splitter(json.loads(whole.to_str())).split(texts) == [whole.encode(text).tokens for text in texts]
