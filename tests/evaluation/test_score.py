import json

import numpy as np
import pytest
import skimage
from support.datasets import write_lines
from support.videos import SHARED, encode, needs_shared, numbered

import vidloci
from vidloci.evaluation import hit_at_k, nearest_iou
from vidloci.evaluation._grading import grounding, ssim, temporal
from vidloci.evaluation._judge import parse_score
from vidloci.evaluation._metrics import wilson_interval

FILES = SHARED / "annotations"
LVB, HAYSTACK = FILES / "longvideobench/lvb_val.json", FILES / "lvhaystack/haystack_lvbench_expected.json"


def saved(path, content):
    path.write_text(json.dumps(content))
    return path


@pytest.fixture
def ten(tmp_path):
    question = {
        "video": "absent.mp4",
        "question": "Why?",
        "options": ["w", "x", "y"],
        "answer": 1,
        "spans": [[2, 6]],
    }
    return write_lines(tmp_path / "q.jsonl", [question | {"id": f"q{n}"} for n in range(10)])


@needs_shared
def test_nextqas_official_figures(command):
    expected = json.loads((FILES / "nextqa/expected.json").read_text())
    _, output, _ = command(
        "score", FILES / "nextqa/val.csv", FILES / "nextqa" / expected["predictions"], "--json"
    )
    metrics = json.loads(output)
    assert [(k, round(v, 2)) for k, v in metrics["official"].items()] == list(
        expected["accuracy_percent"].items()
    )
    assert metrics["accuracy"] == pytest.approx(100 * 2485 / 4996)


@needs_shared
@pytest.mark.parametrize(
    "name", ["aks_64", "aks_32", "uniform_8", "uniform_32", "uniform_64", "fixed_5_15_to_75s"]
)
def test_haystacks_figures_under_both_rules(name, tmp_path):
    def times_s(record):
        return (
            np.linspace(0, record["duration"], int(name[8:])).tolist()
            if "uniform" in name
            else list(range(5, 80, 10))
        )

    published = {"aks_64": FILES / "aks/selected_frames.json", "aks_32": FILES / "aks/longvideobench_32.json"}
    predictions = published.get(name) or write_lines(
        tmp_path / "p.jsonl",
        [{"id": each["id"], "frames": times_s(each)} for each in json.loads(LVB.read_text())],
    )
    metrics = vidloci.score(
        LVB, predictions, vidloci.load_config("data.subset=haystack", f"data.frame_rates={HAYSTACK}")
    )
    for rule, ending in (("released", ""), ("earlier", "_earlier")):
        keys = {
            "precision": f"temporal_precision{ending}",
            "recall": "temporal_recall",
            "f1": f"temporal_f1{ending}",
        }
        expected = json.loads(HAYSTACK.read_text())["scores"][name][rule]
        assert {short: round(metrics[key], 2) for short, key in keys.items()} == expected
    assert (metrics["questions"], metrics["accuracy"]) == (342, None)


@needs_shared
def test_answers_are_scored_even_where_frame_numbers_cannot_be(tmp_path, caplog):
    records = [
        {"id": e["id"], "choice": e["correct_choice"], "frames": [1]} for e in json.loads(LVB.read_text())
    ]
    metrics = vidloci.score(LVB, write_lines(tmp_path / "p.jsonl", records))
    assert (metrics["official"]["XLong"], "temporal_f1" in metrics, "data.frame_rates" in caplog.text) == (
        100,
        False,
        True,
    )


@pytest.mark.parametrize(
    "entry",
    [
        lambda choice: choice,
        lambda choice: {"prediction": choice, "answer": choice},
        lambda choice: {-1: "I cannot say", 0: "A", 1: "The answer is (B)."}[choice],
    ],
)
def test_unparsed_and_missing_predictions_count_as_wrong_and_the_truth_is_the_questions(ten, tmp_path, entry):
    predictions = {f"q{n}": entry(choice) for n, choice in enumerate([1] * 6 + [0, 0, -1])}
    metrics = vidloci.score(ten, saved(tmp_path / "p.json", predictions))
    assert [metrics[key] for key in ("accuracy", "questions", "unparsed", "missing")] == [60, 10, 1, 1]


