from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import tiny_models

from vidloci import VidlociError, load_config
from vidloci.core import _hardware
from vidloci.models import Models, PlaceEncoder, _loading, photograph
from vidloci.models._models import open_object_finder

CAT, COFFEE = (np.asarray(photograph(name).resize((320, 240))) for name in ("cat", "coffee"))
SIDE_BY_SIDE = np.hstack([CAT, COFFEE])


@pytest.mark.pretrained
@pytest.mark.parametrize("model", ["google/owlvit-base-patch32", "facebook/detr-resnet-50"])
def test_pretrained_detectors_put_each_thing_on_its_side(model):
    boxes = open_object_finder(model, ["cat", "cup", "bicycle"], "cpu").find(SIDE_BY_SIDE)
    middles = {box.name: (box.corners[0] + box.corners[2]) / 2 for box in reversed(boxes)}
    assert middles["cat"] < 0.5 < middles["cup"]
    assert "bicycle" not in middles


@pytest.mark.parametrize("make", [tiny_models.random_rt_detr, tiny_models.random_ultralytics_rt_detr])
def test_rt_detr_gives_named_boxes_inside_the_picture(tmp_path, make):
    boxes = open_object_finder(str(make(tmp_path)), [], "cpu").find(CAT)
    assert boxes
    for box in boxes:
        assert box.name[-1] in "012"
        assert 0 <= box.corners[0] <= box.corners[2] <= 1


@pytest.mark.pretrained
def test_dino_knows_a_place_from_a_step_aside():
    here, aside, elsewhere = PlaceEncoder("facebook/dinov2-small", "cpu").embed(
        [COFFEE[:, :280], COFFEE[:, 40:], CAT]
    )
    assert here @ aside > here @ elsewhere + 0.3


def test_a_weights_file_is_known_by_its_head_and_not_by_its_class(tmp_path):
    weights = tiny_models.random_ultralytics_rt_detr(tmp_path)
    expected = open_object_finder(str(weights), [], "cpu").find(CAT)
    saved = torch.load(weights, weights_only=False)
    saved["model"].__class__ = tiny_models.import_tamed("ultralytics.nn.tasks").DetectionModel
    torch.save(saved, weights)
    assert open_object_finder(str(weights), [], "cpu").find(CAT) == expected
    with pytest.raises(VidlociError, match="its head is RTDETRDecoder, not WorldDetect"):
        _ = Models(load_config("detector.backend=yolo_world", f"detector.model={weights}")).detector


@pytest.fixture(scope="module")
def small_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    owl = tiny_models.random_owl(folder / "owl")
    dino = tiny_models.random_dino(folder / "dino")
    return [f"detector.model={owl}", f"palace.detector={owl}", f"palace.place_model={dino}", "device=cpu"]


def outputs(models):
    return (
        models.detector.detect(CAT, ["red"]).logits.tolist(),
        models.object_finder(["red", "blue"]).find(CAT),
        models.place_encoder.embed([CAT]).tolist(),
    )


def test_scores_are_the_same_on_a_processor_with_bfloat16(small_models, monkeypatch):
    found = []
    for flags in ({"avx2"}, {"avx2", "avx512bf16"}):
        monkeypatch.setattr(_hardware, "cpu_flags", flags.copy)
        found.append(outputs(Models(load_config(*small_models))))
    assert found[0] == found[1]
    assert found[0][1]


def test_every_network_waits_its_turn_on_a_device_that_allows_one_thread(tiny, small_models, monkeypatch):
    """Apple's GPU is such a device. Here the CPU stands in for it."""
    turns = []
    has_turn = []

    class Turn:
        def __enter__(self):
            turns.append(1)

        def __exit__(self, *_):
            turns.pop()

    monkeypatch.setitem(_loading._DEVICE_LOCKS, "cpu", Turn())
    models = Models(load_config(*tiny, *small_models))
    with torch.nn.modules.module.register_module_forward_pre_hook(lambda *_: has_turn.append(bool(turns))):
        outputs(models)
        models.encoder.embed_query("red")
    assert set(has_turn) == {True}


@pytest.mark.parametrize(
    ("variable", "rank", "device"), [("LOCAL_RANK", 1, "cuda:1"), ("SLURM_LOCALID", 2, "cuda:0")]
)
def test_each_rank_names_its_own_gpu(monkeypatch, variable, rank, device):
    monkeypatch.setattr(_loading, "pick_device", lambda _: "cuda")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv(variable, str(rank))
    assert _loading.own_device("auto") == device


@pytest.mark.parametrize("backend", ["owl", "yolo_world"])
def test_threads_with_different_words_may_share_a_detector(small_models, tmp_path, backend):
    settings = tiny_models.random_yolo_world(tmp_path) if backend == "yolo_world" else []
    models = Models(load_config(*small_models, *settings, f"detector.backend={backend}"))
    asked = [["red"], ["blue", "green", "the screen"]] * 4

    def detect(names):
        return models.detector.detect(CAT[:64, :64], names).logits

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(detect, asked))
    for names, logits in zip(asked, together, strict=True):
        assert logits.numpy() == pytest.approx(detect(names).numpy(), abs=1e-4)
