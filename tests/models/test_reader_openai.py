import itertools
import threading
import time

import numpy as np
import pytest
from support.real_server import transformers_serve
from support.server import completion, cut_off, failure, pictures_of, silence, text_of

from vidloci import VidlociError, load_config
from vidloci.core import Cancelled, ModelCallError, ModelRefused, PromptTooLarge, cancelled_by
from vidloci.models import open_reader, photograph
from vidloci.qa import question_text

OPTIONS = ["dog", "cat", "car"]
FRAME = np.zeros((8, 8, 3), np.uint8)


def reader(*settings):
    return open_reader(load_config(*settings).reader, "cpu")


def test_busy_and_broken_servers_are_tried_again(server):
    server.script(failure(429), failure(503), completion("B"))
    reply = reader(*server.settings).choose(["?"], OPTIONS)
    assert (reply.choice, reply.model, len(server.requests)) == (1, "served-1", 3)


def test_retries_end_in_an_error_not_an_answer(server):
    server.reply = lambda _: failure(500, "out of memory")
    with pytest.raises(ModelCallError, match="HTTP 500: out of memory"):
        reader(*server.settings, "reader.retries=1").choose(["?"], OPTIONS)
    assert len(server.requests) == 2


def drip(request):
    return 200, (time.sleep(0.05) or b" " for _ in itertools.count())


@pytest.mark.parametrize("reply", [silence, drip])
def test_the_timeout_is_a_deadline_and_a_late_call_is_not_sent_again(server, reply):
    server.reply = reply
    with pytest.raises(ModelCallError, match=r"within 2 s; raise reader\.timeout_s"):
        reader(*server.settings, "reader.timeout_s=2").write(["?"])
    assert len(server.requests) == 1


@pytest.mark.parametrize("status", [200, 500])
def test_a_reply_that_never_ends_meets_the_limit_on_size(server, status):
    server.reply = lambda _: (status, itertools.repeat(b" " * (1 << 20), 64))
    with pytest.raises(ModelCallError, match="limit of 32 MiB"):
        reader(*server.settings).write(["?"])
    assert len(server.requests) == 1


def test_calls_in_several_threads_hang_up_when_their_caller_leaves(server):
    has_left = threading.Event()
    both_arrived = threading.Barrier(2, action=has_left.set, timeout=60)

    def reply(request):
        both_arrived.wait()
        return silence(request)

    server.reply = reply
    with cancelled_by(has_left), pytest.raises(Cancelled):
        reader(*server.settings, "reader.concurrency=2").choose_many([(["?"], OPTIONS)] * 9)
    assert [server.hang_ups.acquire(timeout=60) for _ in server.requests] == [True, True]


def test_too_many_pictures_are_not_retried_or_thinned(server):
    server.script(failure(400, "at most 8 images"))
    with pytest.raises(ModelCallError, match=r"lower search\.k"):
        reader(*server.settings).write([np.zeros((8, 8, 3), np.uint8)] * 9)
    assert [len(pictures_of(request)) for request in server.requests] == [9]


@pytest.mark.parametrize(
    "reply", [completion(""), completion(None), completion(None, refusal="I must decline.")]
)
def test_refusals_and_empty_replies_choose_nothing(server, reply):
    server.script(reply)
    assert reader(*server.settings).choose(["?"], OPTIONS).choice is None


def test_a_reply_that_was_cut_off_chooses_only_if_it_had_said_so(server):
    replies = [cut_off(text) for text in ("Option B: the frames show", "Answer: B, since the")]
    server.script(*replies)
    assert [reader(*server.settings).choose(["?"], ["x", "y"]).choice for _ in replies] == [None, 1]


def test_a_gateway_may_want_the_new_name_of_the_limit_and_reply_in_parts(server):
    parts = [{"type": "thinking", "thinking": "A?"}, {"type": "text", "text": "B"}]
    server.script(
        failure(400, "'max_tokens' is not supported. Use 'max_completion_tokens'"), completion(parts)
    )
    assert reader(*server.settings).choose(["?"], ["x", "y"]).choice == 1
    assert ["max_tokens" in each for each in server.requests] == [True, False]


@pytest.mark.parametrize(
    "body",
    [
        {"hello": "world"},
        {"choices": [None]},
        {"choices": []},
        {"choices": "A"},
        {"choices": [{"message": "A"}]},
        {"choices": [{"message": {"content": 7}}]},
        {"choices": [{"message": {"content": [None]}}]},
        {"choices": [{"message": {"tool_calls": [None]}}]},
        {"choices": [{"message": {"content": "A"}, "logprobs": {"content": [7]}}]},
        {"choices": [{"message": {"content": "A"}}], "usage": {"prompt_tokens": "many"}},
        None,
        iter([b"<html>"]),
        iter([b"[" * 100_000]),
    ],
)
def test_a_page_that_is_not_a_completion_is_an_error(server, body):
    server.script((200, body))
    with pytest.raises(ModelCallError, match="not a chat completion"):
        reader(*server.settings).choose(["?"], OPTIONS)


def test_letter_probabilities_count_only_when_the_reply_opens_with_its_choice(server):
    chances = {"B": 0.3, " B": 0.1, "A": 0.1, "The": 0.5}
    server.script(completion("B", chances), completion("A dog is absent, so C", {"A": 0.9}))
    client = reader(*server.settings)
    assert client.choose(["?"], OPTIONS).probabilities == pytest.approx((0.2, 0.8, 0))
    prose = client.choose(["?"], OPTIONS)
    assert (prose.choice, prose.probabilities) == (2, None)


