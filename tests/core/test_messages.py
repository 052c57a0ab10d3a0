import pytest

from vidloci.core import console, track


@pytest.mark.parametrize("name", ["a :smile: b.mp4", "[bold]a[/red].mp4", "{task.id}.mp4"])
def test_a_name_stays_text_beside_a_progress_bar(name, monkeypatch, capsys, request):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    console.cache_clear()
    request.addfinalizer(console.cache_clear)
    assert list(track(range(2), name, 2)) == [0, 1]
    assert name in capsys.readouterr().err


def test_a_name_stays_text_in_a_line_printed_above_a_bar(monkeypatch, capsys, request):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    console.cache_clear()
    request.addfinalizer(console.cache_clear)
    for _ in track(range(1), "Indexing", 1):
        console().print("Left out: [red] :smile:.mp4")
    assert "Left out: [red] :smile:.mp4" in capsys.readouterr().err
