"""The `vidloci` command."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

from typer import Abort, Exit, Option, Typer, TyperException

import vidloci
from vidloci.cli import _asking, _cache, _evaluating, _labelling, _training

_INTERRUPTED = 130

app = Typer(
    help="Answer questions about hours of video, and show the evidence.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(_asking.app)
app.add_typer(_evaluating.app)
app.add_typer(_labelling.app)
app.add_typer(_training.app)
app.add_typer(_cache.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"vidloci {vidloci.__version__}")
        raise Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Typer takes the options that come before a command from this signature."""


class _StandardError(logging.Handler):
    """Looks the stream up for each line, since a progress bar swaps it to keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


def main(command: Sequence[str] = ()) -> None:
    """Run the command line. A script passes the words that it stands for."""
    atexit.register(gc.freeze)  # or Python would spend half a second taking the models apart
    log = logging.getLogger("vidloci")
    log.handlers = [_StandardError()]
    log.propagate = False
    log.setLevel(logging.INFO)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # a console may lack a question's characters
    try:
        status = app([*command, *sys.argv[1:]], prog_name="vidloci", standalone_mode=False) or 0
    except (Abort, KeyboardInterrupt):
        status = _INTERRUPTED
    except TyperException as error:
        message = error.format_message()
        # A group of commands with no command after it raises its help.
        _fail(message if message.startswith("Usage:") else f"error: {message} Try --help.")
    except OSError as error:
        _fail(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except vidloci.VidlociError as error:
        _fail(f"error: {' '.join(str(error).splitlines())}")
    if status == _INTERRUPTED:
        # Python would wait for every call still in flight. All that is finished is already on disk.
        sys.stdout.flush()
        os._exit(status)
    sys.exit(status)


def _fail(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(2)
