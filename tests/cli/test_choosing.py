"""`vidloci reader`, against stand-ins for each server."""

import io
from functools import partial

import pytest
from support.server import capable, completion, failure, pictures_of

import vidloci
from vidloci.core import user_settings_file


@pytest.fixture(autouse=True)
def own_file(tmp_path, monkeypatch, server):
    monkeypatch.setenv("VIDLOCI_SETTINGS", str(tmp_path / "settings.yaml"))
    server.reply = capable


def listing(*names):
    return {"data": [{"id": name} for name in names]}


def as_ollama(server, context):
    abilities = {"words": ["tools"], "eyes": ["vision"], "both": ["vision", "tools"]}
    server.pages |= {"/v1/models": listing(*abilities), "/api/tags": {"models": []}}
    server.pages |= {f"/api/show {name}": {"capabilities": own} for name, own in abilities.items()}
    server.pages["/api/ps"] = {"models": [{"name": "both:latest", "context_length": context}]}


def as_lm_studio(server, context):
    loaded = [{"config": {"context_length": context}}]
    both = {"vision": True, "trained_for_tool_use": True}
    models = [
        {"key": "words", "loaded_instances": []},
        {"key": "both", "capabilities": both, "loaded_instances": loaded},
    ]
    server.pages |= {"/v1/models": listing("words", "both"), "/api/v1/models": {"models": models}}


def as_llama_cpp(server, context):
    props = {"modalities": {"vision": True}, "default_generation_settings": {"n_ctx": context}}
    server.pages |= {"/v1/models": listing("both"), "/props": props}


def saved(*overrides):
    return vidloci.load_config(*overrides, user_settings=True).reader


@pytest.mark.parametrize(
    ("program", "cure"),
    [(as_ollama, "OLLAMA_CONTEXT_LENGTH=16384"), (as_lm_studio, "in LM Studio"), (as_llama_cpp, "option -c")],
)
def test_an_address_is_enough_and_a_short_context_names_its_cure(command, server, program, cure):
    address = server.address.removesuffix("/v1")
    program(server, 4096)
    status, _, errors = command("reader", address)
    assert (status, cure in errors, user_settings_file().exists()) == (2, True, False)
    program(server, 32768)
    assert "searches and looks for itself, within 32,768 tokens" in command("reader", address)[1]
    reader = saved()
    assert (reader.model, reader.address, reader.tools, reader.picture_tokens) == (
        "both",
        server.address,
        True,
        500,
    )
    assert (reader.concurrency == 1) == (program is as_ollama)
    assert (server.requests[-1].get("reasoning_effort") == "none") == (program is as_ollama)


def test_what_was_found_of_one_model_is_not_assumed_of_another(command, server):
    as_ollama(server, 16384)
    command("reader", server.address)
    assert (saved().tools, saved("reader.model=eyes").tools) == (True, False)
    server.reply = lambda request: (
        failure(400, "eyes does not support tools") if "tools" in request else capable(request)
    )
    server.pages["/api/ps"]["models"][0]["name"] = "eyes"
    assert "not passed the test of calling tools" in command("reader", server.address, "reader.model=eyes")[1]
    assert (saved().model, saved().tools) == ("eyes", False)
    command("reader", "small")
    assert vidloci.load_config(user_settings=True) == vidloci.Config()


def test_among_models_that_the_server_says_nothing_of_the_user_chooses(command, server, monkeypatch):
    server.pages["/v1/models"] = {"data": [{"id": "old", "created": 1}, {"id": "new", "created": 2}]}
    status, _, errors = command("reader", server.address)
    assert (status, "one of: new, old" in errors, server.requests) == (2, True, [])
    monkeypatch.setattr("sys.stdin", keyboard := io.StringIO("2\n"))
    keyboard.isatty = lambda: True
    assert (command("reader", server.address)[0], saved().model) == (0, "old")


@pytest.mark.parametrize(
    ("reply", "cure"),
    [
        (lambda request: completion("Red."), "choose a model that can see"),
        (
            lambda request: failure(500, "no mmproj") if pictures_of(request) else completion("Hm."),
            "no picture",
        ),
        (partial(capable, context=2000), "too short for 8 frames"),
    ],
)
def test_a_model_that_will_not_do_is_not_saved(command, server, reply, cure):
    server.reply = reply
    status, _, errors = command("reader", server.address, "reader.model=any")
    assert (status, cure in errors, user_settings_file().exists()) == (2, True, False)


def test_a_server_with_no_model_that_sees_says_how_to_get_one(command, server):
    as_ollama(server, 4096)
    server.pages["/v1/models"] = {"data": None}
    assert "has no model that can see; pull one" in command("reader", server.address)[2]


def test_settings_from_an_earlier_preset_gain_what_it_has_now_and_keep_their_model(command, server):
    as_ollama(server, 16384)
    user_settings_file().write_text(
        "reader: {backend: openai, base_url: 'http://localhost:11434/v1', model: mine, max_side: 768,\n"
        "  max_tokens: 1024, timeout_s: 300}\nqa: {planner: llm, least_odds: 0}\n"
    )
    command("reader", "ollama", "--no-test")
    assert (saved().model, saved().concurrency, saved().extra_body) == (
        "mine",
        1,
        {"reasoning_effort": "none"},
    )
    assert vidloci.load_config(file="ollama", user_settings=True).reader.model == "mine"
    assert vidloci.load_config(file="lmstudio", user_settings=True).reader.model == ""


def test_a_server_that_is_still_loading_is_not_called_blind(command, server):
    server.reply = lambda request: capable(request) if server.requests[1:] else failure(503, "Loading model")
    assert (command("reader", server.address, "reader.model=any")[0], saved().tools) == (0, True)
