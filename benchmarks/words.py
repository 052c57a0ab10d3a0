"""Fit checkpoints/words, which puts matches of speech and of text on screen on the pictures' scale.

python benchmarks/words.py QUERIES.jsonl VIDEO

Each query has a `question`, its `spans`, and a `category`: said, meant, written or absent.

A cue makes its time 1 + exp(score) times likelier, where the score is linear in its features. The weights are
those under which, joined with the pictures' odds, the queries' spans are likeliest, while queries for absent
things make no time likelier.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

import vidloci
from vidloci.core import logit, write_json
from vidloci.library import FEATURES, TRACKS
from vidloci.search import WordQuery, background_queries

OUT = Path(__file__).parents[1] / "checkpoints/words/config.json"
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


def main(source: Path, video: Path) -> None:
    labelled = [json.loads(line) for line in source.read_text().splitlines()]
    queries = labelled + [{"question": text, "category": "unrelated"} for text in background_queries()[::8]]
    engine = vidloci.Engine()
    times_s = np.arange(0.5, engine.index(video).duration_s, 2)
    inside = [[any(a <= t <= b for a, b in each.get("spans", [])) for t in times_s] for each in queries]
    # Half of all queries are taken to be about nothing that is said or written.
    kinds = [each["category"] for each in queries]
    shares = [(1 / 4 if kind in ("absent", "unrelated") else 1 / 6) / kinds.count(kind) for kind in kinds]
    tracks = []
    for words in map(engine.library.open(video).words, TRACKS):
        features = np.stack([WordQuery(each["question"], engine.models).features(words) for each in queries])
        best = np.argsort(-features, axis=1)[:, :CANDIDATES].reshape(len(queries), -1)
        starts_s, ends_s = np.moveaxis(words.spans_s[best][:, None], -1, 0)
        covers = (starts_s <= times_s[:, None]) & (times_s[:, None] <= ends_s)
        tracks.append(
            (torch.tensor(np.take_along_axis(features, best[..., None], 1)).float(), torch.tensor(covers))
        )
    is_exact = torch.tensor(["meaning" not in name for name in FEATURES])
    pictures = picture_logits(video, [each["question"] for each in queries], times_s)
    labels = torch.tensor(pictures).float(), torch.tensor(inside), torch.tensor(shares)
    with_meaning = fit(tracks, *labels)
    exact = fit([(features * is_exact, covers) for features, covers in tracks], *labels)
    described = {
        "version": 1,
        "fitted_on": f"{len(labelled)} model-labelled queries about one screencast",
        "features": [*FEATURES, "offset"],
    }
    for place, track in enumerate(TRACKS):
        described[track] = {"with meaning": with_meaning[place], "exact": exact[place]}
        print(track, described[track])
    write_json(OUT, described)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
