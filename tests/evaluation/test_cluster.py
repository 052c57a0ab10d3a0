import os
from pathlib import Path

import psutil
import pytest
from support.datasets import colour_questions, read_lines
from support.server import see_colours

from vidloci import VidlociError
from vidloci.core import map_on_cluster
from vidloci.core._config import ClusterConfig


def descendants():
    return psutil.Process().children(recursive=True)


def test_a_killed_worker_and_a_corrupt_video_lose_nothing_else(engine, server, tmp_path, capfd):
    questions = colour_questions(tmp_path, (3, 3, 2))
    (tmp_path / "2.mp4").write_bytes(b"rubbish")
    alone = engine(*server.settings, "search.k=2").evaluate(questions, tmp_path / "alone")
    killed, addresses = [], set()

    def kill_a_worker(request):
        if not killed:
            killed.append(next(each for each in descendants() if "_Worker.run" in " ".join(each.cmdline())))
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
