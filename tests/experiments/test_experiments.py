import json
import runpy
import statistics
import sys
from pathlib import Path

import pytest
import yaml
from support.datasets import colour_questions

import vidloci
from vidloci.core import shipped
from vidloci.experiments._design import read_design

EXAMPLES = Path(__file__).parents[2] / "examples"
QUICK = ["train.steps=2", "train.wandb=disabled"]


@pytest.fixture
def questions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return colour_questions(tmp_path, (3, 3))


def at_random(video, k):
    return video.rng.choice(video.times_s, k, replace=False)


def searched(questions, **arms):
    return {"questions": questions, "search_only": True, "settings": {"search.method": "topk"}, "arms": arms}


def test_seeds_give_a_mean_its_spread_and_a_paired_gain(tiny, questions):
    design = searched(questions, top={}, random={"selector": at_random})
    design |= {"settings": {}, "seeds": [0, 1, 2], "columns": ["hit@1", "hit@8", "frames"]}
    table = vidloci.experiment(design, "out", *tiny, "train.wandb=disabled")
    by_seed = [json.loads(Path(f"out/random/seed-{n}/metrics.json").read_text())["hit@1"] for n in range(3)]
    top, random = table.rows
    assert table.columns == ["Run", "Seeds", "hit@1", "Gain", "hit@8", "Frames"]
    mean = random["hit@1"].value
    assert (mean, mean.sd) == pytest.approx((statistics.mean(by_seed), statistics.stdev(by_seed)))
    assert (random["Gain"].value, random["Gain"].high < 0, top["Frames"]) == (
        pytest.approx(mean - 100),
        True,
        8,
    )
    assert "| top | 3 | **100.0 ± 0.0 [61.0, 100.0]** |" in Path("out/table.md").read_text()
    assert r"\textbf{100.0 $\pm$ 0.0 [61.0, 100.0]}" in table.to_latex()
    assert "hit@1 sd" in table.to_csv()


def test_it_resumes_and_refuses_an_edited_rule(tiny, questions):
    calls = []

    def rule(place):
        return lambda video, k: calls.append(k) or video.times_s[[place]]

    for _ in range(2):
        vidloci.experiment(searched(questions, mine={"selector": rule(0)}), "out", *tiny, *QUICK)
    assert len(calls) == 6 + 1  # and one for the figure
    with pytest.raises(vidloci.VidlociError, match="a different selector"):
        vidloci.experiment(searched(questions, mine={"selector": rule(1)}), "out", *tiny, *QUICK)


def test_sets_are_stacked_and_a_slow_arm_is_paired_on_its_own_questions(tiny, server, questions, command):
    design = {
        "questions": {"found": {"file": questions.name, "search_only": True}, "answered": questions.name},
        "columns": ["accuracy", "hit@1"],
        "arms": {"uniform": {"settings": {"search": {"method": "uniform"}}}, "slow": {"limit": 2}},
    }
    Path("design.yaml").write_text(yaml.safe_dump(design, sort_keys=False))
    status, output, _ = command(
        "experiment", "design.yaml", "--out", "out", *tiny, *server.settings, *QUICK, "qa.method=frames"
    )
    assert status == 0
    assert "| Set | Run | Questions | accuracy | Gain | hit@1 |" in output
    assert "| found | slow | 2 |  | 100.0 [100.0, 100.0] | **100.0 [34.2, 100.0]** |" in output
    assert "answered: 6 questions. Intervals are 95%; gains in accuracy" in output


