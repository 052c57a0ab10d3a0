"""Compare grids of several sizes with whole frames, by plain similarity and before any distillation or round.

python benchmarks/grids.py QUESTIONS.jsonl [--sides 2 3]
"""

import argparse
import math
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from measuring import print_row
from PIL import Image
from transformers import AutoModel

import vidloci
from vidloci.core import Cost, Crop, DataConfig
from vidloci.data import read_questions
from vidloci.evaluation import hit_at_k
from vidloci.recording import FRAME_SIDE, Recordings, index_times_s


@torch.inference_mode()
def embed_in_grids(vision: torch.nn.Module, pictures: list[np.ndarray], side: int) -> np.ndarray:
    """A cell is a whole number of patches, so a 3 x 3 grid is a little larger than usual."""
    across = math.ceil(vision.config.image_size / vision.config.patch_size / side)
    size = (across * vision.config.patch_size,) * 2
    cells = [np.asarray(Image.fromarray(each).resize(size), np.float32) / 127.5 - 1 for each in pictures]
    cells += cells[-1:] * (-len(cells) % side**2)
    grids = torch.tensor(np.array(cells)).unflatten(0, (-1, side, side)).permute(0, 5, 1, 3, 2, 4)
    vectors = []
    for grid in grids.flatten(4, 5).flatten(2, 3):
        tokens = vision(grid[None], interpolate_pos_encoding=True).last_hidden_state[0]
        vectors.append(
            vision.head(
                tokens.view(side, across, side, across, -1).transpose(1, 2).reshape(side**2, across**2, -1)
            )
        )
    return torch.nn.functional.normalize(torch.cat(vectors))[: len(pictures)].numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--sides", nargs="+", type=int, default=[2, 3])
    arguments = parser.parse_args()
    config = vidloci.load_config()
    recordings = Recordings(config)
    vision = AutoModel.from_pretrained(config.encoder.model).vision_model
    by_video = defaultdict(list)
    for example in read_questions(arguments.questions, DataConfig()):
        by_video[example.request.video].append(example)
    hits = defaultdict(list)
    for path, examples in by_video.items():
        recording = recordings.open(path)
        times_s = index_times_s(recording.video, config.index, 1)
        pictures = [frame.pixels for frame in recording.video.stream(times_s, FRAME_SIDE)]
        queries = recordings.models.encoder.embed_vocabulary([each.request.question for each in examples])
        embedded = {1: recording.embed([Crop(time_s) for time_s in times_s.tolist()], Cost())}
        embedded |= {side: embed_in_grids(vision, pictures, side) for side in arguments.sides}
        for side, embeddings in embedded.items():
            for example, order in zip(examples, np.argsort(-queries @ embeddings.T), strict=True):
                hits[side].append(
                    [hit_at_k(times_s[order].tolist(), example.labels.spans, k) for k in (1, 8)]
                )
    print_row(["Cells along a side", "Questions", "hit@1", "hit@8"], header=True)
    for side, rows in hits.items():
        print_row([side, len(rows), *(100 * np.mean(rows, 0)).tolist()])


if __name__ == "__main__":
    main()
