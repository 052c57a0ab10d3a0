import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from support import tiny_models
from support.datasets import colour_questions

import vidloci
from vidloci import VidlociError
from vidloci.core import ModelCallError, PromptTooLarge, ReaderConfig
from vidloci.models import _reader_families, open_reader, photograph

CAT, COFFEE, ROCKET = (np.asarray(photograph(name).resize((64, 48))) for name in ("cat", "coffee", "rocket"))
OPTIONS = ["x", "y", "z"]
CALLS = [
    ([CAT, "What is it?"], OPTIONS),
    ([COFFEE, ROCKET, "And which of these two comes first?"], OPTIONS[:2]),
    ([ROCKET, CAT, COFFEE, "?"], OPTIONS),
    ([CAT, "What is that?"], OPTIONS),
    (["No picture"], OPTIONS),
    ([COFFEE, "One again"], OPTIONS),
]
SEEING = [tiny_models.random_smolvlm, tiny_models.random_gemma3, tiny_models.random_llava_onevision]


def reader_of(folder, at_once=1, **settings):
    """With `at_once` above 1, it makes batches as it does on a GPU."""
    reader = open_reader(ReaderConfig(model=str(folder), **{"precision": "float32"} | settings), "cpu")
    reader.concurrency = at_once
    return reader


def watch(reader):
    """A list that gains the token ids of each pass through the model."""
    seen = []
    reader._model.get_input_embeddings().register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    return seen


def assert_same(replies, expected):
    assert [reply.prompt_tokens for reply in replies] == [reply.prompt_tokens for reply in expected]
    for reply, alone in zip(replies, expected, strict=True):
        assert reply.probabilities == pytest.approx(alone.probabilities, abs=1e-4)


@pytest.mark.parametrize("make", [*SEEING, tiny_models.random_chat_model])
def test_a_padded_batch_agrees_with_one_call_at_a_time(tmp_path, make):
    calls = CALLS if make in SEEING else [(prompt[-1:], options) for prompt, options in CALLS]
    reader = reader_of(make(tmp_path), at_once=4)
    alone = [reader.choose(*call) for call in calls]
    assert len({round(reply.probabilities[0], 3) for reply in alone}) > 3
    seen = watch(reader)
    assert_same(reader.choose_many(calls), alone)
    assert len(seen[0]) == 4
    assert reader.choose_many([]) == []


@pytest.mark.parametrize("make", [*SEEING, tiny_models.random_blip2])
def test_captions_in_a_batch_agree_with_those_written_alone(tmp_path, make):
    reader = reader_of(make(tmp_path))
    pictures = [CAT, COFFEE[:20], ROCKET]
    assert reader.caption(pictures, "What?", 4, "A") == [reader.write([p, "What?"], 4, "A") for p in pictures]


def test_calls_from_several_threads_are_gathered_into_a_batch(tmp_path):
    reader = reader_of(tiny_models.random_gemma3(tmp_path), at_once=8)
    alone = [reader.choose(*call) for call in CALLS[:4]]
    seen = watch(reader)
    prepared = threading.Event()
    prepare = reader._inputs
    reader._inputs = lambda *given: prepared.set() or prepare(*given)
    with ThreadPoolExecutor(4) as pool:
        with reader._lock:  # the model is busy while the calls arrive
            answers = [pool.submit(reader.choose, *CALLS[0])]
            assert prepared.wait(60)
            answers += [pool.submit(reader.choose, *call) for call in CALLS[1:4]]
            while reader._waiting.qsize() < 3:
                threading.Event().wait(0.01)
        assert_same([answer.result() for answer in answers], alone)
    assert [len(ids) for ids in seen] == [1, 3]


def test_an_evaluations_questions_reach_the_model_in_batches(tiny, tmp_path):
    model = tiny_models.random_smolvlm(tmp_path / "reader")
    settings = [f"reader.model={model}", "reader.precision=float32", "qa.method=uniform", "search.k=2"]
    engine = vidloci.Engine(vidloci.load_config(*tiny, *settings))
    reader = engine._pipelines.current.models.reader
    reader.concurrency = 4
    sizes = []
    choose_together = reader._choose_together

    def slowly(calls):
        sizes.append(len(calls))
        threading.Event().wait(0.1)
        return choose_together(calls)

    reader._choose_together = slowly
    metrics = engine.evaluate(colour_questions(tmp_path, (4, 4)), tmp_path / "run")
    assert (metrics["questions"], metrics["failed"]) == (8, 0)
    assert len(sizes) < 0.75 * sum(sizes)


def test_a_call_that_fails_does_not_take_its_batch_with_it(tmp_path):
    reader = reader_of(tiny_models.random_chat_model(tmp_path), at_once=4)
    first, long, last = reader.choose_many([([text], OPTIONS) for text in ("one", "word " * 200, "three")])
    assert isinstance(long, PromptTooLarge)
    assert_same([first, last], [reader.choose([text], OPTIONS) for text in ("one", "three")])
    with pytest.raises(VidlociError, match="cannot see pictures"):
        reader.choose(*CALLS[0])


