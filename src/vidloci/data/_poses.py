"""Camera poses in the EPIC Fields, COLMAP and TUM formats, put on the video's clock."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vidloci.core import Floats, PosesConfig, VidlociError, log, read_json, read_text

_LONGEST_GAP_S = 2.0  # beyond this, where the camera was is unknown
_SLACK_S, _SLACK_SHARE = 1.0, 0.02
_UNIX_TIME_FROM_S = 1e8
_LEAST_COVERED = 0.1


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
        positions[unknown], rotations[unknown] = np.nan, np.nan
        return Trajectory(times_s, positions, rotations)

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.positions[:, 0])


def read_poses(path: Path, config: PosesConfig, duration_s: float, video_fps: float) -> Trajectory:
    from scipy.spatial.transform import Rotation

    if path.suffix.lower() == ".bin":
        raise VidlociError(f"{path}: export COLMAP's model as text, with `colmap model_converter`")
    names, values = _read_epic(path) if read_text(path).lstrip().startswith("{") else _read_lines(path)
    tracked = np.flatnonzero([np.isfinite(row).all() for row in values])  # trackers write NaN when lost
    if len(tracked) < 2:
        raise VidlociError(f"{path}: fewer than two poses")
    table = np.array(values)[tracked]
    quaternions = table[:, :4] if names else table[:, 4:]
    if len(bad := tracked[np.abs(np.linalg.norm(quaternions, axis=1) - 1) > 0.05]):
        raise VidlociError(f"{path}: pose {bad[0] + 1} has no unit quaternion where its format puts one")
    if names:  # both of these formats map the world to the camera
        rotations = Rotation.from_quat(quaternions, scalar_first=True).inv()
        positions = -rotations.apply(table[:, 4:])
        clock_s = _frame_times(path, names, config, video_fps)[tracked]
    else:
        rotations, positions, clock_s = Rotation.from_quat(quaternions), table[:, 1:4], table[:, 0]
    offset_s = config.offset_s or 0.0
    if config.offset_s is None and clock_s.min() > _UNIX_TIME_FROM_S:
        offset_s = float(clock_s.min())
        log.info("%s is in Unix time; taking its first pose as the first frame (see poses.offset_s)", path)
    times_s, order = np.unique(clock_s - offset_s, return_index=True)
    _check_fit(path, times_s, duration_s, config, by_frame=bool(names))
    trajectory = Trajectory(times_s, positions[order], rotations.as_matrix()[order])
    _check_gaps(path, trajectory, duration_s)
    return trajectory


def _check_fit(path: Path, times_s: Floats, duration_s: float, config: PosesConfig, by_frame: bool) -> None:
    slack_s = max(_SLACK_S, _SLACK_SHARE * duration_s)
    inside_s = times_s[(times_s >= -slack_s) & (times_s <= duration_s + slack_s)]
    spanned = np.ptp(inside_s) / duration_s if len(inside_s) else 0
    # With an offset, the user has said that the video is an excerpt, so the poses may run past it.
    if spanned < _LEAST_COVERED or (len(inside_s) < len(times_s) and config.offset_s is None):
        raise VidlociError(
            f"{path}: the poses run from {times_s[0]:.1f} to {times_s[-1]:.1f} s and the video lasts "
            f"{duration_s:.1f} s; check that they are its own and in seconds, "
            f"and set {'poses.fps or ' * by_frame}poses.offset_s"
        )


def _check_gaps(path: Path, trajectory: Trajectory, duration_s: float) -> None:
    covered = trajectory.at(np.linspace(0, duration_s, 1000)).known.mean()
    said = f"{path}: only {covered:.0%} of the video is within {_LONGEST_GAP_S / 2:g} s of a pose"
    if covered < _LEAST_COVERED:
        raise VidlociError(f"{said}; give poses of more frames, or none")
    if covered < 0.8:
        log.warning("%s; check poses.fps and poses.offset_s", said)


def _frame_times(path: Path, names: list[str], config: PosesConfig, video_fps: float) -> Floats:
    stems = [Path(name.replace("\\", "/")).stem for name in names]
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


def _read_lines(path: Path) -> tuple[list[str], list[list[float]]]:
    """COLMAP's image lines, which end in a name, or else TUM's, which have none."""
    rows = [(number, line.split()) for number, line in enumerate(read_text(path).split("\n"), start=1)]
    rows = [(number, words) for number, words in rows if words and not words[0].startswith("#")]
    names, values = list[str](), list[list[float]]()
    is_colmap = any(len(words) >= 10 and not _numbers(words[9:]) for _, words in rows[:2])
    for number, words in rows:
        if not is_colmap:
            words = [word for word in re.split(r"[,; ]", " ".join(words)) if word]
        # Blank lines of points may have been dropped, so a line is known by its content, not its place.
        if is_colmap and len(words) % 3 == 0 and _numbers(words[-1:]):
            continue
        pose = _numbers(words[1:8] if is_colmap else words)
        if not values and not _numbers(words[:1]):
            continue  # a header
        if len(pose) != (7 if is_colmap else 8) or (is_colmap and len(words) < 10):
            expected = (
                "COLMAP's ID QW QX QY QZ TX TY TZ CAMERA NAME" if is_colmap else "time tx ty tz qx qy qz qw"
            )
            raise VidlociError(f"{path}, line {number}: expected {expected}")
        names += [" ".join(words[9:])] * is_colmap
        values.append(pose)
    return names, values


def _numbers(words: list[str]) -> list[float]:
    try:
        return list(map(float, words))
    except ValueError:
        return []
