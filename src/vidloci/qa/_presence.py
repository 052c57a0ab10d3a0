"""Check that what a question takes for granted is there, before anything is said of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vidloci.core import Floats, content_words
from vidloci.models import Encoder
from vidloci.qa._chances import Features, log_odds
from vidloci.qa._frame_vqa import FrameVQA
from vidloci.recording import TRACKS, Recording, query_stems
from vidloci.search import SearchResult


@dataclass(frozen=True)
class Presence:
    kind: str
    """Which of the calibration's models weighs the signs."""
    signs: Features
    doubt: str
    """The reason to give, if they are too weak."""
    is_ruled_out: bool = False


def is_from_words(found: SearchResult) -> bool:
    return bool(found.moments) and not set(TRACKS).isdisjoint(found.moments[0].found_by)


def seen(
    sought: str,
    things: Sequence[str],
    found: SearchResult,
    vqa: FrameVQA,
    frames: Floats,
    encoder: Encoder,
) -> Presence:
    """Three opinions, none enough alone: the search's, the encoder's on each thing, and the reader's."""
    search = log_odds(found.confidence or 0)
    if not things:
        return Presence("searched", {"search": search}, not_found(sought))
    logits = contrastive_logit(things, frames, encoder).max(0)
    sights = [log_odds(vqa.sees(thing, found.frames[0].time_s)) for thing in things]
    signs = {"search": search, "standing": float(logits.min()), "sight": min(sights)}
    return Presence("seen", signs, f"I found no {things[int(logits.argmin())]}.")


def worded(sought: str, names: Sequence[str], found: SearchResult, recording: Recording) -> Presence:
    # A word that is never said or written counts against it, and a name that never is rules it out.
    tracks = [recording.words(name) for name in TRACKS if recording.cues(name)]

    def is_missing(text: str) -> bool:
        counts = [len(track.cues_with(stems)) for track in tracks for stems in query_stems(text)]
        return bool(query_stems(text)) and not any(counts)

    words = content_words(sought)
    missing = [word for word in words if is_missing(word)]
    signs = {"search": log_odds(found.confidence or 0), "missing": len(missing) / max(1, len(words))}
    unknown = [name for name in names if is_missing(name)]
    word = max(unknown or missing, key=len, default=None)
    doubt = f"Nothing said or written mentions '{word}'." if word else not_found(sought)
    return Presence("worded", signs, doubt, is_ruled_out=bool(unknown))


def contrastive_logit(names: Sequence[str], frames: Floats, encoder: Encoder) -> Floats:
    """Frames x names: how each fares against the palace's everyday things, in log-odds.

    Any kitchen is like a whisk. Only a frame with a whisk in it is more like one than like a spoon or a pan.
    """
    from vidloci.palace.build import Lexicon, thing_words

    rivals = Lexicon.of_things(thing_words(None), encoder).logits(frames)
    return Lexicon.of_things(names, encoder).logits(frames) - np.logaddexp.reduce(rivals, 1, keepdims=True)


def not_found(sought: str) -> str:
    return f"I found nothing that clearly matches '{sought}'."
