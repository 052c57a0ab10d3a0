"""Ask a server what it says of its models. Ollama, LM Studio and llama.cpp each say it in their own way."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from vidloci.core import ModelCallError, VidlociError
from vidloci.models._transport import Transport

Fact = TypeVar("Fact")
_OLLAMA_DEFAULT_CONTEXT = 4096


@dataclass(frozen=True)
class ServedModel:
    """A fact that the server does not state is None."""

    name: str
    sees: bool | None = None
    calls_tools: bool | None = None
    context_tokens: int | None = None
    """As it is loaded now, which may be far less than it could take."""


class ServedModels:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    @cached_property
    def program(self) -> str | None:
        """Give `ollama` or `lmstudio` if the server is one of those."""
        if self._optional("api/tags", lambda page: page["models"]) is not None:
            return "ollama"
        return None if self._optional("api/v1/models", _in_lm_studio) is None else "lmstudio"

    def all(self) -> list[ServedModel]:
        """List the models, the newest first."""
        try:
            listed = self._transport.json("get", "/models")["data"] or []  # Ollama has null for none
            listed.sort(key=lambda each: -(each.get("created") or 0))
            models = list(map(_from_listing, listed))
        except (LookupError, TypeError, AttributeError) as error:
            raise ModelCallError(f"{self._transport.name}: its /models is not a list of models") from error
        match self.program:
            case "ollama":
                return [self._in_ollama(model.name) for model in models]
            case "lmstudio":
                return self._optional("api/v1/models", _in_lm_studio) or []
        if len(models) == 1:
            return [self._optional("props", lambda page: _in_llama_cpp(models[0].name, page)) or models[0]]
        return models

    def context_of(self, name: str) -> int | None:
        """Give the context of a model that is loaded, if the server states it."""
        if self.program == "ollama":
            return self.ollama_context(name)
        with suppress(VidlociError):  # Not every server lists its models.
            return next((model.context_tokens for model in self.all() if model.name == name), None)
        return None

    def ollama_context(self, name: str) -> int:
        return self._loaded_in_ollama(name) or _OLLAMA_DEFAULT_CONTEXT

    def _loaded_in_ollama(self, name: str) -> int | None:
        def length_in(page: Any) -> int:
            lengths = {
                each["name"].removesuffix(":latest"): each["context_length"] for each in page["models"]
            }
            return int(lengths[name.removesuffix(":latest")])

        return self._optional("api/ps", length_in)

    def _in_ollama(self, name: str) -> ServedModel:
        abilities = self._optional("api/show", lambda page: list(page["capabilities"]), {"model": name})
        if abilities is None:
            return ServedModel(name)
        return ServedModel(name, "vision" in abilities, "tools" in abilities, self._loaded_in_ollama(name))

    def _optional(self, path: str, read: Callable[[Any], Fact], body: Any = None) -> Fact | None:
        """Read a page beside /v1, which only one kind of server has."""
        if self._transport.is_openai:
            return None
        address = str(self._transport.base_url.join(f"../{path}"))
        with suppress(VidlociError, LookupError, TypeError, ValueError, AttributeError):
            return read(self._transport.json("post" if body else "get", address, body))
        return None


def _from_listing(entry: Any) -> ServedModel:
    """Read the fields that OpenRouter, Mistral and vLLM add to OpenAI's."""
    inputs = (entry.get("architecture") or {}).get("input_modalities")
    abilities = entry["capabilities"] if isinstance(entry.get("capabilities"), dict) else {}
    sees = abilities.get("vision") if inputs is None else "image" in inputs
    context = entry.get("max_model_len") or entry.get("context_length") or entry.get("max_context_length")
    return ServedModel(str(entry["id"]), sees, abilities.get("function_calling"), context)


def _in_lm_studio(page: Any) -> list[ServedModel]:
    def described(entry: Any) -> ServedModel:
        abilities = entry.get("capabilities") or {}
        loaded = (each["config"]["context_length"] for each in entry["loaded_instances"])
        sees = bool(abilities.get("vision"))
        return ServedModel(entry["key"], sees, abilities.get("trained_for_tool_use"), next(loaded, None))

    return list(map(described, page["models"]))


def _in_llama_cpp(name: str, page: Any) -> ServedModel:
    return ServedModel(name, page["modalities"]["vision"], None, page["default_generation_settings"]["n_ctx"])
