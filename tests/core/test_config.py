import re
from dataclasses import replace
from pathlib import Path

import pytest

from vidloci import Config, VidlociError, load_config
from vidloci.core import ROLES, DataConfig, ReaderConfig, to_yaml
from vidloci.core._config_files import _settings

ROOT = Path(__file__).parents[2]


def test_overrides_outrank_the_file_and_roles_follow_the_reader(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "search: {k: 3, grid: 5}\nreader: {model: big}\ngrounder: {max_side: 128}"
    )
    config = load_config("search.k=4", file=tmp_path / "a.yaml")
    assert (config.search.k, config.search.grid) == (4, 5)
    assert (config.grounder.model, config.grounder.max_side, config.reader.max_side) == ("big", 128, 512)


def test_a_choice_may_be_in_any_letter_case():
    assert load_config("qa.method=Both").qa.method == "both"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("serach.k=2", "did you mean search.k"),
        ("rounds=2", "did you mean search.rounds"),
        ("search.k=0", "from 1 to 1024"),
        ("search.k=many", "search.k=many"),
        ("search.k=null", "search.k"),
        ("search.effort=.nan", "search.effort"),
        ("search.method=best", "tstar"),
        ("just words", "not a key=value"),
    ],
)
def test_a_bad_setting_is_named(override, message):
    with pytest.raises(VidlociError, match=message):
        load_config(override)


@pytest.mark.parametrize("text", ["${oc.env:HOME}", "no", "007", "a: b = {question}", "???", "C:\\${x}"])
def test_text_stays_text_through_a_saved_config(tmp_path, text):
    config = load_config(f"reader.prompt={text}", "reader.extra_body.stop.words=[a]")
    assert config.reader.prompt == text
    (tmp_path / "saved.yaml").write_text(to_yaml(config))
    assert load_config(file=tmp_path / "saved.yaml") == config


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "a.yaml").write_bytes("search:\r\n  k: 3\r\nreader:\r\n".encode(encoding))
    assert load_config(file=tmp_path / "a.yaml") == load_config("search.k=3")


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*.yaml")), ids=lambda path: path.stem)
def test_shipped_configs_load_by_name(path):
    assert load_config(file=path.stem) == load_config(file=path) != load_config()


def test_the_manual_lists_every_setting():
    listed = set(re.findall(r"`([\w.]+)`", (ROOT / "docs/settings.md").read_text()))
    assert {name for name, _ in _settings() if not name.startswith(ROLES)} - listed == set()


def test_roles_follow_the_reader_of_a_saved_config_but_keep_its_key_to_themselves(tmp_path):
    config = load_config("reader.base_url=http://a", "reader.api_key_env=KEY", "llm.base_url=http://b")
    (tmp_path / "saved.yaml").write_text(to_yaml(config))
    again = load_config("reader.model=new", file=tmp_path / "saved.yaml")
    assert (again.captioner.model, again.captioner.api_key_env, again.llm.api_key_env) == ("new", "KEY", None)


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("search: {k: 3}\nseed: 1\nsearch: {grid: 2}", "search"),
        ("search:\n  k: 3\n  k: 4", "search.k"),
        ("search: {k: 3}\nsearch.k: 4", "search.k"),
        ("reader:\n  extra_body:\n    a: 1\n    a: 2", "reader.extra_body.a"),
    ],
)
def test_a_key_given_twice_is_refused_with_its_line(tmp_path, text, key):
    (tmp_path / "a.yaml").write_text(text)
    last_line = len(text.splitlines())
    with pytest.raises(VidlociError, match=rf"a.yaml.*{key} is given twice, again on line {last_line}"):
        load_config(file=tmp_path / "a.yaml")


def test_a_section_may_borrow_another_and_change_a_key(tmp_path):
    (tmp_path / "a.yaml").write_text("llm: &big {model: big, retries: 1}\njudge: {<<: *big, retries: 2}")
    judge = load_config(file=tmp_path / "a.yaml").judge
    assert (judge.model, judge.retries) == ("big", 2)


def test_a_tilde_is_the_home_folder_in_every_path_but_not_in_a_prompt(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "a.yaml").write_text("data: {videos: ~/videos}\nreader: {model: ~/vlm, prompt: ~/x}")
    config = load_config("train.out=~/run", file="~/a.yaml")
    paths = [config.data.videos, config.train.out, config.judge.model]
    assert paths == [str(tmp_path / name) for name in ("videos", "run", "vlm")]
    assert config.reader.prompt == "~/x"
    assert Config(data=DataConfig(videos="~/videos")).data == config.data


@pytest.mark.parametrize("changes", [{"model": "big", "backend": "openai"}, {"max_side": 768}, {}])
def test_roles_follow_the_reader_in_python_as_they_do_in_settings(changes):
    loaded = load_config(*(f"reader.{key}={value}" for key, value in changes.items()))
    reader = ReaderConfig(**changes)
    assert Config(reader=reader) == replace(load_config(), reader=reader) == loaded
    assert loaded.llm == reader
    assert loaded.captioner.max_side == changes.get("max_side", 512)


def test_a_role_that_only_has_its_own_limits_follows_the_reader_and_keeps_them():
    config = load_config("reader.backend=openai", "reader.base_url=http://a", "llm.max_tokens=9")
    assert replace(config, reader=ReaderConfig()) == load_config("llm.max_tokens=9")


def test_a_role_of_its_own_stays_when_the_reader_is_replaced():
    config = replace(load_config("judge.model=strict"), reader=ReaderConfig(model="big"))
    assert (config.judge.model, config.llm.model) == ("strict", "big")
