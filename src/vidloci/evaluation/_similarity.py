"""How alike the predicted frames and the true ones look: by SSIM, and by their embeddings."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter

from vidloci.core import EvalConfig, Floats, Pixels
from vidloci.models import Encoder
from vidloci.video import Video

_SIGMA, _RADIUS, _C1, _C2 = 1.5, 5, 0.01**2, 0.03**2
# LV-Haystack's released scorer takes rows for channels, so its window slides over width and colour.
_AXES = {"standard": (0, 1), "released": (1, 2)}


def similarities(
    footage: Video,
    true_s: Sequence[float],
    predicted_s: Sequence[float],
    config: EvalConfig,
    encoder: Encoder,
) -> dict[str, float]:
    true, predicted = (
        [frame.pixels for frame in footage.frames_at(np.clip(times_s, 0, footage.duration_s))]
        for times_s in (true_s, predicted_s)
    )
    measures: dict[str, float] = {}
    if config.ssim != "none":
        measures |= _best_matches(
            "visual", np.array([[ssim(a, b, config.ssim) for b in predicted] for a in true])
        )
    if config.semantic:
        first, second = (np.stack(list(encoder.embed_pictures(each))) for each in (true, predicted))
        measures |= _best_matches("semantic", first @ second.T)
    return measures


def no_similarity(config: EvalConfig) -> dict[str, float]:
    """For a question with no predicted frames."""
    kinds = ["visual"] * (config.ssim != "none") + ["semantic"] * config.semantic
    return {f"{kind}_{name}": 0.0 for kind in kinds for name in ("precision", "recall")}


def ssim(first: Pixels, second: Pixels, rule: str = "standard") -> float:
    def mean(values: Floats) -> Floats:
        return gaussian_filter(values, _SIGMA, mode="constant", radius=_RADIUS, axes=_AXES[rule])

    a, b = first.astype(np.float32) / 255, second.astype(np.float32) / 255
    mean_a, mean_b = mean(a), mean(b)
    product, squares = mean_a * mean_b, mean_a**2 + mean_b**2
    agreement = (2 * product + _C1) * (2 * (mean(a * b) - product) + _C2)
    return float(np.mean(agreement / ((squares + _C1) * (mean(a * a + b * b) - squares + _C2))))


def _best_matches(kind: str, table: Floats) -> dict[str, float]:
    """From true x predicted."""
    return {f"{kind}_precision": float(table.max(0).mean()), f"{kind}_recall": float(table.max(1).mean())}
