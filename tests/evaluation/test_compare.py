import csv
import html
import io
import sys

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image
from scipy import stats
from support.datasets import colour_questions, read_lines, write_lines
from support.server import completion, text_of

import vidloci
from vidloci.evaluation._metrics import bootstrap_interval


@pytest.fixture
def run(engine, server, tmp_path):
    questions = colour_questions(tmp_path, (5, 5))

    def run(name, right, *settings, limit=None):
        """The reader gets the first `right` questions right."""
        lines = read_lines(questions)
        letters = iter("ABCD"[(each["answer"] + (n >= right)) % 4] for n, each in enumerate(lines))
        server.reply = lambda _: completion(next(letters))
        settings = *server.settings, "qa.method=blind", "reader.concurrency=1", *settings
        engine(*settings).evaluate(questions, tmp_path / name, limit=limit)
        return tmp_path / name

    return run


def test_gains_are_paired_seeds_averaged_and_confounders_named(run):
    runs = [
        run("base", 5),
        run("same", 5, "search.k=4"),
        run("s0", 6, "index.frames=9"),
        run("s1", 9, "index.frames=9", "seed=1"),
    ]
    table = vidloci.compare(*runs)
    base, same, seeds = table.rows
    assert (base["accuracy"].low < 30, same["Gain"]) == (True, (0, 0, 0))
    assert (seeds["Seeds"], seeds["accuracy"].value, seeds["Gain"].value) == (2, 75, 25)
    assert table.notes[1:] == [
        "same has search.k=4 (not 8). search.k alone can explain a gain.",
        "s0 has index.frames=9 (not 720).",
    ]


def test_a_role_is_named_unless_it_only_follows_the_reader(run):
    table = vidloci.compare(run("a", 5, "llm.model=small"), run("b", 5, "reader.model=y", "llm.model=huge"))
    assert ("llm.model=huge" in table.notes[1], "captioner" in table.notes[1]) == (True, False)


def test_only_shared_questions_are_compared_and_it_says_so(run):
    table = vidloci.compare(run("all", 5), run("some", 4, "search.k=4", limit=4))
    assert table.rows[0]["accuracy"].value == 100
    assert "Only the 4 questions" in table.notes[1]


def test_runs_with_other_questions_under_the_same_ids_are_not_paired(run, tmp_path):
    before, (first, *rest) = run("before", 5), read_lines(questions := tmp_path / "questions.jsonl")
    write_lines(questions, [first | {"question": "Another?"}, *rest])
    with pytest.raises(vidloci.VidlociError, match=f"other words or labels for question '{first['id']}'"):
        vidloci.compare(before, run("after", 5))


def test_a_looser_tolerance_is_named(run, tmp_path):
    questions = tmp_path / "questions.jsonl"
    write_lines(questions, [each | {"keyframes_s": [1]} for each in read_lines(questions)])
    runs = (run(str(reach), 5, "qa.method=uniform", f"eval.tolerance_s={reach}") for reach in (1, 9))
    assert "eval.tolerance_s alone can explain" in vidloci.compare(*runs).notes[1]


def test_the_interval_is_scipys():
    differences = np.random.default_rng(1).choice([-100, 0, 0, 100, 100], 200)
    expected = stats.bootstrap([differences], np.mean, method="percentile", rng=0).confidence_interval
    assert bootstrap_interval(differences) == pytest.approx(tuple(expected), abs=1)


def test_a_runs_name_stays_text_in_every_format(run, command, tmp_path):
    folder = run("=1|a_b&%", 5)
    markdown, latex, table = (
        command("compare", folder, "--format", f)[1] for f in ("markdown", "latex", "csv")
    )
    assert "| =1\\|a_b&% | 50.0 [" in markdown
    assert r"{=1\textbar{}a\_b\&\%} &" in latex
    (row,) = csv.DictReader(io.StringIO(table))
    assert (row["Run"], row["accuracy"], float(row["accuracy low"]) < 50) == ("'=1|a_b&%", "50.0", True)
    vidloci.compare(folder).to_wandb(tmp_path, vidloci.load_config("train.wandb=disabled"))
    assert sys.modules["wandb"].run is None  # or a later training would log to it
    assert command("compare", folder, "--wandb")[0] == 0
    (logged,) = tmp_path.glob("wandb/offline-run-*/files/media/table/*.json")
    assert "=1|a_b&%" in logged.read_text()


def test_a_sweep_runs_each_value_and_plots_them(tiny, server, tmp_path):
    config = vidloci.load_config(*tiny, *server.settings, "qa.method=uniform")
    table = vidloci.sweep(colour_questions(tmp_path), tmp_path / "sweep", "search.k", [1, 32], config)
    assert [row["accuracy"].value for row in table.rows] == [25, 100]
    assert table.columns[:5] == ["Run", "accuracy", "Gain", "hit@1", "hit@32"]
    assert sorted(text_of(each).count("At ") for each in server.requests)[-1] == 32
    assert all(np.ptp(Image.open(tmp_path / f"sweep/{name}.png")) for name in ("sweep", "lengths"))


@pytest.mark.parametrize(
    "text",
    [
        "*a* _b_ __c__",
        "<img src=x>",
        "[1](x) ![a](b)",
        "`a` ~~b~~",
        "a|b\\",
        "&amp; &#35;",
        "# a",
        "> a",
        "- a",
        "1. a",
    ],
)
def test_markdown_shows_cells_and_notes_as_they_were_written(text):
    markdown = vidloci.Table([{"Run": text}], [text]).to_markdown()
    page = MarkdownIt().enable(["table", "strikethrough"]).render(markdown)
    assert f"<td>{html.escape(text)}</td>" in page
    assert f"<li>{html.escape(text)}</li>" in page


def test_markdown_escapes_emoji_and_leaves_plain_names_and_intervals_alone():
    table = vidloci.Table([{"temporal_f1": "1.0 [-0.5, 2.0]"}], [":smile: has search.k=4"])
    assert (
        table.to_markdown() == "| temporal_f1 |\n| --- |\n| 1.0 [-0.5, 2.0] |\n\n- \\:smile: has search.k=4"
    )
