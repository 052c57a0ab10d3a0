"""File formats: questions, poses, subtitles and shards."""

from vidloci.data._benchmarks import LENGTH_GROUPS
from vidloci.data._examples import MODEL_LABELLED, REVIEWED, Example, FrameClock, Labels
from vidloci.data._motion import Tracklet, Trajectory, read_poses, read_tracklets
from vidloci.data._narrations import Narration, read_narrations
from vidloci.data._photos import read_photo
from vidloci.data._questions import (
    WITHHELD_ANSWER,
    check_files_exist,
    choose_subset,
    has_captions,
    parse_own,
    read_captions,
    read_questions,
    read_with_rows,
    write_questions,
)
from vidloci.data._rows import (
    Row,
    as_number,
    as_rows,
    as_span,
    parse_each,
    read_content,
    without_zero_fraction,
)
from vidloci.data._shards import (
    ShardFrames,
    describe_frame_shards,
    from_jpegs,
    from_npy,
    read_frames,
    read_places,
    read_tar,
    to_jpeg,
    write_frame_shard,
    write_tar,
)
from vidloci.data._subtitles import read_subtitles, subtitles_of, write_subtitles
from vidloci.data._visits import read_visits

__all__ = [
    "LENGTH_GROUPS", "MODEL_LABELLED", "REVIEWED", "WITHHELD_ANSWER", "Example", "FrameClock", "Labels",
    "Narration", "Row", "ShardFrames", "Tracklet", "Trajectory", "as_number", "as_rows", "as_span",
    "check_files_exist", "choose_subset", "describe_frame_shards", "from_jpegs", "from_npy", "has_captions",
    "parse_each", "parse_own", "read_captions", "read_content", "read_frames", "read_narrations",
    "read_photo", "read_places", "read_poses", "read_questions", "read_subtitles", "read_tar",
    "read_tracklets", "read_visits", "read_with_rows", "subtitles_of", "to_jpeg", "without_zero_fraction",
    "write_frame_shard", "write_questions", "write_subtitles", "write_tar",
]  # fmt: skip