def test_trained_arms_share_shards_and_a_wandb_group_and_compare_joins_their_seeds(tiny, questions):
    teaching = {"data.source": str(questions), "data.validation_share": 0, "train.teacher": "spans"}
    arms = {
        name: {"train": "tstar", "settings": {"train.learning_rate": rate}}
        for name, rate in (("slow", 0.001), ("quick", 0.1))
    }
    design = {
        "questions": questions,
        "search_only": True,
        "seeds": [0, 1],
        "settings": teaching,
        "arms": arms,
    }
    vidloci.experiment(design, "out", *tiny, "train.steps=2")
    assert len(list(Path("out/shards").iterdir())) == 1
    logs = list(Path("out").glob("**/offline-run-*/*.wandb"))
    # The group is field 6 of the protocol buffer that describes a run.
    assert (len(logs), all(b"\x32\x03out" in each.read_bytes() for each in logs)) == (5, True)
    assert len(list(Path("out/wandb").glob("offline-run-*/files/media/images/*.png"))) == 2

    for arm in arms:
        for seed in (0, 1):  # Each is searched with seed 0, and from its run's folder.
            head = f"search.checkpoint=out/{arm}/training/seed-{seed}", "search.scorer=trained"
            vidloci.Engine(vidloci.load_config(*tiny, *head)).evaluate(
                questions, f"{arm}{seed}", search_only=True
            )
    table = vidloci.compare(
        "slow0", "quick0", "slow1", "quick1", names=["A", "B"], columns=["hit@1", "seconds"]
    )
    assert [(row["Run"], row["Seeds"]) for row in table.rows] == [("A", 2), ("B", 2)]
    scores = [
        Path(folder, "scores.jsonl").read_text().splitlines() for folder in ("quick0", "out/quick/seed-0")
    ]
    assert [json.loads(line)["measures"] for line in scores[0]] == [
        json.loads(line)["measures"] for line in scores[1]
    ]


def test_training_and_evaluation_run_on_ray(tiny, questions):
    teaching = {"data.source": str(questions), "data.validation_share": 0, "train.teacher": "spans"}
    design = {"questions": questions, "search_only": True, "settings": teaching, "limit": 2}
    arms = {"arms": {"first": {"train": "tstar", "selector": lambda video, k: video.times_s[:1]}}}
    vidloci.experiment(design | arms, "out", *tiny, *QUICK, "cluster.workers=1")
    records = map(json.loads, Path("out/first/records.jsonl").read_text().splitlines())
    assert [[frame["time_s"] for frame in each["frames"]] for each in records] == [[0], [0]]
    assert Path("out/first/training/export/head.safetensors").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"arms": {"a": {"search.k": 4}}}, "arms.a.search.k: there is no such key; a setting goes under"),
        ({"arms": {"a": {}, "b": {"settings": {"search.kk": 4}}}}, "the arm 'b': there is no setting"),
        ({"arms": {"a": {}, "b": {"settings": {"search.selector": "ask"}}}}, "choose from aks"),
        ({"arms": {"a": {"selector": "os:system"}}}, "it is an object"),
        ({"arms": {"a/b": {}, "A?b": {}}}, "'a_b' would be used twice"),
        ({"seeds": [1, 1]}, "'1' would be used twice"),
        ({"columns": ["hits"]}, "there is no column 'hits'"),
        ({"questions": "absent.jsonl"}, "absent.jsonl"),
    ],
)
def test_a_mistake_is_named_before_any_work(tiny, questions, change, message):
    with pytest.raises(vidloci.VidlociError, match=message):
        vidloci.experiment({"questions": questions, "arms": {"a": {}}} | change, "out", *tiny)
    assert not Path("out").exists()


def test_an_arms_name_cannot_lead_out_of_the_folder(tiny, questions):
    vidloci.experiment(searched(questions, **{"..": {}}), "deep/out", *tiny, *QUICK, limit=1)
    assert [each.name for each in Path("deep").iterdir()] == ["out"]


@pytest.mark.parametrize(
    "file", sorted((shipped("configs") / "experiments").iterdir()), ids=lambda file: file.stem
)
def test_the_shipped_experiments_have_valid_and_distinct_arms(file):
    trials = list(read_design(file.stem, {}).trials(Path("out"), {}))
    assert len({(trial.set_name, repr(trial.config)) for trial in trials}) == len(trials) > 1


@pytest.mark.parametrize(
    ("name", "files", "row"), [("selection_rule", 1, "| Gumbel | 3 |"), ("reward", 2, "| nearness | 3 |")]
)
def test_the_examples_reach_a_table_in_under_30_lines(tiny, questions, monkeypatch, capsys, name, files, row):
    script = EXAMPLES / f"{name}.py"
    monkeypatch.setattr(sys, "argv", [name, *[str(questions)] * files, "out", *tiny, *QUICK])
    runpy.run_path(script)
    assert (row in capsys.readouterr().out, len(script.read_text().splitlines()) < 30) == (True, True)
    if name == "reward":
        card = Path("out/shuffled/training/seed-0/export/README.md").read_text()
        assert "| Reward | `nearness`, from single frames" in card
        assert ("shuffled as a control" in card, "| Reader |" in card, "alone does not make" in card) == (
            True,
            False,
            True,
        )
