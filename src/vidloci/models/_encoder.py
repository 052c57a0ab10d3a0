"""Embeddings: of pictures and texts in one space, on the fastest back end at hand, and of places."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, Protocol

import numpy as np
from PIL import Image

from vidloci.core import (
    EncoderConfig,
    Floats,
    Indices,
    Pixels,
    Store,
    VidlociError,
    digest,
    has_fast_int8,
    pick_device,
    pick_precision,
    track,
)
from vidloci.models._encoder_inputs import EncoderInputs, Tower
from vidloci.models._loading import device_lock, load_network, load_pretrained, model_identity
from vidloci.models._shipped_texts import shipped_vectors

_REMEMBERED_QUERIES = 4096
_DINO_PATCHES = 12  # along each side
_TEXT_RECIPE = 3  # raise it when a change here changes the texts' vectors


class Runner(Protocol):
    name: str
    inputs: EncoderInputs

    def tokenize(self, text: str) -> Indices:
        """Token ids, cut or padded to the length that the text tower takes."""

    def run(self, tower: Tower, items: Iterable[np.ndarray]) -> Iterator[Floats]:
        """Return one raw vector for each prepared picture or row of token ids, in order."""


class Encoder:
    """A SigLIP or a CLIP. Vectors have unit length. Nothing is loaded until it is needed."""

    def __init__(self, config: EncoderConfig, device: str) -> None:
        self._config = config
        self._device = device
        self.model = model_identity(config.model)
        self.embed_query = lru_cache(_REMEMBERED_QUERIES)(lambda text: next(self.embed_texts([text])))

    @property
    def identity(self) -> str:
        """Differs whenever the pictures' vectors would."""
        return digest(self.model, self._runner.name)

    @property
    def inputs(self) -> EncoderInputs:
        return self._runner.inputs

    def embed_pictures(self, pictures: Iterable[Pixels]) -> Iterator[Floats]:
        return map(_unit, self._runner.run("vision", map(self.inputs.picture, pictures)))

    def embed_grids(self, grids: Iterable[Sequence[Pixels]]) -> Iterator[Floats]:
        """Embed up to four pictures in each pass, and give a rough vector for each picture."""
        counts: deque[int] = deque()

        def tiled(pictures: Sequence[Pixels]) -> np.ndarray:
            counts.append(len(pictures))
            return self.inputs.grid(pictures)

        for cells in self._runner.run("grid", map(tiled, grids)):
            yield from _unit(cells[: counts.popleft()])

    def embed_texts(self, texts: Sequence[str]) -> Iterator[Floats]:
        # SigLIP 2 was trained on lower case, and its tokenizer does not see to that as the others do.
        lowered = (text.lower() for text in texts)
        return map(_unit, self._runner.run("text", map(self._runner.tokenize, lowered)))

    def embed_vocabulary(self, texts: Sequence[str]) -> Floats:
        """Texts x width, for texts that recur from run to run. Any that is not shipped is cached."""
        vectors = shipped_vectors(self.model)
        if others := [text for text in dict.fromkeys(texts) if text not in vectors]:
            vectors = vectors | self._cached_vectors(others)
        return np.stack([vectors[text] for text in texts])

    def _cached_vectors(self, texts: Sequence[str]) -> dict[str, Floats]:
        store = Store("models", digest("texts", self.identity, _TEXT_RECIPE), f"texts, {self.model}")
        known = store.get_many(list(map(digest, texts)))
        if missing := [text for text in texts if digest(text) not in known]:
            vectors = list(track(self.embed_texts(missing), "Embedding words, once", len(missing)))
            fresh = {digest(text): vector.tobytes() for text, vector in zip(missing, vectors, strict=True)}
            store.put(fresh)
            known |= fresh
        return {text: np.frombuffer(known[digest(text)], np.float32) for text in texts}

    @cached_property
    def _runner(self) -> Runner:
        model = self._config.model
        backend = self._config.backend
        precision = self._config.precision
        device = "cpu" if backend == "openvino" else pick_device(self._device)
        if backend == "openvino" or (backend == "auto" and device == "cpu"):
            from vidloci.models._encoder_openvino import open_converted

            best = "int8" if has_fast_int8() else "float32"
            if runner := open_converted(model, best if precision == "auto" else precision):
                return runner
            precision = "auto"
        if precision == "int8":
            raise VidlociError("encoder.precision=int8 needs encoder.backend=openvino")
        from vidloci.models._encoder_torch import TorchRunner

        return TorchRunner(model, device, pick_precision(device) if precision == "auto" else precision)


class PlaceEncoder:
    """What a place looks like: DINOv2 by default, or the vision half of a CLIP or a SigLIP.

    It runs in float32, so that a video's zones are the same on any processor.
    """

    def __init__(self, name: str, device: str) -> None:
        self._name = name
        self._device = device
        self.model = model_identity(name)
        self.identity = (self.model, _DINO_PATCHES, "float32")

    def embed(self, pictures: Sequence[Pixels]) -> Floats:
        """Unit vectors. Pictures are stretched, not cropped, since their edges show most of the place."""
        import torch

        network, processor = self._loaded
        config = network.config
        is_dino = config.model_type.startswith("dinov2")
        side = _DINO_PATCHES * config.patch_size if is_dino else config.vision_config.image_size
        images = [Image.fromarray(each).resize((side, side), Image.Resampling.BICUBIC) for each in pictures]
        pixels = processor(images, do_resize=False, do_center_crop=False, return_tensors="pt").pixel_values
        with device_lock(network.device), torch.inference_mode():
            pixels = pixels.to(network.device)
            if is_dino:
                vectors = _surroundings(network(pixels).last_hidden_state.cpu().numpy())
            else:
                vectors = network.get_image_features(pixels).pooler_output.cpu().numpy()
        return np.stack(list(map(_unit, vectors)))

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoImageProcessor, AutoModel

        network = load_network(AutoModel, self._name, self._device)
        if not network.config.model_type.startswith(("dinov2", "clip", "siglip")):
            raise VidlociError(f"palace.place_model={self._name}: not a DINOv2, a CLIP or a SigLIP")
        return network, load_pretrained(AutoImageProcessor.from_pretrained, self._name)


def _surroundings(tokens: Floats) -> Floats:
    """Return the mean of the patches along the top and the sides.

    The rest is mostly hands and what they hold.
    """
    quarter = _DINO_PATCHES // 4
    border = np.zeros((_DINO_PATCHES, _DINO_PATCHES), bool)
    border[:quarter] = border[:-quarter, :quarter] = border[:-quarter, -quarter:] = True
    return tokens[:, -border.size :][:, border.ravel()].mean(1)


def _unit(vector: Floats) -> Floats:
    return (vector / np.linalg.norm(vector, axis=-1, keepdims=True)).astype(np.float32)
