"""What vidloci keeps is closed to other users, and what it prints cannot command a terminal."""

import os
import shutil
import stat

import pytest
from support.datasets import colour_questions
from support.palaces import flat
from support.server import completion

import vidloci

pytestmark = pytest.mark.skipif(os.name != "posix", reason="it needs modes, and control codes in names")
CODES = "\x1b]0;owned\x07\x1b[2J\x9b"


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def video(tmp_path):
    colour_questions(tmp_path, (2,))
    return tmp_path / "0.mp4"


def test_the_cache_is_the_users_alone_even_if_it_was_open(engine, video, empty_cache):
    (empty_cache / "v1").mkdir(0o755, parents=True)
    engine().index(video)
    assert mode(empty_cache / "v1") == 0o700
    assert {mode(entry.path) for entry in vidloci.list_cache()} == {0o600}


def test_a_cache_that_was_set_up_for_a_group_stays_open_to_it(engine, video, empty_cache):
    empty_cache.mkdir()
    empty_cache.chmod(0o2770)
    engine().index(video)
    assert all(mode(path) & stat.S_IRGRP for path in empty_cache.rglob("*"))


def test_a_new_palace_is_private_and_one_that_was_shared_stays_so(tmp_path):
    palace = vidloci.Palace.model_validate(flat())
    palace.save(file := tmp_path / "palace.json")
    assert mode(file) == 0o600
    file.chmod(0o644)
    palace.save(file)
    assert mode(file) == 0o644


def test_escape_codes_are_shown_as_text(command, tiny, server, video, tmp_path):
    (folder := tmp_path / "videos").mkdir()
    named = shutil.copy(video, folder / f"a{CODES}.mp4")
    named.with_suffix(".srt").write_text(f"1\n00:00:01,000 --> 00:00:02,000\nHello {CODES}\n")
    (folder / f"broken{CODES}.mp4").write_text("no video")
    server.reply = lambda _: completion(f"Red {CODES}")
    for words in (
        ["transcript", named],
        ["search", folder, "hello"],
        ["ask", video, "What colour is the screen?", "qa.method=uniform"],
        ["index", folder / f"absent{CODES}.mp4"],
    ):
        shown = "".join(command(*words, *tiny, *server.settings)[1:])
        assert r"\x1b]0;owned\x07" in shown, words
        assert set(shown).isdisjoint("\x1b\x07\x9b"), words
