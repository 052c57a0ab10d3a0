"""Recordings and their tracks: whatever is computed once from a video and shared by every question."""

from vidloci.library._captions import ACTION, NAME, SCENE
from vidloci.library._index import Index
from vidloci.library._recording import FRAME_SIDE, Library, Recording

__all__ = ["ACTION", "FRAME_SIDE", "NAME", "SCENE", "Index", "Library", "Recording"]
