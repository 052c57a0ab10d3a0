"""Carry out a plan: from frames, from a palace, or from both."""

from vidloci.qa._answer import Answer, Status, Step, declined, joined
from vidloci.qa._answerer import METHODS, Answerer
from vidloci.qa._chapters import Chapter, chapters_of, kept_chapters
from vidloci.qa._frames import FromFrames
from vidloci.qa._graph_text import entries_of
from vidloci.qa._listening import Listener, listener, listening
from vidloci.qa._method import CHARACTERS_PER_TOKEN, Method, Precomputed, decided, question_text, timeline
from vidloci.qa._times import pieces_of

__all__ = [
    "CHARACTERS_PER_TOKEN", "METHODS", "Answer", "Answerer", "Chapter", "FromFrames", "Listener", "Method",
    "Precomputed", "Status", "Step", "chapters_of", "decided", "declined", "entries_of", "joined",
    "kept_chapters", "listener", "listening", "pieces_of", "question_text", "timeline",
]  # fmt: skip
