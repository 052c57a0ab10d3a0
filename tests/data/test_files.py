import json
import math
import tracemalloc

import pytest
from support.datasets import miniature_nextqa, write_lines
from support.videos import SHARED, needs_shared

from vidloci import VidlociError
from vidloci.core import DataConfig, Subtitle
from vidloci.data import check_files_exist, read_questions, read_subtitles, write_questions

GOOD = {"id": 1, "video": "a.mp4", "question": "Café?", "options": ["x", "y"], "answer": 1, "spans": [[1, 2]]}


def read(path):
    return read_questions(path, DataConfig())


def test_nulls_and_unknown_fields_are_ignored_and_the_file_round_trips(tmp_path):
    (question,) = read(write_lines(tmp_path / "q.jsonl", [GOOD | {"cues": None, "extra": 5}]))
    assert (question.id, question.request.video, question.labels.answer, question.labels.cues) == (
        "1",
        tmp_path / "a.mp4",
        1,
        (),
    )
    write_questions(tmp_path / "again.jsonl", [question])
    assert read(tmp_path / "again.jsonl") == [question]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_question_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "saved.jsonl").write_bytes(
        f"\r\n{json.dumps(GOOD, ensure_ascii=False)}\r\n\r\n".encode(encoding)
    )
    assert read(tmp_path / "saved.jsonl") == read(write_lines(tmp_path / "q.jsonl", [GOOD]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"answer": 2}, "line 2: 'answer' is 2"),
        ({"answer": True}, "line 2: 'answer'"),
        ({"options": "x, y"}, "line 2: 'options' must be a list"),
        ({"spans": [1, 2]}, "line 2: 'spans'"),
        ({"spans": [[3, 2]]}, "line 2: a span ends"),
        ({"question": " "}, "line 2: 'question' is missing"),
        ({"id": "1"}, "more than once"),
    ],
)
def test_a_mistake_names_its_line(tmp_path, change, message):
    with pytest.raises(VidlociError, match=message):
        read(write_lines(tmp_path / "q.jsonl", [GOOD, GOOD | {"id": 2} | change]))


@pytest.mark.parametrize("nested", [True, False])
def test_nextqa_videos_are_found_in_both_layouts(tmp_path, nested):
    questions = read(miniature_nextqa(tmp_path, nested))
    check_files_exist(questions)
    assert [(each.id, each.request.options[each.labels.answer]) for each in questions[:2]] == [
        ("4000000000_0", "red"),
        ("4000000001_0", "green"),
    ]


def test_a_table_from_a_spreadsheet_reads_the_same(tmp_path):
    clean = miniature_nextqa(tmp_path)
    header, *rows = clean.read_text().replace(",", ";").splitlines()
    (tmp_path / "saved.csv").write_text(
        "\r\n".join(["My questions", "", header.upper(), *rows, ";;;"]), "utf-8-sig"
    )
    assert read(tmp_path / "saved.csv") == read(clean)


@needs_shared
def test_real_nextqa_loads():
    questions = read(SHARED / "nextqa/qa.csv")
    check_files_exist(questions)
    assert len(questions) == 18


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.srt",
            "1\r\n00:00:01,000 --> 00:00:02,500\r\n<i>Fish &</i>\r\nchips\r\n\r\n"
            "2\r\n00:01:00,000 --> 00:01:01,000\r\nLate",
        ),
        (
            "a.vtt",
            "WEBVTT\n\nNOTE a\n\nintro\n00:01.000 --> 00:02.500 line:0\n<v Al>Fish &amp; chips\n\nNOTE b\n",
        ),
        ("a.json", '[{"timestamp": [1, 2.5], "text": " Fish & chips"}]'),
        (
            "a.json",
            '[{"timestamp": ["1", "2.5"], "text": "Fish & chips"}, {"timestamp": [3, 4], "text": ""}]',
        ),
        ("b.json", '[{"start": "00:00:01.000", "end": "00:00:02.500", "line": "Fish & chips"}]'),
    ],
)
def test_each_subtitle_format_gives_the_same_cue(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode("utf-8-sig"))
    assert read_subtitles(tmp_path / name, 10) == [Subtitle(1, 2.5, "Fish & chips")]
    assert read_subtitles(tmp_path / name, 10, offset_s=1) == [Subtitle(0, 1.5, "Fish & chips")]


