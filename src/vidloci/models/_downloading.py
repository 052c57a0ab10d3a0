"""Download models from Hugging Face: say first what is missing and how large it is, then show one bar."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vidloci.core import VidlociError, bar, first_line, log

_OTHER_FRAMEWORKS = ["onnx/*", "openvino/*", "original/*", "*.onnx", "*.h5", "*.msgpack", "*.ot", "*.gguf"]


def download(names: Sequence[str]) -> dict[str, Path]:
    """Return each hub model's folder. Files that are already here are not fetched again."""
    from huggingface_hub import hf_hub_download

    files = {name: files_of(name) for name in names}
    missing = [(name, file) for name in files for file in files[name] if file.will_download]
    if missing:
        sizes = {name: sum(file.file_size for own, file in missing if own == name) for name, _ in missing}
        log.info(
            "Downloading %s", ", ".join(f"{name} ({size / 1e6:,.0f} MB)" for name, size in sizes.items())
        )
        done = 0
        with bar("Downloading", sum(sizes.values())) as show:
            for name, file in missing:
                with _explained(name):
                    hf_hub_download(name, file.filename, tqdm_class=_reporter(show, done))
                done += file.file_size
    return {name: _folder_of(own[0]) for name, own in files.items()}


def download_missing(names: Iterable[str]) -> None:
    """Download together those that are neither local nor cached. If there are none, nothing is contacted."""
    download([name for name in dict.fromkeys(names) if not (Path(name).exists() or cached_folder(name))])


def cached_folder(name: str) -> Path | None:
    """Return the folder of a hub model whose download has begun, at least."""
    from huggingface_hub import try_to_load_from_cache

    with _explained(name):
        described = try_to_load_from_cache(name, "config.json")
    return Path(described).parent if isinstance(described, str) else None


def files_of(name: str) -> list[Any]:
    """Ask the hub for a model's files, and leave out its weights in formats that are not used."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    disable_progress_bars()
    with _explained(name):
        files = snapshot_download(name, ignore_patterns=_OTHER_FRAMEWORKS, dry_run=True)
        endings = {Path(file.filename).suffix for file in files}
        if endings.isdisjoint([".safetensors", ".bin"]):
            raise OSError("it has no weights")
    return [file for file in files if not (".safetensors" in endings and file.filename.endswith(".bin"))]


def _folder_of(file: Any) -> Path:
    return Path(file.local_path).parents[file.filename.count("/")]


def _reporter(show: Callable[[float], None], before: int) -> Any:
    """Make a class that the hub's client takes for a bar of its own."""
    from huggingface_hub.utils import tqdm

    class Reporter(tqdm):
        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            show(before + self.n)

    return Reporter


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        cause = first_line(error).split(". ")[0][:160]
        raise VidlociError(
            f"cannot download the model '{name}' ({cause}); check its name and the network. "
            "For a machine with none, run `vidloci download` elsewhere and copy HF_HOME"
        ) from error
