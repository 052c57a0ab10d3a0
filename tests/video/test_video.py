import multiprocessing
import random
import sys
from importlib.util import find_spec

import av
import numpy as np
import pytest
from support.videos import SHARED, counter, encode, needs_shared, number_of, numbered, remux, writes_rotation

from vidloci import Video, VidlociError
from vidloci.core import Cost
from vidloci.video import splice, splice_spans

has_decord = pytest.mark.skipif(not find_spec("decord"), reason="no decord")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return counter(tmp_path_factory.mktemp("counter") / "plain.mp4")


def numbers_at(video, times_s):
    return [number_of(frame.pixels) for frame in video.frames_at(times_s)]


def assert_counts_from(video, first, frames):
    order = random.Random(0).sample(range(frames), frames)
    for wanted in (order, order[:7]):  # dense reads decode on, and sparse ones seek
        assert numbers_at(video, [(n + 0.5) / 10 for n in wanted]) == [first + n for n in wanted]
    assert video.duration_s == pytest.approx(frames / 10, abs=0.01)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.mkv", "libx264"),
        ("a.ts", "libx264"),
        ("a.avi", "libx264"),
        ("a.flv", "libx264"),
        ("a.mov", "libx265"),
        ("a.webm", "libvpx"),
        ("a.avi", "mjpeg"),
        ("a.avi", "mpeg4"),
        ("a.mpg", "mpeg2video"),
    ],
)
def test_every_time_gives_the_frame_on_show(tmp_path, name, codec):
    assert_counts_from(Video(counter(tmp_path / name, 90, codec=codec)), 0, 90)


def test_frames_carry_their_own_time_and_repeat_as_asked(plain):
    frames = Video(plain).frames_at([1.27, 0, 1.2, 20.0])
    assert [frame.time_s for frame in frames] == pytest.approx([1.2, 0, 1.2, 19.9])
    assert frames[0].pixels.shape == (64, 160, 3)
    assert frames[0].pixels.dtype == np.uint8


def test_a_cut_without_reencoding_starts_at_its_first_shown_frame(plain, tmp_path):
    assert_counts_from(Video(remux(plain, tmp_path / "cut.mp4", -1.3)), 13, 187)


def test_a_clock_that_starts_late_still_starts_at_zero(plain, tmp_path):
    assert_counts_from(Video(remux(plain, tmp_path / "late.mkv", 8)), 0, 200)


def test_recordings_joined_end_to_end_keep_counting(tmp_path):
    parts = [encode(tmp_path / f"{n}.ts", [numbered(n + i) for i in range(40)]) for n in (0, 40)]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert numbers_at(Video(tmp_path / "joined.ts"), [7.95, 0, 3.85, 4.05, 6.25]) == [79, 0, 38, 40, 62]


def test_metadata_that_is_not_utf8_does_no_harm(tmp_path):
    path = counter(
        tmp_path / "a.mkv", 30, prepare=lambda stream: stream.metadata.update(title="cafe au lait")
    )
    path.write_bytes(path.read_bytes().replace(b"cafe au lait", b"caf\xe9 au lait"))
    assert_counts_from(Video(path), 0, 30)


def test_a_browser_recording_has_no_duration_or_index(tmp_path):
    path = counter(tmp_path / "live.webm", 90, codec="libvpx", container_options={"live": "1"})
    assert_counts_from(Video(path), 0, 90)


def test_a_variable_frame_rate_is_addressed_by_time(tmp_path):
    ticks = [*range(100), *range(100, 200, 5)]
    video = Video(encode(tmp_path / "vfr.mp4", [numbered(tick) for tick in ticks], ticks=ticks))
    assert numbers_at(video, [9.95, 10.0, 10.49, 15.7]) == [99, 100, 100, 155]


def test_a_download_that_stopped_early_ends_where_its_data_does(tmp_path):
    path = counter(tmp_path / "part.mp4", container_options={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * 0.8)])
    video = Video(path)
    assert 8 < video.duration_s < 18
    for frame in video.frames_at([3, video.duration_s - 0.3, video.duration_s]):
        assert number_of(frame.pixels) == round(frame.time_s * 10)


