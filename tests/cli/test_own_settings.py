import pytest
from support.datasets import colour_questions
from support.videos import coloured

import vidloci
from vidloci.core import reader_presets, user_settings_file


@pytest.fixture(autouse=True)
def own_file(tmp_path, monkeypatch):
    monkeypatch.setenv("VIDLOCI_SETTINGS", str(tmp_path / "mine" / "settings.yaml"))


def test_a_chosen_reader_answers_from_then_on_but_not_in_experiments(command, tiny, server, tmp_path):
    address = server.settings[1]
    status, output, _ = command("reader", "ollama", address, "qa.planner=rules")
    assert (status, f"go to 127.0.0.1:{server.server_port}" in output) == (0, True)
    _, output, errors = command(
        "ask", coloured(tmp_path / "a.mp4", 8, [("red", 0, 8)]), "Which?", "-k", 1, *tiny
    )
    assert (output.splitlines()[0], server.requests[0]["model"]) == ("red", "qwen2.5vl:7b")
    assert f"sent to qwen2.5vl:7b at 127.0.0.1:{server.server_port}" in errors
    command("eval", colour_questions(tmp_path, (1,)), "--out", tmp_path / "run", "--search-only", *tiny)
    assert "qwen" not in (tmp_path / "run/config.yaml").read_text()
    assert vidloci.load_config() == vidloci.Config()


def test_the_file_ranks_below_a_config_and_its_key_stays_with_its_server():
    user_settings_file().parent.mkdir()
    user_settings_file().write_text(
        "search: {k: 3, rounds: 5}\nreader: {base_url: 'http://a', api_key_env: A}"
    )
    config = vidloci.load_config("reader.base_url=http://b", file="demo", user_settings=True)
    assert (config.search.rounds, config.reader.api_key_env) == (1, None)
    assert vidloci.load_config(user_settings=True).reader.api_key_env == "A"


def test_choosing_again_replaces_only_the_reader(command):
    command("reader", "openai", "search.k=3")
    command("reader", "small")
    assert vidloci.load_config(user_settings=True) == vidloci.load_config("search.k=3")
    before = user_settings_file().read_text()
    status, _, errors = command("reader", "gpu", "reader.modle=x")
    assert (status, "did you mean reader.model" in errors, user_settings_file().read_text()) == (
        2,
        True,
        before,
    )


def test_each_preset_says_where_its_frames_go(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    assert {name: vidloci.load_config(file=name).reader.destination for name in reader_presets()} == {
        "gpu": "this process",
        "lmstudio": "localhost:1234",
        "ollama": "localhost:11434",
        "openai": "api.openai.com",
    }
