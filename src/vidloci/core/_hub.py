"""Fetch an exported model from the Hugging Face Hub, and upload one."""

import re
from contextlib import suppress
from pathlib import Path

from vidloci.core._messages import VidlociError, first_line, log

_REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w.-]+))?", re.ASCII)
_FILES = ["config.json", "*.safetensors"]
_OUR_FOLDERS = ("runs", "checkpoints")


def local_folder(source: Path, setting: str) -> Path:
    """Give the folder itself, or the downloaded copy of `owner/name` or `owner/name@revision`."""
    named = _REPOSITORY.fullmatch(source.as_posix())
    # A mistyped path must not be sent to the Hub, where a stranger might own that name.
    if not named or source.parent.exists() or source.parent.name in _OUR_FOLDERS:
        return source
    from huggingface_hub import snapshot_download

    repository, revision = named.groups()
    with suppress(OSError):
        folder = Path(
            snapshot_download(repository, revision=revision, allow_patterns=_FILES, local_files_only=True)
        )
        if all(any(folder.glob(pattern)) for pattern in _FILES):
            return folder
    log.info("Downloading %s", source)
    try:
        return Path(snapshot_download(repository, revision=revision, allow_patterns=_FILES))
    except Exception as error:  # The Hub's client raises its HTTP library's errors too.
        raise VidlociError(
            f"{setting}={source}: no such folder, and the Hub did not give it ({first_line(error)})"
        ) from error


def push_export(folder: Path, kind: str, repository: str, overwrite: bool) -> None:
    """Upload an export's three files, and nothing else in its folder. A new repository is private."""
    from huggingface_hub import CommitOperationAdd, HfApi

    names = ("README.md", "config.json", f"{kind}.safetensors")
    hub = HfApi()
    try:
        if not overwrite and hub.repo_exists(repository) and hub.file_exists(repository, "config.json"):
            raise VidlociError(
                f"{repository} already holds a model; choose another name, or give --overwrite"
            )
        created = hub.create_repo(repository, private=True, exist_ok=True)
        files = [CommitOperationAdd(name, folder / name) for name in names]
        hub.create_commit(created.repo_id, files, commit_message="Export from vidloci")
    except VidlociError:
        raise
    except Exception as error:
        raise VidlociError(
            f"cannot upload to {repository} ({first_line(error)}); check its name, and `hf auth login`"
        ) from error
    log.info("Uploaded to %s", created)
