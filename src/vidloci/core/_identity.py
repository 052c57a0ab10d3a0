"""Tell a researcher's own function or object from an edited one, so that no result outlives its code."""

import inspect
from typing import Any

from vidloci.core._cache import digest


def name_of(part: Any) -> str:
    return getattr(part, "__name__", type(part).__name__)


def code_identity(part: Any) -> str:
    """Follow its own code and plain values. The functions that it calls are not followed."""
    inner = getattr(part, "func", None)  # of a functools.partial
    functions = [part] if inspect.isfunction(part) else [vars(type(part))[key] for key in vars(type(part))]
    codes = [_described(each.__code__) for each in functions if inspect.isfunction(each)]
    values = [
        *getattr(part, "__dict__", {}).values(),
        *(getattr(part, "__defaults__", None) or ()),
        *(cell.cell_contents for cell in getattr(part, "__closure__", None) or ()),
        *((code_identity(inner), *part.args, *part.keywords.values()) if inner else ()),
    ]
    plain = [each for each in values if isinstance(each, str | int | float)]
    return f"{name_of(part)} {digest(codes, plain)[:12]}"


def _described(code: Any) -> list[Any]:
    constants = [
        _described(each)
        if inspect.iscode(each)
        else sorted(map(repr, each))
        if isinstance(each, frozenset)
        else repr(each)
        for each in code.co_consts
    ]
    return [code.co_code.hex(), code.co_names, constants]
