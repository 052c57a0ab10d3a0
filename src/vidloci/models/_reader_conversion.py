"""Convert a SmolVLM to OpenVINO: its vision tower as the encoder's is, and its Llama with 8-bit weights."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import openvino
import openvino.opset13 as ops
import torch

from vidloci.core import ReaderConfig, VidlociError, log
from vidloci.models._conversion import Cosines, mean_cosine
from vidloci.models._encoder_inputs import EncoderInputs
from vidloci.models._encoder_torch import quantize
from vidloci.models._loading import photograph
from vidloci.models._openvino import save_compiled, save_exported
from vidloci.models._reader_families import SmolVlmReader, open_local_reader
from vidloci.models._reader_openvino import (
    LAYOUT,
    TABLE,
    TOKENIZER,
    OpenVinoReader,
    PromptLayout,
    options_for,
)

_CALIBRATION_PHOTOGRAPHS = ["astronaut", "coffee"]
_CHECK_PHOTOGRAPH = "cat"
_CHECK_QUESTION = "What colour are its eyes?"


def convert_reader(config: ReaderConfig, in_eight_bits: bool, folder: Path) -> Cosines:
    """Write the two towers, and compare a picture's features and the next token's logits with torch's."""
    reference = open_local_reader(replace(config, precision="float32"), "cpu")
    if not isinstance(reference, SmolVlmReader):
        raise VidlociError(f"reader.precision=int8 is for SmolVLM, and {config.model} is not one")
    log.info("Converting %s for this processor, once; it takes about a minute", config.model)
    model, processor = reference.parts
    layout = _layout(reference)
    picture = np.asarray(photograph(_CHECK_PHOTOGRAPH))
    example = torch.from_numpy(layout.pictures.picture(picture))[None]
    language = model.model.text_model
    folder.mkdir()
    (folder / LAYOUT).write_text(json.dumps(asdict(layout)))
    processor.tokenizer.backend_tokenizer.save(str(folder / TOKENIZER))
    np.save(folder / TABLE, language.embed_tokens.weight.half().numpy())
    save_compiled(_language_graph(language, model.lm_head), folder / "language.bin", options_for("language"))

    vision = _Vision(model.model, example)
    features = vision(example).numpy()
    if in_eight_bits:
        samples = [layout.pictures.picture(np.asarray(photograph(name))) for name in _CALIBRATION_PHOTOGRAPHS]
        quantize(vision, torch.from_numpy(np.stack(samples)))
    save_exported(torch.export.export(vision, (example,)), folder / "vision.bin", options_for("vision"))

    converted = OpenVinoReader(config, folder)
    embedded = converted.embed([picture, _CHECK_QUESTION], "")
    logits = model(inputs_embeds=torch.from_numpy(embedded)[None], logits_to_keep=1).logits[0].numpy()
    return {
        "vision": mean_cosine(converted.features(picture), features),
        "language": mean_cosine(converted.next_logits(embedded)[None], logits),
    }


def _layout(reference: SmolVlmReader) -> PromptLayout:
    model, processor = reference.parts
    pictures = processor.image_processor
    side = reference.picture_side
    around = processor.fake_image_token
    places = processor.image_token * processor.image_seq_len
    before_text, ending = reference.chat_text(["\0"], "").split("\0")
    blank = np.zeros((side, side, 3), np.uint8)
    return PromptLayout(
        pictures=EncoderInputs(side, False, list(pictures.image_mean), list(pictures.image_std), False, 0, 0),
        before_text=before_text,
        before_picture=reference.chat_text([blank], "").partition(processor.image_token)[0],
        picture=f"{around}{processor.global_image_token}{places}{around}",
        ending=ending,
        picture_id=model.config.image_token_id,
        end_ids=np.atleast_1d(model.generation_config.eos_token_id).tolist(),
        most_tokens=model.config.text_config.max_position_embeddings,
        inv_freq=model.model.text_model.rotary_emb.inv_freq.tolist(),
    )


