"""What every tool shares: what it may read, how its arguments are checked, and how its result is written."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from vidloci.core import Cost, Moment, Period, Request, VidlociError, parse_literal
from vidloci.library import Collection
from vidloci.models import Prompt, ToolSpec
from vidloci.recording import Recording
from vidloci.search import SearchResult

_PAGE = 20
_MOST_QUOTED_CHARACTERS = 500
_KEYWORDS = {"type", "description", "required", "enum", "default", "maximum", "minItems", "maxItems"}
_BLANKS: tuple[Any, ...] = (None, "", [], "null", "[]")


@dataclass(frozen=True)
class ToolContext:
    """What the tools may read, and how they search it."""

    collection: Collection
    search: Callable[[Request], SearchResult]
    picture_side: int
    period: Period | None = None
    """This holds for every search that names no dates of its own."""
    clips: Path | None = None

    def open(self, name: str) -> Recording:
        return self.collection.recording(self.collection.member(name).path)

    def name(self, recording: Recording) -> str:
        return self.collection.name_of(recording.path)


@dataclass(frozen=True)
class Result:
    parts: Prompt
    seen: tuple[Moment, ...] = ()
    """The frames, words and graph entries in it."""

    @property
    def text(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def pictures(self) -> int:
        return sum(not isinstance(part, str) for part in self.parts)


class Arguments(BaseModel):
    """A call whose arguments have been checked."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, arguments: Any) -> Any:
        """Clients and models send a blank for what they leave out, and a list as text or as its one item."""
        if not isinstance(arguments, dict):
            return arguments
        meant = dict(arguments)
        for name in meant.keys() & cls.model_fields.keys():
            field = cls.model_fields[name]
            if meant[name] in _BLANKS and not field.is_required():
                del meant[name]
            elif list in map(get_origin, (field.annotation, *get_args(field.annotation))):
                meant[name] = _as_list(meant[name])
        return meant

    @classmethod
    def spec(cls) -> ToolSpec:
        schema = cls.model_json_schema()
        name = re.sub("(?<=[a-z])(?=[A-Z])", "_", schema.pop("title")).lower()
        description = " ".join(schema.pop("description").split())
        return ToolSpec(name, description, _plain(schema, schema.get("$defs", {})))

    @classmethod
    def parse(cls, arguments: str) -> Self:
        try:
            return cls.model_validate_json(arguments or "{}")
        except ValidationError as error:
            faults = (": ".join([*map(str, each["loc"][:1]), each["msg"]]) for each in error.errors()[:3])
            raise VidlociError("; ".join(faults).replace("Value error, ", "")) from error


class Tool(Arguments):
    def run(self, context: ToolContext, cost: Cost) -> Result:
        raise NotImplementedError

    def summary(self) -> str:
        """Say what this call does, for the user who is waiting."""
        raise NotImplementedError


def _plain(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Keep only what every server takes. A limit on length, for one, breaks llama.cpp's grammar."""
    if "$ref" in schema:
        return _plain(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    schema = schema.get("anyOf", [{}])[0] | schema  # An optional field is its type, and then null.
    plain = {key: value for key, value in schema.items() if key in _KEYWORDS and value is not None}
    if "items" in schema:
        plain["items"] = _plain(schema["items"], definitions)
    if "properties" in schema:
        plain["properties"] = {name: _plain(each, definitions) for name, each in schema["properties"].items()}
    return plain


def _as_list(value: Any) -> Any:
    if isinstance(value, str) and (parsed := parse_literal(value)) is not None:
        value = parsed
    return [value] if isinstance(value, int | float) else value


def page_of(items: Sequence[Any], page: int) -> tuple[Sequence[Any], dict[str, int]]:
    pages = max(1, math.ceil(len(items) / _PAGE))
    if page > pages:
        raise VidlociError(f"page: there are only {pages}")
    return items[(page - 1) * _PAGE : page * _PAGE], {"page": page, "pages": pages}


def shortened(text: str) -> str:
    return text if len(text) <= _MOST_QUOTED_CHARACTERS else f"{text[:_MOST_QUOTED_CHARACTERS]}…"


def as_json(**fields: Any) -> str:
    """JSON keeps a recording's words inside quotation marks, whatever they hold."""
    text = json.dumps(_brief(fields), ensure_ascii=False)
    return text.encode(errors="backslashreplace").decode()  # a file's name may not be UTF-8


def _brief(value: Any) -> Any:
    """Numbers are rounded, and fields with nothing to say are dropped."""
    if isinstance(value, Mapping):
        is_empty = {key: each is None or (key == "notes" and not each) for key, each in value.items()}
        return {key: _brief(each) for key, each in value.items() if not is_empty[key]}
    if isinstance(value, list | tuple):
        return list(map(_brief, value))
    return round(value, 2) if isinstance(value, float) else value
