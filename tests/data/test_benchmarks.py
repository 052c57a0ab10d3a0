import json
from collections import Counter

import pyarrow
import pytest
from pyarrow import parquet
from support.videos import SHARED, needs_shared

from vidloci import VidlociError, load_config
from vidloci.data import read_questions

FILES = SHARED / "annotations"
FIVE = ["v", "w", "x", "y", "z"]


def read(path, *settings):
    return read_questions(path, load_config(*settings).data)


@needs_shared
@pytest.mark.parametrize(
    ("name", "benchmark", "count", "videos"),
    [
        ("nextqa/val.csv", "nextqa", 4996, 570),
        ("nextqa/test.csv", "nextqa", 8564, 1000),
        ("nextgqa/val.csv", "nextgqa", 3358, 567),
        ("nextgqa/test.csv", "nextgqa", 5553, 990),
        ("intentqa/val.csv", "intentqa", 2044, 524),
        ("intentqa/test.csv", "intentqa", 2134, 567),
        ("egoschema/questions.first20.json", "egoschema", 20, 20),
        ("longvideobench", "longvideobench", 1337, 753),
        ("lvhaystack/LVHaystack_tiny.json", "haystack", 200, None),
        ("lvhaystack/LVHaystack_val.json", "haystack", 1000, None),
        ("lvhaystack/vsls_obj_LongVideoBench.json", "haystack", 815, None),
        ("amb/Q4.json", "amb", 1266, None),
        ("amb/Q8.json", "amb", 809, None),
        ("amb", "amb", 1266 + 809 + 400, None),
    ],
)
def test_whole_annotation_files_load(name, benchmark, count, videos):
    questions = read(FILES / name)
    assert (len(questions), {each.labels.benchmark for each in questions}) == (count, {benchmark})
    assert videos in (None, len({each.request.video for each in questions}))


@needs_shared
def test_their_labels_have_the_published_counts():
    lengths = Counter(each.labels.length_group for each in read(FILES / "longvideobench"))
    assert lengths == {"Short": 189, "Medium": 172, "Long": 412, "XLong": 564}
    assert len(read(FILES / "longvideobench", "data.subset=haystack")) == 342
    assert [
        sum(len(q.labels.spans) > 1 for q in read(FILES / f"nextgqa/{s}.csv")) for s in ("val", "test")
    ] == [
        339,
        591,
    ]
    haystack = read(FILES / "lvhaystack/LVHaystack_tiny.json")
    assert sum(not each.labels.keyframes_s for each in haystack) == 7
    assert haystack[0].labels.keyframes_s[0] == pytest.approx(1439.94 + 2937 / 30, abs=0.01)
    assert (
        sum(not each.labels.targets for each in read(FILES / "lvhaystack/vsls_obj_LongVideoBench.json"))
        == 169
    )


@pytest.mark.parametrize(
    "content",
    [
        [{"q_uid": "u", "question": "Why?", **{f"option {n}": each for n, each in enumerate(FIVE)}}],
        {"u": {"question": "Why?", "truth": 3, **{f"option {n}": each for n, each in enumerate(FIVE)}}},
        [
            {
                "video_idx": "u",
                "question": "Why?",
                "answer": "3",
                "option": [f"{a}. {b}" for a, b in zip("ABCDE", FIVE, strict=True)],
            }
        ],
    ],
)
def test_egoschema_reads_the_same_in_its_three_forms(tmp_path, content):
    (tmp_path / "questions.json").write_text(json.dumps(content))
    (tmp_path / "subset_answers.json").write_text('{"u": 3}')
    (question,) = read(tmp_path)
    assert (
        question.id,
        question.request.video.name,
        list(question.request.options),
        question.labels.answer,
    ) == (
        "u",
        "u.mp4",
        FIVE,
        3,
    )


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (
            {"video": 12, "qid": 0, "answer": 4, **{f"a{n}": each for n, each in enumerate(FIVE)}},
            {"id": "12_0", "answer": 4},
        ),
        (
            {
                "id": "a",
                "video_path": "a.mp4",
                "option0": "x",
                "option1": "y",
                "option2": "N/A",
                "correct_choice": -1,
            },
            {"options": ("x", "y"), "answer": None},
        ),
        (
            {
                "video_id": "v",
                "vclip_id": "c",
                "options": {"A": "x", "B": "y"},
                "answer": "B",
                "frame_indexes_video": [90],
                "video_metadata": {"frame_rate": 30.0, "vclip_interval_in_video": [2, 9]},
            },
            {"id": "0", "answer": 1, "keyframes_s": (3.0,)},
        ),
        (
            {"file_name": "a.mp4", "choices": {"A": "x", "B": "y"}, "frame_indexes": [5]},
            {"keyframe_numbers": (5,)},
        ),
    ],
)
def test_parquet_forms(tmp_path, record, expected):
    parquet.write_table(pyarrow.Table.from_pylist([record | {"question": "Why?"}]), tmp_path / "test.parquet")
    (question,) = read(tmp_path / "test.parquet")
    fields = {"id": question.id} | vars(question.request) | vars(question.labels)
    assert {key: fields[key] for key in expected} == expected


