"""The Hub's own client, against a stand-in on loopback."""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.datasets import colour_questions

import vidloci

COMMIT = "a" * 40


class Hub(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, content, status=200, **headers):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body * (self.command != "HEAD"))

    def do_GET(self):
        self.server.asked.append(self.path)
        files = self.server.files
        if not files or "/lab/head" not in self.path:
            return self.reply({}, 404, **{"X-Error-Code": "RepoNotFound"})
        if match := re.search(r"/resolve/\w+/(.+)", self.path):
            content = files[match[1]]
            return self.reply(content, ETag=hashlib.sha1(content).hexdigest(), **{"X-Repo-Commit": COMMIT})
        if "/tree/" in self.path:
            return self.reply(
                [
                    {"type": "file", "path": name, "size": len(each), "oid": hashlib.sha1(each).hexdigest()}
                    for name, each in files.items()
                ]
            )
        return self.reply(
            {"id": "lab/head", "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
        )

    do_HEAD = do_GET

    def do_POST(self):
        lines = [
            json.loads(line) for line in self.rfile.read(int(self.headers["Content-Length"])).splitlines()
        ]
        url = f"{self.server.address}/lab/head"
        if self.path.endswith("/create"):
            self.server.created = lines[0]
        if "/preupload/" in self.path:
            return self.reply(
                {
                    "files": [
                        each | {"uploadMode": "regular", "shouldIgnore": False} for each in lines[0]["files"]
                    ]
                }
            )
        for each in (line["value"] for line in lines if line.get("key") == "file"):
            self.server.files[each["path"]] = base64.b64decode(each["content"])
        return self.reply({"url": url, "commitUrl": f"{url}/commit/{COMMIT}", "commitOid": COMMIT})


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.asked, server.address = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        variables = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        variables |= {
            "HF_ENDPOINT": server.address,
            "HF_HOME": str(tmp_path / "hf"),
            "HF_TOKEN": "test",
            "NO_PROXY": "127.0.0.1",
        }
        # The client reads its address when it is imported.
        server.run = lambda *words: subprocess.run(
            [sys.executable, *map(str, words)], env=variables, cwd=tmp_path, capture_output=True, text=True
        )
        yield server
        server.shutdown()


def test_a_pushed_head_is_private_and_is_used_by_its_name(hub, tiny, tmp_path):
    questions = colour_questions(tmp_path)
    training = f"data.source={questions}", "data.validation_share=0", "train.teacher=spans", "train.steps=2"
    run = vidloci.train_tstar(
        vidloci.load_config(*tiny, *training, f"train.out={tmp_path / 'run'}", "train.wandb=disabled")
    )
    (tmp_path / "head").mkdir()
    (tmp_path / "head/notes.txt").write_text("not for others")
    push = "-m", "vidloci", "export", run, "head", "--push", "lab/head"
    pushed = hub.run(*push)
    assert pushed.returncode == 0, pushed.stderr
    assert hub.files == {
        name: (tmp_path / "head" / name).read_bytes()
        for name in ("README.md", "config.json", "head.safetensors")
    }
    assert hub.created.get("visibility") == "private" or hub.created["private"]
    assert "already holds a model" in hub.run(*push).stderr

    def loaded(name):
        code = "import pathlib, vidloci.search._head as heads"
        return hub.run("-c", f"{code}; print(heads.load_head(pathlib.Path({name!r})).weights)")

    assert loaded("lab/head").stdout == loaded("head").stdout != ""
    hub.asked.clear()
    assert loaded("lab/head").returncode == 0
    assert ("not an exported head" in loaded("head/mistyped").stderr, hub.asked) == (True, [])
    assert "lab/other: no such folder, and the Hub did not give it" in loaded("lab/other").stderr


def test_a_download_says_its_size_first_and_fills_one_bar(hub):
    wanted = {"config.json": b"{}", "model.safetensors": bytes(3_000_000)}
    hub.files = wanted | {"pytorch_model.bin": bytes(2_000_000), "onnx/model.onnx": bytes(1_000_000)}
    script = """
import logging, sys
from vidloci.core import log, progress_to
from vidloci.models._downloading import download
log.addHandler(logging.StreamHandler(sys.stdout))
log.setLevel("INFO")
with progress_to(lambda description, share: print(share)):
    print(*sorted(file.name for file in download(["lab/head"])["lab/head"].iterdir()))
"""
    said, *shares, files = hub.run("-c", script).stdout.splitlines()
    assert (said, files.split()) == ("Downloading lab/head (3 MB)", list(wanted))
    assert (shares[0], shares[-1], sorted(shares, key=float)) == ("0", "1.0", shares)
    assert hub.run("-c", script).stdout.splitlines() == [files]
