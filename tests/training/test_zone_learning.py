import numpy as np
import pytest

from vidloci import VidlociError
from vidloci.data import read_visits
from vidloci.training._export import verdict_in_words
from vidloci.training.zones._whitening import Walk, fit_in_folds


def walk(seed, is_labelled):
    """Four places, each visited twice, whose looks are drowned by slow changes in other dimensions."""
    rng = np.random.default_rng(seed)
    stays = np.arange(240) // 30
    clutter = 4 * rng.normal(size=(48, 4)).repeat(5, 0)
    places = np.hstack([rng.normal(size=(4, 28))[stays % 4], clutter]) + 0.3 * rng.normal(size=(240, 32))
    places /= np.linalg.norm(places, axis=1, keepdims=True)
    return Walk(
        np.arange(240.0),
        places.astype("f"),
        stays,
        (stays % 4).astype(str) if is_labelled else np.full(240, ""),
    )


@pytest.mark.parametrize("is_labelled", [False, True])
def test_the_embedding_learns_to_ignore_clutter_in_unseen_videos(is_labelled):
    projection, folds = fit_in_folds([walk(seed, is_labelled) for seed in range(3)], {}, 4)
    unseen = walk(99, True)
    unseen = Walk(unseen.times_s, unseen.places, np.arange(240), unseen.zones)
    assert unseen.ari(projection) > 0.95 > 0.6 > unseen.ari(None)
    assert len({each.weights["up"].tobytes() for each in [projection, *folds.values()]}) == 4


def test_the_verdict_says_when_training_did_not_help():
    figures = {"trained_ari": 0.6, "untrained_ari": 0.5, "shipped_ari": 0.7}
    assert verdict_in_words(figures).endswith(
        "shipped ARI 0.70. The trained model is no better than the shipped one"
    )
    assert verdict_in_words(figures | {"trained_ari": 0.8}).endswith("the best of these")


def test_a_mistake_in_labelled_visits_names_its_field(tmp_path):
    (file := tmp_path / "a.labels.json").write_text(
        '{"visits": [{"zone": "sink", "start": "soon", "end": 2}]}'
    )
    with pytest.raises(VidlociError, match=r"a\.labels\.json: visits\.0\.start"):
        read_visits(file)
