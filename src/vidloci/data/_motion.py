"""Motion that other programs measured, put on the video's clock.

Camera poses come in the EPIC Fields, COLMAP and TUM formats, and hand-object tracklets in AMEGO's.
"""

import re
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np

from vidloci.core import Floats, PosesConfig, VidlociError, log, read_json, read_text
from vidloci.data._rows import Row, as_rows, parse_each

_LONGEST_GAP_S = 2.0  # beyond this, where the camera was is unknown
_SLACK_S = 1.0  # by which poses may run past the video, or else 2% of its length
_UNIX_TIME_FROM_S = 1e8
_LEAST_COVERED = 0.1
_WELL_COVERED = 0.75
_TUM_COLUMNS = "time tx ty tz qx qy qz qw"
_HEADER_WITHIN_LINES = 20
_NO_POSE = re.compile(r'[\s;,"]*(#.*)?')  # an empty row, or a comment


@dataclass(frozen=True, eq=False)
class Trajectory:
    times_s: Floats
    positions: Floats
    rotations: Floats
    """Camera to world, 3 x 3 each. The columns are the camera's right, down and forward."""

    def at(self, times_s: Floats) -> "Trajectory":
        """Interpolated poses, and NaN in the gaps."""
        from scipy.spatial.transform import Rotation, Slerp

        inside_s = times_s.clip(self.times_s[0], self.times_s[-1])
        positions = np.column_stack([np.interp(inside_s, self.times_s, axis) for axis in self.positions.T])
        rotations = Slerp(self.times_s, Rotation.from_matrix(self.rotations))(inside_s).as_matrix()
        after = np.searchsorted(self.times_s, inside_s).clip(1, len(self.times_s) - 1)
        nearest_s = np.abs(self.times_s[[after - 1, after]] - times_s).min(0)
        unknown = nearest_s > _LONGEST_GAP_S / 2
        positions[unknown] = np.nan
        rotations[unknown] = np.nan
        return Trajectory(times_s, positions, rotations)

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.positions[:, 0])


def read_poses(path: Path, config: PosesConfig, duration_s: float, video_fps: float) -> Trajectory:
    from scipy.spatial.transform import Rotation

    if path.suffix.lower() == ".bin":
        raise VidlociError(f"{path}: export COLMAP's model as text, with `colmap model_converter`")
    text = read_text(path)
    names, values = _read_epic(path) if text.lstrip().startswith("{") else _read_lines(path, text)
    tracked = np.flatnonzero([np.isfinite(row).all() for row in values])  # trackers write NaN when lost
    if len(tracked) < 2:
        raise VidlociError(f"{path}: fewer than two poses")
    table = np.array(values)[tracked]
    quaternions = table[:, :4] if names else table[:, 4:]
    bad = tracked[np.abs(np.linalg.norm(quaternions, axis=1) - 1) > 0.05]
    if len(bad):
        raise VidlociError(f"{path}: pose {bad[0] + 1} has no unit quaternion where its format puts one")
    if names:  # both of these formats map the world to the camera
        rotations = Rotation.from_quat(quaternions, scalar_first=True).inv()
        positions = -rotations.apply(table[:, 4:])
        clock_s = _frame_times(path, names, config, video_fps)[tracked]
    else:
        rotations = Rotation.from_quat(quaternions)
        positions = table[:, 1:4]
        clock_s = table[:, 0]
    offset_s = config.offset_s or 0.0
    if config.offset_s is None and clock_s.min() > _UNIX_TIME_FROM_S:
        offset_s = float(clock_s.min())
        log.info("%s is in Unix time; taking its first pose as the first frame (see poses.offset_s)", path)
    times_s, order = np.unique(clock_s - offset_s, return_index=True)
    trajectory = Trajectory(times_s, positions[order], rotations.as_matrix()[order])
    _check_fit(path, trajectory, duration_s, config)
    return trajectory


def _check_fit(path: Path, trajectory: Trajectory, duration_s: float, config: PosesConfig) -> None:
    first_s, last_s = trajectory.times_s[[0, -1]]
    probes_s = np.linspace(0, duration_s, 1000)
    is_between = (first_s <= probes_s) & (probes_s <= last_s)
    covered = np.mean(is_between & trajectory.at(probes_s).known) if first_s < last_s else 0
    overruns = max(-first_s, last_s - duration_s) > max(_SLACK_S, 0.02 * duration_s)
    message = (
        f"{path}: the poses run from {first_s:.1f} to {last_s:.1f} s and the video lasts {duration_s:.1f} s, "
        f"of which they cover {covered:.0%}; check that they are its own, in seconds and at most "
        f"{_LONGEST_GAP_S:g} s apart, and set poses.offset_s, or poses.fps for numbered frames"
    )
    # With an offset, the user has said that the video is an excerpt, so the poses may run past it.
    if covered < _LEAST_COVERED or (overruns and config.offset_s is None):
        raise VidlociError(message)
    if covered < _WELL_COVERED:
        log.warning("%s", message)


