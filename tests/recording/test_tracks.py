import json
import shutil
import subprocess
import sys
import wave

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from support.datasets import colour_questions
from support.server import completion, text_of
from support.videos import beep, coloured, encode, with_sound

import vidloci
from vidloci.core import Cost, Subtitle
from vidloci.data import read_subtitles, write_subtitles
from vidloci.models import Models
from vidloci.models._text_reader import TextReader
from vidloci.planning import plan_by_rules
from vidloci.recording import Recordings, _word_tracks


def slide(*lines):
    picture = Image.new("RGB", (640, 360), "white")
    for row, line in enumerate(lines):
        ImageDraw.Draw(picture).text((30, 40 + 70 * row), line, "black", ImageFont.load_default(30))
    return np.asarray(picture)


@pytest.fixture
def slides(tmp_path):
    shown = [
        (),
        ("Quarterly results", "Revenue rose"),
        ("Quarterly results", "Revenue rose by 42 percent"),
        ("Revenue rose by 42 percent", "Call setTimeout twice"),
    ]
    return encode(tmp_path / "slides.mp4", [slide(*each) for each in shown for _ in range(10)], 1, keyint=5)


@pytest.fixture
def readings(monkeypatch):
    texts, read = [], TextReader.read
    monkeypatch.setattr(TextReader, "read", lambda *given: texts.append(read(*given)) or texts[-1])
    return texts


def test_each_line_has_the_span_for_which_it_was_shown(engine, slides, readings, empty_cache):
    recording = Recordings(engine("tracks.text=auto").config).open(slides)
    recording.make(["text"], Cost())
    assert sorted((each.text, each.start_s, each.end_s) for each in recording.cues("text")) == [
        ("Call setTimeout twice", 30, 39),
        ("Quarterly results", 10, 29),
        ("Revenue rose", 10, 19),
        ("Revenue rose by 42 percent", 20, 39),
    ]
    assert len(readings) <= 11  # of 30 lines in the frames sampled: three glances at two, and each change


def test_a_question_reads_the_screen_only_if_it_must(engine, slides, server, empty_cache):
    reading = engine("tracks.text=auto", *server.settings)
    assert "text on screen has not been read" in reading.search(slides, "a white wall").notes[0]
    server.reply = lambda _: completion("Twice.")
    answer = reading.ask(slides, "Where does the slide call setTimeout?")
    best = answer.moments[0]
    assert (best.found_by, best.text, answer.search.notes) == (("text",), "Call setTimeout twice", ())
    assert (best.start_s, best.end_s) == pytest.approx((30, 39), abs=1)
    assert "Revenue rose by 42 percent\nCall setTimeout twice" in text_of(server.requests[-1])
    assert 10 <= reading.search(slides, "quarterly results").frames[0].time_s < 30
    assert engine().search(slides, "quarterly results").moments[0].text is None


