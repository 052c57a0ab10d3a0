"""Files as cameras, browsers and phones write them, and files that change or cannot be read."""

import errno
import io
import os
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from support.videos import (
    COLOURS,
    add_streams,
    beep,
    colour_of,
    coloured,
    counter,
    encode,
    loud_span,
    number_of,
    numbered,
    with_sound,
    writes_rotation,
)

from vidloci import Video, VidlociError
from vidloci.video import browser_type

FRAGMENTED = {"movflags": "frag_keyframe+empty_moov+default_base_moof"}


def numbers_at(video, times_s):
    return [number_of(frame.pixels) for frame in video.frames_at(times_s)]


def tagged(**tags):
    def prepare(stream):
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)

    return prepare


def restamped(source, target, shift_s):
    """A copy in which the packet of each number is shown `shift_s(number)` later."""
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for number, packet in enumerate(each for each in old.demux(video=0) if each.size):
            packet.pts += round(shift_s(number) / packet.time_base)
            packet.stream = stream
            new.mux(packet)
    return target


@pytest.mark.parametrize(
    "tags",
    [{"colorspace": number} for number in (3, 8, 10, 11, 12, 13, 14)]
    + [{"color_trc": number} for number in (3, 9, 10, 17)]
    + [{"color_primaries": number} for number in (3, 10, 22)],
    ids=str,
)
def test_a_rare_colour_tag_still_gives_frames(tmp_path, tags):
    picture = np.full((48, 64, 3), COLOURS["red"], np.uint8)
    video = Video(encode(tmp_path / "a.mp4", [picture] * 3, prepare=tagged(**tags)))
    assert colour_of(video.frames_at([0])[0].pixels) == "red"
    assert colour_of(video.frames_at([0], max_side=32)[0].pixels) == "red"


# The signals are those that ITU-R BT.2408 gives for a grey card of 26 nits, and for white paper.
@pytest.mark.parametrize(
    ("transfer", "grey", "white"), [(16, 0.38, 0.58), (18, 0.38, 0.75)], ids=["PQ", "HLG"]
)
def test_hdr_looks_as_it_would_on_an_ordinary_screen(tmp_path, transfer, grey, white):
    signals = np.repeat([0, grey, white, 1], 16)
    picture = np.tile(np.uint8(signals * 255 + 0.5)[None, :, None], (48, 1, 3))
    path = encode(tmp_path / "a.mp4", [picture] * 3, prepare=tagged(color_trc=transfer, color_primaries=9))
    black, card, paper, lamp = Video(path).frames_at([0])[0].pixels[24, 8::16].mean(1)
    assert black < 10
    assert card == pytest.approx(255 * (26 / 203) ** (1 / 2.4), abs=5)
    assert 230 < paper < lamp


@pytest.mark.parametrize(
    ("aspect", "degrees", "shape"),
    [(Fraction(2), 0, (64, 320)), (Fraction(1, 2), 0, (64, 80)), (Fraction(2), 90, (320, 64))],
)
@writes_rotation
def test_pixels_are_made_square(tmp_path, aspect, degrees, shape):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = aspect
        stream.set_display_rotation(degrees)

    video = Video(counter(tmp_path / "a.mp4", 3, prepare=prepare))
    assert video.frames_at([0])[0].pixels.shape[:2] == shape
    assert max(video.frames_at([0], max_side=40)[0].pixels.shape) == 40


@pytest.mark.parametrize("lengths", [(60, 60), (5, 200), (200, 5), (150, 150, 150)], ids=str)
@pytest.mark.parametrize(
    ("ending", "codec", "options"),
    [
        ("webm", "libvpx", {"live": "1"}),
        ("mp4", "libx264", FRAGMENTED),
        ("mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
        ("mp4", "libx264", {}),
    ],
    ids=["WebM", "fragments", "fragments with absolute offsets", "plain MP4"],
)
def test_appended_browser_recordings_are_timed_end_to_end(tmp_path, caplog, lengths, ending, codec, options):
    content = b""
    for numbers in np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1]):
        pictures = [numbered(number) for number in numbers]
        part = encode(tmp_path / f"part.{ending}", pictures, codec=codec, container_options=options)
        content += part.read_bytes()
    (tmp_path / f"joined.{ending}").write_bytes(content)
    video = Video(tmp_path / f"joined.{ending}")
    assert video.duration_s == pytest.approx(sum(lengths) / 10)
    for wanted in (list(range(sum(lengths))), [sum(lengths) - 1], [lengths[0] + 1]):
        assert numbers_at(video, [(number + 0.5) / 10 for number in wanted]) == wanted
    assert f"{len(lengths)} recordings" in caplog.text
    assert browser_type(video) is None


