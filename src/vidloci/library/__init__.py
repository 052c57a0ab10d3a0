"""Recordings and their tracks: whatever is computed once from a video and shared by every question."""

from vidloci.library._captions import NAME, SCENE, CaptionPrompt
from vidloci.library._catalogue import Catalogue, Entry
from vidloci.library._clock import Clock, clock_of, parse_corrections, read_clock
from vidloci.library._index import Index
from vidloci.library._recording import FRAME_SIDE, TRACKS, Library, Recording
from vidloci.library._stems import query_stems, stems
from vidloci.library._words import FEATURES, Words, is_english

__all__ = [
    "FEATURES", "FRAME_SIDE", "NAME", "SCENE", "TRACKS", "CaptionPrompt", "Catalogue", "Clock", "Entry",
    "Index", "Library", "Recording", "Words", "clock_of", "is_english", "parse_corrections", "query_stems",
    "read_clock", "stems",
]  # fmt: skip
