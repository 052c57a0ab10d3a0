import random

import numpy as np
import pytest
from support.datasets import VIVID
from support.videos import coloured

import vidloci
from vidloci.core import Cost, Crop
from vidloci.recording import Recordings


def flickering(path, seed):
    rng = random.Random(seed)
    return coloured(path, 260, [(rng.choice(VIVID), start, start + 2) for start in range(0, 260, 2)])


def test_distilled_cells_are_nearer_to_whole_frames_in_an_unseen_video(tiny, command, tmp_path):
    (tmp_path / "footage").mkdir()
    flickering(tmp_path / "footage/a.mp4", 0)
    unseen = flickering(tmp_path / "b.mp4", 1)
    status, _, errors = command(
        "train", "distillation", *tiny, f"data.source={tmp_path / 'footage'}", f"train.out={tmp_path / 'map'}"
    )
    assert status == 0, errors

    def cosine(*settings):
        recording = Recordings(vidloci.load_config(*tiny, "index.frames=60", *settings)).open(unseen)
        index = recording.index(Cost())
        wholes = recording.embed([Crop(time_s) for time_s in index.times_s.tolist()], Cost())
        return np.vecdot(index.embeddings, wholes).mean()

    assert cosine(f"index.checkpoint={tmp_path / 'map'}") > cosine() + 0.02
    with pytest.raises(vidloci.VidlociError, match=r"is for encoder\.model=google/siglip2"):
        cosine(f"index.checkpoint={vidloci.core.shipped('checkpoints') / 'distillation'}")


def test_too_little_footage_is_refused(tiny, command, tmp_path):
    coloured(tmp_path / "a.mp4", 10, [])
    status, _, errors = command("train", "distillation", *tiny, f"data.source={tmp_path}")
    assert (status, "4 frames are too few" in errors) == (2, True)