def test_a_json_cue_may_lack_its_end_and_never_its_start(tmp_path):
    (tmp_path / "a.json").write_text('[{"timestamp": [1, null], "text": "Bye"}]')
    assert read_subtitles(tmp_path / "a.json", 10) == [Subtitle(1, 10, "Bye")]
    (tmp_path / "a.json").write_text('[{"timestamp": [NaN, 2], "text": "Bye"}]')
    with pytest.raises(VidlociError, match="record 1: 'timestamp' must be a number, not NaN"):
        read_subtitles(tmp_path / "a.json", 10)


def test_what_is_not_subtitles_is_named(tmp_path):
    (tmp_path / "a.srt").write_text("shopping list")
    with pytest.raises(VidlociError, match=r"a\.srt"):
        read_subtitles(tmp_path / "a.srt", 10)


def test_a_question_file_written_through_a_link_finds_its_videos(tmp_path):
    questions = read(miniature_nextqa(tmp_path))
    (tmp_path / "far/away").mkdir(parents=True)
    (tmp_path / "runs").symlink_to(tmp_path / "far/away")
    write_questions(tmp_path / "runs/q.jsonl", questions)
    assert read(tmp_path / "runs/q.jsonl")[0].request.video.samefile(questions[0].request.video)


@pytest.mark.parametrize(
    "table",
    [
        'id,video,question,options,answer,spans\n1,a.mp4,Q,"[""x"", ""y""]",1,"[[1, 2]]"',
        "id;video;question;options;answer;spans\n1;a.mp4;Q;['x', 'y'];1;[[1, 2]]",
        'ID,Video,Question,Option B,Option A,Answer,Spans\n1,a.mp4,Q,y,x,B,"[[1, 2]]"',
        'id,video,question,option1,option2,option3,answer,spans\n1,a.mp4,Q,x,y,,2,"[[1, 2]]"',
    ],
)
def test_a_table_of_questions_has_its_options_in_one_cell_or_in_columns(tmp_path, table):
    (tmp_path / "q.csv").write_text(table)
    (question,) = read_questions(tmp_path / "q.csv", DataConfig())
    assert (question.request.options, question.labels.answer, question.labels.spans) == (
        ("x", "y"),
        1,
        ((1, 2),),
    )


def test_a_stray_quote_is_text_between_tabs_and_never_swallows_rows(tmp_path):
    rows = (
        'Question\nid,video,question,answer_a,answer_b\n1,a.mp4,Said?,Hi,"Bye\n2,a.mp4,Then?,"Hi" twice,No\n'
    )
    (tmp_path / "q.tsv").write_text(rows.replace(",", "\t"))
    assert [each.request.options for each in read(tmp_path / "q.tsv")] == [
        ("Hi", '"Bye'),
        ('"Hi" twice', "No"),
    ]
    (tmp_path / "q.csv").write_text(rows)
    with pytest.raises(VidlociError, match="the quote before 'Bye' is not closed"):
        read(tmp_path / "q.csv")


def test_options_may_be_called_choices(tmp_path):
    (tmp_path / "q.jsonl").write_text(
        '{"id": 1, "video": "a", "question": "?", "choices": ["x", "y"], "answer": 1}'
    )
    assert [(each.request.options, each.labels.answer) for each in read(tmp_path / "q.jsonl")] == [
        (("x", "y"), 1)
    ]


def only_question(path, text):
    path.write_text(text)
    (question,) = read(path)
    return question


@pytest.mark.parametrize(
    "headers", ["Option (A),Option (B)", "A.,B.", "A),B)", "Choice [a],Choice [b]", "Answer A:,Answer B:"]
)
@pytest.mark.parametrize(("column", "answer"), [("Correct answer", "B"), ("Answer", "b"), ("answer", "y")])
def test_option_columns_are_read_whatever_punctuation_they_have(tmp_path, headers, column, answer):
    question = only_question(
        tmp_path / "q.csv", f"id,video,question,{headers},{column}\n1,a.mp4,Q,x,y,{answer}"
    )
    assert (question.request.options, question.labels.answer) == (("x", "y"), 1)


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        ("option,option", "'option' cannot be read as options"),
        ("Option one,Option two", "'option_one' cannot be read as options"),
        ("option_b,option_c", "'option_b' cannot be read as options"),
        ("option_a,Option (A)", "two columns are named 'option_a'"),
    ],
)
def test_options_that_are_not_understood_are_refused_by_name(tmp_path, headers, message):
    with pytest.raises(VidlociError, match=f"line 2: {message}"):
        only_question(tmp_path / "q.csv", f"id,video,question,{headers},answer\n1,a.mp4,Q,x,y,B")


