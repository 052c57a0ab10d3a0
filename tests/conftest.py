import os
import shutil
import sys

import pytest
from support import tiny_models
from support.server import Server

import vidloci
from vidloci.cli import main
from vidloci.core import log


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["VIDLOCI_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["VIDLOCI_SETTINGS"] = str(tmp_path_factory.mktemp("settings") / "settings.yaml")
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))
    os.environ["YOLO_CONFIG_DIR"] = str(tmp_path_factory.mktemp("yolo"))
    os.environ["WANDB_MODE"] = "offline"
    os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112  (or a busy machine starves Ray's workers)


@pytest.fixture(autouse=True)
def _own_wandb_service(monkeypatch):
    """A trainer that shared an earlier test's service would, once killed, leave its run locked there."""
    monkeypatch.delenv("WANDB_SERVICE", raising=False)


@pytest.fixture(autouse=True)
def _only_warnings():
    """A command turns on lines of information, which later tests would find in their logs."""
    log.setLevel("NOTSET")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VIDLOCI_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def colour_siglip(tmp_path_factory):
    return tiny_models.colour_siglip(tmp_path_factory.mktemp("siglip"))


@pytest.fixture(scope="session")
def tiny(colour_siglip):
    """Settings for a search that knows colours."""
    encoder = [f"encoder.model={colour_siglip}", "encoder.backend=torch", "encoder.precision=float32"]
    return [
        *encoder,
        "search.scorer=similarity",
        "device=cpu",
        "tracks.text=never",
        "tracks.meaning_model=null",
    ]


@pytest.fixture
def engine(tiny):
    return lambda *settings: vidloci.Engine(vidloci.load_config(*tiny, *settings))


@pytest.fixture
def server():
    with Server() as running:
        yield running
        running.shutdown()


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command line here. Returns its status, output and errors."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["vidloci", *map(str, words)])
        monkeypatch.setattr(log, "handlers", [])
        monkeypatch.setattr(log, "propagate", True)
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def choose_reader(command):
    """Saves a reader without asking its server anything."""

    def choose(preset, *settings):
        named = ["reader.model=large"] * (preset in ("ollama", "lmstudio", "openai"))
        return command("reader", preset, *named, *settings, "--no-test")

    return choose


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (
        program := next(
            filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
        )
    ):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--no-proxy-server", "--disable-quic"]
        )
