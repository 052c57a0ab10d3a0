"""Fit the weights of words, from labelled queries about one talk."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vidloci.core import (
    NO_NEW_TRACKS,
    Config,
    Cost,
    Floats,
    Output,
    Span,
    Subtitle,
    VidlociError,
    logit,
    read_text,
    shipped,
    write_json,
)
from vidloci.data import Example, check_files_exist, read_questions
from vidloci.engine import Engine
from vidloci.planning import query_for
from vidloci.recording import CONTEXT_S, FEATURES, TRACKS, Recordings, Words
from vidloci.search import WORDS_VERSION, WordQuery, background_queries
from vidloci.video import Video

_CANDIDATES = 30  # the cues that are kept for each query, track and feature
_STEP_S = 2.0
_SHORT_TALK_S = 60


@dataclass(frozen=True)
class _Query:
    source: str
    category: str | None
    spans: Sequence[Span]
    pictures: Floats
    """The pictures' log-odds at each time."""
    tracks: dict[str, tuple[Floats, np.ndarray]]
    """For each track, its likeliest cues' features, and times x cues of which cue covers which time."""


def train_words(config: Config, overwrite: bool = False) -> Path:
    """Fit on the question file `data.source`, and write to `train.out`, which is returned."""
    if not config.data.source or not config.tracks.meaning_model:
        raise VidlociError("the weights of words need data.source, a question file, and tracks.meaning_model")
    examples = read_questions(Path(config.data.source), config.data)
    check_files_exist(examples)
    if len({each.request.video for each in examples}) > 1 or not any(each.labels.spans for each in examples):
        raise VidlociError(
            f"{config.data.source}: its questions must be about one video, and some need spans"
        )
    output = Output(Path(config.train.out or "runs/words") / "config.json", "words", overwrite=overwrite)
    video = examples[0].request.video
    times_s = np.arange(0.5, max(Video(video).duration_s, _SHORT_TALK_S), _STEP_S)
    unrelated = [(text, "unrelated", ()) for text in background_queries()[::8]]
    labelled = [*map(_labelled, examples), *unrelated]
    blind = Engine(
        replace(config, tracks=NO_NEW_TRACKS, search=replace(config.search, rounds=0, subtitles=False))
    )
    outlines = (np.array(blind.search(video, question).belief) for question, _, _ in labelled)
    pictures = [np.interp(times_s, outline[:, 0], logit(outline[:, 1])) for outline in outlines]

    weights: dict[str, dict[str, list[float]]] = {name: {} for name in TRACKS}
    for kind in ("english", "exact", "multilingual"):
        tracks = replace(config.tracks, meaning_model=None) if kind == "exact" else config.tracks
        recordings = Recordings(replace(config, tracks=tracks))
        recording = recordings.open(video)
        recording.make(TRACKS, Cost())
        words = {name: recording.words(name, kind == "multilingual") for name in TRACKS}
        queries = []
        for (question, category, spans), logits in zip(labelled, pictures, strict=True):
            query = WordQuery(query_for(question), recordings.models)
            cues = {str(name): _likeliest_cues(query, words[name], times_s) for name in TRACKS}
            queries.append(_Query("talk", category, spans, logits, cues))
        if kind == "multilingual":
            queries += _in_other_languages(recordings, times_s)
        for name, fitted in zip(TRACKS, _fitted(queries, times_s), strict=True):
            weights[name][kind] = fitted
    with output.writing() as path:
        write_json(path, {"version": WORDS_VERSION, "features": [*FEATURES, "offset"], **weights})
    return path.parent


def _labelled(example: Example) -> tuple[str, str | None, Sequence[Span]]:
    return example.request.question, example.labels.category, example.labels.spans


def _likeliest_cues(query: WordQuery, words: Words, times_s: Floats) -> tuple[Floats, np.ndarray]:
    count = _CANDIDATES * len(FEATURES)
    if not len(words.spans_s):
        return np.zeros((count, len(FEATURES))), np.zeros((len(times_s), count), bool)
    features = query.features(words)
    best = np.resize(np.argsort(-features, axis=0)[:_CANDIDATES], count)
    starts_s, ends_s = words.spans_s[best].T
    return features[best], (starts_s <= times_s[:, None]) & (times_s[:, None] <= ends_s)


def _in_other_languages(recordings: Recordings, times_s: Floats) -> Iterator[_Query]:
    """Take each language's five sentences once as speech and once as slides, over blank pictures."""
    embed = recordings.models.sentence_encoder(is_multilingual=True).embed
    talks = map(json.loads, read_text(shipped("checkpoints") / "words" / "languages.jsonl").splitlines())
    pictures = np.where(times_s < _SHORT_TALK_S, 0.0, -30.0)
    for talk in (each for each in talks if each["split"] == "fit"):
        cues = [Subtitle(12 * n + 1, 12 * n + 5, text) for n, text in enumerate(talk["sentences"])]
        for name, context_s in CONTEXT_S.items():
            words = Words.of(cues, context_s, embed, is_multilingual=True)
            for category in ("said", "meant", "absent"):
                for question, place in talk[category].items():
                    query = WordQuery(query_for(question), recordings.models)
                    features, covers = _likeliest_cues(query, words, times_s)
                    tracks = {str(each): (features, covers & (each == name)) for each in TRACKS}
                    spans = [] if place is None else [words.spans_s[place]]
                    yield _Query("languages", category, spans, pictures, tracks)


def _fitted(queries: Sequence[_Query], times_s: Floats) -> list[list[float]]:
    import torch

    from vidloci.training.words._likelihood import fit

    tracks = []
    for name in TRACKS:
        features, covers = map(np.stack, zip(*(each.tracks[name] for each in queries), strict=True))
        tracks.append((torch.tensor(features).float(), torch.tensor(covers)))
    pictures = torch.tensor(np.stack([each.pictures for each in queries])).float()
    inside = [[any(a <= time_s <= b for a, b in each.spans) for time_s in times_s] for each in queries]
    return fit(tracks, pictures, torch.tensor(inside), torch.tensor(_shares(queries)).float())


def _shares(queries: Sequence[_Query]) -> Floats:
    """Weigh the sources equally, and take half of all queries to be about nothing said or written."""
    groups = [(each.source, each.category, bool(each.spans)) for each in queries]
    sizes = Counter(groups)
    halves = Counter((source, is_present) for source, _, is_present in sizes)
    shares = np.array([1 / sizes[group] / halves[group[0], group[2]] for group in groups])
    return shares / shares.sum()
