import pytest

from vidloci import VidlociError
from vidloci.core import atomic_path, read_text, write_text


def test_a_read_only_file_is_not_replaced_even_through_a_link(tmp_path):
    file = tmp_path / "palace.json"
    file.write_text("mine")
    file.chmod(0o444)
    (tmp_path / "link.json").symlink_to(file)
    for name in ("palace.json", "link.json"):
        with pytest.raises(VidlociError, match=f"{name}: it is read-only"):
            write_text(tmp_path / name, "theirs")
    assert file.read_text() == "mine"


def test_a_write_that_fails_leaves_the_earlier_file_and_nothing_else(tmp_path):
    def fill_the_disk():
        with atomic_path(tmp_path / "a.txt") as partial:
            partial.write_text("ha")
            raise OSError(28, "No space left on device")

    write_text(tmp_path / "a.txt", "whole")
    with pytest.raises(VidlociError, match=r"a.txt: cannot be written \(No space"):
        fill_the_disk()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["whole"]


@pytest.mark.parametrize(
    "content", ["Łódź".encode("cp1250"), "café".encode("cp1252"), b"\0\0\0 ftypisom\xff"]
)
def test_text_that_is_not_unicode_is_refused_and_never_guessed_at(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(VidlociError, match=r"a\.csv: not Unicode text; save it as UTF-8"):
        read_text(tmp_path / "a.csv")


def test_files_that_were_joined_lose_every_byte_order_mark(tmp_path):
    (tmp_path / "a.txt").write_bytes("one\r\n".encode("utf-8-sig") + "two\r".encode("utf-8-sig"))
    assert read_text(tmp_path / "a.txt") == "one\ntwo\n"
