"""The `vidloci` command: its start, its errors, and its commands about what is kept on disk."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, NoReturn, TextIO, cast

from typer import Abort, Argument, Exit, Option, Typer, TyperException

import vidloci
from vidloci.cli import _asking, _assistants, _choosing, _evaluating, _serving, _training
from vidloci.cli._arguments import ConfigFile, Overrides, own_settings
from vidloci.cli._printing import PrintableOutput, log

_INTERRUPTED = 130

app = Typer(
    help="Answer questions about hours of video, and show the evidence.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
storage = Typer()
cache = Typer(help="Show or empty the cache.", no_args_is_help=True)
storage.add_typer(cache, name="cache")
for commands in (
    _serving.app,
    _asking.app,
    _choosing.app,
    _assistants.app,
    _evaluating.app,
    _training.app,
    storage,
):
    app.add_typer(commands)


@storage.command()
def download(overrides: Overrides = None, config: ConfigFile = None) -> None:
    """Fetch the models that these settings name, for use with no network."""
    for name, folder in vidloci.download_models(own_settings(overrides, config)).items():
        print(f"{name}: {folder}")


@cache.command("list")
def list_entries() -> None:
    """Show what the cache holds."""
    entries = vidloci.list_cache()
    for entry in entries:
        print(f"{entry.kind:8}{_megabytes(entry.size_bytes):>12}  {entry.label}")
    print(f"{'total':8}{_megabytes(sum(entry.size_bytes for entry in entries)):>12}")


@cache.command()
def clear(
    kind: Annotated[str | None, Argument(help="index, models, palace, reader or videos.")] = None,
) -> None:
    """Delete one kind of entry, or all of them."""
    print(f"Freed {_megabytes(vidloci.clear_cache(kind))}")


@cache.command()
def forget(
    videos: Annotated[list[Path] | None, Argument(metavar="[VIDEO]...", help="Or folders of them.")] = None,
    gone: Annotated[bool, Option("--gone", help="Every video that was deleted or replaced.")] = False,
) -> None:
    """Delete the words, embeddings and pictures that the cache holds of videos."""
    if not (videos or gone):
        raise vidloci.VidlociError("name a video or a folder, or give --gone")
    forgotten = vidloci.forget(*videos or (), gone=gone)
    print("\n".join(f"Forgot {video}" for video in forgotten) or "No video is gone.")


def _megabytes(size_bytes: int) -> str:
    return f"{size_bytes / 1e6:,.1f} MB"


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
    atexit.register(_skip_last_collection)
    log.handlers = [_StandardError()]
    log.propagate = False
    log.setLevel(logging.INFO)
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="backslashreplace")  # a console may lack a question's characters
    try:
        with redirect_stdout(cast(TextIO, PrintableOutput(sys.stdout))):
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


def _skip_last_collection() -> None:
    """Taking the encoder apart costs a search half a second. But torch's libraries would report leaks."""
    if "torch" not in sys.modules:
        gc.freeze()


def _fail(message: str) -> NoReturn:
    print(message, file=PrintableOutput(sys.stderr))
    sys.exit(2)