def test_amb_keeps_the_order_of_objects_hides_their_names_and_corrects_its_clock(tmp_path):
    (tmp_path / "EPIC_100_video_info.csv").write_text(
        "video_id,duration,fps,num_frames\nP10_04,100,30,6000\n"
    )
    crop = lambda frame: [[frame, [0, 0, 1, 1]]]  # noqa: E731
    order = {
        "id": "Q1_0",
        "question": "Order?",
        "answers": {"1": {"zip": crop(61), "apple": crop(121)}, "2": {"a": crop(1)}},
    }
    when = {
        "id": "Q7_0",
        "question": "When [VQ]?",
        "answers": {"1": [["00:10", "100:00"]], "2": [["00:02", "00:02"]]},
    }
    about = {"video_id": "P10_04", "question_image": {"secret": crop(1)}, "correct": 2}
    (tmp_path / "Q1.json").write_text(json.dumps([order | about, when | about]))
    first, second = read(tmp_path)
    assert [entity[0].time_s for entity in first.request.pictures.options[0]] == [1, 2]
    assert (second.request.options, second.labels.answer) == (("0:05 to 50:00", "0:01 to 0:01"), 1)
    assert "secret" not in repr(second)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            [{"id": "a", "video_path": "a", "question": "Q", "candidates": ["x", "y"], "correct_choice": 2}],
            "record 1: 'correct_choice' is 2",
        ),
        ([{"video_path": "a", "question": "Q", "options": "x or y"}], "lines that start A"),
        ({"question": ["a", "b"], "video_id": ["v"]}, "one length"),
        (
            [{"video_id": "v", "vclip_id": "c", "question": "Q", "options": {"A": "x"}, "video_metadata": 3}],
            "wrong shape",
        ),
    ],
)
def test_a_mistake_names_its_place(tmp_path, content, message):
    (tmp_path / "q.json").write_text(json.dumps(content))
    with pytest.raises(VidlociError, match=message):
        read(tmp_path / "q.json")


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        ('"x","y",NA,NA,NA', ("x", "y")),
        ('"x","NA",NA,NULL,NA', ("x", "NA")),
        ("x,y,NA,,", ("x", "y", "NA")),
    ],
)
def test_a_bare_na_is_a_gap_where_text_has_quotes_and_is_text_where_gaps_are_empty(tmp_path, cells, options):
    (tmp_path / "q.csv").write_text(f"id,video,question,a,b,c,unanswerable,spans\n1,a.mp4,Why?,{cells}\n")
    (question,) = read(tmp_path / "q.csv")
    assert (question.request.options, question.labels.unanswerable) == (options, None)


def test_a_bare_na_that_could_be_either_is_refused(tmp_path):
    (tmp_path / "q.csv").write_text(
        "id,video,question,a,b,c,note\n1,a.mp4,Why?,x,y,z,NA\n2,a.mp4,Why?,x,y,NA,NA\n"
    )
    with pytest.raises(VidlociError, match="line 3: 'c' is NA, which may be text or a gap"):
        read(tmp_path / "q.csv")