def test_columns_that_may_hold_what_a_question_lacks_are_named_in_one_line(tmp_path, caplog):
    only_question(tmp_path / "q.csv", "id,video,question,a,b,answer,notes\n1,a.mp4,Q,x,y,B,fine")
    assert caplog.messages == []
    only_question(tmp_path / "q.csv", "id,video,question,Antwort A,Antwort B,Richtig\n1,a.mp4,Q,x,y,B")
    (message,) = caplog.messages
    assert "left out 'antwort_a', 'antwort_b', 'richtig'" in message


@pytest.mark.parametrize(
    ("change", "options", "answer"),
    [
        ({"options": ["x", "y", math.nan], "category": math.nan}, ("x", "y"), 1),
        ({"options": math.nan, "answer": math.nan}, (), None),
        (
            {"options": None, "option_a": "x", "option_b": "y", "option_c": math.nan, "answer": "B"},
            ("x", "y"),
            1,
        ),
        ({"answer": "B"}, ("x", "y"), 1),
        ({"answer": "y"}, ("x", "y"), 1),
        ({"answer": 1.0}, ("x", "y"), 1),
        ({"options": {"B": "y", "A": "x"}, "answer": "B"}, ("x", "y"), 1),
        ({"options": {"1": "x", "2": "y"}, "answer": 2}, ("x", "y"), 1),
    ],
)
def test_gaps_are_absent_and_answers_may_be_letters_or_text(tmp_path, change, options, answer):
    question = only_question(tmp_path / "q.jsonl", json.dumps(GOOD | change))
    assert (question.request.options, question.labels.answer, question.labels.category) == (
        options,
        answer,
        None,
    )


def test_excels_tab_separated_text_with_decimal_commas(tmp_path):
    text = "id\tvideo\tquestion\tsubtitles_offset_s\n1\ta.mp4\tWho, then?\t{}\n"
    question = only_question(tmp_path / "q.txt", text.format("1,5"))
    assert (question.request.question, question.request.subtitles_offset_s) == ("Who, then?", 1.5)
    with pytest.raises(VidlociError, match="may mark thousands or decimals"):
        only_question(tmp_path / "q.txt", text.format("1,500"))


@pytest.mark.parametrize("video", ["4,000,000,001", "4.000.000.001", "4\N{NO-BREAK SPACE}000 000 001"])
def test_a_video_id_that_a_spreadsheet_grouped_is_read_and_an_empty_one_is_named(tmp_path, video):
    table = "video;qid;question;a0;a1;a2;a3;a4\n{};0;Why?;v;w;x;y;z"
    (tmp_path / "val.csv").write_text(table.format(video), "utf-8")
    assert read(tmp_path / "val.csv")[0].id == "4000000001_0"
    with pytest.raises(VidlociError, match="line 2: 'video' is missing"):
        only_question(tmp_path / "val.csv", table.format(""))


def test_a_list_as_numpy_prints_it_keeps_its_items_apart(tmp_path):
    question = only_question(
        tmp_path / "q.csv", "id,video,question,targets\n1,a.mp4,Q,['ferry' \"it's\" 'sea']"
    )
    assert question.labels.targets == ("ferry", "it's", "sea")


def test_a_large_video_given_as_questions_is_refused_unread(tmp_path):
    with (tmp_path / "film.mp4").open("wb") as file:
        file.write(b"\0\0\0 ftypisom")
        file.truncate(1 << 30)
    tracemalloc.start()
    with pytest.raises(VidlociError, match=r"film\.mp4: not Unicode text"):
        read(tmp_path / "film.mp4")
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 8 << 20
