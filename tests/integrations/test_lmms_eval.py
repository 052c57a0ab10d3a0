"""Stock lmms-eval, with its own OpenAI model, on a miniature task. `make test-oldest` installs it."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest
from support.datasets import write_lines
from support.server import completion, pictures_of
from support.videos import colour_of, coloured

TASK = """
task: colours
dataset_path: json
dataset_kwargs: {{data_files: {{test: {file}}}}}
test_split: test
output_type: generate_until
doc_to_visual: video
doc_to_text: "{{{{question}}}} Answer in a word."
doc_to_target: answer
generation_kwargs: {{max_new_tokens: 8}}
metric_list: [{{metric: exact_match, aggregation: mean, higher_is_better: true}}]
"""


@pytest.mark.skipif(not find_spec("lmms_eval"), reason="the lmms-eval extra is not installed")
def test_its_model_answers_from_the_selected_frames(tiny, server, tmp_path):
    video = coloured(tmp_path / "a.mp4", 120, [("red", 31, 37), ("blue", 92, 98)])
    records = [
        {"video": str(video), "question": f"the {name} screen", "answer": name} for name in ("red", "blue")
    ]
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks/colours.yaml").write_text(
        TASK.format(file=write_lines(tmp_path / "test.jsonl", records))
    )
    server.reply = lambda request: completion(colour_of(pictures_of(request)[-1]))
    address = next(each for each in server.settings if "base_url" in each).removeprefix("reader.")
    settings = [each for each in tiny if "." in each.partition("=")[0]]
    arguments = ",".join(
        [
            "wraps=openai",
            "model_version=large",
            address,
            "api_key=test",
            "frames=2",
            "search.method=topk",
            *settings,
        ]
    )
    command = [
        "--model",
        "vidloci",
        "--model_args",
        arguments,
        "--tasks",
        "colours",
        "--include_path",
        "tasks",
        "--output_path",
        "out",
    ]
    offline = {
        "HF_HUB_OFFLINE": "1",
        "HF_DATASETS_OFFLINE": "1",
        "HF_HOME": str(tmp_path / "hf"),
        "NO_PROXY": "127.0.0.1",
    }
    done = subprocess.run(
        [sys.executable, "-m", "lmms_eval", *command],
        cwd=tmp_path,
        env=os.environ | offline,
        capture_output=True,
        text=True,
    )
    results = list(tmp_path.glob("out/**/*results.json"))
    assert results, done.stdout + done.stderr
    assert json.loads(results[0].read_text())["results"]["colours"]["exact_match,none"] == 1
    assert [len(pictures_of(request)) for request in server.requests] == [2, 2]
