import pytest
from av.stream import Disposition
from support.videos import add_streams, coloured

from vidloci import Video, load_config
from vidloci.core import Subtitle
from vidloci.data import read_subtitles, subtitles_of

ASS = """[Script Info]
ScriptType: v4.00+

[V4+ Styles]
Format: Name, Fontname, Fontsize
Style: Default,Arial,16

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:01.00,0:00:03.00,Default,,0,0,0,,{\\an7\\p1}m 0 0 l 90 0 90 40 0 40{\\p0}
Dialogue: 0,0:00:04.00,0:00:05.00,Default,,0,0,0,,{\\p2}m 0 0 l 9 0 9 4{\\p0}Exit
Dialogue: 0,0:00:09.00,0:00:11.00,Default,,0,0,0,,{\\i1}Now,{\\i0} at\\Nlast, the\\hbill.
"""


def srt(*texts):
    """One cue a second."""
    return "".join(
        f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n:02},900\n{text}\n\n" for n, text in enumerate(texts)
    )


def write(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


def said(video, *settings):
    return [cue.text for cue in subtitles_of(Video(video), load_config(*settings))]


@pytest.fixture
def video(tmp_path):
    return coloured(tmp_path / "talk.mp4", 12, [])


@pytest.fixture(params=["file", "track"])
def with_subtitles(request, video):
    def make(text, ending=".srt", encoding="utf-8"):
        file = write(video.with_suffix(ending), text, encoding)
        return video if request.param == "file" else add_streams(video.with_name("film.mkv"), video, file)

    return make


@pytest.mark.parametrize(
    "text",
    [
        r"Open C:\new\home",
        r"Open D:\News\hello",
        "From 00:01:02,000 to 00:01:05,000",
        "Use List<String> if a < b",
        "A set {1, 2}",
        "AT&T &copy it",
        "1984",
    ],
)
def test_a_cue_keeps_its_text_as_written(with_subtitles, text):
    assert said(with_subtitles(srt("First", text, "Last"))) == ["First", text, "Last"]


def test_markup_is_not_speech(with_subtitles):
    text = srt('{\\an8}<font color="red"><i>Fish</i></font> &amp;\nchips')
    assert said(with_subtitles(text)) == ["Fish & chips"]


def test_a_drawing_is_not_speech(with_subtitles):
    assert said(with_subtitles(ASS, ".ass")) == ["Exit", "Now, at last, the bill."]


@pytest.mark.parametrize(
    "form",
    [
        "F/2.8, SS 320.00, ISO 100, EV 0, GPS (0.0000, 0.0000, 19), D {n}.10m, H 30.00m",
        "FrameCnt: {n}, DiffTime: 33ms\n2024-05-01 10:00:0{n}.123\n[iso: 100] [shutter: 1/500.0]",
        "2024/05/01 10:00:0{n} N51.5 W0.12 4{n} km/h",
    ],
)
def test_telemetry_is_not_speech(with_subtitles, caplog, form):
    assert said(with_subtitles(srt(*(form.format(n=n) for n in range(9))))) == []
    assert "not speech" in caplog.text


def test_talk_of_numbers_is_speech(with_subtitles):
    lines = [
        "Take 2, 3 and 5",
        "Their product is 30, not 10 or 20",
        "In 1914, 1918 and 1939",
        "Call 0 800 12",
    ]
    assert said(with_subtitles(srt(*lines))) == lines


def test_subtitles_that_are_not_unicode_are_left_out_and_never_garbled(with_subtitles, caplog):
    assert said(with_subtitles(srt("Jedziemy przez Łódź."), encoding="cp1250")) == []
    assert "not Unicode" in caplog.text


@pytest.mark.parametrize("damage", [r"{\p1", r"\p1", r"{\p1}{", "<b ", "{", "&a", "1:", " ", "\\N"])
@pytest.mark.parametrize("ending", ["ass", "srt"])
def test_a_vast_damaged_line_does_not_hang_or_hide_the_others(tmp_path, damage, ending):
    """In quadratic time, each of these would take hours."""
    line = "{" + damage * (2_000_000 // len(damage))
    ass = "[Script Info]\nScriptType: v4.00+\n[V4+ Styles]\n[Events]\n"
    ass += "".join(f"Dialogue: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,{text}\n" for text in (line, "Hello"))
    path = write(tmp_path / f"a.{ending}", ass if ending == "ass" else srt(line, "Hello"))
    assert read_subtitles(path, 60)[-1].text == "Hello"


def test_rolling_captions_give_each_line_once_at_its_own_time(tmp_path):
    cues = [
        ("00.500", "02.990", " \ngood<00:00:01.000><c> dog</c><00:00:02.000><c> sit</c>"),
        ("02.990", "03.000", "good dog sit\n "),
        ("03.000", "06.990", "good dog sit\nbig<00:00:04.000><c> wave</c><00:00:05.000><c> now</c>"),
        ("06.990", "07.000", "big wave now\n "),
        ("07.000", "11.000", "big wave now\nstop"),
    ]
    blocks = (f"00:00:{start} --> 00:00:{end} align:start position:0%\n{text}\n" for start, end, text in cues)
    path = write(tmp_path / "a.vtt", "\n".join(["WEBVTT\nKind: captions\n", *blocks]))
    assert read_subtitles(path, 12) == [
        Subtitle(0.5, 2.99, "good dog sit"),
        Subtitle(3, 6.99, "big wave now"),
        Subtitle(7, 11, "stop"),
    ]


def test_a_line_that_was_said_twice_stays_twice(with_subtitles):
    assert said(with_subtitles(srt("No.", "No.", "Yes."))) == ["No.", "No.", "Yes."]


def test_a_cue_with_a_broken_time_is_left_out_with_a_warning(tmp_path, caplog):
    path = write(tmp_path / "a.srt", srt("One", "Two", "Three").replace("00:00:01,900", "soon"))
    assert [cue.text for cue in read_subtitles(path, 12)] == ["One", "Three"]
    assert "times cannot be read" in caplog.text


@pytest.fixture
def film(video):
    """Its tracks are forced English, English, and French, which is the default."""

    def prepare(streams):
        dispositions = (Disposition.forced.value, 0, Disposition.default.value)
        for stream, language, disposition in zip(
            streams[1:], ("eng", "eng", "fre"), dispositions, strict=True
        ):
            stream.metadata["language"] = language
            stream.disposition = disposition

    files = [write(video.with_name(f"{text}.srt"), srt(text)) for text in ("Exit", "Hello", "Bonjour")]
    return add_streams(video.with_name("film.mkv"), video, *files, prepare=prepare)


def test_the_default_track_is_used_and_the_others_are_named(film, caplog):
    assert said(film) == ["Bonjour"]
    assert "video.subtitle_track can choose 1 (eng, forced), 2 (eng)" in caplog.text


@pytest.mark.parametrize(("choice", "text"), [(1, "Exit"), (2, "Hello"), ("en", "Hello"), ("FR", "Bonjour")])
def test_a_track_is_chosen_by_number_or_language(film, choice, text):
    assert said(film, f"video.subtitle_track={choice}") == [text]


def test_a_choice_that_the_video_lacks_is_a_warning(film, caplog):
    assert said(film, "video.subtitle_track=no") == []
    assert "video.subtitle_track=no is none of 1 (eng, forced), 2 (eng), 3 (fre)" in caplog.text


def test_a_file_beside_the_video_comes_before_its_tracks(film):
    for name in ("de", "en", "en.forced"):
        write(film.with_suffix(f".{name}.srt"), srt(name))
    assert said(film) == ["en"]
    assert said(film, "video.subtitle_track=de") == ["de"]


def test_subtitles_that_cannot_be_read_give_way_to_the_next(film, caplog):
    write(film.with_suffix(".srt"), "shopping list")
    assert said(film) == ["Bonjour"]
    assert "film.srt: not SRT, VTT or ASS" in caplog.text
