import gc
import multiprocessing
import shutil
import weakref

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from huggingface_hub import hf_hub_download
from support.tiny_models import random_clip
from support.videos import COLOURS

from vidloci import VidlociError
from vidloci.core import EncoderConfig
from vidloci.models import Encoder, _conversion, _encoder_openvino, photograph
from vidloci.models._encoder_inputs import load_tokenizer, save_tokenizer
from vidloci.models._encoder_torch import GridTower

PICTURES = [np.asarray(photograph(name)) for name in ("cat", "rocket")]
SWATCHES = [np.full((20, 30, 3), colour, np.uint8) for colour in COLOURS.values()]


def encoder(model, backend="torch", precision="float32"):
    return Encoder(EncoderConfig(str(model), backend, precision), "cpu")


def embed(model, pictures):
    return np.stack(list(model.embed_pictures(pictures)))


def embed_tiled(model, pictures):
    return np.stack(list(model.embed_grids([pictures[:4], pictures[4:]])))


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


def test_each_cell_is_pooled_from_its_own_picture(colour_siglip):
    """With no layers and no positions, nothing passes between cells, so each is embedded as if alone."""
    torch.manual_seed(0)
    config = transformers.SiglipVisionConfig(
        hidden_size=32, num_hidden_layers=0, num_attention_heads=2, image_size=32, patch_size=8
    )
    vision = transformers.SiglipVisionModel(config).eval()
    torch.nn.init.zeros_(vision.embeddings.position_embedding.weight)
    inputs = encoder(colour_siglip).inputs
    with torch.no_grad():
        cells = GridTower(vision)(torch.from_numpy(inputs.grid(SWATCHES[:4]))[None])[0]
        alone = vision(torch.from_numpy(np.stack(list(map(inputs.picture, SWATCHES[:4]))))).pooler_output
    assert torch.pdist(alone).min() > 0.01
    assert cells.numpy() == pytest.approx(alone.numpy(), abs=1e-4)


@pytest.fixture(scope="module")
def converted(colour_siglip, tmp_path_factory):
    """A cache that holds the colour model in eight bits."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VIDLOCI_CACHE", str(cache := tmp_path_factory.mktemp("converted")))
        encoder(colour_siglip, "openvino", "int8").embed_query("red")
    return cache


@pytest.fixture
def conversion(converted, empty_cache):
    """The conversion's folder, in a copy of that cache."""
    shutil.copytree(converted, empty_cache)
    return next(empty_cache.rglob("verdict.json")).parent


def test_openvino_in_eight_bits_agrees_with_torch_and_converts_once(colour_siglip, conversion, monkeypatch):
    monkeypatch.setattr(_encoder_openvino, "_convert", lambda *_: pytest.fail("converted again"))
    fast = encoder(colour_siglip, "openvino", "int8")
    exact = encoder(colour_siglip)
    assert (embed(fast, SWATCHES) * embed(exact, SWATCHES)).sum(1).min() > 0.98
    assert min(fast.embed_query(colour) @ exact.embed_query(colour) for colour in COLOURS) > 0.98
    assert (embed_tiled(fast, SWATCHES) * embed_tiled(exact, SWATCHES)).sum(1).min() > 0.98
    assert fast.identity != exact.identity
    monkeypatch.delattr(_conversion, "file_hash")  # the copy's new dates have been recorded
    assert encoder(colour_siglip, "openvino", "int8").identity == fast.identity


def test_a_forked_worker_leaves_its_parents_models_alone():
    """Destroying an OpenVINO model there never returns."""
    model = type("Model", (), {})()
    model.cycle = model
    alive = weakref.ref(model)

    def work():
        nonlocal model
        del model
        gc.collect()
        assert alive()

    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join()
    assert worker.exitcode == 0


def test_a_clip_in_openvino_still_finds_where_a_text_ends(tmp_path, caplog):
    fast = encoder(random_clip(tmp_path), "openvino")
    for text in ("red", "the green screen"):
        assert fast.embed_query(text) == pytest.approx(encoder(tmp_path).embed_query(text), abs=1e-4)
    assert "using torch" not in caplog.text


DAMAGE = {
    "cut": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "overwritten": lambda file: file.write_text("[1]"),
    "one digit changed": lambda file: file.write_bytes(file.read_bytes().replace(b"0", b"1", 1)),
    "deleted": lambda file: file.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_any_file_of_a_conversion_is_noticed(conversion, damage):
    files = sorted(conversion.iterdir())
    assert {"grid.bin", "verdict.json"} < {file.name for file in files}
    for file in files:
        whole = file.read_bytes()
        DAMAGE[damage](file)
        assert _conversion._recorded_cosines(conversion) is None, file.name
        file.write_bytes(whole)
        assert _conversion._recorded_cosines(conversion)


def test_a_damaged_conversion_is_made_again(colour_siglip, conversion, caplog):
    before = embed_tiled(encoder(colour_siglip, "openvino", "int8"), SWATCHES)
    (conversion / "grid.bin").unlink()  # the first encoder may still have it mapped
    (conversion / "grid.bin").write_bytes(b"rubbish")
    after = embed_tiled(encoder(colour_siglip, "openvino", "int8"), SWATCHES)
    assert (after == before).all()
    assert "was damaged, so it will be made again" in caplog.text


TEXTS = [
    "",
    "a red door beside the red doors",
    "wo ist der schlüssel?",
    "鍵はどこですか",
    "أين المفاتيح؟",
    "कुंजी कहाँ है 🔑🫨",
    "a\t\tb\n\n   c\0<eos><0x41>",
    "door " * 99,
]


def small_bpe():
    """Of Gemma's kind, which SigLIP 2 uses."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>", byte_fallback=True))
    tokenizer.normalizer = tokenizers.normalizers.Replace(" ", "▁")
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Split(" ", "merged_with_previous")
    special = ["<unk>", "<eos>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=330, special_tokens=special, show_progress=False)
    tokenizer.train_from_iterator([*TEXTS[:4], "the rider rode indoors"], trainer)
    return tokenizer


def siglip_2_bpe():
    file = hf_hub_download("google/siglip2-base-patch16-224", "tokenizer.json")
    return tokenizers.Tokenizer.from_file(file)


@pytest.mark.parametrize("make", [small_bpe, pytest.param(siglip_2_bpe, marks=pytest.mark.pretrained)])
def test_a_tokenizer_kept_as_pieces_gives_the_same_ids_in_any_language(tmp_path, make):
    whole = make()
    whole.enable_truncation(64)
    save_tokenizer(whole, tmp_path)
    kept = tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    assert kept.get_vocab_size() < min(600, whole.get_vocab_size())
    tokenize = load_tokenizer(tmp_path)
    assert [tokenize(text).tolist() for text in TEXTS] == [whole.encode(text).ids for text in TEXTS]


def test_a_fast_encoder_that_computes_noise_is_dropped(colour_siglip, empty_cache, monkeypatch, caplog):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(_conversion, "in_child_process", lambda convert: convert())
    monkeypatch.setattr(_encoder_openvino, "save_exported", lambda *_: None)
    monkeypatch.setattr(
        _encoder_openvino.OpenVinoRunner, "run", lambda *a: (rng.normal(size=32) for _ in a[2])
    )
    vectors = embed(encoder(colour_siglip, "openvino"), SWATCHES)
    assert (vectors * embed(encoder(colour_siglip), SWATCHES)).sum(1).min() > 0.99
    assert "using torch" in caplog.text


def test_a_folder_without_a_model_is_named(tmp_path):
    with pytest.raises(VidlociError, match="cannot load the model"):
        encoder(tmp_path).embed_query("red")
