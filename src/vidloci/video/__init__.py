"""Frames by time. The only package that knows about codecs and frame numbers."""

from vidloci.video._folder import poses_beside, videos_in
from vidloci.video._subtitle_track import embedded_subtitles
from vidloci.video._video import Video
from vidloci.video._writer import resample, splice, splice_spans, write_video

__all__ = [
    "Video", "embedded_subtitles", "poses_beside", "resample", "splice", "splice_spans", "videos_in",
    "write_video",
]  # fmt: skip
