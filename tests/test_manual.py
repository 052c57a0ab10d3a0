"""Runs the manual's examples on small videos and models. Those marked `not-run` need more than that."""

import doctest
import inspect
import json
import re
import shlex
import shutil
from functools import partial
from itertools import pairwise
from pathlib import Path

import pytest
from support.datasets import (
    colour_questions,
    miniature_longvideobench,
    miniature_nextqa,
    read_lines,
    write_lines,
)
from support.palaces import flat
from support.server import completion, pictures_of, see_colours, text_of
from support.tiny_models import random_dino, random_owl, random_yolo_world

import vidloci

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.fixture(scope="module")
def palace_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return [
        f"palace.place_model={random_dino(folder / 'dino')}",
        f"palace.detector={random_owl(folder / 'owl')}",
    ]


@pytest.fixture
def settings(tiny, server, palace_models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(
        questions := colour_questions(tmp_path, (2,)),
        [q | {"keyframes_s": [7]} for q in read_lines(questions)],
    )
    (tmp_path / "videos").mkdir()
    for name in ("talk.mp4", "kitchen.mp4", "holiday.mp4", "videos/a.mp4"):
        shutil.copy(tmp_path / "0.mp4", tmp_path / name)
    (tmp_path / "talk.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nHello\n")
    (tmp_path / "kitchen.tum.txt").write_text("".join(f"{t} {t} 0 0 0 0 0 1\n" for t in range(36)))
    server.reply = lambda r: (
        see_colours(r) if pictures_of(r) else completion(f"What {len(text_of(r))} {hash(text_of(r))}?")
    )
    return [*tiny, *server.settings, *palace_models]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_the_examples_run(page, settings, command, monkeypatch):
    load = vidloci.load_config
    monkeypatch.setattr(
        vidloci, "load_config", lambda *overrides, **file: load(*settings, *overrides, **file)
    )
    experiment, config = vidloci.experiment, load(*settings)
    monkeypatch.setattr(vidloci, "experiment", lambda *given, **more: experiment(*given, *settings, **more))
    monkeypatch.setattr(vidloci, "select_frames", partial(vidloci.select_frames, config=config))
    for name, content in re.findall(r"^```yaml\n# (\S+)\n(.*?)^```", page.read_text(), re.M | re.S):
        Path(name).write_text(content)
    for language, code in examples(page):
        if language == "python":
            exec(code, {"vidloci": vidloci})
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *words = shlex.split(line, comments=True)
            assert program == "vidloci"
            run_and_check(command, words)


def run_and_check(command, words):
    """It must succeed, say something, and write whatever it was asked to."""
    status, output, errors = command(*words)
    assert status == 0, f"{words}\n{errors}"
    assert output.strip(), words
    if "--json" in words:
        assert json.loads(output)
    for flag, name in pairwise(words):
        if flag in ("-o", "--out", "--report", "--save", "--figure"):
            written = [Path(name), *Path(name).rglob("*")]
            assert any(each.is_file() and each.stat().st_size for each in written), words
    return output


def test_the_page_from_nextqa_to_longvideobench_is_rehearsed_in_miniature(
    settings, command, server, tmp_path
):
    source = miniature_nextqa(tmp_path / "nextqa")
    header, *rows = source.read_text().splitlines(keepends=True)
    source.write_text("".join([header, *rows[:2]]))
    source.with_name("val.csv").write_text(header + rows[2])
    miniature_longvideobench(tmp_path / "LongVideoBench")
    server.reply = lambda r: see_colours(r) if pictures_of(r) else completion("a screen")
    small = [*settings, *random_yolo_world(tmp_path), "search.scorer=null", "train.steps=3", "train.picks=2"]
    blocks = re.findall(
        r"^```(sh rehearsed|yaml)\n(.*?)^```", (ROOT / "docs/nextqa.md").read_text(), re.M | re.S
    )
    outputs = []
    for language, code in blocks:
        if language == "yaml":
            Path("mine.yaml").write_text(code)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            outputs.append(run_and_check(command, [*shlex.split(line)[1:], *small * ("compare" not in line)]))
    assert "Reader calls for rewards: at most 98" in outputs[0]  # 3 steps of 8 grids, 4 draws, 2 baselines
    for run in ("trained", "uniform"):
        assert json.loads(Path(f"runs/lvb-{run}/metrics.json").read_text())["questions"] == 3
    assert ("lvb-trained" in outputs[-1], "Gain" in outputs[-1]) == (True, True)


def test_the_docstrings_examples_run(settings, server, tmp_path, monkeypatch):
    folder = tmp_path / "examples"
    folder.mkdir()
    monkeypatch.chdir(folder)
    questions = colour_questions(folder)
    Path("0.mp4").rename("video.mp4")
    write_lines(questions, [each | {"video": "video.mp4"} for each in read_lines(questions)])
    config = vidloci.load_config(*settings, "train.wandb=disabled")
    vidloci.Engine(config).evaluate(questions, "run")
    Path("palace.json").write_text(json.dumps(flat()))
    training = [f"data.source={questions}", "data.validation_share=0", "train.out=trained", "train.steps=1"]
    vidloci.train_tstar(vidloci.load_config(*settings, *training, "train.wandb=disabled"))

    seeing = server.reply
    server.reply = lambda request: completion("A") if "A cup" in text_of(request) else seeing(request)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    without = []
    for name, function in public_functions().items():
        text = inspect.getdoc(function) or ""
        test = doctest.DocTestParser().get_doctest(
            text, {"vidloci": vidloci, "config": config, "overrides": settings}, name, None, 0
        )
        without += [name] * (not test.examples)
        monkeypatch.chdir(shutil.copytree(folder, tmp_path / name))
        runner.run(test)
    assert (runner.failures, without) == (0, [])


def public_functions():
    found = {name: getattr(vidloci, name) for name in vidloci.__all__}
    found = {name: each for name, each in found.items() if inspect.isfunction(each) or ">>>" in each.__doc__}
    methods = "ask chapters search index index_folder transcript map map_folder evaluate".split()
    found |= {f"Engine.{name}": getattr(vidloci.Engine, name) for name in methods}
    for owner in (vidloci.Palace, vidloci.Video, vidloci.Table):
        members = inspect.getmembers(owner, inspect.isroutine)
        found |= {f"{owner.__name__}.{name}": each for name, each in members if ">>>" in (each.__doc__ or "")}
    return found


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)$", target.read_text(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_every_public_name_is_in_the_manual():
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs/python.md").read_text()))
    assert set(vidloci.__all__) - named == set()
