"""Parse arguments, call the library, print. Even `core` is imported late, for a quick start."""

from vidloci.cli._main import main

__all__ = ["main"]
