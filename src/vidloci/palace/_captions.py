"""Read the verb from a caption."""

import re

_USING_HANDS = re.compile(r"using (?:their|his|her|both) hands? to (\w+)")


def _as_ing(found: re.Match[str]) -> str:
    verb = "handle" if found[1] == "manipulate" else found[1]
    return (
        verb + verb[-1] if re.fullmatch(r"[^aeiou]+[aeiou][^aeiouwxy]", verb) else verb.removesuffix("e")
    ) + "ing"


def verb_in(caption: str | None, thing: str) -> str:
    """The last -ing word before the thing, or else the first. With none, all that is known is "handling"."""
    words = re.findall(r"[a-z]+", _USING_HANDS.sub(_as_ing, (caption or "").lower()))
    # After an article, an -ing word is part of a name: "a cutting board".
    verbs = [
        n
        for n, word in enumerate(words)
        if re.fullmatch(r"\w*[aeiouy]\w*ing", word) and not word.endswith("thing")
    ]
    verbs = [n for n in verbs if n == 0 or words[n - 1] in ("and", "while", "is", "are", "then")]
    mention = next(
        (n for n, word in enumerate(words) if word.rstrip("s") == thing.split()[-1].rstrip("s")), 0
    )
    return words[max((n for n in verbs if n < mention), default=verbs[0])] if verbs else "handling"