def test_a_silent_video_without_text_loads_no_model_of_words(tiny, tmp_path):
    video = coloured(tmp_path / "plain.mp4", 20, [("red", 4, 8)])
    script = f"""
import sys, vidloci
engine = vidloci.Engine(vidloci.load_config(*{tiny}, "tracks.text=auto", "tracks.meaning_model=nowhere"))
assert engine.index({str(video)!r}).cues == {{}} and not engine.search({str(video)!r}, "red").notes
print(sorted(sys.modules.keys() & {{"faster_whisper", "ctranslate2", "rapidocr", "onnxruntime"}}))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@pytest.mark.parametrize("samples", [np.zeros(160_000), beep(10, 1, 9)], ids=["silence", "a tone"])
def test_sound_without_a_voice_gives_no_text(engine, tmp_path, samples):
    video = with_sound(coloured(tmp_path / "a.mp4", 10, []), tmp_path / "b.mp4", samples)
    assert engine("tracks.speech_model=nowhere").transcript(video) == []


class Beeps:
    """Hears each beep as a sentence."""

    def __init__(self):
        self.calls = 0
        self.most_calls = 99

    def transcribe(self, samples):
        if self.calls == self.most_calls:
            raise KeyboardInterrupt
        self.calls += 1
        loud_s = np.flatnonzero(np.abs(samples) > 0.15) / 16_000
        runs = np.split(loud_s, np.flatnonzero(np.diff(loud_s) > 1) + 1)
        return [Subtitle(run[0], run[-1], "The invoice is late") for run in runs if len(run) > 4000]


@pytest.fixture
def beeps(monkeypatch, empty_cache):
    monkeypatch.setattr(_word_tracks, "has_voice", lambda samples: True)
    monkeypatch.setattr(Models, "transcriber", hearing := Beeps())
    return hearing


@pytest.fixture
def talk(tmp_path):
    pictures = coloured(tmp_path / "pictures.mp4", 200, [("red", 20, 30)], fps=1)
    return with_sound(pictures, tmp_path / "talk.mp4", beep(200, 118, 124) + beep(200, 170, 173))


def test_hearing_resumes_and_keeps_a_sentence_across_two_parts(engine, talk, beeps):
    beeps.most_calls = 1
    with pytest.raises(KeyboardInterrupt):
        engine().index(talk)
    beeps.most_calls = 2
    spans = [(cue.start_s, cue.end_s) for cue in engine().transcript(talk)]
    assert np.array(spans) == pytest.approx(np.array([(118, 124), (170, 173)]), abs=0.1)


def test_speech_waits_for_a_question_that_needs_it(engine, talk, beeps, server):
    long_ones_wait = engine("tracks.auto_speech_s=100", *server.settings)
    found = long_ones_wait.search(talk, "red")
    assert (beeps.calls, "speech has not been heard" in found.notes[0]) == (0, True)
    assert (engine().search(talk, "What colour is it?").notes, beeps.calls) == (found.notes, 0)
    best = long_ones_wait.ask(talk, "What does she say about the invoices?").moments[0]
    assert (best.found_by, best.text) == (("speech",), "The invoice is late")
    assert "The invoice is late" in text_of(server.requests[-1])
    assert long_ones_wait.search(talk, "red").moments[0].found_by == ("picture",)


def test_a_catalogue_notices_speech_that_was_heard_since(engine, talk, beeps, tmp_path):
    (folder := tmp_path / "videos").mkdir()
    video = talk.rename(folder / talk.name)
    waiting = engine("tracks.auto_speech_s=100")
    assert "speech has not been heard" in waiting.search(folder, "late invoices").notes[0]
    engine().transcript(video)
    found = waiting.search(folder, "late invoices")
    assert (found.notes, found.moments[0].text) == ((), "The invoice is late")


@pytest.mark.parametrize("setting", ["tracks.speech=never", "search.method=topk"])
def test_speech_can_be_kept_off(engine, talk, beeps, setting):
    assert (engine(setting).index(talk).cues, beeps.calls) == ({}, 0)


def test_subtitles_take_the_place_of_speech(command, tiny, talk, beeps, tmp_path):
    talk.with_suffix(".srt").write_text("1\n00:00:05,000 --> 00:00:06,500\nHello\n")
    assert (command("transcript", talk, *tiny)[1], beeps.calls) == ("0:05  Hello\n", 0)
    assert "must end in .srt or .vtt" in command("transcript", talk, "-o", tmp_path / "a.txt", *tiny)[2]


@pytest.mark.parametrize("name", ["a.srt", "a.vtt"])
def test_a_written_transcript_reads_back(tmp_path, name):
    cues = [Subtitle(0.5, 2.25, r"if a < b & C:\new"), Subtitle(3599.5, 3661, "日本語")]
    write_subtitles(tmp_path / name, cues)
    assert read_subtitles(tmp_path / name, 4000) == cues


def test_a_run_from_before_the_tracks_resumes_without_them(engine, tmp_path, beeps):
    questions = colour_questions(tmp_path)
    with_sound(tmp_path / "0.mp4", tmp_path / "loud.mp4", beep(10, 2, 4)).replace(tmp_path / "0.mp4")
    engine("tracks.speech=never").evaluate(questions, tmp_path / "run", search_only=True, limit=1)
    described = json.loads((tmp_path / "run/run.json").read_text())
    del described["settings"]["tracks"]
    (tmp_path / "run/run.json").write_text(json.dumps(described))
    defaults = engine("tracks.text=auto", f"tracks.meaning_model={vidloci.Config().tracks.meaning_model}")
    defaults.evaluate(questions, tmp_path / "run", search_only=True)
    assert beeps.calls == 0
    engine().evaluate(questions, tmp_path / "new", search_only=True)
    assert beeps.calls == 1


@pytest.mark.parametrize(
    ("question", "tracks"),
    [
        ("What does she say about the budget?", ("speech",)),
        ("What does the sign say?", ("text",)),
        ("where setTimeout is called", ("text",)),
        ('"to be or not"', ("speech", "text")),
        ("a dog on a beach", ()),
    ],
)
def test_a_question_names_its_tracks(question, tracks, tmp_path):
    assert plan_by_rules(question).grounding.tracks == tracks


def test_a_faint_match_gets_no_credit_for_what_the_picture_found(engine, tmp_path):
    video = coloured(tmp_path / "a.mp4", 60, [("red", 10, 16)])
    cues = ["1\n00:00:10,000 --> 00:00:16,000\nBig news", "2\n00:00:40,000 --> 00:00:46,000\nBig news again"]
    video.with_suffix(".srt").write_text("\n\n".join(cues))
    first, second, *_ = engine().search(video, "big red").moments
    assert (first.holds(13), first.found_by, first.text) == (True, ("picture",), None)
    assert (second.holds(43), second.text) == (True, "Big news again")


@pytest.mark.pretrained
@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")
def test_real_speech_is_found_by_its_words_and_by_its_meaning(engine, tmp_path):
    rate = 22_050
    samples = np.zeros(50 * rate)
    sentences = {3: "The weather will be cold tomorrow.", 25: "My doctor gave me medicine for the pain."}
    for start_s, sentence in sentences.items():
        subprocess.run(["espeak-ng", "-s", "140", "-w", tmp_path / "a.wav", sentence], check=True)
        with wave.open(str(tmp_path / "a.wav")) as spoken:
            voice = np.frombuffer(spoken.readframes(spoken.getnframes()), np.int16) / 2**15
        samples[start_s * rate :][: len(voice)] = voice
    video = with_sound(coloured(tmp_path / "a.mp4", 50, []), tmp_path / "b.mp4", samples, rate)
    hearing = engine(f"tracks.meaning_model={vidloci.Config().tracks.meaning_model}", "tracks.language=en")
    for query, start_s in [("cold weather", 3), ("a physician prescribes painkillers", 25)]:
        best = hearing.search(video, query).moments[0]
        assert best.found_by == ("speech",)
        assert start_s - 2.5 < best.start_s < start_s + 0.5 < start_s + 2 < best.end_s < start_s + 5.5
