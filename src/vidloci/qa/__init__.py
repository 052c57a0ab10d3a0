"""Carry out a plan: from frames, from a palace, or from both."""

from vidloci.qa._answer import Answer, remember
from vidloci.qa._frames import FromFrames
from vidloci.qa._graph import FromBoth, FromPalace, steer
from vidloci.qa._method import CHARACTERS_PER_TOKEN, Given, Method, decided, question_text, timeline

__all__ = [
    "CHARACTERS_PER_TOKEN", "Answer", "FromBoth", "FromFrames", "FromPalace", "Given", "Method", "decided",
    "question_text", "remember", "steer", "timeline",
]  # fmt: skip