def test_a_damaged_stretch_gives_an_earlier_frame_with_its_true_time(plain, tmp_path, caplog):
    content = bytearray(plain.read_bytes())
    with av.open(str(plain)) as container:
        for packet in list(container.demux(video=0))[60:80]:
            content[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    (tmp_path / "damaged.mp4").write_bytes(content)
    inside, after = Video(tmp_path / "damaged.mp4").frames_at([7.5, 9.0])
    assert (inside.time_s, number_of(inside.pixels)) == (pytest.approx(5.9), 59)
    assert number_of(after.pixels) == 90
    assert "damaged at 7.5 s" in caplog.text


@pytest.mark.parametrize(
    ("degrees", "mirrored"), [(90, False), (180, False), (-90, False), (0, True), (90, True)]
)
@writes_rotation
def test_pictures_come_upright(tmp_path, degrees, mirrored):
    stored = np.zeros((48, 64, 3), np.uint8)
    stored[:16, :16] = 255
    path = encode(
        tmp_path / "a.mp4", [stored] * 3, prepare=lambda s: s.set_display_rotation(degrees, hflip=mirrored)
    )
    expected = np.rot90(stored, degrees // 90)[:, :: -1 if mirrored else 1]
    assert np.abs(Video(path).frames_at([0])[0].pixels - expected.astype(int)).mean() < 3


def test_keyframes_decode_alone(plain):
    footage, cost = Video(plain), Cost()
    assert len(list(footage.stream(footage.keyframe_times_s, cost=cost))) == cost.frames_decoded == 10


@pytest.mark.parametrize("count", [1, 8, 200, 500])
def test_spread_gives_as_many_distinct_frames_as_there_are(plain, count):
    assert len(set(Video(plain).spread(count))) == min(count, 200)


@pytest.mark.parametrize("time_s", [-1, 20.5, float("nan"), "soon"])
def test_a_time_outside_the_video_is_an_error(plain, time_s):
    with pytest.raises(VidlociError, match=r"plain\.mp4"):
        Video(plain).frames_at([time_s])


@pytest.mark.parametrize("content", [None, b"", b"words, not pictures\n" * 99])
@pytest.mark.parametrize("name", ["bad.mp4", "bad.txt"])
def test_what_is_not_a_video_is_named(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(VidlociError, match=name):
        Video(tmp_path / name)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_video_opened_before_a_fork_reads_in_the_child(plain):
    video = Video(plain)
    video.frames_at([1])
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(numbers_at(video, [7.7])[0]))
    child.start()
    child.join(60)
    assert child.exitcode == 77


def test_spliced_clips_lie_where_their_spans_say(tmp_path):
    clips = [Video(encode(tmp_path / f"{n}.mp4", [numbered(n)] * n)) for n in (23, 40, 11)]
    splice(clips, tmp_path / "all.mp4")
    joined = Video(tmp_path / "all.mp4")
    for number, span in zip((23, 40, 11), splice_spans(clips), strict=True):
        assert [number_of(frame.pixels[80:280]) for frame in joined.frames_at(span)] == [number] * 2


@has_decord
def test_decord_reads_an_ordinary_file_without_being_imported_here(plain):
    assert numbers_at(Video(plain, "decord"), [15, 0.3, 19.9]) == [150, 3, 199]
    assert "decord" not in sys.modules


@has_decord
@pytest.mark.parametrize(("name", "shift_s"), [("cut.mp4", -1.3), ("stream.ts", 0)])
def test_decord_refuses_what_it_would_misread(plain, tmp_path, name, shift_s):
    with pytest.raises(VidlociError, match="decord would misread"):
        Video(remux(plain, tmp_path / name, shift_s), "decord")


@needs_shared
@pytest.mark.parametrize("path", sorted(SHARED.glob("containers/*")), ids=lambda path: path.name)
def test_real_awkward_files_match_a_sequential_decode(path):
    if path.suffix == ".mp3":
        with pytest.raises(VidlociError, match="no video stream"):
            Video(path)
        return
    if "hdr" in path.name:
        pytest.skip("it is tone-mapped")
    with av.open(str(path)) as container:
        decoded = [frame for frame, _ in zip(container.decode(video=0), range(120), strict=False)]
    for frame in decoded[:: len(decoded) // 3 + 1] + decoded[-1:]:
        (got,) = Video(path).frames_at([frame.time - decoded[0].time + 1e-4])
        assert np.array_equal(
            got.pixels, np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
        )
