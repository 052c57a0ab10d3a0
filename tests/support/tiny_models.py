"""Real architectures, small enough to build in a second."""

import random

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from support.videos import COLOURS
from vidloci.models._ultralytics import import_tamed

_WORDS = ["<pad>", "<unk>", *COLOURS, "the", "screen", "a", "</s>"]  # OWL-ViT pools the highest id
_SMALL = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
_TEXT = _SMALL | {
    "vocab_size": len(_WORDS),
    "max_position_embeddings": 16,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": len(_WORDS) - 1,
}
_VISION = _SMALL | {"image_size": 32, "patch_size": 8}


def tokenizer():
    core = Tokenizer(models.WordLevel({word: number for number, word in enumerate(_WORDS)}, "<unk>"))
    core.normalizer, core.pre_tokenizer = normalizers.Lowercase(), pre_tokenizers.Whitespace()
    core.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", len(_WORDS) - 1)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="<pad>", unk_token="<unk>", eos_token="</s>", model_max_length=16
    )


def colour_siglip(folder):
    """A SigLIP taught to match a colour's name, among any other words, with that colour."""
    torch.manual_seed(0)
    rng, words = random.Random(0), tokenizer()
    model = transformers.SiglipModel(transformers.SiglipConfig(text_config=_TEXT, vision_config=_VISION))
    model.logit_scale.requires_grad_(False).fill_(np.log(12))
    model.logit_bias.requires_grad_(False).fill_(-6)
    optimiser = torch.optim.Adam(model.parameters(), 2e-3)
    pictures = (torch.tensor(list(COLOURS.values())) / 127.5 - 1)[:, :, None, None].expand(-1, -1, 32, 32)

    def filler():
        return rng.choices(["the", "screen", "a", "other"], k=rng.randrange(6))

    for _ in range(250):
        texts = [" ".join([*filler(), name, *filler()]) for name in COLOURS]
        ids = words(texts, padding="max_length", return_tensors="pt").input_ids
        noisy = pictures + 0.03 * torch.randn(len(pictures), 3, 1, 1)
        model(input_ids=ids, pixel_values=noisy, return_loss=True).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
    return _save(folder, model, words, transformers.SiglipImageProcessor(size={"height": 32, "width": 32}))


def random_clip(folder):
    torch.manual_seed(0)
    config = transformers.CLIPConfig(text_config=_TEXT, vision_config=_VISION, projection_dim=16)
    pictures = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    return _save(folder, transformers.CLIPModel(config), tokenizer(), pictures)


def random_owl(folder):
    torch.manual_seed(0)
    config = transformers.OwlViTConfig(text_config=_TEXT, vision_config=_VISION, projection_dim=32)
    model = transformers.OwlViTForObjectDetection(config)
    for head in (model.box_head, model.class_head):  # otherwise boxes and scores saturate
        for weight in head.parameters():
            torch.nn.init.normal_(weight, std=0.02)
    pictures = transformers.OwlViTImageProcessor(size={"height": 32, "width": 32})
    return _save(folder, model, transformers.OwlViTProcessor(pictures, tokenizer()))


def random_yolo_world(folder):
    """Returns the settings that name it."""
    tasks = import_tamed("ultralytics.nn.tasks")
    torch.manual_seed(0)
    text = transformers.CLIPTextModelWithProjection(transformers.CLIPTextConfig(**_TEXT, projection_dim=512))
    _save(folder / "text", text, tokenizer())
    torch.save({"model": tasks.WorldModel("yolov8n-worldv2.yaml", verbose=False)}, folder / "world.pt")
    return [f"detector.model={folder / 'world.pt'}", f"detector.text_model={folder / 'text'}"]


