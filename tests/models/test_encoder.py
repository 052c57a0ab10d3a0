import numpy as np
import pytest
import torch
import transformers
from support.tiny_models import random_clip
from support.videos import COLOURS

from vidloci import VidlociError
from vidloci.core import EncoderConfig
from vidloci.models import Encoder, _encoder_openvino, _token_merging, photograph

PICTURES = [np.asarray(photograph(name)) for name in ("cat", "rocket")]
SWATCHES = [np.full((20, 30, 3), colour, np.uint8) for colour in COLOURS.values()]


def encoder(model, backend="torch", precision="float32"):
    return Encoder(EncoderConfig(str(model), backend, precision), "cpu")


def embed(model, pictures, **options):
    return np.stack(list(model.embed_pictures(pictures, **options)))


@pytest.mark.parametrize("kind", ["siglip", "clip"])
def test_vectors_match_the_librarys_own_pipeline(colour_siglip, tmp_path, kind):
    folder = colour_siglip if kind == "siglip" else random_clip(tmp_path)
    pixels = transformers.AutoImageProcessor.from_pretrained(folder)(
        PICTURES, return_tensors="pt"
    ).pixel_values
    ids = transformers.AutoTokenizer.from_pretrained(folder)(
        ["a red"], padding="max_length", return_tensors="pt"
    )
    with torch.no_grad():
        expected = transformers.AutoModel.from_pretrained(folder)(
            input_ids=ids.input_ids, pixel_values=pixels
        )
    ours = encoder(folder)
    assert (embed(ours, PICTURES) * expected.image_embeds.numpy()).sum(1).min() > 0.998
    assert ours.embed_query("a red") == pytest.approx(expected.text_embeds[0].numpy(), abs=1e-5)


def test_merging_identical_patches_loses_nothing():
    torch.manual_seed(0)
    config = transformers.SiglipVisionConfig(
        hidden_size=32, num_hidden_layers=12, num_attention_heads=2, image_size=128
    )
    vision = transformers.SiglipVisionModel(config).eval()
    torch.nn.init.zeros_(vision.embeddings.position_embedding.weight)
    pixels = torch.full((1, 3, 128, 128), -0.5)
    pixels[:, 0, :16] = 1  # one row of patches differs, so the merged tokens must be weighted by size
    tower = _token_merging.MergingTower(vision)
    assert tower.counts[-1] < tower.counts[0] / 4
    with torch.no_grad():
        assert tower(pixels).numpy() == pytest.approx(vision(pixels).pooler_output.numpy(), abs=1e-3)


def test_openvino_in_eight_bits_agrees_with_torch_and_converts_once(colour_siglip, empty_cache, monkeypatch):
    fast = encoder(colour_siglip, "openvino", "int8")
    assert (embed(fast, SWATCHES) * embed(encoder(colour_siglip), SWATCHES)).sum(1).min() > 0.98
    assert fast.identity != encoder(colour_siglip).identity
    monkeypatch.delattr(_encoder_openvino, "_convert")
    assert encoder(colour_siglip, "openvino", "int8").identity == fast.identity


def test_a_fast_encoder_that_computes_noise_is_dropped(colour_siglip, empty_cache, monkeypatch, caplog):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(_encoder_openvino, "_save", lambda *_: None)
    monkeypatch.setattr(
        _encoder_openvino.OpenVinoRunner, "run", lambda *a: (rng.normal(size=32) for _ in a[2])
    )
    vectors = embed(encoder(colour_siglip, "openvino"), SWATCHES)
    assert (vectors * embed(encoder(colour_siglip), SWATCHES)).sum(1).min() > 0.99
    assert "using torch" in caplog.text


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(VidlociError, match="cannot load the model"):
        encoder(tmp_path).embed_query("red")
