"""A page on this machine for marking keyframes and reviewing questions."""

from vidloci.annotate._server import annotate_questions

__all__ = ["annotate_questions"]
