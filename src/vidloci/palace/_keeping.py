"""Where a folder's palace is kept, and how the app's routes name a view of it."""

from pathlib import Path, PurePosixPath

import platformdirs

from vidloci.core import digest

PALACE_ENDING = ".palace.json"
_TOGETHER = "together"
PALACE_FILE = f"{_TOGETHER}{PALACE_ENDING}"


def palaces_root() -> Path:
    """It is among the user's application data, and not in the cache, since corrections cannot be remade."""
    return platformdirs.user_data_path("vidloci") / "palaces"


def palaces_folder(videos: Path) -> Path:
    root = videos.resolve()
    return palaces_root() / f"{root.name[:40]}-{digest(root)[:12]}"


def palace_id(source: str, is_folder: bool) -> str:
    """Give the id of the view of a recording, or of a subfolder."""
    return f"{PurePosixPath(source, _TOGETHER) if is_folder else source}{PALACE_ENDING}"


def source_of(palace_id: str) -> str:
    path = PurePosixPath(palace_id.removesuffix(PALACE_ENDING))
    return str(path.parent if path.name == _TOGETHER else path)