def _save(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return folder


def random_dino(folder):
    torch.manual_seed(0)
    config = transformers.Dinov2Config(
        hidden_size=32, num_hidden_layers=1, num_attention_heads=2, patch_size=4
    )
    return _save(folder, transformers.Dinov2Model(config), transformers.BitImageProcessor())


def random_rt_detr(folder):
    torch.manual_seed(0)
    backbone = transformers.RTDetrResNetConfig(hidden_sizes=[16] * 4, depths=[1] * 4, out_indices=[2, 3, 4])
    small = {"encoder_hidden_dim": 32, "d_model": 32, "decoder_layers": 1, "num_queries": 8, "num_labels": 3}
    config = transformers.RTDetrConfig(
        backbone_config=backbone, encoder_in_channels=[16] * 3, decoder_in_channels=[32] * 3, **small
    )
    model = transformers.RTDetrForObjectDetection(config)
    torch.nn.init.constant_(model.model.decoder.class_embed[-1].bias, 3)  # sure of everything
    return _save(folder, model, transformers.RTDetrImageProcessor(size={"height": 64, "width": 64}))


def random_ultralytics_rt_detr(folder):
    model = import_tamed("ultralytics.nn.tasks").RTDETRDetectionModel("rtdetr-l.yaml", nc=3, verbose=False)
    torch.nn.init.constant_(model.model[-1].dec_score_head[-1].bias, 3)
    torch.save({"model": model}, folder / "rtdetr.pt")
    return folder / "rtdetr.pt"


def random_blip2(folder):
    torch.manual_seed(0)
    processor = transformers.Blip2Processor(
        transformers.BlipImageProcessor(size=32), tokenizer(), num_query_tokens=2
    )
    language = {"model_type": "opt", "ffn_dim": 32, "word_embed_proj_dim": 32, "max_position_embeddings": 128}
    config = transformers.Blip2Config(
        vision_config=_VISION,
        qformer_config=_SMALL,
        text_config=_TEXT | language | {"vocab_size": len(processor.tokenizer)},
        num_query_tokens=2,
        image_token_index=processor.tokenizer.convert_tokens_to_ids("<image>"),
    )
    return _save(folder, transformers.Blip2ForConditionalGeneration(config), processor)


def random_language_model(folder):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(**_TEXT | {"max_position_embeddings": 64})
    return _save(folder, transformers.LlamaForCausalLM(config), tokenizer())


_CHAT = (
    "{{ bos_token }}{% if messages[0].content is string %}{{ messages[0].content }}{% else %}"
    "{% for part in messages[0].content %}{{ part.text if part.type == 'text' else 'PICTURE' }}"
    "{% endfor %}{% endif %}\n{% if enable_thinking is not false %}Hmm.{% endif %}"
)


def _chat_tokenizer(**named):
    """A token for each byte. Like Gemma's, it adds the first token that its template also writes."""
    alphabet = ["<pad>", "<bos>", "<eos>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    core = Tokenizer(models.BPE({piece: number for number, piece in enumerate(alphabet)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.post_processor = processors.TemplateProcessing("<bos> $A", special_tokens=[("<bos>", 1)])
    core.decoder = decoders.ByteLevel()
    special = {"pad_token": "<pad>", "bos_token": "<bos>", "eos_token": "<eos>"}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, extra_special_tokens=named, **special)


def _chat_language(words):
    torch.manual_seed(0)
    sizes = {"vocab_size": len(words), "max_position_embeddings": 512, "num_key_value_heads": 2}
    # Large weights, so that the replies differ from prompt to prompt.
    return (
        _SMALL | sizes | {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "initializer_range": 0.3}
    )


def random_chat_model(folder, template_ending=""):
    words = _chat_tokenizer()
    words.chat_template = _CHAT + template_ending
    return _save(
        folder, transformers.Qwen3ForCausalLM(transformers.Qwen3Config(**_chat_language(words))), words
    )


def random_gemma3(folder):
    """Each picture is 4 tokens, between 6 others."""
    words = _chat_tokenizer(boi_token="<boi>", eoi_token="<eoi>", image_token="<image>")
    config = transformers.Gemma3Config(
        text_config=_chat_language(words) | {"head_dim": 16, "sliding_window": 16},
        vision_config=_VISION,
        mm_tokens_per_image=4,
        boi_token_index=words.boi_token_id,
        eoi_token_index=words.eoi_token_id,
        image_token_index=words.image_token_id,
    )
    model = transformers.Gemma3ForConditionalGeneration(config)
    torch.nn.init.normal_(model.model.multi_modal_projector.mm_input_projection_weight)
    pictures = transformers.Gemma3ImageProcessor(size={"height": 32, "width": 32})
    return _save(
        folder, model, transformers.Gemma3Processor(pictures, words, _CHAT.replace("PICTURE", "<boi>"), 4)
    )


def random_llava_onevision(folder):
    """A picture that is not cut into tiles is 17 tokens."""
    words = _chat_tokenizer(image_token="<image>", video_token="<video>")
    tilings = [[32, 32], [64, 64]]
    config = transformers.LlavaOnevisionConfig(
        text_config=_chat_language(words) | {"model_type": "qwen2"},
        vision_config=_VISION | {"model_type": "siglip_vision_model"},
        image_token_index=words.image_token_id,
        video_token_index=words.video_token_id,
        image_grid_pinpoints=tilings,
    )
    processor = transformers.LlavaOnevisionProcessor(
        transformers.LlavaOnevisionImageProcessor(
            size={"height": 32, "width": 32}, image_grid_pinpoints=tilings
        ),
        words,
        transformers.LlavaOnevisionVideoProcessor(),
        num_image_tokens=16,
        vision_feature_select_strategy="full",
        chat_template=_CHAT.replace("PICTURE", "<image>"),
    )
    return _save(folder, transformers.LlavaOnevisionForConditionalGeneration(config), processor)


def random_smolvlm(folder):
    words = _chat_tokenizer(
        image_token="<image>", fake_image_token="<around>", global_image_token="<global-img>"
    )
    config = transformers.SmolVLMConfig(
        text_config=_chat_language(words) | {"model_type": "llama"},
        vision_config=_VISION,
        scale_factor=2,
        image_token_id=words.image_token_id,
        pad_token_id=0,
    )
    processor = transformers.SmolVLMProcessor(
        transformers.SmolVLMImageProcessor(),
        words,
        transformers.SmolVLMVideoProcessor(),
        chat_template=_CHAT.replace("PICTURE", "<image>"),
    )
    return _save(folder, transformers.SmolVLMForConditionalGeneration(config), processor)


_QWEN_CHAT = """\
{%- for tool in tools or [] %}{{ tool.function.name }} {% endfor %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{% for part in message.content %}
{{- part.text if part.type == "text" else "<|vision_start|><|image_pad|><|vision_end|>" }}{% endfor %}
{%- for call in message.tool_calls or [] %}{{ call.function.arguments | items | list }}{% endfor %}<|im_end|>
{% endfor %}<|im_start|>assistant
<think>

</think>

"""


def qwen_that_says(folder, reply):
    """Qwen3.5's architecture, with weights that make it end every prompt with `reply`, and then stop."""
    named = {
        "image_token": "<|image_pad|>",
        "video_token": "<|video_pad|>",
        "vision_start_token": "<|vision_start|>",
        "vision_end_token": "<|vision_end|>",
    }
    words = _chat_tokenizer(**named)
    words.add_special_tokens({"eos_token": "<|im_end|>"})
    words.add_tokens([reply])
    said, end = words.convert_tokens_to_ids([reply, "<|im_end|>"])
    rotary = {
        "rope_type": "default",
        "rope_theta": 1e4,
        "mrope_section": [1, 1, 0],
        "partial_rotary_factor": 0.25,
    }
    language = _chat_language(words) | {"max_position_embeddings": 32768, "head_dim": 16}
    linear = {f"linear_{name}": 8 for name in ("key_head_dim", "value_head_dim")}
    linear |= {"linear_num_key_heads": 1, "linear_num_value_heads": 1}
    layers = {"num_hidden_layers": 2, "layer_types": ["linear_attention", "full_attention"]}
    width = language["hidden_size"]
    config = transformers.Qwen3_5Config(
        text_config=language | linear | layers | {"rope_parameters": rotary},
        vision_config={
            "depth": 1,
            "hidden_size": 16,
            "intermediate_size": 16,
            "num_heads": 2,
            "out_hidden_size": width,
        },
        tie_word_embeddings=False,
        **{f"{name}_id": words.convert_tokens_to_ids(token) for name, token in named.items()},
    )
    model = transformers.Qwen3_5ForConditionalGeneration(config).requires_grad_(False)
    # The layers add nothing, so each token decides the next.
    for name, weight in model.model.language_model.layers.named_parameters():
        if name.endswith(("o_proj.weight", "out_proj.weight", "down_proj.weight")):
            weight.zero_()
    one, other = torch.eye(width)[:2]
    model.get_input_embeddings().weight[:] = one
    model.get_input_embeddings().weight[said] = other
    model.lm_head.weight.zero_()
    model.lm_head.weight[said], model.lm_head.weight[end] = 10 * one, 10 * other
    sizes = {"patch_size": 16, "size": {"shortest_edge": 1024, "longest_edge": 16384}}
    processor = transformers.Qwen3VLProcessor(
        transformers.Qwen2VLImageProcessor(**sizes), words, transformers.Qwen3VLVideoProcessor(), _QWEN_CHAT
    )
    return _save(folder, model, processor)
