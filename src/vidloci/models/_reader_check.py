"""Test a reader on a server: whether it sees a picture, calls a tool, and has room for the frames."""

import random
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from PIL import ImageColor

from vidloci.core import ModelCallError, ModelRefused, Pixels, PromptTooLarge, ReaderConfig, words_of
from vidloci.models._conversation import Conversation, NoTools, ToolSpec
from vidloci.models._reader import LONGER_CONTEXT, USUAL_CONTEXT_TOKENS, Reply, object_schema
from vidloci.models._reader_openai import OpenAiReader
from vidloci.models._served_models import ServedModels
from vidloci.models._transport import Transport

_COLOURS = ("red", "green", "blue", "yellow")
_QUESTION = "What colour is this picture? Answer in one word."
_SEEING = "choose a model that can see"
_TOOL = ToolSpec("note_colour", "Write down a colour.", object_schema(colour={"type": "string"}))
_TOKENS_BESIDE_FRAMES = 2000  # for the instructions, the subtitles and the reply
_LEAST_FOR_THE_AGENT = 8192
_LEAST_COUNTED = 0.8  # A server that counts less than this share of a prompt has cut it short.
_MORE_CONTEXT = {
    "ollama": f"restart Ollama with OLLAMA_CONTEXT_LENGTH={USUAL_CONTEXT_TOKENS}, or set that in its app",
    "lmstudio": f"load the model again in LM Studio, with a context length of {USUAL_CONTEXT_TOKENS}",
    None: f"{LONGER_CONTEXT}, such as {USUAL_CONTEXT_TOKENS} tokens. In llama.cpp, that is the option -c",
}


@dataclass(frozen=True)
class Abilities:
    """What a reader was found to do. These are also its settings."""

    tools: bool
    context_tokens: int | None = None
    picture_tokens: int | None = None


def check_reader(config: ReaderConfig, frames: int) -> Abilities:
    """Test it with pictures of one plain colour. Raise an error that names the cure if it will not do."""
    config = replace(config, retries=0)
    reader = OpenAiReader(config, lambda: None)
    server = ServedModels(Transport(config, lambda: None))
    with_picture = _check_sight(reader, config)
    without = reader.write([_QUESTION]).prompt_tokens
    picture_tokens = max(0, with_picture.prompt_tokens - without) or None
    calls_tools = _calls_tools(reader)

    context = server.context_of(config.model)
    if context and picture_tokens:
        needed = frames * reader.counted(picture_tokens) + _TOKENS_BESIDE_FRAMES
        fits = context >= max(needed, _LEAST_FOR_THE_AGENT * calls_tools)
    else:
        fits = _takes_frames(reader, config, frames, picture_tokens)
    if not fits:
        length = f" of {context} tokens" if context else ""
        cure = _MORE_CONTEXT[server.program]
        raise ModelRefused(f"{config.model}: its context{length} is too short for {frames} frames; {cure}")
    return Abilities(calls_tools, context, picture_tokens)


def _check_sight(reader: OpenAiReader, config: ReaderConfig) -> Reply:
    """Show two colours, since a blind model may guess one."""
    for colour in random.sample(_COLOURS, 2):
        reply = _shown(reader, _frame(colour, config))
        if reply.cut_off and not reply.said:
            raise ModelRefused(f"{config.model} was still thinking at its limit; raise reader.max_tokens")
        if colour not in words_of(reply.said):
            raise ModelRefused(
                f"{config.model} was shown plain {colour}, and said {reply.said[:100]!r}; {_SEEING}"
            )
    return reply


def _shown(reader: OpenAiReader, picture: Pixels) -> Reply:
    """Blame the picture only if it fails again after words alone have passed. The server may be loading."""
    with suppress(ModelCallError):
        return reader.write([picture, _QUESTION])
    reader.write([_QUESTION])
    try:
        return reader.write([picture, _QUESTION])
    except ModelCallError as error:
        raise ModelRefused(f"{error}. It takes words but no picture, so {_SEEING}") from error


def _calls_tools(reader: OpenAiReader) -> bool:
    """Go once round the agent's loop, since some servers refuse only a tool's result."""
    conversation = Conversation(reader, "Reply only by calling a tool.", ["Write down the colour red."])
    try:
        _, calls = conversation.turn([_TOOL])
        if not any(call.name == _TOOL.name and "colour" in call.parsed for call in calls):
            return False
        conversation.give_results([(call, ["Done."]) for call in calls], "Now write down blue.")
        conversation.turn([_TOOL])
    except NoTools:
        return False
    return True


def _takes_frames(
    reader: OpenAiReader, config: ReaderConfig, frames: int, picture_tokens: int | None
) -> bool:
    try:
        reply = reader.write([*[_frame(_COLOURS[0], config)] * frames, _QUESTION])
    except PromptTooLarge:
        return False
    return reply.prompt_tokens >= _LEAST_COUNTED * frames * (picture_tokens or 0)


def _frame(colour: str, config: ReaderConfig) -> Pixels:
    """Make it as large as a contact sheet."""
    return np.full((config.max_side * 3 // 4, config.max_side, 3), ImageColor.getrgb(colour), np.uint8)
