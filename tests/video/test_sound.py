import av
import pytest
from support.videos import beep, colour_of, coloured, loud_span, with_sound

import vidloci


@pytest.fixture
def silent(tmp_path):
    return coloured(tmp_path / "silent.mp4", 40, [("red", 20, 28)])


@pytest.mark.parametrize(("ending", "codec"), [("mp4", "aac"), ("mkv", "libopus"), ("ts", "mp2")])
@pytest.mark.parametrize("span", [(0, 40), (21.5, 30)])
def test_sound_is_on_the_frames_clock(silent, ending, codec, span):
    path = with_sound(silent, silent.with_name(f"loud.{ending}"), beep(40, 22, 24), codec=codec)
    assert loud_span(vidloci.Video(path), span) == pytest.approx([22, 24], abs=0.1)


def test_a_missing_sound_track_is_silence(silent):
    video = vidloci.Video(silent)
    assert (video.has_sound, video.sound((0, 2), 8000).tolist()) == (False, [[0] * 16_000])


def test_a_clip_holds_its_moment_and_its_sound(silent, command, tiny, tmp_path):
    path = with_sound(silent, tmp_path / "loud.mp4", beep(40, 22, 24))
    command("search", path, "red", "--clips", tmp_path / "clips", "--save", tmp_path / "saved", *tiny)
    (file,) = (tmp_path / "clips").iterdir()
    clip = vidloci.Video(file)
    red_s = [each.time_s for each in clip.stream(clip.frame_times_s) if colour_of(each.pixels) == "red"]
    assert (len(red_s), clip.duration_s < 14) == (pytest.approx(32, abs=2), True)
    assert loud_span(clip, (0, clip.duration_s)) == pytest.approx([red_s[0] + 2, red_s[0] + 4], abs=0.3)
    with av.open(file) as container:
        assert [each.codec_context.name for each in container.streams] == ["h264", "aac"]
    assert file.read_bytes().index(b"moov") < file.read_bytes().index(b"mdat")
    assert all(vidloci.Video(each).has_sound for each in (tmp_path / "saved").glob("*.mp4"))
