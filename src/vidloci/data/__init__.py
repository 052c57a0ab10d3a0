"""File formats: questions, subtitles and shards."""

from vidloci.data._amego import read_tracklets
from vidloci.data._captions import has_captions, read_captions
from vidloci.data._frame_clock import FrameClock, UnknownRate
from vidloci.data._frame_shards import ShardFrames, describe_frame_shards, read_places, write_frame_shard
from vidloci.data._poses import Trajectory, read_poses
from vidloci.data._questions import (
    check_files_exist,
    choose_subset,
    read_questions,
    read_whole,
    source_rows,
    write_questions,
)
from vidloci.data._rows import KEY, is_table, json_rows, parse_each, read_json_or_lines
from vidloci.data._shards import Manifest, Sample, read_manifest, read_shard, write_manifest, write_shard
from vidloci.data._subtitles import read_subtitles
from vidloci.data._table import Row, field_name, read_table
from vidloci.data._tar import from_jpegs, to_jpeg

__all__ = [
    "KEY", "FrameClock", "Manifest", "Row", "Sample", "ShardFrames", "Trajectory", "UnknownRate",
    "check_files_exist", "choose_subset", "describe_frame_shards", "field_name", "from_jpegs", "has_captions",
    "is_table", "json_rows", "parse_each", "read_captions", "read_json_or_lines", "read_manifest",
    "read_places", "read_poses", "read_questions", "read_shard", "read_subtitles", "read_table",
    "read_tracklets", "read_whole", "source_rows", "to_jpeg", "write_frame_shard", "write_manifest",
    "write_questions", "write_shard",
]  # fmt: skip
