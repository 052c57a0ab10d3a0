"""Recordings and their tracks: whatever is computed once from a video and shared by every question."""

from vidloci.recording._captions import NAME, SCENE, CaptionPrompt
from vidloci.recording._clock import Clock, clock_of, parse_corrections, read_clock
from vidloci.recording._distillation import DISTILLATION, Distillation
from vidloci.recording._index import Index, index_times_s
from vidloci.recording._recording import CONTEXT_S, FRAME_SIDE, TRACKS, Recording, Recordings, stamp
from vidloci.recording._stems import query_stems, stems
from vidloci.recording._words import FEATURES, Words, is_english

__all__ = [
    "CONTEXT_S", "DISTILLATION", "FEATURES", "FRAME_SIDE", "NAME", "SCENE", "TRACKS", "CaptionPrompt",
    "Clock", "Distillation", "Index", "Recording", "Recordings", "Words", "clock_of", "index_times_s",
    "is_english", "parse_corrections", "query_stems", "read_clock", "stamp", "stems",
]  # fmt: skip