def test_a_clock_that_starts_again_with_no_new_header_is_counted_on(tmp_path):
    content = counter(tmp_path / "a.webm", 60, codec="libvpx", container_options={"live": "1"}).read_bytes()
    first_cluster = content.index(bytes.fromhex("1f43b675"))
    (tmp_path / "a.webm").write_bytes(content + content[first_cluster:])
    video = Video(tmp_path / "a.webm")
    assert (video.duration_s, numbers_at(video, [5.95, 6.15])) == (pytest.approx(12), [59, 1])


def recorded_live(source, container):
    written = io.BytesIO()
    options = FRAGMENTED if container == "mp4" else {"live": "1"}
    with av.open(str(source)) as old, av.open(written, "w", container, options) as new:
        streams = [new.add_stream_from_template(stream) for stream in old.streams]
        for packet in old.demux():
            if packet.size:
                packet.stream = streams[packet.stream_index]
                new.mux(packet)
    return written.getvalue()


@pytest.mark.parametrize("container", ["mp4", "matroska"])
def test_appended_files_keep_their_own_sizes_rates_codecs_and_sound(tmp_path, container):
    def recording(first, fps, scale, codec="libx264", rate=None):
        pictures = [numbered(first + number).repeat(scale, 1) for number in range(4 * fps)]
        path = encode(tmp_path / "a.mp4", pictures, fps=fps, codec=codec)
        if rate:
            path = with_sound(path, tmp_path / "b.mp4", beep(4, 1, 2, rate), rate)
        return recorded_live(path, container)

    twice = recording(100, 25, 2, rate=16_000)
    path = tmp_path / "a, b.mp4"
    path.write_bytes(recording(0, 10, 1) + twice + twice + recording(300, 7, 3, "libvpx-vp9", 48_000))
    video = Video(path)
    wanted = [*range(40), *range(100, 200), *range(100, 200), *range(300, 328)]
    assert video.duration_s == pytest.approx(16, abs=0.1)
    assert numbers_at(video, video.frame_times_s) == wanted
    assert [numbers_at(video, [time_s])[0] for time_s in video.frame_times_s[::20]] == wanted[::20]
    assert [frame.pixels.shape[1] for frame in video.frames_at([1, 5, 15])] == [160, 320, 480]
    assert not video.sound((0, 3.5), 8000).any()
    assert loud_span(video, (0, 16)) == pytest.approx([5, 14], abs=0.15)
    for start_s in (4, 8, 12):
        assert loud_span(video, (start_s, start_s + 4)) == pytest.approx([start_s + 1, start_s + 2], abs=0.15)


@pytest.mark.parametrize(("share", "frames"), [(0.02, range(60, 61)), (0.7, range(80, 120))])
def test_an_appended_mp4_that_breaks_off_ends_where_its_data_does(tmp_path, share, frames):
    content = counter(tmp_path / "a.mp4", 60, container_options=FRAGMENTED).read_bytes()
    (tmp_path / "a.mp4").write_bytes(content + content[: round(share * len(content))])
    video = Video(tmp_path / "a.mp4")
    assert len(video.frame_times_s) in frames
    assert numbers_at(video, [5.95]) == [59]


@pytest.mark.parametrize(
    ("name", "codec", "media_type"),
    [
        ("a.mp4", "libx264", "video/mp4"),
        ("a.webm", "libvpx", "video/webm"),
        ("a.mkv", "libvpx", None),
        ("a.mkv", "libx264", None),
    ],
)
def test_only_mp4_and_webm_go_to_a_browser_as_they_are(tmp_path, name, codec, media_type):
    misnamed = counter(tmp_path / name, 30, codec=codec).rename(tmp_path / "video.webm")
    assert browser_type(Video(misnamed)) == media_type


@pytest.mark.parametrize(("name", "stray"), [("a.ts", 55), ("a.ts", 5), ("a.mkv", 40), ("a.mp4", 55)])
def test_one_frame_stamped_hours_ahead_is_left_out(tmp_path, caplog, name, stray):
    source = counter(tmp_path / "source.mp4", 120)
    video = Video(restamped(source, tmp_path / name, lambda number: 9000 * (number == stray)))
    assert (video.duration_s, len(video.frame_times_s)) == (pytest.approx(12), 119)
    assert numbers_at(video, video.frame_times_s) == np.rint(video.frame_times_s * 10).tolist()
    assert "left out 1 of its frames" in caplog.text


def test_a_late_last_frame_may_be_true_and_so_is_only_named(tmp_path, caplog):
    ticks = [*range(119), 9118]
    path = encode(tmp_path / "a.mkv", [numbered(number) for number in range(120)], ticks=ticks)
    assert numbers_at(Video(path), [500, 911.85]) == [118, 119]
    assert "a gap of 900 s" in caplog.text


