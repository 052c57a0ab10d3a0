import importlib.metadata
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import skimage.data
from support.datasets import colour_questions
from support.videos import encode

import vidloci

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip", "--quiet"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains_answers_and_reports_outside_the_checkout(source, tiny, server, tmp_path):
    if source == "wheel":
        subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    elif not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    package = next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}")
    subprocess.run([*PIP, "install", "--no-deps", "--target", tmp_path / "site", package], check=True)

    def python(*words):
        variables = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.check_output([sys.executable, *words], cwd=tmp_path, env=variables, text=True)

    settings = [
        *tiny,
        *server.settings,
        "--config",
        "demo",
        "index.min_step_s=2",
        f"data.source={colour_questions(tmp_path, (2, 3))}",
    ]
    script = f"""
import pathlib, vidloci
from vidloci.core import shipped
config = vidloci.load_config(*{[each for each in settings if "=" in each]}, "train.steps=2", file="demo")
vidloci.export_checkpoint(vidloci.train_tstar(config), "head")
print(shipped("checkpoints") / "tstar/head.safetensors")
"""
    shipped = Path(python("-c", script).strip())
    assert (shipped.is_file(), shipped.is_relative_to(tmp_path.resolve() / "site")) == (True, True)
    asking = ["ask", "1.mp4", "green", "--json", "--report", "page.html", "-k", "1", *settings]
    answer = python("-m", "vidloci", *asking, "search.scorer=trained", "search.checkpoint=head")
    assert (json.loads(answer)["answer"], "The best frames" in (tmp_path / "page.html").read_text()) == (
        "green",
        True,
    )
    assert python("-m", "vidloci", "--version") == f"vidloci {version_in(tmp_path / 'site')}\n"


def version_in(site):
    (installed,) = importlib.metadata.distributions(name="vidloci", path=[str(site)])
    return installed.version


@pytest.mark.parametrize("option", ["--version", "--help"])
def test_the_command_starts_without_loading_any_large_library(option):
    words = [sys.executable, "-X", "importtime", "-m", "vidloci", option]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert imported & {"numpy", "omegaconf", "torch", "av", "rich"} == set()
    assert (done.stdout == f"vidloci {vidloci.__version__}\n") == (option == "--version")


@pytest.mark.pretrained
def test_the_defaults_answer_a_real_question(command, tmp_path):
    cat = skimage.data.chelsea()[:, :450]
    video = encode(tmp_path / "pet.mp4", [cat] * 25)
    status, output, errors = command("ask", video, "Which animal is this?", "--json")
    assert status == 0, errors
    assert "cat" in json.loads(output)["answer"].lower()


def vidloci_with_hub_at(address, *words, **variables):
    variables = os.environ | {"HF_ENDPOINT": address, "NO_PROXY": "127.0.0.1"} | variables
    return subprocess.run(
        [sys.executable, "-m", "vidloci", *words], env=variables, capture_output=True, text=True
    )


def test_a_download_that_fails_is_one_clear_line(server, tmp_path):
    colour_questions(tmp_path)
    hub = f"http://127.0.0.1:{server.server_port}"
    done = vidloci_with_hub_at(hub, "search", tmp_path / "0.mp4", "red", "encoder.model=nobody/nothing")
    assert (done.returncode, "Traceback" in done.stderr) == (2, False)
    assert done.stderr.splitlines()[-1].startswith("error: cannot download the model 'nobody/nothing'")


@pytest.mark.pretrained
def test_downloaded_models_need_no_network(command, server, tmp_path):
    assert len(command("download")[1].splitlines()) == 9
    colour_questions(tmp_path)
    asking = [
        "ask",
        tmp_path / "0.mp4",
        "What colour?",
        "encoder.backend=torch",
        "qa.method=uniform",
        "reader.max_side=128",
        "-k",
        "1",
    ]
    done = vidloci_with_hub_at(f"http://127.0.0.1:{server.server_port}", *asking, "reader.max_tokens=2")
    assert (done.returncode, server.visits) == (0, [])
