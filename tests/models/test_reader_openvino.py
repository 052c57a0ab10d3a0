import numpy as np
import pytest
from support import tiny_models

from vidloci.core import PromptTooLarge, ReaderConfig
from vidloci.models import open_reader, photograph
from vidloci.models._reader import Draft
from vidloci.models._reader_openvino import OpenVinoReader

SQUARES = [np.asarray(photograph(name).resize((32, 32))) for name in ("cat", "rocket")]
OPTIONS = ["x", "y", "z"]


@pytest.fixture(scope="module")
def readers(tmp_path_factory):
    folder = str(tiny_models.random_smolvlm(tmp_path_factory.mktemp("smolvlm")))
    return [open_reader(ReaderConfig(model=folder, precision=each), "cpu") for each in ("int8", "float32")]


@pytest.mark.parametrize("prompt", [[SQUARES[0], "What?"], ["At 0:01:", *SQUARES, "An <image>?"], ["Why?"]])
def test_it_reads_the_same_tokens_as_torch_and_chooses_alike(readers, prompt):
    assert isinstance(readers[0], OpenVinoReader)
    ours, theirs = (reader.choose(prompt, OPTIONS) for reader in readers)
    assert ours.prompt_tokens == theirs.prompt_tokens
    assert ours.probabilities == pytest.approx(theirs.probabilities, abs=0.1)


def test_keys_and_values_that_are_kept_change_nothing(readers):
    reader = readers[0]
    embedded = reader.embed([SQUARES[0], "Which one is it?"], "")
    reader.next_logits(-embedded)
    afresh = reader.next_logits(embedded)
    reader.write([SQUARES[0], "Which other?"], 3)
    assert np.corrcoef(reader.next_logits(embedded), afresh)[0, 1] > 0.999
    with pytest.raises(PromptTooLarge, match="reads 512 tokens"):
        reader.write(["word " * 200])


def test_both_back_ends_pass_on_their_words_as_they_write(readers):
    for reader in readers:
        pieces = []
        reply = reader.write([SQUARES[0], "What?"], 6, on_words=pieces.append)
        assert (len(pieces), len(reply.chances)) == (6, 6)
        assert "".join(pieces).strip() == reply.text.rstrip("\ufffd").strip()


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("It is " + "a man in a very big red hat and " * 9, "It is " + "a man in a very big red hat and"),
        ("no " * 99, "no"),
        ("it is very very hot", "it is very very hot"),
    ],
)
def test_a_loop_ends_the_reply_and_is_left_out(written, kept):
    words = written.split()
    draft = Draft(lambda tokens: " ".join(words[token] for token in tokens), end_ids=[])
    all(draft.goes_on_after(np.eye(len(words))[words.index(word)]) for word in words)
    assert draft.reply("model", 0).text == kept
