"""OWL-ViT, OWLv2, DETR and RT-DETR, through transformers.

All run in float32. Their scores meet fixed thresholds, and in bfloat16 OWL-ViT's fall by almost half.
"""

import threading
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from PIL import Image
from torch.nn import functional
from transformers import (
    AutoConfig,
    AutoImageProcessor,
    AutoModelForObjectDetection,
    AutoModelForZeroShotObjectDetection,
    AutoProcessor,
)

from vidloci.core import Pixels, Store, VidlociError, digest
from vidloci.models._detector import FACE, HAND, PERSON, Box, Detections, ObjectFinder, best_boxes, to_corners
from vidloci.models._loading import device_lock, load_network, load_pretrained, model_identity

_OWL_TYPES = ("owlvit", "owlv2")
_OWL_LEAST = 0.1
_OWL_LEAST_HAND = 0.012  # it is far less sure of hands than of things, even when it is right
_OWL_PATCHES = 200  # a third of those that it was trained with
_REMEMBERED_PROMPTS = 4096
_DETR_LEAST = 0.5
_DETR_SHORT_SIDE = 416


class OwlDetector:
    adapter_targets = r".*vision_model.*\.(q|v)_proj"
    threshold = _OWL_LEAST  # its confidences run far below YOLO's, so the paper's 0.6 would hardly ever fire

    def __init__(self, name: str, device: str) -> None:
        self.network = load_network(AutoModelForZeroShotObjectDetection, name, device)
        if self.network.config.model_type not in _OWL_TYPES:
            raise VidlociError(f"detector.model={name}: not an OWL-ViT or OWLv2 model")
        self._processor = load_pretrained(AutoProcessor.from_pretrained, name)
        self._tokenizing = threading.Lock()  # a call to a tokenizer changes its settings
        self._embed_prompt = lru_cache(_REMEMBERED_PROMPTS)(self._embedded)

    def detect(self, picture: Pixels, names: Sequence[str]) -> Detections:
        return self.match(self.embed_boxes(picture), names)

    def embed_boxes(self, picture: Pixels) -> torch.Tensor:
        """Return a row for each box: its centre, its size, its logits' shift and scale, and its vector."""
        network = self.network
        # Stretch to a square ourselves: OWLv2 would pad, and place its boxes in the padded picture.
        side = network.config.vision_config.image_size
        image = Image.fromarray(picture).resize((side, side), Image.Resampling.BICUBIC)
        pixels = self._processor(images=image, return_tensors="pt").pixel_values
        with device_lock(network.device):
            grid = network.image_embedder(pixels.to(network.device))[0]
            patches = grid.flatten(1, 2)
            head = network.class_head
            columns = [
                network.box_predictor(patches, grid),
                head.logit_shift(patches),
                head.elu(head.logit_scale(patches)) + 1,
                functional.normalize(head.dense0(patches), dim=-1),
            ]
            return torch.cat(columns, dim=-1)[0].cpu()

    def match(self, boxes: torch.Tensor, names: Sequence[str]) -> Detections:
        texts = torch.stack(list(map(self._embed_prompt, _prompts(names))))
        vectors = boxes[:, 6:]
        logits = (vectors @ texts.T + boxes[:, 4:5]) * boxes[:, 5:6]
        # The features are the terms of each box's similarity to the name that it matches best.
        return Detections(
            boxes[:, :2], boxes[:, 2:4], logits, lambda: vectors * texts[logits.argmax(1)] * texts.shape[1]
        )

    def _embedded(self, prompt: str) -> torch.Tensor:
        with self._tokenizing:
            tokens = self._processor(text=[prompt], truncation=True, return_tensors="pt")
        backbone = getattr(self.network, self.network.config.model_type)
        with device_lock(backbone.device), torch.no_grad():
            vectors = backbone.get_text_features(**tokens.to(backbone.device)).pooler_output
            return functional.normalize(vectors[0].cpu(), dim=-1)


