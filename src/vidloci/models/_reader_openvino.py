"""SmolVLM in OpenVINO, for CPUs. Once it is converted, it reads and writes without torch."""

import json
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import xxhash
from tokenizers import Tokenizer

from vidloci.core import (
    Floats,
    ModelCallError,
    Pixels,
    PromptTooLarge,
    ReaderConfig,
    Store,
    digest,
    pick_precision,
    usable_cores,
)
from vidloci.models._encoder_inputs import EncoderInputs
from vidloci.models._openvino import Compiled
from vidloci.models._reader import (
    ANSWER_OPENING,
    SHRINK,
    Call,
    Draft,
    OnWords,
    Prompt,
    Reply,
    escape_special_tokens,
    with_opening,
)
from vidloci.models._replies import LETTERS

LAYOUT = "layout.json"
TABLE = "token_embeddings.npy"
TOKENIZER = "tokenizer.json"
_MOST_AT_ONCE = 512  # tokens. The memory that attention takes grows with this times the prompt's length


@dataclass(frozen=True)
class PromptLayout:
    """How a prompt becomes tokens, as the model's own processor had it."""

    pictures: EncoderInputs
    before_text: str
    before_picture: str
    """How a prompt opens depends on whether a picture comes first."""
    picture: str
    ending: str
    picture_id: int
    end_ids: list[int]
    most_tokens: int
    inv_freq: list[float]
    """The angle by which each pair of a head's dimensions turns from one token to the next."""


def options_for(tower: Literal["vision", "language"]) -> dict[str, Any]:
    options = {"NUM_STREAMS": 1, "INFERENCE_NUM_THREADS": usable_cores(), "ENABLE_CPU_PINNING": False}
    # Attention over a thousand patches is half of the vision tower's work, and is not in 8 bits.
    in_bfloat16 = tower == "vision" and pick_precision("cpu") == "bfloat16"
    return options | {"INFERENCE_PRECISION_HINT": "bf16" if in_bfloat16 else "f32"}


