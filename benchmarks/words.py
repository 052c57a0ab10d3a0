"""Fit checkpoints/words, which puts matches of speech and of text on screen on the pictures' scale.

python benchmarks/words.py english|multilingual|exact screencast.mp4

It replaces that one set of weights. The queries are in words_screencast.jsonl. The multilingual weights
are also fitted on the short talks of words_languages.jsonl, in which each query has its sentence's place.

A cue makes its time 1 + exp(score) times likelier, where the score is linear in its features. The weights are
those under which, joined with the pictures' odds, the queries' spans are likeliest, while queries for absent
things make no time likelier.
"""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

import vidloci
from vidloci.core import Cost, Subtitle, logit, read_json, write_json
from vidloci.planning import query_for
from vidloci.recording import FEATURES, TRACKS, Recordings, Words
from vidloci.search import WordQuery, background_queries

OUT = Path(__file__).parents[1] / "checkpoints/words/config.json"
SETTINGS = {"english": [], "multilingual": [], "exact": ["tracks.meaning_model=null"]}
CANDIDATES = 30  # the cues that are kept for each query, track and feature
STEPS = 150
PENALTY = 0.01  # draws each weight towards 1, since one video is little to go on


def fit(tracks: list[tuple[Tensor, Tensor]], pictures: Tensor, inside: Tensor, shares: Tensor) -> list:
    """Each track is queries x cues x features, and queries x times x cues of which cue covers which time."""
    roots = torch.ones(len(tracks), len(FEATURES), requires_grad=True)  # so that no weight is negative
    offsets = torch.full((len(tracks),), -5.0, requires_grad=True)
    optimiser = torch.optim.Adam([roots, offsets], 0.1)
    for step in range(STEPS):
        by_cue = [
            softplus(features @ root**2 + offset)
            for (features, _), root, offset in zip(tracks, roots, offsets, strict=True)
        ]
        if step % 10 == 0:  # each time's best cue is costly to find, and seldom changes
            best = [
                (covers * each.detach()[:, None]).max(2)
                for (_, covers), each in zip(tracks, by_cue, strict=True)
            ]
        log_odds = pictures.log_softmax(1)
        for each, (values, places) in zip(by_cue, best, strict=True):
            log_odds = log_odds + each.gather(1, places) * (values > 0)
        found = torch.where(inside, log_odds, -1e4).logsumexp(1)
        found = torch.where(inside.any(1), found, 0)
        loss = (log_odds.logsumexp(1) - found) @ shares + PENALTY * ((roots**2 - 1) ** 2).sum()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return np.c_[roots.detach() ** 2, offsets.detach()].astype(float).round(3).tolist()


def picture_logits(video: Path, questions: list[str], times_s: np.ndarray) -> np.ndarray:
    blind = vidloci.Engine(vidloci.load_config("tracks.speech=never", "tracks.text=never", "search.rounds=0"))
    outlines = (np.array(blind.search(video, question).belief) for question in questions)
    return np.stack([np.interp(times_s, outline[:, 0], logit(outline[:, 1])) for outline in outlines])


def example(query: WordQuery, words: Words, times_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the features of the query's likeliest cues, and times x cues of which cue covers which time."""
    features = query.features(words)
    best = np.resize(np.argsort(-features, axis=0)[:CANDIDATES], CANDIDATES * len(FEATURES))
    starts_s, ends_s = words.spans_s[best].T
    return features[best], (starts_s <= times_s[:, None]) & (times_s[:, None] <= ends_s)


def screencast_examples(
    recordings: Recordings, video: Path, kind: str, times_s: np.ndarray
) -> Iterator[dict]:
    queries = labels("words_screencast.jsonl")
    queries += [
        {"question": text, "category": "unrelated", "spans": []} for text in background_queries()[::8]
    ]
    recording = recordings.open(video)
    pictures = picture_logits(video, [labelled["question"] for labelled in queries], times_s)
    for labelled, logits in zip(queries, pictures, strict=True):
        query = WordQuery(query_for(labelled["question"]), recordings.models)
        tracks = {
            name: example(query, recording.words(name, kind == "multilingual"), times_s) for name in TRACKS
        }
        yield labelled | tracks | {"pictures": logits, "source": "screencast"}


def language_examples(recordings: Recordings, times_s: np.ndarray) -> Iterator[dict]:
    """Take each language's sentences once as speech and once as slides, in a minute of blank pictures."""
    embed = recordings.models.sentence_encoder(is_multilingual=True).embed
    for talk in labels("words_languages.jsonl"):
        if talk["split"] != "fit":
            continue
        cues = [
            Subtitle(12 * place + 1, 12 * place + 5, text) for place, text in enumerate(talk["sentences"])
        ]
        for name, context_s in [("speech", 7.0), ("text", 0.0)]:
            words = Words.of(cues, context_s, embed, is_multilingual=True)
            for category in ("said", "meant", "absent"):
                for question, place in talk[category].items():
                    features, covers = example(
                        WordQuery(query_for(question), recordings.models), words, times_s
                    )
                    yield {
                        **dict.fromkeys(TRACKS, (features, np.zeros_like(covers))),
                        name: (features, covers),
                        "category": category,
                        "spans": [] if place is None else [words.spans_s[place]],
                        "pictures": np.where(times_s < 60, 0.0, -30.0),
                        "source": "languages",
                    }


def labels(name: str) -> list[dict]:
    return list(map(json.loads, Path(__file__).with_name(name).read_text("utf-8").splitlines()))


def shares_of(examples: list[dict]) -> Tensor:
    """Weigh the sources equally, and take half of all queries to be about nothing said or written."""
    groups = [(labelled["source"], labelled["category"], bool(labelled["spans"])) for labelled in examples]
    halves = Counter((source, is_present) for source, _, is_present in set(groups))
    shares = torch.tensor([1 / groups.count(group) / halves[group[0], group[2]] for group in groups])
    return shares / shares.sum()


def main(kind: str, video: Path) -> None:
    recordings = Recordings(vidloci.load_config(*SETTINGS[kind]))
    times_s = np.arange(0.5, recordings.open(video).video.duration_s, 2)
    recordings.open(video).make(TRACKS, Cost())
    examples = list(screencast_examples(recordings, video, kind, times_s))
    if kind == "multilingual":
        examples += language_examples(recordings, times_s)
    tracks = []
    for name in TRACKS:
        features, covers = map(np.stack, zip(*(labelled[name] for labelled in examples), strict=True))
        tracks.append((torch.tensor(features).float(), torch.tensor(covers)))
    pictures = torch.tensor(np.stack([labelled["pictures"] for labelled in examples])).float()
    inside = [[any(a <= t <= b for a, b in labelled["spans"]) for t in times_s] for labelled in examples]
    described = read_json(OUT)
    for name, weights in zip(
        TRACKS, fit(tracks, pictures, torch.tensor(inside), shares_of(examples)), strict=True
    ):
        described[name][kind] = weights
        print(name, weights)
    write_json(OUT, described)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
