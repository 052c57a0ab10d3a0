"""No command replaces an input, or a file that is not its own unedited output, unless it is told to."""

import os
import shutil
from pathlib import Path

import pytest
from PIL import Image
from support.datasets import colour_questions
from support.palaces import flat
from support.server import completion
from support.videos import COLOURS

import vidloci

CHECKPOINT = Path(__file__).parents[1] / "released/files/0.2/trained/tstar"
SUBTITLES = "1\n00:00:01,000 --> 00:00:02,000\n{}\n"
SWEEP = ["sweep", "questions.jsonl", "search.k", "1,2", "--search-only", "--out", "swept"]
# Each command, and a pattern for one of the files that it writes.
WRITERS = {
    "transcript": (["transcript", "0.mp4", "-o", "out.srt"], "out.srt"),
    "report": (["search", "0.mp4", "red", "--report", "out.html"], "out.html"),
    "run's report": (
        ["eval", "questions.jsonl", "--search-only", "--out", "run", "--report", "out.html"],
        "out.html",
    ),
    "stills": (["search", "0.mp4", "red", "-k", "2", "--save", "saved"], "saved/02*.jpg"),
    "clips": (["search", "0.mp4", "yellow", "--clips", "saved"], "saved/01*.mp4"),
    "convert": (["convert", "questions.jsonl", "--to", "questions", "-o", "out.jsonl"], "out.jsonl"),
    "distract": (["distract", "questions.jsonl", "-o", "out.jsonl"], "out.jsonl"),
    "table": (SWEEP, "swept/table.md"),
    "plot": (SWEEP, "swept/sweep.png"),
    "card": (["export", CHECKPOINT, "head"], "head/README.md"),
    "weights": (["export", CHECKPOINT, "head"], "head/head.safetensors"),
}


@pytest.fixture
def run(command, tiny, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    colour_questions(tmp_path, (2,))
    Path("0.en.srt").write_text(SUBTITLES.format("Hello"))
    return lambda *words: command(*words, *tiny, *server.settings)


@pytest.mark.parametrize("writer", WRITERS)
def test_an_output_is_replaced_until_it_is_edited_and_then_only_on_request(run, writer):
    words, pattern = WRITERS[writer]
    assert [run(*words)[0], run(*words)[0]] == [0, 0]
    (file,) = Path().glob(pattern)
    file.write_bytes(edited := file.read_bytes() + b" mine")
    status, _, errors = run(*words)
    assert (status, file.name in errors, "--overwrite" in errors) == (2, True, True)
    assert file.read_bytes() == edited
    assert run(*words, "--overwrite")[0] == 0
    assert file.read_bytes() != edited


def test_the_users_own_subtitles_are_not_replaced_by_a_transcript(run):
    Path("0.fr.srt").write_text(SUBTITLES.format("Bonjour"))
    assert run("transcript", "0.mp4", "-o", "0.fr.srt")[0] == 2
    assert "Bonjour" in Path("0.fr.srt").read_text()


@pytest.mark.parametrize(
    "words",
    [
        ["search", "videos", "red", "--report", "videos/b.mp4"],
        ["ask", "videos", "What is red?", "--report", "videos/b.mp4"],
        ["search", "0.mp4", "--like", "red.png", "--report", "red.png"],
        ["search", "0.mp4", "red", "--report", "hard-link.mp4"],
        ["convert", "questions.jsonl", "--to", "tstar", "--predictions", "run", "-o", "run/records.jsonl"],
        ["search", "0.mp4", "red", "--report", "0.en.srt"],
        ["eval", "questions.jsonl", "--search-only", "--out", "run", "--report", "0.mp4"],
        ["map", "videos", "--together", "-o", "videos/b.mp4"],
        ["generate", "videos", "-o", "videos/b.mp4"],
    ],
    ids=lambda words: f"{words[0]} {words[-1]}",
)
def test_an_input_is_never_replaced(run, words):
    Path("videos").mkdir()
    shutil.copy("0.mp4", "videos/b.mp4")
    os.link("0.mp4", "hard-link.mp4")
    Image.new("RGB", (32, 32), COLOURS["red"]).save("red.png")
    run("eval", "questions.jsonl", "--search-only", "--out", "run")
    before = Path(words[-1]).read_bytes()
    status, _, errors = run(*words, "--overwrite")
    assert (status, "also an input" in errors, Path(words[-1]).read_bytes()) == (2, True, before)


@pytest.mark.parametrize("name", ["0.mp4", "run/records.jsonl", "out.html"])
def test_a_conversion_replaces_no_video_and_no_other_kind_of_output(run, name):
    run("eval", "questions.jsonl", "--search-only", "--out", "run", "--report", "out.html")
    before = Path(name).read_bytes()
    with pytest.raises(vidloci.VidlociError, match="would be lost"):
        vidloci.convert("questions.jsonl", name, "questions")
    assert Path(name).read_bytes() == before


def test_a_palace_is_not_saved_over_another_kind_of_file(run):
    with pytest.raises(vidloci.VidlociError, match="would be overwritten"):
        vidloci.Palace.model_validate(flat()).save("0.mp4")
    assert vidloci.Video("0.mp4").duration_s == 36


def test_a_file_that_appears_during_the_work_is_kept(run, server):
    Path("open.jsonl").write_text('{"id": "q", "video": "0.mp4", "question": "What?", "answer": "red"}')

    def reply(_):
        Path("out.jsonl").write_text("mine")
        return completion("blue\ngreen\npink\nblack")

    server.reply = reply
    assert run("distract", "open.jsonl", "-o", "out.jsonl")[0] == 2
    assert Path("out.jsonl").read_text() == "mine"


def test_resuming_a_run_keeps_the_notes_in_its_config(run):
    words = ["eval", "questions.jsonl", "--search-only", "--out", "run"]
    run(*words, "--limit", "1")
    config = Path("run/config.yaml")
    config.write_text(edited := "# Tried on Monday.\n" + config.read_text())
    assert (run(*words, "--config", config)[0], config.read_text()) == (0, edited)


def test_another_programs_run_json_is_kept(run):
    Path("run").mkdir()
    Path("run/run.json").write_text("{}")
    assert run("eval", "questions.jsonl", "--search-only", "--out", "run")[0] == 2
    assert Path("run/run.json").read_text() == "{}"
