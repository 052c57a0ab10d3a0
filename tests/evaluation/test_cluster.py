import os
import re
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from support.datasets import colour_questions, read_lines
from support.server import see_colours

from vidloci import VidlociError
from vidloci.core import map_on_cluster
from vidloci.core._config import ClusterConfig


@pytest.fixture(scope="module", autouse=True)
def _the_guard_holds_in_the_installed_ray():
    """Read from Ray's source, so that no cluster starts here once the bootstrap file stops working."""
    ray = Path(find_spec("ray").origin).parent
    caller = (ray / "dashboard/modules/usage_stats/usage_stats_head.py").read_text()
    assert re.search(r'to_report\(\s*os.path.expanduser\("~/ray_bootstrap_config.yaml"\)', caller)
    library = (ray / "_common/usage/usage_lib.py").read_text()
    report = library.partition("def get_cluster_config_to_report")[2].partition("\ndef ")[0]
    without_the_file = report.partition("except FileNotFoundError")[2]
    call = "get_cloud_from_metadata_requests()"
    assert without_the_file.count(call) == library.count(call) - library.count(f"def {call}") > 0


@pytest.mark.parametrize("address", [None, "local"])
def test_a_cluster_of_our_own_starts_behind_every_guard(address, monkeypatch):
    seen = {}

    def refuse_to_start(**options):
        seen.update(os.environ, **options)
        raise RuntimeError("a stand-in")

    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(init=refuse_to_start, is_initialized=bool))
    before = dict(os.environ)
    with pytest.raises(VidlociError, match="cannot start Ray: a stand-in"):
        list(map_on_cluster(lambda: abs, [1], abs, ClusterConfig(workers=1, address=address)))
    for home in ("HOME", "USERPROFILE"):
        assert Path(seen[home], "ray_bootstrap_config.yaml").read_text() == "{}"
    assert seen["RAY_USAGE_STATS_ENABLED"] == seen["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    assert (seen["include_dashboard"], seen["resources"]) == (False, {"TPU": 0})
    assert os.environ == before


def descendants():
    return psutil.Process().children(recursive=True)


def test_a_killed_worker_and_a_corrupt_video_lose_nothing_else(engine, server, tmp_path, capfd):
    questions = colour_questions(tmp_path, (3, 3, 2))
    (tmp_path / "2.mp4").write_bytes(b"rubbish")
    alone = engine(*server.settings, "search.k=2").evaluate(questions, tmp_path / "alone")
    killed, addresses = [], set()

    def kill_a_worker(request):
        if not killed:
            killed.append(
                next(each for each in descendants() if "_RayWorker.run" in " ".join(each.cmdline()))
            )
            addresses.update(
                c.laddr.ip for each in descendants() for c in each.net_connections() if c.status == "LISTEN"
            )
            killed[0].kill()
        return see_colours(request)

    server.reply = kill_a_worker
    shared = engine(*server.settings, "search.k=2", "cluster.workers=2").evaluate(questions, tmp_path / "ray")
    assert (shared["accuracy"], shared["failed"]) == (alone["accuracy"], 2) == (75, 2)
    first, second = (
        [r | {"cost": None} for r in read_lines(tmp_path / name / "records.jsonl")]
        for name in ("alone", "ray")
    )
    assert first == second
    assert {each.removeprefix("::ffff:") for each in addresses} == {"127.0.0.1"}
    assert (capfd.readouterr().out, killed[0].is_running()) == ("", False)


def test_workers_make_their_function_once_and_an_item_that_kills_them_fails_alone(tmp_path):
    def make():
        made = os.urandom(8)
        return lambda item: os._exit(1) if item == 0 else (2 * item, os.getpid(), made, Path.home())

    results = dict(map_on_cluster(make, range(8), lambda item: item % 2, ClusterConfig(workers=2)))
    assert isinstance(results.pop(0), VidlociError)
    assert {item: result[0] for item, result in results.items()} == {n: 2 * n for n in range(1, 8)}
    assert len({each[1] for each in results.values()}) == len({each[2] for each in results.values()}) < 7
    assert {each[3] for each in results.values()} == {Path.home()}


def test_the_only_worker_outlives_items_that_kill_it_and_sees_no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")

    def make():
        return lambda item: os._exit(1) if item in (0, 2) else os.environ["CUDA_VISIBLE_DEVICES"]

    results = dict(map_on_cluster(make, range(5), bool, ClusterConfig(workers=1)))
    assert {item: str(result) for item, result in results.items()} == {
        0: "its worker died 3 times", 1: "", 2: "its worker died 3 times", 3: "", 4: "",
    }  # fmt: skip


def test_a_folder_is_indexed_on_workers_into_the_cache_that_a_search_reads(engine, tmp_path, empty_cache):
    colour_questions(tmp_path, (2, 3))
    (tmp_path / "bad.mp4").write_bytes(b"rubbish")
    batch = engine("cluster.workers=1").index_folder(tmp_path)
    assert ([each.name for each in batch.done], [each.name for each in batch.unreadable]) == (
        ["0.mp4", "1.mp4"],
        ["bad.mp4"],
    )
    assert (
        engine().index(tmp_path / "1.mp4").cost.frames_embedded
        == 0
        < batch.done[tmp_path / "1.mp4"].cost.frames_embedded
    )


def test_a_worker_that_fits_nowhere_is_an_error_and_not_a_wait():
    with pytest.raises(VidlociError, match="no room"):
        list(map_on_cluster(lambda: abs, [1], abs, ClusterConfig(workers=1, gpus=64)))


def test_a_model_that_workers_cannot_load_stops_the_run(engine, tmp_path):
    (model := tmp_path / "empty").mkdir()
    with pytest.raises(VidlociError, match="empty"):
        engine("cluster.workers=1", "qa.method=blind", f"reader.model={model}").evaluate(
            colour_questions(tmp_path), tmp_path / "run"
        )
