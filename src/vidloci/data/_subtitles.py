"""Subtitle files: SRT, VTT and ASS, and LongVideoBench's JSON."""

import html
import re
from pathlib import Path
from typing import Any

from vidloci.core import Subtitle, VidlociError, first_line, log, read_json, read_text


def read_subtitles(path: Path, duration_s: float, offset_s: float = 0.0) -> list[Subtitle]:
    """The cues that fall inside the video once `offset_s` is subtracted, in time order."""
    cues = (
        _read_json_cues(path, duration_s + offset_s)
        if path.suffix.lower() == ".json"
        else _read_text_cues(path)
    )
    shifted = [
        Subtitle(cue.start_s - offset_s, cue.end_s - offset_s, " ".join(cue.text.split())) for cue in cues
    ]
    inside = [cue for cue in shifted if cue.text and cue.end_s >= 0 and cue.start_s <= duration_s]
    if cues and not inside:
        log.warning("%s: no cue falls inside the video; see search.subtitles_offset_s", path)
    return sorted(inside, key=lambda cue: cue.start_s)


def _read_text_cues(path: Path) -> list[Subtitle]:
    import pysubs2

    text = read_text(path)
    # pysubs2 takes a VTT cue's name, and any NOTE block, for text of the cue before.
    if text.lstrip().startswith("WEBVTT"):
        text = re.sub(r"\n\n(?:NOTE|STYLE|REGION)\b.*?(?=\n\n|\Z)", "", text, flags=re.S)
        text = re.sub(r"\n\n[^\n]+\n(?=[^\n]*-->)", lambda cue: cue[0] if "-->" in cue[0] else "\n\n", text)
    try:
        events = pysubs2.SSAFile.from_string(text)
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise VidlociError(f"{path}: not SRT, VTT or ASS subtitles ({first_line(error)})") from error
    return [
        Subtitle(
            event.start / 1000, event.end / 1000, html.unescape(re.sub(r"<\d[\d:.]*>", "", event.plaintext))
        )
        for event in events
        if not event.is_comment
    ]


def _read_json_cues(path: Path, last_s: float) -> list[Subtitle]:
    if not isinstance(entries := read_json(path), list):
        raise VidlociError(f"{path}: expected a list of subtitles")
    cues = []
    for number, entry in enumerate(entries, start=1):
        try:
            cues.append(_json_cue(entry, last_s))
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            message = f"{path}, entry {number}: expected 'timestamp' and 'text', or 'start', 'end' and 'line'"
            raise VidlociError(message) from error
    return cues


def _json_cue(entry: Any, last_s: float) -> Subtitle:
    if "timestamp" in entry:
        start, end = entry["timestamp"]
        return Subtitle(
            float(start), float(end) if isinstance(end, int | float) else last_s, entry["text"].strip()
        )
    return Subtitle(_clock_s(entry["start"]), _clock_s(entry["end"]), entry["line"].strip())


def _clock_s(clock: str) -> float:
    return sum(
        float(part) * 60**power for power, part in enumerate(reversed(clock.replace(",", ".").split(":")))
    )