def open_finder(name: str, vocabulary: Sequence[str], device: str) -> ObjectFinder:
    """Open the detector that the model's type calls for.

    Only OWL-ViT uses the vocabulary, and only it knows hands.
    """
    kind = load_pretrained(AutoConfig.from_pretrained, name).model_type
    if kind in _OWL_TYPES:
        return _OwlFinder(name, vocabulary, device)
    if "detr" in kind:
        return _DetrFinder(name, device)
    raise VidlociError(f"palace.detector={name}: a {kind}, not an OWL-ViT, a DETR or an RT-DETR")


class _OwlFinder:
    def __init__(self, name: str, vocabulary: Sequence[str], device: str) -> None:
        self._network = load_network(AutoModelForZeroShotObjectDetection, name, device)
        self._processor = load_pretrained(AutoProcessor.from_pretrained, name)
        self._names = [HAND, PERSON, FACE, *vocabulary]
        self._least = np.array([_OWL_LEAST_HAND if each == HAND else _OWL_LEAST for each in self._names])
        self._queries = self._embed(name, ["a hand holding something", *_prompts(self._names[1:])])

    def find(self, picture: Pixels) -> list[Box]:
        network = self._network
        shape = np.array(picture.shape[1::-1])
        patches = np.maximum(1, np.round(shape * (_OWL_PATCHES / shape.prod()) ** 0.5)).astype(int)
        image = Image.fromarray(picture).resize(tuple(patches * network.config.vision_config.patch_size))
        options = {"do_resize": False, "do_center_crop": False, "do_pad": False, "return_tensors": "pt"}
        pixels = self._processor.image_processor(image, **options).pixel_values
        with device_lock(network.device), torch.inference_mode():
            grid = network.image_embedder(pixels.to(network.device), interpolate_pos_encoding=True)[0]
            features = grid.flatten(1, 2)
            logits = network.class_predictor(features, self._queries.to(network.device))[0][0].cpu()
            boxes = network.box_predictor(features, grid, interpolate_pos_encoding=True)[0].cpu()
        scores = logits.sigmoid().numpy()
        things = scores[:, 3:]
        allowed = np.ones_like(scores, bool)
        allowed[:, 3:] = np.arange(things.shape[1]) == things.argmax(1, keepdims=True)
        allowed[:, 0] = scores[:, 0] > things.max(1)  # so faint a hand must be the patch's best guess
        places, labels = np.nonzero(allowed & (scores >= self._least))
        names = [self._names[label] for label in labels]
        return best_boxes(names, scores[places, labels], to_corners(boxes.numpy())[places])

    def _embed(self, name: str, prompts: list[str]) -> torch.Tensor:
        """Hundreds of words take seconds, so they are cached."""
        store = Store("models", digest("words", model_identity(name)), f"words, {name}")
        saved = store.get(digest(prompts))
        if saved is None:
            tokens = self._processor.tokenizer(prompts, padding=True, truncation=True, return_tensors="pt")
            backbone = getattr(self._network, self._network.config.model_type)
            with device_lock(backbone.device), torch.inference_mode():
                vectors = backbone.get_text_features(**tokens.to(backbone.device)).pooler_output.cpu()
            saved = vectors.numpy().tobytes()
            store.put({digest(prompts): saved})
        return torch.tensor(np.frombuffer(saved, np.float32).reshape(1, len(prompts), -1))


class _DetrFinder:
    def __init__(self, name: str, device: str) -> None:
        self._network = load_network(AutoModelForObjectDetection, name, device)
        self._processor = load_pretrained(AutoImageProcessor.from_pretrained, name)
        if self._processor.size.get("shortest_edge"):  # RT-DETR's size is fixed, and DETR's is not
            self._processor.size = {"shortest_edge": _DETR_SHORT_SIDE, "longest_edge": 2 * _DETR_SHORT_SIDE}

    def find(self, picture: Pixels) -> list[Box]:
        inputs = self._processor(Image.fromarray(picture), return_tensors="pt")
        with device_lock(self._network.device), torch.inference_mode():
            output = self._network(**inputs.to(self._network.device))
            (found,) = self._processor.post_process_object_detection(output, _DETR_LEAST)
            names = [self._network.config.id2label[label] for label in found["labels"].tolist()]
            return best_boxes(names, found["scores"].cpu().numpy(), found["boxes"].cpu().numpy())


def _prompts(names: Sequence[str]) -> list[str]:
    return [f"a photo of a {name}" for name in names]  # a bare noun scores several times lower
