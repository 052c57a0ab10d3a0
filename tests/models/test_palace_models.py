import numpy as np
import pytest
from support import tiny_models

from vidloci.models import PlaceEncoder, photograph
from vidloci.models._object_finder import open_object_finder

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
