import shutil

import pytest
from support.datasets import colour_questions

from vidloci import list_cache
from vidloci.core import Store

ENTRIES = {f"key {number}": bytes([number]) * 3000 for number in range(1, 40)}
DAMAGE = {
    "emptied": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "cut in its header": lambda content: content[:50],
    "overwritten": lambda content: b"rubbish " * 999,
    "second half zeroed": lambda content: content[: len(content) // 2].ljust(len(content), b"\0"),
    "schema garbled": lambda content: content.replace(b"checksum", b"\xff" * 8),
    "one value changed": lambda content: content.replace(b"\7" * 100, b"\0" * 100),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_store_gives_nothing_wrong_and_can_be_filled_again(damage, empty_cache):
    store = Store("index", "name", "a label")
    store.put(ENTRIES)
    store.path.write_bytes(DAMAGE[damage](store.path.read_bytes()))
    assert store.get_many(list(ENTRIES)).items() < ENTRIES.items()
    store.put(ENTRIES)
    assert store.get_many(list(ENTRIES)) == ENTRIES
    assert [entry.label for entry in list_cache()] == ["a label"]


def test_a_store_overwritten_by_another_is_not_believed(empty_cache):
    first = Store("index", "first", "")
    second = Store("index", "second", "")
    first.put({"key": b"the first's"})
    shutil.copy(first.path, second.path)
    assert second.get("key") is None


@pytest.mark.parametrize("damage", ["cut", "overwritten"])
def test_a_search_is_the_same_after_every_store_is_damaged(damage, engine, tmp_path, empty_cache):
    colour_questions(tmp_path, (2,))
    before = engine().search(tmp_path / "0.mp4", "red")
    for file in empty_cache.rglob("*.sqlite"):
        file.write_bytes(DAMAGE[damage](file.read_bytes()))
    after = engine().search(tmp_path / "0.mp4", "red")
    assert after.frames == before.frames
    assert after.cost.frames_embedded == before.cost.frames_embedded > 0
    assert engine().index(tmp_path / "0.mp4").cost.frames_embedded == 0