def test_a_clock_that_jumps_is_named_and_timed_as_a_player_would(tmp_path, caplog):
    ticks = [*range(60), *range(470_000, 470_060)]
    path = encode(tmp_path / "jump.mkv", [numbered(number) for number in range(120)], ticks=ticks)
    assert numbers_at(Video(path), [100, 47_001]) == [59, 70]
    assert "jump.mkv: its clock has a gap of 46,994 s after the frame at 5.9 s" in caplog.text


def test_an_ordinary_file_gets_no_warning(tmp_path, caplog):
    ticks = [*range(50), *range(50, 2000, 30)]
    video = Video(encode(tmp_path / "a.mp4", [numbered(number) for number in range(len(ticks))], ticks=ticks))
    assert len(video.frame_times_s) == len(ticks)
    assert not caplog.text


@pytest.mark.parametrize(("name", "codec"), [("a.h264", "libx264"), ("a.hevc", "libx265")])
def test_a_camera_s_raw_stream_is_read(tmp_path, name, codec):
    video = Video(counter(tmp_path / name, 50, codec=codec))
    assert numbers_at(video, video.frame_times_s[[41, 3]]) == [41, 3]


def test_another_video_stream_is_named_and_can_be_chosen(tmp_path):
    cameras = [coloured(tmp_path / f"{colour}.mp4", 3, [(colour, 0, 3)]) for colour in ("red", "blue")]
    path = add_streams(tmp_path / "two.mp4", *cameras)
    default, first, second = (Video(path, stream=number) for number in (None, 1, 2))
    assert [colour_of(each.frames_at([2])[0].pixels) for each in (default, second)] == ["red", "blue"]
    assert "video.stream=2" in default.stream_note
    assert second.stream_note is None
    assert default.fingerprint == first.fingerprint != second.fingerprint
    with pytest.raises(VidlociError, match=r"two\.mp4: video.stream=3, but the file has 2"):
        Video(path, stream=3)


@pytest.mark.parametrize("keeps_its_date", [False, True])
def test_no_frame_comes_from_a_file_that_was_overwritten(tmp_path, keeps_its_date):
    path = counter(tmp_path / "a.avi", codec="rawvideo")
    other = encode(tmp_path / "b.avi", [numbered(999)] * 200, codec="rawvideo")
    before = path.stat()
    video = Video(path)
    frames = video.stream([1, 15])
    assert number_of(next(frames).pixels) == 10
    path.write_bytes(other.read_bytes())
    if keeps_its_date:
        assert path.stat().st_size == before.st_size
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    for read in (lambda: next(frames), video.check_unchanged):
        with pytest.raises(VidlociError, match=r"a\.avi: the file changed"):
            read()
    assert Video(path).fingerprint == Video(other).fingerprint != video.fingerprint


def test_new_permissions_are_not_a_change(tmp_path):
    video = Video(counter(tmp_path / "a.mp4", 30))
    video.path.chmod(0o444)
    assert numbers_at(video, [2]) == [20]


def test_a_file_that_has_not_changed_is_not_opened_again(tmp_path, monkeypatch):
    first = Video(counter(tmp_path / "a.mp4", 30))
    monkeypatch.delattr(av, "open")
    monkeypatch.delattr("hashlib.file_digest")
    again = Video(first.path)
    assert (again.fingerprint, again.duration_s) == (first.fingerprint, 3)


def test_a_deleted_file_is_not_said_to_need_repair(tmp_path):
    video = Video(counter(tmp_path / "a.mp4", 30))
    video.path.unlink()
    with pytest.raises(VidlociError, match=r"a\.mp4: no such file$"):
        video.frames_at([1])


def test_a_forbidden_file_is_not_said_to_need_repair(tmp_path, monkeypatch):
    def refuse(path, *_):  # permissions do not bind an administrator
        raise PermissionError(errno.EACCES, "Permission denied", str(path))

    path = counter(tmp_path / "a.mp4", 30)
    monkeypatch.setattr(Path, "open", refuse)
    with pytest.raises(VidlociError, match=r"a\.mp4: cannot be read \(Permission denied\)$"):
        Video(path)


def test_an_mp4_without_its_index_is_said_to_need_repair(tmp_path):
    path = counter(tmp_path / "a.mp4")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(VidlociError, match="needs repair"):
        Video(path)


def test_any_failure_in_decoding_names_the_file(tmp_path, monkeypatch):
    video = Video(counter(tmp_path / "a.mp4", 30))
    monkeypatch.setattr(av, "open", lambda *_, **__: 1 / 0)
    with pytest.raises(VidlociError, match=r"a\.mp4: cannot be read \(division by zero\)"):
        video.frames_at([1])
