"""Read every file that the questions name, before any model is called."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vidloci.core import Config, Request, VidlociError, log, map_ahead, track, usable_cores
from vidloci.data import read_subtitles
from vidloci.video import Video


def check_files(requests: Mapping[str, Request], config: Config) -> dict[str, dict[str, Any]]:
    """By question id: its video's `duration_s` and `fps`, or the `error` that fails it alone."""
    by_video: dict[Path, dict[str, Request]] = defaultdict(dict)
    for name, request in requests.items():
        by_video[request.video][name] = request
    checked = map_ahead(lambda video: _check(video, by_video[video], config), by_video, usable_cores())
    facts = {
        name: each
        for found in track(checked, "Checking files", len(by_video))
        for name, each in found.items()
    }
    for error in dict.fromkeys(each["error"] for each in facts.values() if "error" in each):
        log.warning("%s; its questions will count as failed", error)
    return facts


def _check(video: Path, requests: dict[str, Request], config: Config) -> dict[str, dict[str, Any]]:
    try:
        footage = Video(video, config.video.backend)
    except VidlociError as error:
        return {name: {"error": str(error)} for name in requests}
    needs = {
        name: (each.subtitles, each.subtitles_offset_s or 0.0, each.poses) for name, each in requests.items()
    }
    errors = {need: _error_in(*need, footage, config) for need in set(needs.values())}
    about = {"duration_s": footage.duration_s, "fps": footage.fps}
    return {name: about | ({"error": errors[need]} if errors[need] else {}) for name, need in needs.items()}


def _error_in(
    subtitles: Path | None, offset_s: float, poses: Path | None, footage: Video, config: Config
) -> str | None:
    try:
        if subtitles:
            read_subtitles(subtitles, footage.duration_s, offset_s + config.search.subtitles_offset_s)
        if poses:
            from vidloci.data import read_poses

            read_poses(poses, config.poses, footage.duration_s, footage.fps)
    except VidlociError as error:
        return str(error)
    return None
