"""Frames and sound by time. The only package that knows about codecs and frame numbers."""

from vidloci.video._browser import browser_type, stream_clip
from vidloci.video._container import TextTrack
from vidloci.video._folder import (
    Listing,
    check_within,
    leads_out,
    poses_beside,
    scan_folder,
    subtitles_beside,
    videos_in,
)
from vidloci.video._forgetting import forget
from vidloci.video._video import Video
from vidloci.video._writer import resample, splice, splice_spans, write_clip, write_video

__all__ = [
    "Listing", "TextTrack", "Video", "browser_type", "check_within", "forget", "leads_out", "poses_beside",
    "resample", "scan_folder", "splice", "splice_spans", "stream_clip", "subtitles_beside", "videos_in",
    "write_clip", "write_video",
]  # fmt: skip
