"""The usual recipe: decord at one frame a second, and SigLIP in float32. Prints its seconds as JSON.

python benchmarks/recipe.py VIDEO SECONDS

Its work is the same for every second, so it runs on the first SECONDS and reports the rate.
"""

import json
import sys
import time

import torch
from transformers import AutoModel, AutoProcessor

MODEL = "google/siglip-base-patch16-224"
BATCH = 16


@torch.inference_mode()
def main(path: str, seconds: int) -> None:
    import decord

    model, processor = (
        AutoModel.from_pretrained(MODEL, dtype=torch.float32),
        AutoProcessor.from_pretrained(MODEL),
    )
    video = decord.VideoReader(path)
    numbers = range(0, len(video), round(video.get_avg_fps()))
    sample, started = numbers[:seconds], time.perf_counter()
    for start in range(0, len(sample), BATCH):
        pictures = list(video.get_batch(sample[start : start + BATCH]).asnumpy())
        video.seek(0)  # otherwise decord decodes ahead without bound, which would flatter every ratio
        model.get_image_features(**processor(images=pictures, return_tensors="pt"))
    rate = (time.perf_counter() - started) / len(sample)
    print(json.dumps({"frames": len(numbers), "unmeasured_s": rate * (len(numbers) - len(sample))}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
