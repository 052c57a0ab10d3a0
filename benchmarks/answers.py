"""Ask open questions with the settings given, and mark the answers. It resumes.

python benchmarks/answers.py SCORER.py QUESTIONS.jsonl VIDEOS OUT.jsonl [SETTING=VALUE ...]

The scorer's `mark` says whether an answer is right, wrong or declined. A question with no `video` is about
all of VIDEOS. Options are taken away, and the accepted words then come from questions/clips_accept.jsonl.
"""

import json
import runpy
import sys
from collections import Counter
from pathlib import Path

from measuring import print_row

import vidloci

ACCEPTED = Path(__file__).parent / "questions/clips_accept.jsonl"


def read(path: Path) -> list[dict]:
    return list(map(json.loads, path.read_text("utf-8").splitlines())) if path.exists() else []


def open_questions(path: Path) -> list[dict]:
    accepted = {row["id"]: row | {"category": "detail"} for row in read(ACCEPTED)}
    rows = [row | accepted[row["id"]] if "options" in row else row for row in read(path)]
    return [row for row in rows if "accept" in row or row["category"] in ("when", "duration", "absent")]


def is_among_the_first_three(question: dict, record: dict) -> bool:
    moments = record["moments"][:3]
    return any(
        each["start_s"] <= end and each["end_s"] >= start
        for each in moments
        for start, end in question["spans"]
    )


def main(scorer: Path, path: Path, videos: Path, out: Path, settings: list[str]) -> None:
    mark = runpy.run_path(str(scorer))["mark"]
    engine = vidloci.Engine(vidloci.load_config(*settings))
    questions = open_questions(path)
    done = {record["id"] for record in read(out)}
    for question in (each for each in questions if each["id"] not in done):
        answer = engine.ask(videos / question.get("video", ""), question["question"])
        with out.open("a") as file:
            print(json.dumps({"id": question["id"]} | answer.to_json()), file=file)
    records = {record["id"]: record for record in read(out)}
    print_row(["Questions", "Right", "Wrong", "Declined"], header=True)
    for name, is_absent in (("With an answer", False), ("Absent, where declining is right", True)):
        own = [each for each in questions if (each["category"] == "absent") == is_absent]
        marks = Counter(mark(each, records[each["id"]]) for each in own)
        print_row([name, marks["right"], marks["wrong"], marks["declined"]])
    if placed := [
        is_among_the_first_three(each, records[each["id"]]) for each in questions if each.get("spans")
    ]:
        print(f"\nOne of the first three moments overlaps the right one for {sum(placed)} of {len(placed)}.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:5]), sys.argv[5:])
