import numpy as np
import pytest
from support.walks import FPS, walk, write_poses

from vidloci import VidlociError
from vidloci.core import PosesConfig
from vidloci.data import read_poses

TIMES_S, POSITIONS, ROTATIONS = walk(seed=1)


def read(path, duration_s=50, **settings):
    return read_poses(path, PosesConfig(**settings), duration_s, FPS)


@pytest.mark.parametrize("name", ["a.tum.txt", "a.json", "images.txt"])
@pytest.mark.parametrize("blank_lines", [True, False])
def test_each_format_gives_the_camera_in_the_world(tmp_path, name, blank_lines):
    path = write_poses(tmp_path / name, TIMES_S, POSITIONS, ROTATIONS)
    if not blank_lines:
        path.write_text(path.read_text().replace("\n\n", "\n"), "utf-8-sig", newline="\r\n")
    poses = read(path)
    assert poses.times_s == pytest.approx(TIMES_S)
    assert poses.positions == pytest.approx(POSITIONS, abs=1e-6)
    assert poses.rotations == pytest.approx(ROTATIONS.as_matrix(), abs=1e-6)


def test_unix_time_and_offsets_are_put_on_the_videos_clock(tmp_path):
    path = write_poses(tmp_path / "a.txt", TIMES_S + 1.7e9, POSITIONS, ROTATIONS)
    assert read(path).times_s == pytest.approx(TIMES_S)
    assert read(path, 20, offset_s=1.7e9 + 20).at(np.array([5.0])).positions[0] == pytest.approx(
        POSITIONS[100]
    )


def test_a_gap_is_unknown_not_invented(tmp_path):
    kept = (TIMES_S < 15) | (TIMES_S > 30)
    poses = read(write_poses(tmp_path / "a.json", TIMES_S[kept], POSITIONS[kept], ROTATIONS[kept]))
    assert poses.at(np.array([14.1, 22, 31.1])).known.tolist() == [True, False, True]


def test_lost_tracking_is_a_gap(tmp_path):
    rows = (f"{t} {'nan ' * 7 if 20 < t < 30 else '0 0 0 0 0 0 1'}\n" for t in range(50))
    (tmp_path / "a.txt").write_text("".join(rows))
    assert read(tmp_path / "a.txt").at(np.array([20.0, 25, 30])).known.tolist() == [True, False, True]


def test_an_epic_id_gives_its_frame_rate(tmp_path):
    assert (
        read(write_poses(tmp_path / "P01_101.epic.json", TIMES_S, POSITIONS, ROTATIONS), 4).times_s[1]
        == 1 / 50
    )


def test_poses_that_do_not_fit_say_why(tmp_path):
    path = write_poses(tmp_path / "a.json", TIMES_S, POSITIONS, ROTATIONS)
    with pytest.raises(VidlociError, match=r"0\.0 to 49\.8 s and the video lasts 20\.0 s.*poses\.fps"):
        read(path, 20)
    with pytest.raises(VidlociError, match="video lasts 3000"):
        read(path, 3000)
    assert read(path, 20, fps=10).times_s[-1] == 19.9


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 0 0 0 0 0 0 1\n1 0 0\n", "line 2"),
        ("0 0 0 0 0 0 0 1\n1 0 0 0 5 5 5 5\n", "pose 2"),
        ("0 0 0 0 0 0 0 1 0 0 0\n1 0 0 0 0 0 0 1 0 0 0\n", "line 1: expected time"),
        ("0 0 0 0 0 0 0 1\n49 0 0 0 0 0 0 1\n", "they cover 4%"),
        ("n/a 0 0 0 0 0 0 1\n1 0 0 0 0 0 0 1\n", "line 1: expected time"),
        ("t,x,y,z,q_w,q_x,q_y,q_z\n0,0,0,0,1,0,0,0\n", "its columns are t,x,y,z,q_w.*put them as time tx"),
        ("# time qx qy qz qw tx ty tz\n0 0 0 0 1 0 0 0\n", "its columns are time qx"),
        ("", "fewer than two"),
    ],
)
def test_a_bad_line_is_named(tmp_path, text, message):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(VidlociError, match=message):
        read(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("delimiter", "decimal", "quote"), [(",", ".", '"'), (";", ",", ""), ("\t", ",", ""), (",", ",", '"')]
)
def test_a_spreadsheets_quotes_and_decimal_commas_give_the_same_poses(tmp_path, delimiter, decimal, quote):
    table = np.column_stack([TIMES_S, POSITIONS, ROTATIONS.as_quat()])
    rows = [["time", "tx", "ty", "tz", "qx", "qy", "qz", "qw"], *(map("{:f}".format, row) for row in table)]
    lines = (delimiter.join(quote + cell.replace(".", decimal) + quote for cell in row) for row in rows)
    (tmp_path / "poses.csv").write_text("\n".join(lines))
    assert read(tmp_path / "poses.csv").positions == pytest.approx(POSITIONS, abs=1e-6)
