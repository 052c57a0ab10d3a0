import re
from dataclasses import replace

import pytest
from support.datasets import colour_questions
from support.videos import coloured

import vidloci
from vidloci.core import reader_presets, user_settings_file


@pytest.fixture(autouse=True)
def own_file(tmp_path, monkeypatch):
    monkeypatch.setenv("VIDLOCI_SETTINGS", str(tmp_path / "mine" / "settings.yaml"))


def test_a_chosen_reader_answers_from_then_on_but_not_in_experiments(
    command, choose_reader, tiny, server, tmp_path
):
    address = server.settings[1]
    status, output, _ = choose_reader("ollama", address, "qa.planner=rules")
    assert (status, f"go to 127.0.0.1:{server.server_port}" in output) == (0, True)
    _, output, errors = command(
        "ask", coloured(tmp_path / "a.mp4", 8, [("red", 0, 8)]), "Which?", "-k", 1, *tiny
    )
    assert (output.splitlines()[0], server.requests[0]["model"]) == ("red", "large")
    assert f"sent to large at 127.0.0.1:{server.server_port}" in errors
    command("eval", colour_questions(tmp_path, (1,)), "--out", tmp_path / "run", "--search-only", *tiny)
    assert "large" not in (tmp_path / "run/config.yaml").read_text()
    assert vidloci.load_config() == vidloci.Config()


def test_the_file_ranks_below_a_config_and_its_key_stays_with_its_server():
    user_settings_file().parent.mkdir()
    user_settings_file().write_text(
        "search: {k: 3, rounds: 5}\nreader: {base_url: 'http://a', api_key_env: A}"
    )
    config = vidloci.load_config("reader.base_url=http://b", file="demo", user_settings=True)
    assert (config.search.rounds, config.reader.api_key_env) == (1, None)
    assert vidloci.load_config(user_settings=True).reader.api_key_env == "A"


def test_choosing_again_replaces_only_the_reader(choose_reader):
    choose_reader("openai", "search.k=3")
    choose_reader("small")
    assert vidloci.load_config(user_settings=True) == vidloci.load_config("search.k=3")
    before = user_settings_file().read_text()
    status, _, errors = choose_reader("gpu", "reader.modle=x")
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
        "local": "this process",
        "ollama": "localhost:11434",
        "openai": "api.openai.com",
    }


NESTED = """\
# Mine.
reader:
    backend: openai # the protocol
    # Ollama, here.
    base_url: http://localhost:11434/v1
    model: "gemma3:12b"

    # It is slow.
    timeout_s: 900
    max_tokens: 2048
    concurrency: 1
    extra_body: {think: false}
qa: {least_odds: 0.25}
search:
    k: 3 # enough
# The end.
"""
FLAT = """\
# Mine.
reader.backend: openai # the protocol
# Ollama, here.
reader.base_url: http://localhost:11434/v1
reader.model: "gemma3:12b"

# It is slow.
reader.timeout_s: 900
reader.max_tokens: 2048
reader.concurrency: 1
reader.extra_body.think: false
qa.least_odds: 0.25
search.k: 3 # enough
# The end.
"""
OWN_VALUES = [
    "reader.timeout_s=900",
    "reader.max_tokens=2048",
    "reader.concurrency=1",
    "reader.extra_body.think=false",
    "qa.least_odds=0.25",
    "search.k=3",
]


def write_own(text):
    user_settings_file().parent.mkdir(exist_ok=True)
    user_settings_file().write_text(text)


def own(*overrides):
    return vidloci.load_config(*overrides, user_settings=True)


def comments():
    return re.findall("#.*", user_settings_file().read_text())


@pytest.mark.parametrize("text", [NESTED, FLAT], ids=["nested", "flat"])
def test_only_what_the_user_changes_is_written(choose_reader, text):
    write_own(text)
    before = comments()
    same = "reader.model=gemma3:12b"
    choose_reader("ollama", same)
    assert user_settings_file().read_text() == text
    choose_reader("ollama", same, "reader.concurrency=2")
    assert user_settings_file().read_text() == text.replace("concurrency: 1", "concurrency: 2")
    choose_reader("ollama", same, "reader.concurrency=1")
    for preset in ("lmstudio", "small", "openai"):
        assert choose_reader(preset)[0] == 0
        named, file = ([], None) if preset == "small" else (["reader.model=large"], preset)
        assert own() == vidloci.load_config(*OWN_VALUES, *named, file=file)
        assert comments() == before


@pytest.mark.parametrize(
    "text",
    [
        "# Nothing yet",
        "---\n# Nothing yet\n",
        "reader: # empty\n# below\nseed: 0\n",
        "{reader: {backend: openai, model: x}} # flow\n",
        "reader:\n  backend: openai # a\n  model: >-\n    folded\n# b\nseed: 0\n",
        "reader:\n  backend: openai\n  model: x\n# b\nreader.base_url: http://a # c\n",
    ],
)
def test_any_layout_keeps_its_comments_and_text_stays_text(choose_reader, text):
    write_own(text)
    before = comments()
    choose_reader("small")
    assert (own(), comments()) == (vidloci.Config(), before)
    choose_reader("ollama", "reader.model=no")
    assert (own(), comments()) == (vidloci.load_config("reader.model=no", file="ollama"), before)


def test_a_users_value_is_kept_even_if_a_preset_has_the_same(choose_reader):
    write_own("reader: {backend: openai, base_url: 'http://localhost:11434/v1', model: x, timeout_s: 300}")
    choose_reader("small")
    assert own() == vidloci.load_config("reader.timeout_s=300")


def test_a_reader_that_comes_from_an_alias_is_not_left_in_use_unawares(choose_reader):
    write_own(text := "llm: &big {backend: openai, model: big}\nreader:\n  <<: *big\n")
    status, _, errors = choose_reader("small")
    assert (status, "YAML alias" in errors, user_settings_file().read_text()) == (2, True, text)


def test_a_role_with_its_own_server_stays_with_its_key_and_the_command_says_so(choose_reader):
    write_own(
        "reader: {backend: openai, base_url: 'http://a/v1', api_key_env: A, model: big}\n"
        "llm.max_tokens: 9\njudge.base_url: http://b/v1\ncaptioner.api_key_env: C\n"
    )
    before = own()
    for preset in ("ollama", "small"):
        output = choose_reader(preset)[1]
        config = own()
        assert re.findall(r"The (\w+) does not follow.* go to (\w+)", output) == [
            ("captioner", "a"),
            ("judge", "b"),
        ]
        assert (config.llm, config.reader.api_key_env) == (replace(config.reader, max_tokens=9), None)
        assert (config.judge.address, config.judge.model) == (before.judge.address, "big")
        assert (config.captioner.address, config.captioner.api_key_env) == ("http://a/v1", "C")
    choose_reader("small", "captioner.base_url=http://d/v1")
    assert own().captioner.api_key_env is None


def test_a_roles_key_does_not_follow_the_reader_to_another_server():
    write_own("reader: {backend: openai, base_url: 'http://a'}\nllm.api_key_env: A")
    assert own("reader.base_url=http://b").llm.api_key_env is None


def test_the_gpu_reader_is_refused_without_a_gpu(command):
    write_own("device: cpu\n")
    status, _, errors = command("reader", "gpu")
    assert (status, "needs a GPU" in errors, user_settings_file().read_text()) == (2, True, "device: cpu\n")
