import numpy as np
import pytest
import torch

from vidloci import load_config
from vidloci.training.zones._module import Excerpt, ZoneModule


def excerpt(seed, with_poses):
    """Four places, whose looks are drowned by flicker in other dimensions. With poses, time says nothing."""
    rng = np.random.default_rng(seed)
    zones = rng.integers(4, size=120) if with_poses else np.arange(120) // 30
    places = np.hstack([rng.normal(size=(4, 12))[zones], 3 * rng.normal(size=(120, 4))]).astype("f")
    gazes = np.column_stack([zones, zones]) * (1.0 if with_poses else np.nan)
    return Excerpt(np.arange(120.0), places, gazes)


@pytest.mark.parametrize("with_poses", [False, True])
def test_the_projection_learns_to_ignore_flicker_in_unseen_videos(with_poses):
    torch.manual_seed(0)
    module, unseen = (
        ZoneModule(16, "", load_config("train.zones.learning_rate=0.01")),
        excerpt(999, with_poses),
    )
    before, optimiser = module.contrastive_loss(unseen).item(), module.configure_optimizers()
    for seed in range(60):
        optimiser.zero_grad()
        module.contrastive_loss(excerpt(seed, with_poses)).backward()
        optimiser.step()
    assert module.contrastive_loss(unseen).item() < before / 2