def test_pictures_are_shrunk_and_the_users_key_stays_home(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    reader(*server.settings, "reader.max_side=320").write([np.zeros((1080, 1920, 3), np.uint8)])
    assert pictures_of(server.requests[0])[0].size == (320, 180)
    assert "secret" not in server.keys[0]


def test_a_missing_key_is_named(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with pytest.raises(VidlociError, match="OPENAI_API_KEY"):
        reader("reader.backend=openai")


def test_a_prompt_cut_short_by_the_server_is_reported(server, caplog):
    reader(*server.settings).write(["word " * 4000])
    assert "cut the prompt short" in caplog.text


def test_frames_that_the_server_did_not_count_are_reported(server, caplog):
    status, body = completion("A")
    server.reply = lambda _: (status, body | {"usage": {"prompt_tokens": 100}})
    client = reader(*server.settings)
    client.write([FRAME, "?"])
    assert not caplog.text
    client.write([*[FRAME] * 8, "?"])
    assert "give the model a longer context" in caplog.text


@pytest.mark.parametrize(
    ("context", "frames", "warnings"), [(4096, 8, 1), (4096, 5, 0), (16384, 8, 0), (None, 8, 1)]
)
def test_ollama_is_known_to_trim_what_its_context_cannot_hold(server, caplog, context, frames, warnings):
    status, body = completion("A")
    server.reply = lambda _: (status, body | {"system_fingerprint": "fp_ollama"})
    if context:
        server.pages["/api/ps"] = {"models": [{"name": "llava:latest", "context_length": context}]}
    reader(*server.settings, "reader.model=llava").choose_many([([*[FRAME] * frames, "?"], OPTIONS)])
    assert caplog.text.count("OLLAMA_CONTEXT_LENGTH above its 4096") == len(caplog.records) == warnings


def test_many_calls_are_made_at_once_and_answered_in_order(server):
    all_arrived = threading.Barrier(4, timeout=60)

    def echo(request):
        all_arrived.wait()
        return failure(400) if text_of(request) == "!" else completion(text_of(request))

    server.reply = echo
    c, a, failed, b = reader(*server.settings).choose_many([([text], OPTIONS) for text in "CA!B"])
    assert [c.choice, a.choice, b.choice] == [2, 0, 1]
    assert isinstance(failed, ModelCallError)


def test_a_caption_lost_to_thinking_is_marked(server, caplog):
    server.script(cut_off("<think>The picture"), completion("A cat."))
    lost, whole = reader(*server.settings, "reader.concurrency=1").caption([FRAME, FRAME], "?", 10, "")
    assert [(lost.said, lost.cut_off), (whole.said, whole.cut_off)] == [("", True), ("A cat.", False)]
    assert "raise reader.max_tokens" in caplog.text


@pytest.mark.parametrize(
    ("refusal", "kind", "requests"),
    [
        (failure(401, "Incorrect API key provided"), ModelRefused, 1),
        (failure(402, "Insufficient credits"), ModelRefused, 1),
        (failure(403, "This project has no access to the model"), ModelRefused, 1),
        (failure(404, "The model does not exist"), ModelRefused, 1),
        (failure(429, "You exceeded your current quota", "insufficient_quota"), ModelRefused, 1),
        (failure(429, "Request too large for gpt-4o on tokens per min"), PromptTooLarge, 1),
        (failure(413, ""), PromptTooLarge, 1),
        (failure(429, "Too many requests: limit of 30000 tokens per min"), ModelCallError, 4),
        (failure(403, "Your input was flagged"), ModelCallError, 1),
    ],
)
def test_only_a_failure_that_may_pass_is_tried_again(server, refusal, kind, requests):
    server.reply = lambda _: refusal
    with pytest.raises(VidlociError, match=f"HTTP {refusal[0]}") as raised:
        reader(*server.settings).choose(["?"], OPTIONS)
    assert (raised.type, len(server.requests)) == (kind, requests)


def test_a_refused_key_stops_many_calls(server):
    server.reply = lambda _: failure(401)
    with pytest.raises(ModelRefused):
        reader(*server.settings, "reader.concurrency=1").choose_many([(["?"], OPTIONS)] * 50)
    assert len(server.requests) <= 3


def test_a_reasoning_model_is_asked_without_the_fields_that_it_refuses(server, caplog):
    refusals = {
        "max_tokens": failure(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        "temperature": failure(400, "'temperature' does not support 0 with this model."),
        "logprobs": failure(403, "You are not allowed to request logprobs from this model"),
    }
    server.reply = lambda request: next(
        (refusals[key] for key in refusals if key in request), completion("B")
    )
    client = reader(*server.settings)
    assert [client.choose(["?"], OPTIONS).choice for _ in range(2)] == [1, 1]
    assert len(server.requests) == 3 + 2
    assert ["refuses reader.logprobs" in line for line in caplog.messages] == [False, True]


@pytest.mark.pretrained
def test_a_real_server_sees_the_picture(tmp_path):
    untiled = ["--chat-template-kwargs", '{"processor_kwargs": {"do_image_splitting": false}}']
    with transformers_serve(load_config().reader.model, tmp_path, *untiled) as served:
        settings = [*served, "reader.max_tokens=8"]
        prompt = [np.asarray(photograph("cat")), question_text("What is this?", OPTIONS)]
        assert reader(*settings).choose(prompt, OPTIONS).choice == 1
        with pytest.raises(ModelCallError, match="HTTP 400"):
            reader(*settings, "reader.model=another").write(["Hello"])