def test_a_table_of_predictions_as_a_spreadsheet_saves_it(ten, tmp_path):
    (tmp_path / "p.csv").write_text(
        "My run\r\n\r\nQ_UID;Answer\r\nq0;1\r\n;\r\nq1;1.0\r\nq2;\r\n", "utf-8-sig"
    )
    assert vidloci.score(ten, tmp_path / "p.csv")["accuracy"] == 20


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"other": 1}, "no prediction is for any"),
        ({"q0": 3}, "index from 0 to 2"),
        ([[1], [2]], "2 lists of frames, for 10"),
        ([{"id": "q0", "choice": 1}, {"id": "q0", "choice": 2}], "a second prediction"),
        ([{"id": "q0", "output": "B"}], "no record has a choice"),
    ],
)
def test_predictions_that_do_not_fit_are_refused(ten, tmp_path, content, message):
    with pytest.raises(vidloci.VidlociError, match=message):
        vidloci.score(ten, saved(tmp_path / "p.json", content))


def test_empty_choices_score_nothing_and_other_programs_fields_are_ignored(ten, tmp_path):
    record = {"id": "q0", "choice": None, "cost": 0.02, "judge": "gpt", "status": "done"}
    metrics = vidloci.score(ten, saved(tmp_path / "p.json", [record]))
    assert (metrics["accuracy"], metrics["unparsed"]) == (0, 1)


def test_a_quoted_number_that_is_also_an_option_is_refused(tmp_path):
    question = {"id": "q", "video": "v.mp4", "question": "How many?", "options": ["1", "2", "3"], "answer": 1}
    with pytest.raises(vidloci.VidlociError, match="an option's text too"):
        vidloci.score(write_lines(tmp_path / "q.jsonl", [question]), saved(tmp_path / "p.json", {"q": "2"}))


def test_without_videos_only_the_visual_measures_are_left_out(tmp_path, caplog):
    file = write_lines(
        tmp_path / "q.jsonl",
        [{"id": "q", "video": "v.mp4", "question": "Q", "keyframes_s": [3], "frames": [4]}],
    )
    metrics = vidloci.score(file, file, vidloci.load_config("eval.ssim=standard"))
    assert (metrics["temporal_f1"], "visual_f1" in metrics, "v.mp4" in caplog.text) == (100, False, True)


def test_grounded_accuracy_needs_both_the_answer_and_the_span(ten, tmp_path):
    answers = saved(tmp_path / "a.json", {"q0": 1, "q1": 1, "q2": 0})
    spans = saved(tmp_path / "s.json", {"q0": [4, 8], "q1": [5, 9], "q2": [3, 3]})
    metrics = vidloci.score(ten, answers, spans=spans)
    assert [metrics[key] for key in ("accuracy", "Acc@GQA", "mIoP", "IoP@0.5")] == pytest.approx(
        [20, 10, 17.5, 20]
    )
    assert metrics["mIoU"] == pytest.approx(10 * (2 / 6 + 1 / 7))


def test_iop_and_iou_each_take_their_own_best_span():
    measures = grounding([(0, 100), (10, 13)], (10, 14))
    assert (measures["mIoP"], measures["mIoU"]) == (1, 0.75)


@pytest.mark.parametrize(
    ("found", "iou"), [((10, 14), 0.75), ((12, 30), 10 / 18), ((14, 20), 0), ((11, 11), 0), (None, 0)]
)
def test_a_moment_is_measured_against_the_span_that_fits_it_best(found, iou):
    assert nearest_iou(found, [(10, 13), (20, 30)]) == pytest.approx(iou)


def test_a_hit_is_among_the_first_k_and_a_spans_end_counts_to_the_millisecond():
    assert [hit_at_k([9, 6.0004, 3], [(2, 6)], k) for k in (1, 2)] == [False, True]
    assert not hit_at_k([6.001], [(2, 6)], 8)


def test_only_the_first_moment_counts_and_a_question_without_one_scores_nothing(ten, tmp_path):
    records = [
        {"id": "q0", "moments": [[4, 8], [2, 6]]},
        {"id": "q1", "moments": [{"start_s": 2, "end_s": 6, "score": 0.5}]},
    ]
    metrics = vidloci.score(ten, write_lines(tmp_path / "p.jsonl", records))
    assert (metrics["moment_iou"], metrics["hit@1"]) == (pytest.approx(10 * (2 / 6 + 1)), None)
    with pytest.raises(vidloci.VidlociError, match="line 1: 'moments' has 4 in place of"):
        vidloci.score(ten, write_lines(tmp_path / "p.jsonl", [{"id": "q0", "moments": [4, 8]}]))


def test_a_folder_that_is_not_a_run_is_named(ten, tmp_path):
    with pytest.raises(vidloci.VidlociError, match="not a run, since it has no records"):
        vidloci.score(ten, tmp_path)


def test_the_two_precision_rules_part_on_clustered_frames():
    measures = temporal([10, 100], [5, 10, 15, 15.1], 5)
    assert [measures[f"temporal_{key}"] for key in ("precision", "precision_earlier", "recall")] == [
        0.75,
        0.25,
        0.5,
    ]


