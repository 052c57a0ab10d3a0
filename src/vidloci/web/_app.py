"""The web app: put its parts together, and serve them."""

import html
import tempfile
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vidloci.core import AnyPath, Config, VidlociError, with_source, write_text
from vidloci.engine import ServedFolder
from vidloci.web._library import library_routes
from vidloci.web._media import media_routes
from vidloci.web._palaces import palace_routes
from vidloci.web._questions import question_routes
from vidloci.web._readers import reader_routes
from vidloci.web._sample import SUGGESTIONS, sample_folder
from vidloci.web._server import LOOPBACK, running, wait_for_interrupt

_USUAL_PORTS = range(8754, 8774)  # the same one each time, if it is free, so that bookmarks last
_PAGES = dict.fromkeys(("/", "/search", "/watch", "/palace", "/settings"), "app.html")


def serve(
    folder: AnyPath | None = None,
    config: Config | None = None,
    *,
    host: str = LOOPBACK,
    port: int | None = None,
    palaces: AnyPath | None = None,
    browser: bool = False,
) -> None:
    """Serve the web app for a folder of videos, until Ctrl-C. It prints the address.

    Nothing is written in the folder, and nothing outside it is served.

    Args:
        folder: Searched at any depth. With none, it serves three short samples.
        config: From `load_config`. With none, every setting has its default.
        host: The address to listen on. Every caller needs the token that the printed address holds.
        port: With none, the first that is free from 8754. With 0, any that is free.
        palaces: The folder in which palaces are kept. By default, one among the user's application data.
        browser: Whether to open the address in a browser.

    Raises:
        VidlociError: If the folder is not there, the port is taken, or a setting does not suit the app.

    Example:
        >>> vidloci.serve("videos")  # doctest: +SKIP
        Open http://127.0.0.1:8754/?token=... to search videos. Ctrl-C stops it.
    """
    with (
        serving(folder, config or Config(), host, port, palaces) as address,
        tempfile.TemporaryDirectory(prefix="vidloci-") as private_folder,
    ):
        print(f"Open {address} to search {folder or 'the samples'}. Ctrl-C stops it.", flush=True)
        if browser:
            _open_window(address, Path(private_folder, "open.html"))
        wait_for_interrupt()


@contextmanager
def serving(
    path: AnyPath | None, config: Config, host: str, port: int | None, place: AnyPath | None
) -> Iterator[str]:
    """Serve in the background, and give the address."""
    if path is not None and not Path(path).is_dir():
        why = "not a folder; give the folder that holds it" if Path(path).exists() else "no such folder"
        raise VidlociError(f"{path}: {why}")
    root = (sample_folder() if path is None else Path(path)).resolve()
    folder = ServedFolder(root, with_source(config), Path(place).resolve() if place else None)
    collection = folder.collection
    routes = [
        library_routes(folder, SUGGESTIONS if path is None else ()),
        question_routes(folder),
        media_routes(lambda name: collection.recording(collection.member(name).path).video),
        palace_routes(folder),
        reader_routes(folder),
    ]
    with (
        running(routes, _PAGES, host, _USUAL_PORTS if port is None else [port]) as address,
        folder.indexer.running(),
    ):
        yield address


def _open_window(address: str, redirect: Path) -> None:
    """Open the address through a private file, since any user can read a browser's command line."""
    try:
        chosen = webbrowser.get()
    except webbrowser.Error:
        return
    if type(chosen) is not webbrowser.GenericBrowser:  # that kind would take over the terminal
        refresh = f'<meta http-equiv="refresh" content="0; url={html.escape(address)}">'
        write_text(redirect, f"<!doctype html>\n{refresh}\n", private=True)
        chosen.open(redirect.as_uri())