def _frame_times(path: Path, names: list[str], config: PosesConfig, video_fps: float) -> Floats:
    stems = [PureWindowsPath(name).stem for name in names]
    if unnumbered := [stem for stem in stems if not re.search(r"\d", stem)]:
        raise VidlociError(f"{path}: the image '{unnumbered[0]}' has no frame number in its name")
    if all(re.fullmatch(r"\d+\.\d+", stem) for stem in stems):  # named by their time, as TUM's pictures are
        return np.array(list(map(float, stems)))
    numbers = np.array([int(re.findall(r"\d+", stem)[-1]) for stem in stems])
    if len(set(numbers.tolist())) < len(numbers):
        raise VidlociError(f"{path}: two images share a frame number; keep the poses of one camera")
    # EPIC-KITCHENS' frames were extracted at a rate that its video ids give away.
    epic = re.fullmatch(r"P\d\d_(\d{2,3})", path.name.partition(".")[0])
    fps = config.fps or (epic and {2: 60, 3: 50}[len(epic[1])]) or video_fps
    return (numbers - min(1, numbers.min())) / fps


def _read_epic(path: Path) -> tuple[list[str], list[list[float]]]:
    try:
        images = read_json(path)["images"]
        return list(images), [np.array(pose, float).reshape(7).tolist() for pose in images.values()]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise VidlociError(f"{path}: expected 'images', from each frame's name to seven numbers") from error


def _read_lines(path: Path, text: str) -> tuple[list[str], list[list[float]]]:
    """COLMAP's image lines, which end in a name, or else TUM's, which have none."""
    numbered = enumerate(text.split("\n"), start=1)
    lines = {number: line for number, line in numbered if not _NO_POSE.fullmatch(line)}
    is_colmap = any(_is_colmap_image(line.split()) for line in list(lines.values())[:2])
    if lines and not is_colmap:
        _check_column_order(path, text)
    names = []
    poses: list[list[float]] = []
    for number, line in lines.items():
        words = line.split() if is_colmap else _cells(line)
        if is_colmap and _is_colmap_image(words):
            names.append(" ".join(words[9:]))
            poses.append(_numbers(words[1:8]))
        elif is_colmap and len(words) % 3 == 0 and _numbers(words[-1:]):
            continue  # an image's points, known by their content since blank lines may have been dropped
        elif not is_colmap and len(_numbers(words)) == 8:
            poses.append(_numbers(words))
        elif poses or _numbers(words[:1]) or _numbers(words[-4:]):  # otherwise it is a title or a header
            expected = "COLMAP's ID QW QX QY QZ TX TY TZ CAMERA NAME" if is_colmap else _TUM_COLUMNS
            raise VidlociError(f"{path}, line {number}: expected {expected}")
    return names, poses


def _check_column_order(path: Path, text: str) -> None:
    """Many programs write qw first, and nothing in the numbers would show it."""
    for line in text.split("\n", _HEADER_WITHIN_LINES)[:_HEADER_WITHIN_LINES]:
        axes = "".join(re.findall(r"[xyzw]\b", line.lower()))
        if sorted(axes) == sorted("xyzxyzw") and axes != "xyzxyzw":
            raise VidlociError(f"{path}: its columns are {line.strip('# ')}; put them as {_TUM_COLUMNS}")


def _is_colmap_image(words: list[str]) -> bool:
    return len(words) >= 10 and bool(_numbers(words[1:8])) and not _numbers(words[9:])


def _cells(line: str) -> list[str]:
    """Split a line into cells.

    Where spaces, semicolons or quotes already part the cells, a comma inside one is a decimal mark.
    """
    cells = re.findall(r'[^\s;",]+(?:,[^\s;",]+)*', line)
    if len(cells) < len(_TUM_COLUMNS.split()):
        return re.findall(r'[^\s;",]+', line)
    return [cell.replace(",", ".") for cell in cells]


def _numbers(words: list[str]) -> list[float]:
    try:
        return list(map(float, words))
    except ValueError:
        return []


@dataclass(frozen=True, eq=False)
class Tracklet:
    instance: int
    """Tracklets of the same object share it."""
    times_s: Floats
    corners: Floats
    """One box for each time, as fractions of the picture."""
    side: str


def read_tracklets(path: Path, fps: float, size: tuple[float, float], duration_s: float) -> list[Tracklet]:
    # The file records neither `fps` nor `size` (width, height), so both are checked against it.

    def parse(row: Row) -> Tracklet:
        times_s = (np.array(row["num_frame"], float) - 1) / fps
        boxes = np.array(row["obj_bbox"], float) / (size * 2)
        if len(boxes) != len(times_s):
            raise ValueError("num_frame and obj_bbox must be of one length")
        corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
        if times_s.max() > duration_s + 1:
            raise ValueError("the tracklet ends after the video; set palace.tracklets_fps")
        if corners.max() > 1.1:
            raise ValueError("the tracklet lies outside the picture; set palace.tracklets_width")
        sides = sorted(side if side in ("left", "right") else "both" for side in row["side"])
        return Tracklet(int(row["cluster"]), times_s, corners, max(sides, key=sides.count))

    return sorted(parse_each(as_rows(path, read_json(path)), parse), key=lambda each: each.times_s.min())
