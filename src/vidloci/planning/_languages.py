"""The frame of a Spanish, German or Chinese question, put into English.

What it is about stays in its own language, which the encoder reads too.
"""

import re

# For each language: a sign of it, and then rewrites, which are all tried in order.
_SPANISH = [
    (r"^(?:sabes|recuerdas|dime|puedes decirme) ", ""),
    (r"^(?:en qué momento|a qué hora|cuándo)\b", "when did"),
    (
        r"^(?:durante |por )?cuánto (?:tiempo )?(?:tardé en |tardó en |duró |dura |estuve |estuvo |pasé )?",
        "how long did ",
    ),
    (r"^cuántas veces\b", "how many times did"),
    (r"^cuánt[oa]s (.+?)(?: hay| había)\b", r"how many \1"),
    (r"^de qué color (?:es|son|era|eran|fue)\b", "what colour was"),
    (r"^dónde (?:dejé|puse|he dejado|he puesto)\b", "where did I leave"),
    (r"^dónde están? (?=mis? )", "where did I leave "),
    (r"^dónde (?:está|están|estaba|estaban)\b", "where was"),
    (r"^en qué (?:vídeo|video|grabación)\b", "in which video did"),
    (r"^qué (?:hice|hizo|hace|pasó|pasa|ocurrió)\b", "what happened"),
    (r"^(?:qué|cuál)\b", "what"),
    (r"^(?:hay|había)\b", "is there"),
    (r"^(?:resume|resumen)\b.*", "summarise the video"),
    (r"\b(?:justo )?después de(?: que\b|l\b|\b)", "after"),
    (r"\b(?:justo )?antes de(?: que\b|l\b|\b)", "before"),
    (r"\bpor primera vez\b", "the first time"),
    (r"\bpor última vez\b", "the last time"),
    (r"\ben el (?:minuto )?(?=\d+:\d\d)", "at "),
]
_GERMAN = [
    (r"^(?:weißt du|sag mir),? ", ""),
    (r"^wann(?: (?:habe|hat|bin|ist|war|wird|wurde))?(?: ich)?\b", "when did"),
    (r"^wie lange(?: (?:habe|hat|bin|ist|war|dauerte|dauert))?(?: ich)?\b", "how long did"),
    (r"^wie oft(?: (?:habe|hat|bin|ist|war))?(?: ich)?\b", "how many times did"),
    (r"^wie viele\b", "how many"),
    (r"^welche farbe (?:hat|hatte|haben|hatten)\b", "what colour was"),
    (
        r"^wo(?:hin)? habe ich (.+) (?:gelassen|hingelegt|gelegt|hingestellt|gestellt|abgestellt)",
        r"where did I leave \1",
    ),
    (r"^wo (?:ist|sind) (?=meine? )", "where did I leave "),
    (r"^wo (?:ist|sind|war|waren|stand|lag)\b", "where was"),
    (r"^in welche[mr] (?:video|aufnahme)\b", "in which video did"),
    (r"^was (?:habe ich (?:gemacht|getan)|(?:ist )?passiert|geschah)\b", "what happened"),
    (r"^(?:was|welche[mnrs]?)(?: (?:habe|hat|ist|war|lag|stand))?(?: ich)?\b", "what"),
    (r"^(?:gibt|gab) es\b", "is there"),
    (r"^fass\w* .*zusammen.*", "summarise the video"),
    (r",? (?:kurz |direkt )?nachdem(?: ich)?\b", " after"),
    (r",? (?:kurz |direkt )?bevor(?: ich)?\b", " before"),
    (r" (?:habe|hatte)(?=\W*$)", ""),
    (r"\bzum ersten mal\b", "the first time"),
    (r"\b(?:zum letzten mal|zuletzt)\b", "the last time"),
    (r"\bbei (?=\d+:\d\d)", "at "),
]
_CHINESE = [
    (r"^(?:请问|你知道)|[吗呢]$", ""),
    (r"第一次(.*)", r"\1 the first time"),
    (r"最后一次(.*)", r"\1 the last time"),
    (r"^我?在?(.+?)(?:之后|以后|后)\W?我?(?:做了什么|发生了什么)", r"what happened after \1"),
    (r"^我?在?(.+?)(?:之前|以前|前)\W?我?(?:做了什么|发生了什么)", r"what happened before \1"),
    (r"^我?(.*?)是?在?(?:什么时候|何时)(.*?)的?$", r"when did \1\2"),
    (r"^我?(.*?)(?:花了|用了|了)?(?:多久|多长时间)(.*)", r"how long did \1\2"),
    (r"^我?(.*?)(?:几次|多少次)(.*)", r"how many times did \1\2"),
    (r"^(.+?)是?什么颜色的?", r"what colour was \1"),
    (r"^我把(.+?)(?:放|留|落)在?哪[里儿]?了?", r"where did I leave \1"),
    (r"^(.+?)在哪[里儿]?", r"where was \1"),
    (r"^(?:视频[里中])?有没有", "is there "),
    (r"^(?:总结|概括).*", "summarise the video"),
]
_LANGUAGES = [
    (r"^¿|^(?:cuándo|cuánt[oa]s?|dónde|qué|de qué|en qué|resume (?:el|este))\b", _SPANISH),
    (
        r"^(?:wann|wie|wo|wohin|welche\w?|in welche\w|gibt es|gab es|weißt du|fasse?"
        r"|was (?:habe|hat|ist|war|lag|stand|passiert|geschah))\b",
        _GERMAN,
    ),
    (r"^(?![A-Za-z])[^\u3040-\u30ff]*[\u4e00-\u9fff][^\u3040-\u30ff]*$", _CHINESE),
]
_LONGEST = 300  # characters. These are short questions' frames, and the patterns would be slow on an essay


def in_english(question: str) -> str | None:
    """Translate a question, or return None unless it is in one of the three languages."""
    for sign, rewrites in _LANGUAGES if len(question) <= _LONGEST else ():
        if re.search(sign, question, re.I):
            text = bare = question.strip("¿?\uff1f\u3002. ")
            for pattern, english in rewrites:
                text = re.sub(pattern, english, text, count=1, flags=re.I)
            return question if text == bare else " ".join(text.split()) + "?"
    return None
