"""A walk with known poses, written in each format and in any world frame."""

import json

import numpy as np
from scipy.spatial.transform import Rotation

FPS = 4
# Where the camera stands (x east, y north) and its bearing from north, for ten seconds each.
STOPS = [(0, 0, 0), (4, 0, 0), (4, 6, 0), (4, 0, 0), (0, 0, 0)]


def walk(stops=STOPS, seed=None):
    """Times, positions and camera-to-world rotations. A seed moves, turns and rescales the world."""
    x, y, bearing = np.repeat(stops, 10 * FPS, axis=0).T
    level = Rotation.from_matrix([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
    sway = 10 * np.sin(np.arange(len(x)))
    rotations = Rotation.from_euler("z", (sway - bearing)[:, None], degrees=True) * level
    rotations = rotations * Rotation.from_euler("x", -40, degrees=True)  # looking down at the work
    positions = np.column_stack([x, y, np.full(len(x), 1.6)])
    if seed is not None:
        rng = np.random.default_rng(seed)
        turn = Rotation.random(rng=rng)
        positions, rotations = (
            turn.apply(positions) * 10 ** rng.uniform(-2, 2) + rng.normal(size=3),
            turn * rotations,
        )
    return np.arange(len(x)) / FPS, positions, rotations


def write_poses(path, times_s, positions, rotations):
    """TUM, or by the name's ending EPIC Fields or COLMAP."""
    inverse = np.hstack([rotations.inv().as_quat(scalar_first=True), -rotations.inv().apply(positions)])
    images = {
        f"frame_{round(t * FPS) + 1:010}.jpg": pose.tolist() for t, pose in zip(times_s, inverse, strict=True)
    }
    if path.suffix == ".json":
        path.write_text(json.dumps({"images": images}))
    elif path.name.endswith("images.txt"):
        points = ["", "1.5 2.5 -1 3 4 7 1 1 2 5 5 -1"]
        lines = [
            f"{n} {' '.join(map(str, pose))} 1 {name}\n{points[n % 2]}\n"
            for n, (name, pose) in enumerate(images.items())
        ]
        path.write_text("# Image list\n" + "".join(reversed(lines)))
    else:
        np.savetxt(path, np.column_stack([times_s, positions, rotations.as_quat()]), "%.9f", header="poses")
    return path
