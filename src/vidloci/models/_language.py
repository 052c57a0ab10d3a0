"""What the local language models have in common."""

from collections.abc import Sequence
from typing import Any

import torch

from vidloci.core import ModelCallError, ReaderConfig, pick_precision
from vidloci.models._reader import Reply
from vidloci.models._replies import LETTERS

ANSWER_OPENING = "Answer:"


def language_precision(device: str) -> str:
    """Language models can overflow float16."""
    has_bfloat16 = device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)
    return "bfloat16" if has_bfloat16 else pick_precision(device)


def with_opening(chat: str, opening: str) -> str:
    return chat + opening if chat[-1].isspace() or not opening else f"{chat} {opening}"


def is_cut_off(written: torch.Tensor, model: Any, max_tokens: int) -> bool:
    ends = torch.tensor(model.generation_config.eos_token_id or [], dtype=torch.long)
    return len(written) >= max_tokens and not torch.isin(written.cpu(), ends).any()


def defuse(text: str, tokenizer: Any) -> str:
    """Break up control tokens, so that a question about "<image>" stays text."""
    for token in tokenizer.added_tokens_decoder.values():
        if token.special and len(token.content) > 1:
            text = text.replace(token.content, f"{token.content[0]} {token.content[1:]}")
    return text


def choose_by_letter(
    logits: torch.Tensor, tokenizer: Any, options: Sequence[str], config: ReaderConfig, prompt_tokens: int
) -> Reply:
    """From the logits of the reply's next token."""
    spellings = [
        list({tokenizer.encode(form, add_special_tokens=False)[-1] for form in (letter, f" {letter}")})
        for letter in LETTERS[: len(options)]
    ]
    probabilities = torch.stack([logits[ids].float().logsumexp(0) for ids in spellings]).softmax(0)
    if not probabilities.isfinite().all():
        raise ModelCallError(f"{config.model} computed NaN on {logits.device}; try device=cpu")
    choice = int(probabilities.argmax())
    return Reply(LETTERS[choice], config.model, prompt_tokens, choice, tuple(probabilities.tolist()))
