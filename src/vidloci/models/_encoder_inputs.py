"""Prepare an encoder's inputs without importing transformers, which takes seconds."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image, ImageOps
from tokenizers import Tokenizer

from vidloci.core import Indices, Pixels

Tower = Literal["text", "vision", "grid"]
Tokenize = Callable[[str], Indices]

GRID = 2  # cells along each side
_TOKENIZER = "tokenizer.json"
_PIECES = "pieces.db"
_FIRST_FROM = "SELECT * FROM pieces WHERE piece >= ? ORDER BY piece LIMIT 1"
_BYTE_PIECES = [f"<0x{byte:02X}>" for byte in range(256)]


@dataclass(frozen=True)
class EncoderInputs:
    side: int
    crop: bool
    mean: list[float]
    std: list[float]
    can_tile: bool
    """Whether it can embed each cell of a grid by itself."""
    logit_scale: float
    logit_bias: float
    """With the scale, turns a cosine into the log-odds that a text describes a picture."""

    def picture(self, pixels: Pixels) -> np.ndarray:
        return self._prepared(pixels, self.side)

    def grid(self, pictures: Sequence[Pixels]) -> np.ndarray:
        """Tile the pictures row by row. The last fills spare cells, since a blank would tint the rest."""
        cells = [self._prepared(each, self.side // GRID) for each in pictures]
        cells += cells[-1:] * (GRID**2 - len(cells))
        return np.block([cells[start : start + GRID] for start in range(0, GRID**2, GRID)])

    def _prepared(self, pixels: Pixels, side: int) -> np.ndarray:
        image = Image.fromarray(pixels)
        size = (side, side)
        method = Image.Resampling.BICUBIC
        image = ImageOps.fit(image, size, method) if self.crop else image.resize(size, method)
        scaled = (np.asarray(image, np.float32) / 255 - np.array(self.mean, "f")) / np.array(self.std, "f")
        return np.ascontiguousarray(scaled.transpose(2, 0, 1))


def token_ids(tokenizer: Tokenizer, text: str) -> Indices:
    return np.array(tokenizer.encode(text).ids, np.int64)


def save_tokenizer(tokenizer: Tokenizer, folder: Path) -> None:
    """SigLIP 2's takes seconds to load, so its pieces go to a database. Any other is saved whole."""
    described = json.loads(tokenizer.to_str())
    if _sees_only_substrings(described):
        model = described["model"]
        _save_pieces(model["vocab"], model["merges"], folder / _PIECES)
        always = {model["unk_token"], *_BYTE_PIECES, *(each["content"] for each in described["added_tokens"])}
        model["vocab"] = {piece: number for piece, number in model["vocab"].items() if piece in always}
        model["merges"] = []
    (folder / _TOKENIZER).write_text(json.dumps(described))


def load_tokenizer(folder: Path) -> Tokenize:
    if (folder / _PIECES).exists():
        return _SubstringTokenizer(folder)
    tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
    return lambda text: token_ids(tokenizer, text)


class _SubstringTokenizer:
    """Makes a tiny tokenizer for each text, from the pieces that occur in it.

    Byte-pair encoding joins neighbours, so no other piece can play a part, and the ids are exactly the same.
    """

    def __init__(self, folder: Path) -> None:
        self._pieces = folder / _PIECES
        self._frame = (folder / _TOKENIZER).read_text()
        self._normalizer = Tokenizer.from_str(self._frame).normalizer

    def __call__(self, text: str) -> Indices:
        found = self._pieces_in(self._normalizer.normalize_str(text))
        ranked = sorted(merge for _, _, merges in found for merge in json.loads(merges))
        described = json.loads(self._frame)
        described["model"]["vocab"] |= {piece: number for piece, number, _ in found}
        described["model"]["merges"] = [pair for _, pair in ranked]
        return token_ids(Tokenizer.from_str(json.dumps(described)), text)

    def _pieces_in(self, text: str) -> set[tuple[str, int, str]]:
        found = set()
        with closing(sqlite3.connect(self._pieces)) as database:
            for start in range(len(text)):
                for end in range(start + 1, len(text) + 1):
                    part = text[start:end]
                    row = database.execute(_FIRST_FROM, [part]).fetchone()
                    if not (row and row[0].startswith(part)):
                        break  # no piece begins like this
                    if row[0] == part:
                        found.add(row)
        return found


def _sees_only_substrings(described: dict[str, Any]) -> bool:
    """Other kinds add marks to words, or spell their bytes with other characters."""
    steps = [(described[step] or {}).get("type") for step in ("normalizer", "pre_tokenizer", "model")]
    model = described["model"]
    marks_words = model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
    return steps == ["Replace", "Split", "BPE"] and model["byte_fallback"] and not marks_words


def _save_pieces(vocabulary: dict[str, int], merges: list[list[str]], path: Path) -> None:
    """Save each piece with its id, and the merges that make it, with their ranks."""
    made_by = defaultdict(list)
    for rank, pair in enumerate(merges):
        made_by["".join(pair)].append((rank, pair))
    rows = ((piece, vocabulary[piece], json.dumps(made_by[piece])) for piece in sorted(vocabulary))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE pieces (piece TEXT PRIMARY KEY, id INT, merges TEXT) WITHOUT ROWID")
        database.executemany("INSERT INTO pieces VALUES (?, ?, ?)", rows)
