"""A tiny Qwen3.5 makes the same two calls in every turn. Its answer is taken once it has seen the frame."""

import shutil
from types import SimpleNamespace

import pytest
from support.real_server import transformers_serve
from support.tiny_models import qwen_that_says
from support.videos import coloured
from transformers import AutoTokenizer, GenerationConfig

import vidloci
from vidloci.core import user_settings_file


def written(name, **arguments):
    parameters = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items())
    return f"<tool_call>\n<function={name}>\n{parameters}</function>\n</tool_call>"


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    look = written("look", video="a.mp4", times_s="[3]")
    give = written("give_answer", answer="Red.", cited='[{"video": "a.mp4", "start_s": 2, "end_s": 4}]')
    return qwen_that_says(tmp_path_factory.mktemp("qwen"), f"{look}\n{give}")


@pytest.fixture
def video(tmp_path, monkeypatch):
    monkeypatch.setenv("VIDLOCI_SETTINGS", str(tmp_path / "settings.yaml"))
    return coloured(tmp_path / "a.mp4", 8, [("red", 0, 8)])


def check(answer):
    assert (answer.answer, answer.method, answer.shown) == ("Red.", "agent", (3,))
    assert [step.tool for step in answer.steps] == ["look", "give_answer"] * 2


def test_the_local_reader_says_what_it_needs_and_calls_tools(qwen, video, command, tiny):
    status, output, errors = command("reader", "local", f"reader.model={qwen}", "device=cpu")
    assert (status, "about 3 GB of memory" in output, "It calls tools" in output) == (0, True, True), errors
    check(vidloci.Engine(vidloci.load_config(*tiny, user_settings=True)).ask(video, "What colour is it?"))


def test_a_local_reader_that_cannot_fit_is_refused(qwen, video, command, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=2e9))
    status, _, errors = command("reader", "local", f"reader.model={qwen}", "device=cpu")
    assert (status, "the processor has 2" in errors, user_settings_file().exists()) == (2, True, False)


def test_a_question_and_its_tool_calls_go_through_a_real_server(qwen, video, engine, tmp_path):
    served = shutil.copytree(qwen, tmp_path / "served")
    # The server stops only where these settings say, and not where the tokenizer does.
    end = AutoTokenizer.from_pretrained(served).eos_token_id
    GenerationConfig(eos_token_id=end).save_pretrained(served)
    with transformers_serve(served, tmp_path) as settings:
        check(engine(*settings, "reader.tools=true").ask(video, "What colour is it?"))
