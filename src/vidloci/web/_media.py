"""A video for a browser: its pictures, its file, its conversion, and clips of it."""

import io
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Query
from fastapi.responses import FileResponse, Response, StreamingResponse
from PIL import Image

from vidloci.core import Span, Store, VidlociError
from vidloci.video import Video, browser_type, stream_clip, write_clip
from vidloci.web._work import ENDS_WITH_CALLER, Limit, streamed

Seconds = Annotated[float, Query(ge=0, allow_inf_nan=False)]

_SIDES = {"small": 480, "large": 1280}
_COVER_AT = 0.4  # of the video's length, which is past any titles
_DECODING_AT_ONCE = 3
_LONGEST_PIECE_S = 60
_SHORTEST_CLIP_S = 3
_LONGEST_CLIP_S = 600
_LONGEST_STEM = 50


def media_routes(open_video: Callable[[str], Video]) -> APIRouter:
    """`open_video` alone turns a request's name into a file."""
    routes = APIRouter()
    decoding = threading.Semaphore(_DECODING_AT_ONCE)
    conversions = Limit(4, "conversions")
    clips = Limit(2, "clips")

    @routes.get("/playback")
    def playback(video: str) -> dict[str, Any]:
        """Say how to play a video: from `/file` if it is direct and the browser can, or else `/converted`."""
        opened = open_video(video)
        is_direct = browser_type(opened) is not None
        return {"duration_s": opened.duration_s, "has_sound": opened.has_sound, "is_direct": is_direct}

    @routes.get("/file")
    def file(video: str) -> Response:
        """Return the video as it is, or any range of its bytes."""
        opened = open_video(video)
        return FileResponse(opened.path, media_type=browser_type(opened) or "application/octet-stream")

    @routes.get("/converted", dependencies=ENDS_WITH_CALLER)
    async def converted(video: str, start_s: Seconds, end_s: Seconds) -> Response:
        """Return a stretch as fragmented MP4, which is sent as it is made. Its times start at 0."""

        def convert(send: Callable[[bytes], None]) -> None:
            opened = open_video(video)
            for part in stream_clip(opened, _checked(opened, (start_s, end_s), _LONGEST_PIECE_S)):
                send(part)

        return StreamingResponse(await streamed(convert, conversions), media_type="video/mp4")

    @routes.get("/clip")
    def clip(video: str, start_s: Seconds, end_s: Seconds, exact: bool = False) -> Response:
        """Return a stretch as an MP4 to keep. A very short one is widened, unless its ends are `exact`."""
        opened = open_video(video)
        reach_s = max(0, _SHORTEST_CLIP_S - (end_s - start_s)) / 2 if start_s <= end_s and not exact else 0
        span = _checked(opened, (max(0, start_s - reach_s), end_s + reach_s), _LONGEST_CLIP_S)
        with clips.place(), tempfile.TemporaryDirectory() as folder:
            write_clip(opened, span, Path(folder, "clip.mp4"))
            content = Path(folder, "clip.mp4").read_bytes()
        name = f"{opened.path.stem[:_LONGEST_STEM]}-{span[0]:.0f}-{span[1]:.0f}s.mp4"
        disposition = f"attachment; filename*=utf-8''{quote(name, errors='replace')}"
        return Response(content, media_type="video/mp4", headers={"Content-Disposition": disposition})

    @routes.get("/picture")
    def picture(
        video: str, time_s: Seconds | None = None, size: Literal["small", "large"] = "small"
    ) -> Response:
        """Return the frame on show at a time, as JPEG. With no time, one that stands for the whole video."""
        opened = open_video(video)
        (shown_s,) = opened.snap([_cover_s(opened) if time_s is None else min(time_s, opened.duration_s)])
        store = Store("videos", f"{opened.fingerprint}-pictures", f"{opened.path}, pictures")
        key = f"{shown_s:.6f} {size}"
        jpeg = store.get(key)
        if jpeg is None:
            with decoding:
                jpeg = _jpeg(opened, shown_s, _SIDES[size])
            if size == "small":
                store.put({key: jpeg})
        return Response(jpeg, media_type="image/jpeg")

    return routes


def _checked(video: Video, span: Span, longest_s: float) -> Span:
    start_s, end_s = span[0], min(span[1], video.duration_s)
    if not 1e-3 < end_s - start_s <= longest_s:
        raise VidlociError(
            f"{video.path.name}: {start_s:g} to {span[1]:g} s must be a stretch of its "
            f"{video.duration_s:g} s, and last at most {longest_s} s"
        )
    return start_s, end_s


def _cover_s(video: Video) -> float:
    """Return a keyframe if one is near, since that decodes alone."""
    wanted_s = _COVER_AT * video.duration_s
    near_s = [each for each in video.keyframe_times_s if abs(each - wanted_s) < wanted_s / 2]
    return min(near_s, key=lambda each: abs(each - wanted_s), default=wanted_s)


def _jpeg(video: Video, time_s: float, side: int) -> bytes:
    (frame,) = video.frames_at([time_s], side)
    jpeg = io.BytesIO()
    Image.fromarray(frame.pixels).save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()
