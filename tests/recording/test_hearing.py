"""Speech on any channel or track, and in several languages."""

import shutil
import subprocess

import numpy as np
import pytest
from av.stream import Disposition
from scipy.io import wavfile
from scipy.signal import resample_poly
from support.videos import add_streams, coloured

import vidloci
from vidloci.models import SAMPLE_RATE, Models, mix_voices

pytestmark = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not installed")

ENGLISH = (
    "The weather will be cold tomorrow. My doctor gave me medicine for the pain. Please close the window."
)
SPANISH = (
    "Mañana vamos a comprar naranjas en el mercado de la ciudad. Después vamos a la playa con mi familia."
)


@pytest.fixture
def say(tmp_path):
    def spoken(text, language="en-us"):
        subprocess.run(["espeak-ng", "-v", language, "-s", "140", "-w", tmp_path / "a.wav", text], check=True)
        rate, samples = wavfile.read(tmp_path / "a.wav")
        return np.float32(resample_poly(samples / 2**16, SAMPLE_RATE, rate))

    return spoken


@pytest.fixture
def video_with(tmp_path):
    def write(*tracks, prepare=None):
        sounds = [tmp_path / f"{number}.wav" for number in range(len(tracks))]
        for path, channels in zip(sounds, tracks, strict=True):
            wavfile.write(path, SAMPLE_RATE, np.int16(np.transpose(channels) * 2**15))
        pictures = coloured(tmp_path / "pictures.mp4", len(tracks[0][0]) // SAMPLE_RATE + 1, [], fps=1)
        return add_streams(tmp_path / "video.mkv", pictures, *sounds, prepare=prepare)

    return write


def noise_like(voice):
    return np.random.default_rng(0).uniform(-0.9, 0.9, len(voice))


def likeness(path, voice):
    """The correlation of a voice with what Whisper is given."""
    heard = mix_voices(vidloci.Video(path).sound_tracks((0, len(voice) / SAMPLE_RATE), SAMPLE_RATE))
    is_spoken = abs(voice) > 0.02
    return abs(np.corrcoef(heard[is_spoken], voice[is_spoken])[0, 1]) if heard[is_spoken].any() else 0


WIRINGS = {
    "opposite phase": lambda voice: [[voice, -voice]],
    "second track": lambda voice: [[noise_like(voice) / 9], [voice]],
    "channel 4 of 8": lambda voice: [np.outer(np.eye(8)[3], voice)],
    "beside a loud channel": lambda voice: [[noise_like(voice), voice / 9]],
}


@pytest.mark.parametrize("wiring", WIRINGS)
def test_a_voice_is_found_wherever_it_was_recorded(say, video_with, wiring):
    voice = say(ENGLISH)
    assert likeness(video_with(*WIRINGS[wiring](voice)), voice) > 0.9


@pytest.mark.parametrize("kind", ["microphone", "commentary", "dub"])
def test_a_second_microphone_is_heard_but_not_a_commentary_or_a_dub(say, video_with, kind):
    def prepare(streams):
        streams[1].metadata["language"] = "eng"
        streams[2].metadata["language"] = "spa" if kind == "dub" else "und"
        if kind == "commentary":
            streams[2].disposition = Disposition.comment

    question, reply = say("Where did you put the keys?"), say(ENGLISH)
    first, second = np.r_[question, 0 * reply], np.r_[0 * question, reply]
    path = video_with([first], [second], prepare=prepare)
    assert likeness(path, first) > 0.9
    assert (likeness(path, second) > 0.9) == (kind == "microphone")


@pytest.mark.pretrained
@pytest.mark.parametrize("order", [1, -1], ids=["English first", "Spanish first"])
def test_two_languages_in_one_window_are_both_heard(engine, say, video_with, order):
    voice = np.concatenate([say(ENGLISH), say(SPANISH, "es")][::order])
    cues = engine().transcript(video_with([voice, -voice]))
    medicine, market = (next(cue for cue in cues if word in cue.text) for word in ("medicine", "mercado"))
    assert np.sign(market.start_s - medicine.start_s) == order


@pytest.mark.pretrained
def test_a_loop_does_not_prompt_the_next_window(say, monkeypatch):
    transcriber = Models(vidloci.load_config("tracks.language=en")).transcriber
    whisper = transcriber._whisper
    prompts = []
    get_prompt = whisper.get_prompt

    def record(tokenizer, previous, **options):
        prompts.append(tokenizer.decode(previous))
        return get_prompt(tokenizer, previous, **options)

    monkeypatch.setattr(whisper, "get_prompt", record)
    looping = np.tile(say("Please close the window."), 20)[: 33 * SAMPLE_RATE]
    transcriber._hear(looping, (0, 33))
    assert prompts[:2] == ["", ""]
