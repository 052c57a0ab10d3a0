"""Match what people call a thing or a place with the graph's names."""

import re
from collections.abc import Sequence
from typing import TypeVar

from vidloci.core import DETERMINER, bare, content_words, singular, words_of
from vidloci.palace._nodes import Interaction, Room, Thing, Zone

Named = TypeVar("Named", Room, Zone, Thing, Interaction)


def named(nodes: Sequence[Named], name: str) -> list[Named]:
    """The nodes called that. Failing those, in the other number; or else narrower kinds, as of "pan"."""
    for form in (words_of, _stems):
        wanted = form(bare(name))
        if exact := [node for node in nodes if form(_name(node)) == wanted]:
            return exact
    stems = set(_stems(bare(name)))
    return [node for node in nodes if stems <= set(_stems(_name(node))) and _noun(_name(node)) in stems]


def mentioned(nodes: Sequence[Named], text: str) -> list[Named]:
    """The nodes that a sentence names, in full or as "the pan" names a frying pan."""
    said, nouns = " ".join(["", *_stems(text), ""]), {_noun(_name(node)) for node in nodes}
    full = [node for node in nodes if _is_said(_stems(_kind(_name(node))), said)]
    nouns = {noun for noun in nouns if re.search(rf" {DETERMINER} {noun} ", said)}
    nouns -= {_noun(_name(node)) for node in full}
    return full + [node for node in nodes if _noun(_name(node)) in nouns]


def _is_said(words: list[str], said: str) -> bool:
    """A name such as "can" is also a small word of English, and counts only as "the can"."""
    article = "" if content_words(" ".join(words)) else f" {DETERMINER}"
    return bool(words and re.search(rf"{article} {' '.join(words)} ", said))


def _name(node: Named) -> str:
    return bare(node.object if isinstance(node, Interaction) else node.name)


def _kind(name: str) -> str:
    """Without what tells a zone from others like it."""
    return name.split(" by the ")[0].rstrip(" 0123456789")


def _noun(name: str) -> str:
    return "".join(_stems(_kind(name))[-1:])


def _stems(text: str) -> list[str]:
    return list(map(singular, words_of(text)))