@pytest.mark.parametrize(
    "error",
    [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GB)")],
    ids=["CUDA", "Apple"],
)
def test_a_batch_that_exhausts_the_memory_is_halved(tmp_path, error):
    def holds_two(_, given):
        if len(given[0]) > 2:
            raise error

    reader = reader_of(tiny_models.random_gemma3(tmp_path), at_once=4)
    reader._model.get_input_embeddings().register_forward_pre_hook(holds_two)
    assert_same(reader.choose_many(CALLS[:4]), [reader.choose(*call) for call in CALLS[:4]])


def test_llava_onevision_does_not_tile_several_frames(tmp_path):
    reader = reader_of(tiny_models.random_llava_onevision(tmp_path))
    with_none, with_eight = (reader.choose([*[CAT] * n, "?"], OPTIONS).prompt_tokens for n in (0, 8))
    assert with_eight - with_none == 8 * 17


@pytest.mark.parametrize("make", [tiny_models.random_gemma3, tiny_models.random_chat_model])
def test_a_prompt_has_one_first_token_and_users_text_stays_text(tmp_path, make):
    reader = reader_of(make(tmp_path))
    seen = watch(reader)
    reader.choose(["What does <bos> mean?"], OPTIONS)
    assert (seen[0][0] == 1).nonzero().tolist() == [[0]]


@pytest.mark.parametrize(
    ("template_ending", "shown"),
    [("", "<bos>Why?\nAnswer:"), ("<think>\n", "<bos>Why?\n<think>\n\n</think>\n\nAnswer:")],
)
def test_the_letter_is_scored_outside_any_thought(tmp_path, template_ending, shown):
    reader = reader_of(tiny_models.random_chat_model(tmp_path, template_ending))
    seen = watch(reader)
    reader.choose(["Why?"], OPTIONS)
    assert transformers.AutoTokenizer.from_pretrained(tmp_path).decode(seen[0][0]) == shown


def test_a_model_that_is_asked_to_think_writes_before_it_chooses(tmp_path):
    thinking = {"chat_template_kwargs": {"enable_thinking": True}}
    reader = reader_of(tiny_models.random_chat_model(tmp_path), extra_body=thinking, max_tokens=3)
    seen = watch(reader)
    reply = reader.choose(["Why?"], OPTIONS)
    assert transformers.AutoTokenizer.from_pretrained(tmp_path).decode(seen[0][0]).endswith("Hmm.")
    assert (len(seen), reply.probabilities, reply.cut_off) == (3, None, True)


def test_a_reply_is_cut_off_only_if_the_model_did_not_end_it(tmp_path):
    reader = reader_of(tiny_models.random_chat_model(tmp_path))
    seen = watch(reader)
    assert reader.write(["Why?"], 3).cut_off
    reader._end_ids.append(int(seen[2]))  # the second token that it wrote
    assert not reader.write(["Why?"], 2).cut_off


def test_an_overflow_names_the_precision_whether_choosing_or_writing(tmp_path):
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_models.random_chat_model(tmp_path))
    torch.nn.init.constant_(model.model.layers[0].post_attention_layernorm.weight, 1000)
    model.save_pretrained(tmp_path)
    narrow = reader_of(tmp_path, precision="float16")
    for ask in (lambda: narrow.choose(["?"], OPTIONS), lambda: narrow.write(["?"], 2)):
        with pytest.raises(ModelCallError, match=r"in float16 computed NaN.*reader\.precision"):
            ask()
    assert sum(reader_of(tmp_path).choose(["?"], OPTIONS).probabilities) == pytest.approx(1)


@pytest.mark.parametrize(
    ("device", "has_bfloat16", "model_type", "precision"),
    [
        ("cuda:0", True, "qwen2_5_vl", "bfloat16"),
        ("cuda:0", False, "qwen2_5_vl", "float16"),
        ("cuda:0", False, "gemma3", "bfloat16"),
        ("mps", False, "gemma3", "bfloat16"),
    ],
)
def test_gemma_is_never_given_float16(monkeypatch, device, has_bfloat16, model_type, precision):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: has_bfloat16)
    assert _reader_families._precision(device, model_type) == precision


def test_blip2_continues_its_prompt_as_the_library_does(tmp_path):
    model = transformers.Blip2ForConditionalGeneration.from_pretrained(tiny_models.random_blip2(tmp_path))
    processor = transformers.AutoProcessor.from_pretrained(tmp_path)
    model.get_output_embeddings().weight.data[processor.tokenizer.all_special_ids] = 0  # so it writes words
    model.save_pretrained(tmp_path)
    inputs = processor(CAT, "Question: the red screen Answer: a", return_tensors="pt")
    expected = processor.decode(model.generate(**inputs, max_new_tokens=3)[0, -3:], skip_special_tokens=True)
    reader = reader_of(tmp_path)
    reply = reader.write([CAT, "the red screen"], 3, "a")
    assert len(expected.split()) == 3
    assert (reply.text, reply.cut_off) == (expected, True)
    with pytest.raises(VidlociError, match="exactly one picture"):
        reader.write(["Hello"])
