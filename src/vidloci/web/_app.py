"""The web app: put its parts together, and serve them."""

import html
import tempfile
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from vidloci.core import AnyPath, Config, VidlociError, with_source, write_text
from vidloci.engine import METHODS, Engine
from vidloci.palace import palaces_folder
from vidloci.web._folder import Folder
from vidloci.web._indexer import Indexer
from vidloci.web._library import library_routes
from vidloci.web._media import media_routes
from vidloci.web._palaces import Palaces, palace_routes
from vidloci.web._questions import Questions, question_routes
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
    """Gives the address."""
    if path is not None and not Path(path).is_dir():
        why = "not a folder; give the folder that holds it" if Path(path).exists() else "no such folder"
        raise VidlociError(f"{path}: {why}")
    root = (sample_folder() if path is None else Path(path)).resolve()
    folder = Folder(root, _engine(with_source(config), root))
    indexer = Indexer(folder)
    palaces = Palaces(Path(place).resolve() if place else palaces_folder(root), folder)
    routes = [
        library_routes(folder, indexer, palaces, SUGGESTIONS if path is None else ()),
        question_routes(Questions(folder, indexer, palaces), folder),
        media_routes(lambda name: folder.recording(name).video),
        palace_routes(palaces, indexer),
        reader_routes(folder, indexer),
    ]
    with (
        running(routes, _PAGES, host, _USUAL_PORTS if port is None else [port]) as address,
        indexer.running(),
    ):
        yield address


def _engine(config: Config, root: Path) -> Engine:
    if config.qa.method not in ("auto", *METHODS):
        raise VidlociError(f"qa.method={config.qa.method}: the papers' baselines are for `ask` and `eval`")
    engine = Engine(replace(config, video=replace(config.video, within=str(root))))
    if not engine.searcher.recipe.uses_index:
        raise VidlociError(f"search.method={config.search.method}: the app needs a search that has an index")
    return engine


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