class _Vision(torch.nn.Module):
    """For one whole picture of one size, so that the patches' positions are constants."""

    def __init__(self, model: Any, example: torch.Tensor) -> None:
        super().__init__()
        tower = model.vision_model
        self.patches = tower.embeddings.patch_embedding
        self.encoder = tower.encoder
        self.norm = tower.post_layernorm
        self.connector = model.connector
        patches = self.patches(example)
        placed = tower.embeddings(example, torch.ones_like(patches[:, 0], dtype=torch.bool))
        self.register_buffer("positions", placed - patches.flatten(2).transpose(1, 2))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        tokens = self.patches(pixels).flatten(2).transpose(1, 2) + self.positions
        for layer in self.encoder.layers:
            tokens = layer(tokens, None)
        return self.connector(self.norm(tokens))[0]


def _language_graph(language: Any, head: torch.nn.Linear) -> openvino.Model:
    """Llama, written in OpenVINO's operations, since exporting it from torch takes minutes.

    It takes new tokens' embeddings and positions, a mask, and each layer's earlier keys and values.
    It gives the last token's logits, and the keys and values with the new ones added.
    """
    config = language.config
    shared_heads = config.num_key_value_heads
    group = config.num_attention_heads // shared_heads
    width = language.layers[0].self_attn.head_dim
    embedded = ops.parameter([-1, config.hidden_size], np.float32)
    rotations = ops.parameter([2, -1, width], np.float32)
    mask = ops.parameter([-1, -1], np.float32)
    earlier = [
        ops.parameter([1, shared_heads, -1, width], np.float32) for _ in range(2 * len(language.layers))
    ]
    cosines, sines = ops.split(rotations, 0, 2).outputs()
    # The heads that share their keys are stacked as further rows, so the keys need not be repeated.
    stacked_mask = ops.tile(mask, [1, 1, group, 1])

    def heads(tokens: Any, count: int) -> Any:
        return ops.transpose(ops.reshape(tokens, [1, -1, count, width], False), [0, 2, 1, 3])

    def apply_rope(vectors: Any) -> Any:
        first, second = ops.split(vectors, 3, 2).outputs()
        across = ops.concat([ops.negative(second), first], 3)
        return ops.multiply(vectors, cosines) + ops.multiply(across, sines)

    tokens = embedded
    kept = []
    for layer, keys, values in zip(language.layers, earlier[::2], earlier[1::2], strict=True):
        attention = layer.self_attn
        normed = _normed(tokens, layer.input_layernorm)
        queries = apply_rope(heads(_linear(normed, attention.q_proj), shared_heads * group))
        keys = ops.concat([keys, apply_rope(heads(_linear(normed, attention.k_proj), shared_heads))], 2)
        values = ops.concat([values, heads(_linear(normed, attention.v_proj), shared_heads)], 2)
        kept += [keys, values]
        queries = ops.reshape(queries, [1, shared_heads, -1, width], False)
        mixed = ops.scaled_dot_product_attention(queries, keys, values, stacked_mask)
        mixed = ops.transpose(ops.reshape(mixed, [shared_heads * group, -1, width], False), [1, 0, 2])
        tokens = tokens + _linear(
            ops.reshape(mixed, [0, shared_heads * group * width], True), attention.o_proj
        )
        normed = _normed(tokens, layer.post_attention_layernorm)
        gated = ops.swish(_linear(normed, layer.mlp.gate_proj)) * _linear(normed, layer.mlp.up_proj)
        tokens = tokens + _linear(gated, layer.mlp.down_proj)
    logits = _linear(_normed(ops.gather(tokens, [-1], 0), language.norm), head)
    return openvino.Model([logits, *kept], [embedded, rotations, mask, *earlier])


def _normed(tokens: Any, norm: Any) -> Any:
    mean_square = ops.reduce_mean(ops.power(tokens, np.float32(2)), [-1], True)
    scale = ops.power(ops.sqrt(ops.add(mean_square, np.float32(norm.variance_epsilon))), np.float32(-1))
    return ops.multiply(tokens * scale, norm.weight.numpy())


def _linear(tokens: Any, linear: torch.nn.Linear) -> Any:
    """Writing a token reads every weight once, so a quarter of the bytes is much of a quarter of the time."""
    weight = linear.weight.numpy()
    least = np.minimum(weight.min(1, keepdims=True), 0)
    step = np.maximum(weight.max(1, keepdims=True) - least, 1e-12) / 255
    zero = np.round(-least / step)
    codes = np.clip(np.round(weight / step) + zero, 0, 255)
    codes, zero = (ops.convert(ops.constant(each.astype(np.uint8)), np.float32) for each in (codes, zero))
    return ops.matmul(tokens, ops.multiply(codes - zero, step), False, True)
