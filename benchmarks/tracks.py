"""Speech, text on screen, photographs and large folders.

python benchmarks/tracks.py wer VIDEO TRUE.vtt      word error rate, beside faster-whisper's defaults
python benchmarks/tracks.py cost VIDEO...           CPU seconds for each track, with models loaded
python benchmarks/tracks.py languages               words that are said, meant or absent, in 13 languages
python benchmarks/tracks.py photos FOLDER COUNT     hit@1 for cropped or mirrored frames, within 3 s
python benchmarks/tracks.py files                   a later search of 100 and of 1,000 files
python benchmarks/tracks.py hours                   a search of 1,000 hours of generated embeddings
"""

import json
import resource
import statistics
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from measuring import cold_cache, copy_with_padding, print_row
from PIL import Image

import vidloci
from vidloci.core import Subtitle, cache_folder, shipped, words_of
from vidloci.data import read_subtitles, write_subtitles
from vidloci.library import Entry
from vidloci.models import SAMPLE_RATE, photograph
from vidloci.recording import Index, Recording, Recordings
from vidloci.video import videos_in, write_video

QUERIES = ["a cat", "a cup of coffee", "a rocket on its pad", "an astronaut", "a snowy street"]


def word_error_rate(heard: list[Subtitle], truth: list[Subtitle]) -> float:
    ours, theirs = (words_of(" ".join(cue.text for cue in cues)) for cues in (heard, truth))
    edits = list(range(len(ours) + 1))
    for word in theirs:
        above, edits = edits, [edits[0] + 1]
        for place, other in enumerate(ours):
            edits.append(min(above[place] + (word != other), above[place + 1] + 1, edits[-1] + 1))
    return 100 * edits[-1] / len(theirs)


def wer(path: str, captions: str) -> None:
    from faster_whisper import WhisperModel

    video = vidloci.Video(path)
    truth = read_subtitles(Path(captions), video.duration_s)
    print_row(["vidloci", word_error_rate(vidloci.Engine().transcript(path), truth)])
    whisper = WhisperModel(str(next(cache_folder("models").glob("whisper-base-ct2-*/"))), cpu_threads=1)
    segments, _ = whisper.transcribe(video.sound((0, video.duration_s), SAMPLE_RATE)[0])
    print_row(["faster-whisper's defaults", word_error_rate(list(segments), truth)])


def cost(*paths: str) -> None:
    recordings = Recordings(vidloci.Config())
    models = recordings.models
    _ = models.transcriber, models.sentence_encoder(is_multilingual=False), models.text_reader
    models.encoder.embed_query("warm up")
    print_row(["Video", "Length", "Pictures", "Speech", "Text"], header=True)
    with cold_cache():
        for path in map(Path, paths):
            marks = [time.process_time()]
            for tracks in ([], ["speech"], ["text"]):
                Entry.make(recordings.open(path), tracks)
                marks.append(time.process_time())
            print_row([path.name, vidloci.Video(path).duration_s, *np.diff(marks).tolist()])


def languages() -> None:
    """Count the queries whose first moment quotes the right sentence, another one, or none."""
    engine = vidloci.Engine(vidloci.load_config("tracks.text=never", "search.rounds=0"))
    lines = (shipped("checkpoints") / "words/languages.jsonl").read_text("utf-8").splitlines()
    held_out = [talk for talk in map(json.loads, lines) if talk["split"] == "held-out"]
    outcomes = {kind: Counter() for kind in ("said", "meant", "absent")}
    with tempfile.TemporaryDirectory() as scratch:
        for talk in held_out:
            video = Path(scratch, f"{talk['language']}.mp4")
            write_video(video, [np.full((120, 160, 3), 128, np.uint8)] * 60, 1, (160, 120))
            sentences = talk["sentences"]
            cues = [Subtitle(12 * place + 1, 12 * place + 5, text) for place, text in enumerate(sentences)]
            write_subtitles(video.with_suffix(".srt"), cues)
            for kind, counts in outcomes.items():
                for query, place in talk[kind].items():
                    found = engine.search(video, query)
                    quoted = found.moments[0].text
                    is_right = place is not None and quoted == sentences[place]
                    counts["right" if is_right else "wrong" if quoted else "none"] += 1
                    print(video.stem, kind, query, quoted, f"{found.confidence:.0%}", file=sys.stderr)
    print_row(["Queries", "Right", "Wrong", "No quote"], header=True)
    for kind, counts in outcomes.items():
        print_row([kind, counts["right"], counts["wrong"], counts["none"]])


