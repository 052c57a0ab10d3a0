"""Ask where each thing was left, of the folder that holds its video, and print the answers beside the truth.

python benchmarks/sightings.py QUESTIONS DATA OUT [KEY=VALUE]...

A question has its `video` in DATA, its `thing`, and the `start`, `end` and `zone` of its last handling.
Each folder's palace is kept in OUT. Whether a stated place is right has to be read off the table.
"""

import json
import sys
from pathlib import Path

from measuring import print_row

import vidloci

WITHIN_S = 10


def main(questions: Path, data: Path, out: Path, settings: list[str]) -> None:
    engine = vidloci.Engine(vidloci.load_config(*settings))
    asked = [json.loads(line) for line in questions.read_text().splitlines()]
    folders = dict.fromkeys((data / each["video"]).parent for each in asked)
    palaces = {each: engine.map_together(each, out=out / f"{each.name}.json") for each in folders}
    print_row(["Thing", "Truth", "Is near", "Answer"], header=True)
    near = 0
    for each in asked:
        video = data / each["video"]
        answer = engine.ask(
            video.parent, f"Where did I leave the {each['thing']}?", palace=palaces[video.parent]
        )
        # An episode is pointed to by its frame, and a named thing by the end of its sighting.
        times_s = [
            moment.frame_s if moment.frames else moment.end_s
            for moment in answer.moments[:1]
            if moment.video == str(video)
        ]
        is_near = any(each["start"] - WITHIN_S <= time_s <= each["end"] + WITHIN_S for time_s in times_s)
        near += is_near
        truth = f"{each['zone']}, {each['end']:.0f} s in {video.name}"
        print_row([each["thing"], truth, is_near, answer.answer])
    print(f"Within {WITHIN_S} s: {near} of {len(asked)}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]), sys.argv[4:])
