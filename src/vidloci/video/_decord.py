"""decord as a second back end.

It runs in a child process: importing it can crash CUDA, and only a kill ends its hangs. It returns wrong
frames from some files without complaint, so those are refused, and every other is spot-checked.
"""

import importlib.util
import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from vidloci.core import Cost, Frame, VidlociError
from vidloci.video import _pyav
from vidloci.video._container import open_container, picture_stream
from vidloci.video._timeline import PacketTable

_DEADLINE_S = 120.0
_LARGEST_MEAN_DIFFERENCE = 6.0  # of 255: two builds of FFmpeg round colours differently
# The child reads a JSON request, and writes raw RGB frames. Some small widths come with extra channels.
_CHILD = """
import json, sys
import decord

request = json.load(sys.stdin)
reader = decord.VideoReader(request["path"], fault_tol=0)
for frame in request["frames"]:
    pixels = reader[frame].asnumpy()[..., :3]
    sys.stdout.buffer.write(b"%d %d\\n" % (pixels.shape[1], pixels.shape[0]) + pixels.tobytes())
    sys.stdout.buffer.flush()
"""


def refuse_if_misread(path: Path, timeline: PacketTable) -> None:
    if importlib.util.find_spec("decord") is None:
        raise VidlociError("video.backend=decord: decord has no build for this platform; use pyav")
    if reason := _known_fault(path, timeline) or _spot_check(path, timeline):
        raise VidlociError(f"{path}: decord would misread it ({reason}); use video.backend=pyav")


def read_frames(
    path: Path, timeline: PacketTable, numbers: list[int], max_side: int | None, cost: Cost
) -> Iterator[Frame]:
    times_s = timeline.packets["time_s"][numbers]
    request = {"path": str(path.absolute()), "frames": np.searchsorted(timeline.times_s, times_s).tolist()}
    command = [sys.executable, "-P", "-c", _CHILD]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
        assert child.stdin and child.stdout
        try:
            child.stdin.write(json.dumps(request).encode())
            child.stdin.close()
            for time_s in times_s:
                watchdog = threading.Timer(_DEADLINE_S, child.kill)
                watchdog.start()
                try:
                    width, height = map(int, child.stdout.readline().split())
                    image = Image.frombytes("RGB", (width, height), child.stdout.read(width * height * 3))
                except ValueError as error:
                    message = f"{path}: decord failed or hung at {time_s:.1f} s; use video.backend=pyav"
                    raise VidlociError(message) from error
                finally:
                    watchdog.cancel()
                if max_side:
                    image.thumbnail((max_side, max_side), Image.Resampling.BOX)
                cost.frames_decoded += 1
                yield Frame(float(time_s), np.array(image))
        finally:
            child.kill()


def _known_fault(path: Path, timeline: PacketTable) -> str | None:
    with open_container(path) as container:
        stream = picture_stream(container, path)
        if not {"mp4", "matroska"} & set(container.format.name.split(",")):
            return f"it seeks to the wrong frame in {container.format.long_name}"
        if stream.codec_context.codec.canonical_name == "av1":
            return "it has no AV1 decoder"
        if len(container.streams.video) > 1:
            return "the file has several video streams"
        if len(timeline.shown) < len(timeline.packets):
            return "it counts the hidden frames of a cut made without re-encoding"
        if stream.frames > len(timeline.packets):
            return "the file stops early"
    return None


def _spot_check(path: Path, timeline: PacketTable) -> str | None:
    places = np.unique(np.linspace(0, len(timeline.shown) - 1, 4).astype(int))
    readers = (read_frames, _pyav.read_frames)
    results = (read(path, timeline, timeline.shown[places].tolist(), None, Cost()) for read in readers)
    for theirs, ours in zip(*results, strict=True):
        if (
            theirs.pixels.shape != ours.pixels.shape
            or np.abs(theirs.pixels.astype(np.int16) - ours.pixels).mean() > _LARGEST_MEAN_DIFFERENCE
        ):
            return f"its picture at {ours.time_s:.1f} s is wrong"
    return None
