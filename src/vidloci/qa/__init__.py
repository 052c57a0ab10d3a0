"""Carry out a plan: from frames, from a palace, or from both."""

from vidloci.qa._agent import Agent
from vidloci.qa._answer import Answer, remember
from vidloci.qa._chapters import Chapter, chapters_of
from vidloci.qa._dialogue import answer_in_turn
from vidloci.qa._frames import FromFrames
from vidloci.qa._graph import FromBoth, FromPalace, steer
from vidloci.qa._listening import Listener, listener
from vidloci.qa._method import CHARACTERS_PER_TOKEN, Given, Method, decided, question_text, timeline
from vidloci.qa._toolkit import Result
from vidloci.qa._tools import ALL_TOOLS, GUIDANCE, READING_TOOLS

__all__ = [
    "ALL_TOOLS", "CHARACTERS_PER_TOKEN", "GUIDANCE", "READING_TOOLS", "Agent", "Answer", "Chapter",
    "FromBoth", "FromFrames", "FromPalace", "Given", "Listener", "Method", "Result", "answer_in_turn",
    "chapters_of", "decided", "listener", "question_text", "remember", "steer", "timeline",
]  # fmt: skip
