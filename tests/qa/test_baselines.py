import json
import re

import numpy as np
import pytest
from support.datasets import read_lines
from support.palaces import flat, handled
from support.server import completion, pictures_of, see_colours, text_of
from support.videos import COLOURS, colour_of, coloured

from vidloci import Palace
from vidloci.core import Crop, Pictures
from vidloci.evaluation.baselines._amb import best_option, score_options
from vidloci.palace.build import Mapped

QUESTION, OPTIONS = "Which vivid screen is shown?", ["pink", "blue", "brown"]


def thinker(request):
    """Captions truly, looks for blue, and knows only what its notes say."""
    text = text_of(request)
    if pictures := pictures_of(request):
        opening = re.search(r'begins "(.*)"', text)
        return completion(f"{opening[1]} {colour_of(pictures[0])}.") if opening else see_colours(request)
    options = dict(re.findall(r"^([A-Z])\. (.*)$", text, re.M))
    seen = bool(re.search(r"^(?:From )?\d+:\d\d.* blue|shows blue", text, re.M))
    if "Condense" in text:
        return completion("blue" if seen else "grey")
    if not options:
        return completion("blue")
    if "Which stretch" in text:
        return completion(next(a for a, each in options.items() if each[:4] <= "0:47" <= each[-4:]))
    wanted = ("blue", "Very much", "Yes", "Answer now") if seen else ("Not at all", "No,", "Find")
    return completion(next((a for a, each in options.items() if each.startswith(wanted)), "I cannot tell."))


@pytest.fixture
def ask(engine, server, tmp_path, empty_cache):
    server.reply, video = thinker, coloured(tmp_path / "a.mp4", 60, [("blue", 46, 49)])
    return lambda method, *more: engine(*server.settings, f"qa.method={method}", *more).ask(
        video, QUESTION, OPTIONS
    )


@pytest.mark.parametrize("method", ["llovi", "sqa", "videotree", "videoagent_wang", "videoagent_fan"])
def test_each_finds_a_brief_event_that_uniform_frames_miss(ask, method):
    answer = ask(method)
    assert (answer.answer, answer.method, answer.shown) == ("blue", method, ())
    assert ask("uniform", "search.k=5").status == "unparsed"
    assert (answer.cost.captions == 60) == (method in ("llovi", "sqa"))


def test_llovi_summarises_and_sqa_thins_to_the_budget(ask, server):
    summarised = ask("llovi", "qa.context_tokens=100")
    assert (summarised.answer, summarised.cost.reader_calls) == ("blue", 4)
    ask("sqa", "qa.context_tokens=50")
    notes = re.findall(r"^0:(\d\d) ", text_of(server.requests[-1]), re.M)
    assert (len(notes), int(notes[-1]) > 55, QUESTION in text_of(server.requests[-1])) == (12, True, True)


def test_wangs_agent_stops_when_sure_and_keeps_to_k_frames(ask):
    assert len(ask("videoagent_wang").search.frames) == 6
    assert len(ask("videoagent_wang", "search.k=5").search.frames) == 5


def test_igvlm_shows_one_grid_in_time_order(ask, server):
    ask("igvlm", "search.k=25")
    (grid,) = pictures_of(server.requests[0])
    cells = np.asarray(grid).reshape(5, 48, 5, 64, 3).swapaxes(1, 2).reshape(25, 48, 64, 3)
    assert [n for n, cell in enumerate(cells) if colour_of(cell) == "blue"] == [19]


@pytest.mark.parametrize("method", ["uniform", "sqa", "sfqa"])
def test_ambs_pictures_reach_a_method_as_words_or_as_embeddings(engine, server, tmp_path, method):
    coloured(tmp_path / "P01_01.MP4", 12, [("red", 0, 3), ("green", 3, 6), ("blue", 6, 9)])
    (tmp_path / "EPIC_100_video_info.csv").write_text("video_id,duration,fps,num_frames\nP01_01,12,60,720\n")
    crops = {
        name: {"secret": [[60 * time_s, [0.1, 0.1, 0.6, 0.9]]]}
        for name, time_s in (("1", 1), ("2", 7), ("3", 4))
    }
    record = {
        "id": "Q5_0",
        "video_id": "P01_01",
        "question": "What is like [VQ]?",
        "answers": crops,
        "correct": 2,
    }
    (tmp_path / "Q5.json").write_text(
        json.dumps([record | {"question_image": {"secret": [[500, [0, 0, 1, 1]]]}}])
    )
    server.reply = lambda r: (
        completion("B") if "like blue?\nA. red\nB. blue\nC. green" in text_of(r) else thinker(r)
    )
    assert (
        engine(*server.settings, f"qa.method={method}").evaluate(tmp_path, tmp_path / "run")["official"]["CO"]
        == 100
    )
    assert json.loads((tmp_path / "run/submission.json").read_text()) == {"Q5_0": [2, 2]}
    assert "secret" not in "".join(map(text_of, server.requests)) + str(
        read_lines(tmp_path / "run/records.jsonl")
    )


CUP, KEY, PAN, LID, SINK, STOVE, DESK = ENTITIES = [(Crop(n, (0, 0, 1, 1)),) for n in range(len(COLOURS))]


@pytest.mark.parametrize(
    ("pictures", "right"),
    [
        (Pictures("order", (), ((PAN, KEY, CUP), (CUP, KEY, PAN), (PAN, CUP, KEY))), 1),
        (Pictures("after", CUP, ((PAN,), (KEY,)), side="right", time_s=3), 1),
        (Pictures("before", PAN, ((KEY,), (CUP,)), side="right", time_s=26), 0),
        (Pictures("after", CUP, ((PAN,), (KEY,)), side="left", time_s=3), None),
        (Pictures("left", KEY, ((SINK,), (DESK,))), 1),
        (Pictures("taken", KEY, ((SINK,), (DESK,))), 0),
        (Pictures("with", PAN, ((CUP,), (LID, KEY), (LID,))), 2),
        (Pictures("where", KEY, ((SINK,), (SINK, DESK), (STOVE, DESK))), 1),
        (Pictures("when used", CUP, option_spans=(((12, 17),), ((2, 6),))), 1),
        (Pictures("when visited", STOVE, option_spans=(((0, 25),), ((22, 39),))), 1),
    ],
)
def test_amego_reads_each_kind_of_answer_off_the_memory(pictures, right):
    content, vectors = flat(), np.eye(len(ENTITIES))
    content["interactions"] += [handled("z2", "lid", "lifting", 27), handled("z3", "key", "dropping", 55)]
    built = Mapped(Palace.model_validate(content), list(vectors[[0, 1, 2, 3, 1]]), vectors[4:], 0)
    assert best_option(score_options(pictures, dict(zip(ENTITIES, vectors, strict=True)), built)) == right
