"""Each server's refusals, as its documentation and its users' reports give them."""

import json
import socket
from itertools import pairwise

import pytest
from support.server import failure, tool_call, tool_turn
from support.videos import coloured

import vidloci
from vidloci.core import ModelRefused

LOOK = {"video": "a.mp4", "times_s": [3]}
GIVE = {"answer": "Red.", "cited": [{"video": "a.mp4", "start_s": 2, "end_s": 4}]}


@pytest.fixture
def ask(engine, server, tmp_path):
    video = coloured(tmp_path / "a.mp4", 8, [("red", 0, 8)])
    settings = [*server.settings, "reader.tools=true", "reader.retries=0"]
    return lambda *more: engine(*settings, *more).ask(video, "What colour is it?")


def look_then_answer(request):
    has_looked = any(message["role"] == "tool" for message in request["messages"])
    return tool_turn(tool_call("give_answer", **GIVE) if has_looked else tool_call("look", **LOOK))


def openai(request):
    if request.get("reasoning_effort") != "none":
        return failure(400, "To use function tools, use /v1/responses or set reasoning_effort to 'none'.")
    return None


def mistral(request):
    if ("tool", "user") in pairwise(message["role"] for message in request["messages"]):
        return 400, {"object": "error", "message": "Unexpected role 'user' after role 'tool'"}
    return None


def llama_cpp(request):
    return failure(400, "failed to parse grammar") if "maxLength" in json.dumps(request["tools"]) else None


@pytest.mark.parametrize(("refusal", "requests"), [(openai, 3), (mistral, 3), (llama_cpp, 2)])
def test_the_agent_asks_as_the_server_wants(ask, server, refusal, requests):
    server.reply = lambda request: refusal(request) or look_then_answer(request)
    assert (ask().answer, len(server.requests)) == ("Red.", requests)


def test_a_model_that_takes_tools_only_through_the_responses_api(ask, server):
    def reply(request):
        if "messages" in request:
            return failure(400, "Function tools are not supported here. Please use /v1/responses instead.")
        has_looked = any(item.get("type") == "function_call_output" for item in request["input"])
        name, arguments = ("give_answer", GIVE) if has_looked else ("look", LOOK)
        call = {"type": "function_call", "call_id": "c1", "name": name, "arguments": json.dumps(arguments)}
        return 200, {"output": [{"type": "reasoning"}, call], "usage": {"input_tokens": 900}}

    server.reply = reply
    answer = ask()
    assert (answer.answer, answer.cost.prompt_tokens) == ("Red.", 1800)
    last = server.requests[-1]
    *_, call, result, pictured = last["input"]
    assert (call["call_id"], result["call_id"], last["store"]) == ("c1", "c1", False)
    assert "input_image" in [part["type"] for part in pictured["content"]]


@pytest.mark.parametrize(
    ("refusal", "cure"),
    [
        ((400, [{"error": {"code": 400, "message": "API key not valid."}}]), "check the key"),
        (
            failure(404, "The model `gpt-4.1` has been deprecated"),
            "choose another model with `vidloci reader`",
        ),
        (failure(400, "registry.ollama.ai/library/gemma3 does not support tools"), "can call tools"),
        ((404, iter([b"<!DOCTYPE html><p>Not found"])), "it sent a web page; [^<]* ends in /v1$"),
    ],
)
def test_a_refusal_that_would_come_again_stops_the_work_and_names_its_cure(ask, server, refusal, cure):
    server.script(refusal)
    with pytest.raises(ModelRefused, match=cure):
        ask()


def test_lm_studios_short_context_is_named(ask, server):
    server.script((400, {"error": "The number of tokens to keep is greater than the context length"}))
    with pytest.raises(vidloci.VidlociError, match="give the model a longer context"):
        ask()


def test_a_server_that_is_not_running_is_to_be_started(ask):
    with socket.socket() as idle:
        idle.bind(("127.0.0.1", 0))
        with pytest.raises(vidloci.VidlociError, match="start the server"):
            ask(f"reader.base_url=http://127.0.0.1:{idle.getsockname()[1]}/v1")
