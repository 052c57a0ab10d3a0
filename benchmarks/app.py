"""The web app's times, from a real `vidloci serve` on a copy of some folders. Linux and macOS only.

python benchmarks/app.py FOLDER... --queries labels.jsonl
python benchmarks/app.py --play hour.mp4
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import psutil
from measuring import cold_cache, print_row
from playwright.sync_api import sync_playwright

_CLIENTS = 10
_CONVERTED = {"HEVC": ("mp4", "libx265"), "MPEG-TS": ("ts", "libx264"), "AVI": ("avi", "mpeg4")}
_PLAY_FROM_S = (9.5, 5.5, 1.5)  # late between keyframes, which is the slowest place
_UNTIL_SHOWN = """async (time) => {
    const video = document.querySelector("video");
    const started = performance.now();
    video.currentTime = time;
    await new Promise((done) => video.addEventListener("seeked", done, { once: true }));
    return (performance.now() - started) / 1000;
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--queries", type=Path, help="JSON Lines with a `text` or a `question` in each.")
    parser.add_argument("--count", type=int, default=10, help="Queries for each row.")
    parser.add_argument(
        "--play", type=Path, help="Time playing instead, with this video of an hour. It needs ffmpeg."
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as place:
        library = Path(place, "library")
        library.mkdir()
        for folder in arguments.folders:
            shutil.copytree(folder, library / folder.name, copy_function=shutil.copyfile)
            for each in library.rglob("*"):
                each.chmod(0o755)
        print_row(["", "Count", "Median s", "Slowest s", "Server's CPU s, median", "Load"], header=True)
        if arguments.play:
            time_playing(library, arguments.play)
        else:
            time_searching(
                library, read_queries(arguments.queries, 3 * arguments.count + _CLIENTS), arguments.count
            )


def read_queries(path: Path, count: int) -> list[str]:
    records = map(json.loads, path.read_text().splitlines())
    texts = list(dict.fromkeys(each.get("text") or each["question"] for each in records))
    return texts[:: len(texts) // count][:count]


@contextmanager
def serving(library: Path) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    command = [sys.executable, "-m", "vidloci", "serve", library, "--port", "0", "--no-browser"]
    with subprocess.Popen(
        [*command, "--palaces", library.parent], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address, token = re.search(r"(http://\S+)\?token=(\S+)", server.stdout.readline()).groups()
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(
                base_url=f"{address}api/v1/", headers=headers, timeout=None, trust_env=False
            ) as http:
                yield http, psutil.Process(server.pid)
        finally:
            server.kill()


def time_searching(library: Path, queries: list[str], count: int) -> None:
    with cold_cache(), serving(library) as (http, server):
        started = time.perf_counter()
        wait_for(http, lambda now: now["searchable"] == now["recordings"])
        report("Until all can be searched", [(time.perf_counter() - started, None)])
        http.put("indexing", json={"paused": True})
        http.get("search", params={"q": "warming up"})
        report("First moments", [first_moments(http, server, each) for each in queries[:count]])

        finals = [timed_search(http, each)[1] for each in queries[2 * count : 3 * count]]
        report("The final ranking", [(whole_s, None) for whole_s in finals])

        together = queries[-_CLIENTS:]
        with ThreadPoolExecutor(_CLIENTS) as pool:
            results = list(pool.map(lambda each: timed_search(http, each), together))
        report(f"First moments, {_CLIENTS} clients at once", [(first_s, None) for first_s, _, _ in results])
        report(
            f"The final ranking, {_CLIENTS} clients at once", [(whole_s, None) for _, whole_s, _ in results]
        )
        # A trailing space keeps the server from giving the result that it remembers.
        alone = [timed_search(http, f"{each} ") for each in together]
        same = sum(one[2] == other[2] for one, other in zip(results, alone, strict=True))

        add_unindexed(library)
        http.put("indexing", json={"paused": False})
        times = []
        for each in queries[count : 2 * count]:
            wait_for(
                http, lambda now: now["task"] and now["task"]["step"] == "picture" and now["task"]["share"]
            )
            times.append(first_moments(http, server, each))
        report("First moments, while indexing", times)
        print(f"\n{same} of {_CLIENTS} clients at once got exactly the moments that they get alone.")


def add_unindexed(library: Path) -> None:
    """Copies with other bytes at their ends, so that no cache knows them."""
    (library / "new").mkdir()
    for video in sorted(library.rglob("*.mp4")):
        (library / "new" / video.name).write_bytes(video.read_bytes() + b"\0\0\0\x18free" + os.urandom(16))


def wait_for(http: httpx.Client, is_so: Any) -> None:
    while not is_so(http.get("status").json()["indexing"]):
        time.sleep(0.5)


def steps(http: httpx.Client, query: str) -> Iterator[dict[str, Any]]:
    values = {"q": query, "mode": "search"}
    with http.stream("GET", "search", params=values, headers={"Accept": "application/x-ndjson"}) as response:
        yield from map(json.loads, response.raise_for_status().iter_lines())


def first_moments(http: httpx.Client, server: psutil.Process, query: str) -> tuple[float, float]:
    """Seconds on the clock and of the server's CPU. It then leaves, which stops the search."""
    cpu_s = cpu_once_idle(server)
    started = time.perf_counter()
    events = steps(http, query)
    next(each for each in events if each.get("moments"))
    spent = time.perf_counter() - started, sum(server.cpu_times()[:2]) - cpu_s
    events.close()
    return spent


def cpu_once_idle(server: psutil.Process) -> float:
    while server.cpu_percent(0.5) > 10:
        pass
    return sum(server.cpu_times()[:2])


def timed_search(http: httpx.Client, query: str) -> tuple[float, float, list]:
    started = time.perf_counter()
    arrivals = [
        (time.perf_counter() - started, each["moments"]) for each in steps(http, query) if "moments" in each
    ]
    return arrivals[0][0], *arrivals[-1]


def time_playing(library: Path, hour: Path) -> None:
    shutil.copyfile(hour, library / "hour.mp4")
    for name, (ending, codec) in _CONVERTED.items():
        encoding = f"-t 12 -s 1920x1080 -r 30 -g 60 -c:v {codec} -preset ultrafast".split()
        subprocess.run(
            ["ffmpeg", "-v", "fatal", "-i", hour, *encoding, library / f"{name}.{ending}"], check=True
        )
    with serving(library) as (http, server), sync_playwright() as playwright:
        http.put("indexing", json={"paused": True})
        wait_for(http, lambda now: now["state"] == "paused")
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        token = http.headers["Authorization"].removeprefix("Bearer ")
        page.goto(str(http.base_url.join(f"/?token={token}")))

        def seconds_to_play(video: str, time_s: float) -> tuple[float, float]:
            page.goto("about:blank")
            cpu_s = cpu_once_idle(server)
            page.goto(str(http.base_url.join(f"/watch?video={video}&t={time_s}")))
            page.wait_for_function("() => document.querySelector('video')?.played.length")
            clock_s = page.evaluate("performance.now() / 1000")
            return clock_s, sum(server.cpu_times()[:2]) - cpu_s

        report("Opening an hour's video, until it plays", [seconds_to_play("hour.mp4", 1800)])
        report("Seeking in it", [(page.evaluate(_UNTIL_SHOWN, 997 * n % 3500), None) for n in range(1, 11)])
        for name, (ending, _) in _CONVERTED.items():
            starts = [seconds_to_play(f"{name}.{ending}", time_s) for time_s in _PLAY_FROM_S]
            report(f"Opening 1080p {name}, until it plays", starts)


def report(name: str, times: Sequence[tuple[float, float | None]]) -> None:
    clock_s = [each for each, _ in times]
    cpu_s = [each for _, each in times if each is not None]
    figures = [statistics.median(clock_s), max(clock_s), statistics.median(cpu_s) if cpu_s else None]
    print_row(
        [name, len(times), *("" if each is None else f"{each:.2f}" for each in figures), os.getloadavg()[0]]
    )


if __name__ == "__main__":
    main()