def photos(folder: str, count: str) -> None:
    """Frames from anywhere in the folder's time. Crops keep half to 80% of each side."""
    engine = vidloci.Engine(vidloci.load_config("tracks.text=never"))
    videos = [vidloci.Video(each) for each in videos_in(Path(folder))]
    lengths_s = np.array([each.duration_s for each in videos])
    rng = np.random.default_rng(1)
    hits = {"cropped": [], "mirrored": [], "both": []}
    seconds = []
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(int(count)):
            kind = list(hits)[number % len(hits)]
            video = videos[rng.choice(len(videos), p=lengths_s / lengths_s.sum())]
            (frame,) = video.frames_at([rng.uniform(0, video.duration_s)])
            pixels = frame.pixels if kind == "cropped" else frame.pixels[:, ::-1]
            if kind != "mirrored":
                size = (np.array(pixels.shape[:2]) * rng.uniform(0.5, 0.8)).astype(int)
                top, left = rng.integers(0, pixels.shape[:2] - size)
                pixels = pixels[top : top + size[0], left : left + size[1]]
            Image.fromarray(pixels).save(f"{scratch}/photo.jpg")
            started = time.process_time()
            best = engine.search(folder, like=f"{scratch}/photo.jpg").frames[0]
            seconds.append(time.process_time() - started)
            hits[kind].append(best.video == str(video.path) and abs(best.time_s - frame.time_s) <= 3)
            print(kind, video.path.name, frame.time_s, best, file=sys.stderr)
    for kind, each in hits.items():
        print_row([kind, f"{sum(each)} of {len(each)}"])
    print_row(["median CPU seconds", statistics.median(seconds)])


def later_search_s(engine: vidloci.Engine, folder: Path, warm_ups: int) -> float:
    """The median in CPU seconds, over queries that are new to the engine, after some that warm it up."""
    for query in QUERIES[:warm_ups]:
        engine.search(folder, query)
    seconds = []
    for query in QUERIES:
        started = time.process_time()
        engine.search(folder, f"{query}, seen from afar")
        seconds.append(time.process_time() - started)
    return statistics.median(seconds)


def files() -> None:
    """Padded copies of twenty short videos."""
    rng = np.random.default_rng(0)
    stills = [np.asarray(photograph(name)) for name in ("cat", "coffee", "rocket", "astronaut")]
    with cold_cache() as scratch:
        for number in range(20):
            cuts = [stills[rng.integers(4)][rng.integers(150) :, rng.integers(150) :] for _ in range(10)]
            write_video(scratch / f"{number}.mp4", cuts, 1, (320, 240))
        for count in (100, 1000):
            (folder := scratch / str(count)).mkdir()
            for number in range(count):
                copy_with_padding(scratch / f"{number % 20}.mp4", folder / f"{number}.mp4", number)
        for count in (100, 1000, 100, 1000):
            engine = vidloci.Engine(vidloci.load_config("tracks.text=never"))
            print_row([f"{count} files", f"{later_search_s(engine, scratch / str(count), 5):.3f} s"])


def hours() -> None:
    """Each file is a blank hour whose index is replaced. There is nothing to zoom into, so no rounds."""

    def generated(recording: Recording, *_: object) -> Index:
        def make() -> Index:
            vectors = np.random.default_rng(int(recording.path.stem)).standard_normal((720, 768), np.float32)
            return Index(np.arange(720) * 5.0, vectors / np.linalg.norm(vectors, axis=1, keepdims=True), 3600)

        return recording.track("generated", make)

    Recording.index = generated
    config = vidloci.load_config("tracks.text=never")
    engine = vidloci.Engine(replace(config, search=replace(config.search, rounds=0)))
    with cold_cache() as scratch:
        write_video(scratch / "hour.mp4", [np.zeros((16, 16, 3), np.uint8)] * 3600, 1, (16, 16))
        (folder := scratch / "hours").mkdir()
        for number in range(1000):
            copy_with_padding(scratch / "hour.mp4", folder / f"{number}.mp4", number)
        seconds = later_search_s(engine, folder, warm_ups=1)
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print_row(["1,000 hours", f"{seconds:.2f} s", f"{peak_gb:.2f} GB"])


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (wer, cost, languages, photos, files, hours)}
    measures[sys.argv[1]](*sys.argv[2:])
