"""Boxes around the people, hands and things in a picture, from OWL-ViT, DETR or RT-DETR."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from PIL import Image

from vidloci.core import Floats, Pixels, Store, VidlociError, digest, pick_device, pick_precision, torch_dtype
from vidloci.models._loading import load_pretrained, model_identity

HAND, PERSON, FACE = "hand", "person", "face"
Corners = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the picture."""

RECIPE = 2  # raise it when a change here changes the boxes, so that cached ones are not used
_MOST_BOXES = 24
_SAME_THING_OVERLAP = 0.4
# OWL-ViT is far less sure of hands than of things, even when it is right.
_OWL_LEAST = {HAND: 0.012, PERSON: 0.1, FACE: 0.1, None: 0.1}
_OWL_PATCHES = 200
_DETR_LEAST, _DETR_SHORT_SIDE = 0.5, 416


@dataclass(frozen=True)
class Box:
    name: str
    score: float
    corners: Corners


class ObjectFinder(Protocol):
    def find(self, picture: Pixels) -> list[Box]: ...


class Tracker(Protocol):
    def update(self, boxes: Sequence[Box]) -> dict[int, Box]:
        """The boxes that continue or confirm a track, by its number. Call it for empty frames too."""


def open_tracker() -> Tracker:
    """ByteTrack, which follows boxes from one frame to the next, whatever they are called in each."""
    from vidloci.models._ultralytics import ByteTracker

    return ByteTracker()


def open_object_finder(name: str, vocabulary: Sequence[str], device: str) -> ObjectFinder:
    """The model's own type decides. Only OWL-ViT uses the vocabulary, and only it knows hands."""
    from transformers import AutoConfig

    if name.endswith(".pt"):
        from vidloci.models._ultralytics import RtDetrFinder

        return RtDetrFinder(name, device)
    kind = load_pretrained(AutoConfig.from_pretrained, name).model_type
    if kind in ("owlvit", "owlv2"):
        return _OwlFinder(name, vocabulary, pick_device(device))
    if "detr" in kind:
        return _DetrFinder(name, pick_device(device))
    raise VidlociError(f"palace.detector={name}: a {kind}, not an OWL-ViT, a DETR or an RT-DETR")


def best_boxes(names: Sequence[str], scores: Floats, corners: Floats) -> list[Box]:
    """One box for each thing. A hand or a person never hides what it holds."""
    import torch
    from torchvision.ops import batched_nms

    kinds = torch.tensor([(HAND, PERSON, FACE, name).index(name) for name in names], dtype=torch.long)
    kept = batched_nms(
        torch.tensor(corners).float(), torch.tensor(scores).float(), kinds, _SAME_THING_OVERLAP
    )
    order = sorted(kept.tolist(), key=lambda place: names[place] != HAND)[:_MOST_BOXES]
    return [
        Box(names[n], round(float(scores[n]), 4), tuple(corners[n].clip(0, 1).round(4).tolist()))
        for n in order
    ]


class _OwlFinder:
    def __init__(self, name: str, vocabulary: Sequence[str], device: str) -> None:
        import torch
        from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

        load, dtype = AutoModelForZeroShotObjectDetection.from_pretrained, torch_dtype(pick_precision(device))
        self._network = load_pretrained(load, name, dtype=dtype).to(device).eval()
        self._processor = load_pretrained(AutoProcessor.from_pretrained, name)
        self._names = [HAND, PERSON, FACE, *vocabulary]
        prompts = [
            "a hand holding something" if each == HAND else f"a photo of a {each}" for each in self._names
        ]
        store = Store("models", digest("words", model_identity(name), str(dtype)), f"words, {name}")
        if (saved := store.get(key := digest(prompts))) is None:
            tokens = self._processor.tokenizer(prompts, padding=True, truncation=True, return_tensors="pt")
            with torch.inference_mode():
                backbone = getattr(self._network, self._network.config.model_type)
                vectors = backbone.get_text_features(**tokens.to(device)).pooler_output
            store.put({key: (saved := vectors.float().cpu().numpy().tobytes())})
        queries = np.frombuffer(saved, np.float32).reshape(1, len(prompts), -1)
        self._queries = torch.tensor(queries, dtype=dtype, device=device)

    def find(self, picture: Pixels) -> list[Box]:
        import torch

        # A third of the patches that it was trained with, in the picture's own shape.
        network, shape = self._network, np.array(picture.shape[1::-1])
        patches = np.maximum(1, np.round(shape * (_OWL_PATCHES / shape.prod()) ** 0.5)).astype(int)
        image = Image.fromarray(picture).resize(tuple(patches * network.config.vision_config.patch_size))
        options = {"do_resize": False, "do_center_crop": False, "do_pad": False, "return_tensors": "pt"}
        pixels = self._processor.image_processor(image, **options).pixel_values.to(
            network.device, network.dtype
        )
        with torch.inference_mode():
            grid = network.image_embedder(pixels, interpolate_pos_encoding=True)[0]
            scores = (
                network.class_predictor(grid.flatten(1, 2), self._queries)[0][0]
                .float()
                .sigmoid()
                .cpu()
                .numpy()
            )
            boxes = network.box_predictor(grid.flatten(1, 2), grid, interpolate_pos_encoding=True)[0]
        allowed = np.zeros_like(scores, bool)
        allowed[:, :3], allowed[range(len(scores)), 3 + scores[:, 3:].argmax(1)] = True, True
        allowed[:, 0] = scores[:, 0] > scores[:, 3:].max(1)  # so faint a hand must be the patch's best guess
        least = np.array([_OWL_LEAST.get(name, _OWL_LEAST[None]) for name in self._names])
        places, labels = np.nonzero(allowed & (scores >= least))
        return best_boxes([self._names[n] for n in labels], scores[places, labels], to_corners(boxes)[places])


class _DetrFinder:
    def __init__(self, name: str, device: str) -> None:
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        self._network = load_pretrained(AutoModelForObjectDetection.from_pretrained, name).to(device).eval()
        self._processor = load_pretrained(AutoImageProcessor.from_pretrained, name)
        if self._processor.size.get("shortest_edge"):  # RT-DETR's size is fixed, and DETR's is not
            self._processor.size = {"shortest_edge": _DETR_SHORT_SIDE, "longest_edge": 2 * _DETR_SHORT_SIDE}

    def find(self, picture: Pixels) -> list[Box]:
        import torch

        with torch.inference_mode():
            inputs = self._processor(Image.fromarray(picture), return_tensors="pt").to(self._network.device)
            (found,) = self._processor.post_process_object_detection(self._network(**inputs), _DETR_LEAST)
        names = [self._network.config.id2label[label] for label in found["labels"].tolist()]
        return best_boxes(names, found["scores"].cpu().numpy(), found["boxes"].cpu().numpy())


def to_corners(centres_and_sizes: Any) -> Floats:
    boxes = centres_and_sizes.float().cpu().numpy()
    return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