class OpenVinoReader:
    """It does not repeat work: a picture's features, or the start that two prompts share."""

    concurrency = 1
    reuses_prompts = True

    def __init__(self, config: ReaderConfig, folder: Path) -> None:
        self._config = config
        described = json.loads((folder / LAYOUT).read_text())
        self._layout = PromptLayout(**described | {"pictures": EncoderInputs(**described["pictures"])})
        with ThreadPoolExecutor(2) as pool:
            towers: list[Literal["vision", "language"]] = ["vision", "language"]
            self._towers = list(
                pool.map(lambda name: Compiled(folder / f"{name}.bin", options_for(name)), towers)
            )
        self._vision, self._language = (tower.request() for tower in self._towers)
        self._table = np.load(folder / TABLE, mmap_mode="r")
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._tokenizer.no_padding()
        added = self._tokenizer.get_added_tokens_decoder().values()
        self._control_tokens = [token.content for token in added if token.special]
        self._features = Store(
            "reader", f"pictures-{digest(folder.name)}", f"picture features, {folder.name}"
        )
        self._lock = threading.RLock()
        self._read: Floats = np.empty((0, self._table.shape[1]), np.float32)
        shapes = (each.get_partial_shape().get_min_shape() for each in self._language.model_inputs[3:])
        self._keys_and_values = [np.empty(tuple(shape), np.float32) for shape in shapes]

    def choose(self, prompt: Prompt, options: Sequence[str]) -> Reply:
        embedded = self.embed(prompt, ANSWER_OPENING)
        logits = self.next_logits(embedded)
        letters = [np.logaddexp.reduce(logits[self._spellings(letter)]) for letter in LETTERS[: len(options)]]
        probabilities = _softmax(np.array(letters))
        choice = int(probabilities.argmax())
        return Reply(
            LETTERS[choice], self._config.model, len(embedded), choice, tuple(probabilities.tolist())
        )

    def choose_many(self, calls: Sequence[Call]) -> list[Reply | ModelCallError]:
        replies: list[Reply | ModelCallError] = []
        for call in calls:
            try:
                replies.append(self.choose(*call))
            except ModelCallError as error:
                replies.append(error)
        return replies

    def write(
        self,
        prompt: Prompt,
        max_tokens: int | None = None,
        opening: str = "",
        on_words: OnWords | None = None,
        schema: dict[str, Any] | None = None,
    ) -> Reply:
        embedded = self.embed(prompt, opening)
        draft = Draft(self._tokenizer.decode, self._layout.end_ids, on_words)
        with self._lock:
            so_far = embedded
            for _ in range(max_tokens or self._config.max_tokens):
                chances = _softmax(self.next_logits(so_far))
                if not draft.goes_on_after(chances):
                    break
                so_far = np.concatenate([so_far, self._table[[chances.argmax()]]])
        return draft.reply(self._config.model, len(embedded))

    def caption(
        self, pictures: Sequence[Pixels], question: str, max_tokens: int, opening: str
    ) -> list[Reply]:
        return [self.write([picture, question], max_tokens, opening) for picture in pictures]

    def likelihoods(self, prompt: Prompt, answers: Sequence[str]) -> list[float]:
        """The converted graph gives only the last token's logits, so torch gives these."""
        return self._in_torch.likelihoods(prompt, answers)

    def attention_map(self, picture: Pixels, text: str, layer: int) -> Floats:
        """OpenVINO's kernels keep no weights of attention, so torch gives them."""
        return self._in_torch.attention_map(picture, text, layer)

    def embed(self, prompt: Prompt, opening: str) -> Floats:
        """Tokens x width."""
        layout = self._layout
        parts = [
            escape_special_tokens(p, self._control_tokens) if isinstance(p, str) else layout.picture
            for p in prompt
        ]
        start = layout.before_text if isinstance(prompt[0], str) else layout.before_picture
        text = with_opening("".join([start, *parts, layout.ending]), opening)
        ids = np.array(self._tokenizer.encode(text, None, False, False).ids)
        if len(ids) > layout.most_tokens:
            limit = f"{self._config.model} reads {layout.most_tokens} tokens"
            raise PromptTooLarge(f"{limit} and was given {len(ids)}; {SHRINK}")
        embedded = self._table[ids].astype(np.float32)
        if features := [self.features(part) for part in prompt if not isinstance(part, str)]:
            embedded[ids == layout.picture_id] = np.concatenate(features)
        return embedded

    def features(self, picture: Pixels) -> Floats:
        prepared = self._layout.pictures.picture(picture)
        key = xxhash.xxh3_128_hexdigest(prepared.tobytes())
        if (saved := self._features.get(key)) is None:
            with self._lock:
                saved = self._vision.infer([prepared[None]])[0].astype(np.float16).tobytes()
            self._features.put({key: saved})
        return np.frombuffer(saved, np.float16).reshape(-1, self._table.shape[1]).astype(np.float32)

    def next_logits(self, embedded: Floats) -> Floats:
        """Compute the next token's logits, reusing the start that the last prompt shares."""
        with self._lock:
            most = min(len(self._read), len(embedded) - 1)
            shared = int((self._read[:most] == embedded[:most]).all(1).cumprod().sum())
            earlier = [np.ascontiguousarray(each[:, :, :shared]) for each in self._keys_and_values]
            for start in range(shared, len(embedded), _MOST_AT_ONCE):
                new = embedded[start : start + _MOST_AT_ONCE]
                places = np.arange(start, start + len(new))
                angles = np.tile(np.outer(places, self._layout.inv_freq), 2)
                rotations = np.array([np.cos(angles), np.sin(angles)], np.float32)
                mask = np.where(np.arange(places[-1] + 1) <= places[:, None], 0, -1e9).astype(np.float32)
                logits, *earlier = self._language.infer([new, rotations, mask, *earlier], True).to_tuple()
            self._read = embedded
            self._keys_and_values = earlier
            return logits[0]

    def _spellings(self, letter: str) -> list[int]:
        return list(
            {self._tokenizer.encode(form, None, False, False).ids[-1] for form in (letter, f" {letter}")}
        )

    @cached_property
    def _in_torch(self) -> Any:
        from vidloci.models._reader_families import open_local_reader

        return open_local_reader(replace(self._config, precision="auto"), "cpu")


def _softmax(logits: Floats) -> Floats:
    odds = np.exp(logits.astype(float) - logits.max())
    return odds / odds.sum()