def test_seconds_are_never_taken_for_frame_numbers(tmp_path, tiny):
    encode(tmp_path / "v.mp4", [numbered(number % 1024) for number in range(3000)], fps=30)
    result = {"video_path": "v.mp4", "question": "Q", "options": "A) x\nB) y", "gt_frame_index": [2937]}
    config = vidloci.load_config(*tiny, "eval.ssim=standard", "eval.semantic=true")

    def figures(time_s):
        file = saved(tmp_path / "results.json", [result | {"keyframe_timestamps": [time_s]}])
        return [
            vidloci.score(file, file, config)[f"{kind}_f1"] for kind in ("temporal", "visual", "semantic")
        ]

    assert figures(97.9) == pytest.approx([100, 100, 100], abs=0.01)
    assert figures(97.9 / 30)[0] == 0
    assert figures(97.9 / 30)[1] < 70


def test_ssim_is_the_standard_one_but_for_its_padding_and_the_released_one_takes_rows_for_channels():
    first = skimage.data.astronaut()
    second = np.roll(first, 3, axis=1)
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 255, "channel_axis": 2}
    assert ssim(first, second) == pytest.approx(
        skimage.metrics.structural_similarity(first, second, **options), abs=0.01
    )
    assert ssim(first, second, "released") == pytest.approx(
        ssim(*(e.transpose(1, 2, 0) for e in (first, second))), abs=1e-5
    )


def test_search_measures_are_correlated_with_accuracy(ten, tmp_path):
    records = [{"id": f"q{n}", "choice": n % 2, "frames": [3 if n % 2 else 30]} for n in range(10)]
    metrics = vidloci.score(ten, write_lines(tmp_path / "p.jsonl", records))
    assert metrics["correlations"]["hit@1"] == pytest.approx({"pearson": 1, "spearman": 1})


def test_an_interval_is_about_four_points_at_500():
    assert wilson_interval([1] * 275 + [0] * 225) == pytest.approx([50.62, 59.31], abs=0.01)


@pytest.mark.parametrize(
    ("reply", "score"),
    [("4", 4), ("3/5, as 2 facts are missing", 3), ('{"score": 0}', 0), ("<think>5?</think>Score: 2.5", 2.5),
     ("Score from 0 to 5: 1", 1), ("7", None), ("Good", None), ("Either 2 or 4", None), ("-1", None),
     ("On a 0–5 scale: 4", 4), ("1. It has the cup.\n2. It lacks the pan.\nI give 3", 3),
     ("4. Nearly all", 4), ("I give it a score of 5.", 5), ("Score: 4/10", None),
     ("2 of the 3 facts are there, so I give it 4.", 4)],
)  # fmt: skip
def test_a_judges_mark(reply, score):
    assert parse_score(reply) == score


def test_an_index_counts_however_a_spreadsheet_writes_it(ten, tmp_path):
    (tmp_path / "p.csv").write_text('id,prediction\nq0,1.00\nq1,1E+00\nq2,1.5\nq3,"NaN"\n')
    assert vidloci.score(ten, tmp_path / "p.csv")["accuracy"] == 20


def test_a_table_of_predictions_may_have_frames_and_spans_and_other_columns_are_named(ten, tmp_path, caplog):
    rows = 'id,prediction,frames,span,Key frames\nq0,B,"[3, 30]","[2, 4]",[1]\nq1,A,"[30, 3]",,\n'
    (tmp_path / "p.csv").write_text(rows)
    metrics = vidloci.score(ten, tmp_path / "p.csv")
    assert [metrics[key] for key in ("accuracy", "hit@1", "hit@8", "mIoU")] == [10, 10, 20, 5]
    assert "left out the columns key_frames" in caplog.text
    (tmp_path / "p.csv").write_text("id,frames\nq0,3 and 30\n")
    with pytest.raises(vidloci.VidlociError, match="line 2: 'frames' must be a list"):
        vidloci.score(ten, tmp_path / "p.csv")


@pytest.mark.parametrize(("asked", "predicted"), [(1, 1.0), (1.0, 1), ("1", "1,0")])
def test_an_id_that_pandas_made_a_fraction_still_matches(tmp_path, asked, predicted):
    question = {"id": asked, "video": "v.mp4", "question": "Q", "options": ["x", "y"], "answer": 1}
    predictions = saved(tmp_path / "p.json", [{"id": predicted, "choice": 1}])
    assert vidloci.score(write_lines(tmp_path / "q.jsonl", [question]), predictions)["accuracy"] == 100
