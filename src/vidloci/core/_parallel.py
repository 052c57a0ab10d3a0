"""Map a function over items on threads, or on Ray's workers."""

import logging
import os
import sys
import tempfile
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from vidloci.core._config import ClusterConfig
from vidloci.core._hardware import usable_cores
from vidloci.core._messages import ModelRefused, VidlociError, first_line, log

Item = TypeVar("Item")
Result = TypeVar("Result")

_TRIES = 3  # an item that takes this many workers with it is given up
_HOME_VARIABLES = ("HOME", "USERPROFILE")  # Windows reads the second


def map_ahead(function: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    """Map in order, with `workers` calls running in threads while the next items are produced."""
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=not isinstance(sys.exception(), KeyboardInterrupt), cancel_futures=True)


def map_unordered(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    """Yield each result as soon as it is ready.

    One worker runs in this thread, where Ctrl-C stops it at once.
    """
    if workers == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(workers)
    try:
        for future in as_completed([pool.submit(function, item) for item in items]):
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class _RayWorker:
    """Makes the function once, and so loads its models once. It raises only what should stop every worker."""

    def __init__(self, make: Callable[[], Callable], variables: dict[str, str], folder: Path) -> None:
        os.environ.update(variables)
        if folder.is_dir():
            os.chdir(folder)
        self._function = cache(make)

    def run(self, number: int, item: Any) -> tuple[int, Any]:
        function = self._function()
        try:
            return number, function(item)
        except ModelRefused:
            raise
        except VidlociError as error:
            return number, error
        except Exception as error:
            return number, VidlociError(f"{type(error).__name__}: {first_line(error)}")


def map_on_cluster(
    make: Callable[[], Callable[[Item], Result]],
    items: Sequence[Item],
    group_of: Callable[[Item], Hashable],
    config: ClusterConfig,
) -> Iterator[tuple[Item, Result | VidlociError]]:
    """Yield each item with its result or its error, as they finish.

    A worker keeps to one group while it can.
    """
    if not items:
        return
    groups: dict[Hashable, deque[tuple[int, Item]]] = defaultdict(deque)
    for number, item in enumerate(items):
        groups[group_of(item)].append((number, item))
    untouched = sorted(groups.values(), key=len)
    held: dict[Any, deque[tuple[int, Item]]] = {}

    def give_next(worker: Any, _: None) -> Any:
        # The pool calls this when a worker is free. Two on one video would both index it.
        if not held.get(worker):
            held[worker] = untouched.pop() if untouched else max(groups.values(), key=len)
        return worker.run.remote(*held[worker].popleft())

    unfinished = dict(enumerate(items))
    if config.address == "local":  # Ray's word for starting a cluster, which needs our guards
        config = replace(config, address=None)
    cpus = config.cpus or (1 if config.address else max(1, usable_cores() // config.workers))
    with _connected(config, cpus) as ray:
        actor = ray.remote(num_cpus=cpus, num_gpus=config.gpus, max_restarts=-1, max_task_retries=_TRIES - 1)
        start_worker = partial(actor(_RayWorker).remote, make, _worker_variables(config), Path.cwd())
        pool = ray.util.ActorPool([start_worker() for _ in range(_room_for_workers(ray, config, cpus))])
        for _ in items:
            pool.submit(give_next, None)
        while pool.has_next():
            try:
                number, result = pool.get_next_unordered()
                yield unfinished.pop(number), result
            except ray.exceptions.RayTaskError as error:
                raise VidlociError(first_line(error.cause)) from error
            except ray.exceptions.RayError as error:
                log.warning("A worker died %d times (%s)", _TRIES, first_line(error))
    for item in unfinished.values():
        yield item, VidlociError(f"its worker died {_TRIES} times")


def _worker_variables(config: ClusterConfig) -> dict[str, str]:
    shared = ("VIDLOCI_", "HF_") if config.address else ("VIDLOCI_", "HF_", *_HOME_VARIABLES)
    variables = {name: value for name, value in os.environ.items() if name.startswith(shared)}
    # Ray shows every GPU to a worker that was given none.
    return variables if config.gpus else variables | {"CUDA_VISIBLE_DEVICES": ""}


def _room_for_workers(ray: Any, config: ClusterConfig, cpus: int) -> int:
    """Workers beyond what the cluster has would wait for ever, and say nothing."""
    has = ray.cluster_resources()
    needs = {"CPU": cpus, "GPU": config.gpus}
    room = int(min(has.get(name, 0) / amount for name, amount in needs.items() if amount))
    if not room:
        raise VidlociError(f"no room for a worker of cluster.cpus={cpus} and cluster.gpus={config.gpus}")
    if room < config.workers:
        log.warning("The cluster has room for only %d of %d workers", room, config.workers)
    return min(room, config.workers)


@contextmanager
def _connected(config: ClusterConfig, cpus: int) -> Iterator[Any]:
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))  # Ray reports there
        options: dict[str, Any] = {"address": config.address}
        changes = {"RAY_USAGE_STATS_ENABLED": "0"}
        if not config.address:
            changes["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # this makes it listen on loopback alone
            changes |= dict.fromkeys(_HOME_VARIABLES, _ray_home().name)
            options = {"address": "local", "num_cpus": config.workers * cpus, "include_dashboard": False}
            options["resources"] = {"TPU": 0}  # on finding one, Ray would ask Google's metadata address
        with _variables(changes):
            try:
                import ray
            except ModuleNotFoundError as error:
                raise VidlociError(
                    'cluster.workers needs Ray; install it with pip install ".[ray]"'
                ) from error

            if ray.is_initialized():  # by the caller's own program, which also ends it
                log.info("Using the Ray cluster that is already connected")
            else:
                try:
                    ray.init(**options, log_to_driver=False, logging_level=logging.ERROR)
                except (ConnectionError, ValueError, RuntimeError) as error:
                    what = f"cluster.address={config.address}" if config.address else "cannot start Ray"
                    raise VidlociError(f"{what}: {first_line(error)}") from error
                stack.callback(ray.shutdown)
        yield ray


@cache
def _ray_home() -> tempfile.TemporaryDirectory[str]:
    """Make one folder for the life of the process, since Ray writes its token only once."""
    home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    # Without this file, Ray's `UsageStatsHead.run` asks cloud metadata addresses where it is running.
    Path(home.name, "ray_bootstrap_config.yaml").write_text("{}")
    return home


@contextmanager
def _variables(changes: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes:
            del os.environ[name]
        os.environ.update(before)
