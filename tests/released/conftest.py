import shutil
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def _in_a_copy_of_the_files(tmp_path, monkeypatch, empty_cache):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("files"), tmp_path / "files"))
