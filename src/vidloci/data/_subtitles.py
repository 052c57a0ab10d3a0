"""Subtitles: files of SRT, VTT, ASS and LongVideoBench's JSON, and the tracks inside a video."""

import html
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from vidloci.core import (
    Config,
    Subtitle,
    VidlociError,
    first_line,
    printable,
    read_json,
    read_text,
    warn_once,
    write_text,
)
from vidloci.data._rows import Row, as_number, as_rows, is_gap, parse_each
from vidloci.video import TextTrack, Video, subtitles_beside

_CLOCK = r"(?:\d+:)?\d+:\d+(?:[.,]\d+)?"
_TIMING = re.compile(rf"^[ \t]*({_CLOCK})[ \t]*-+>[ \t]*({_CLOCK})(?:[ \t]+[\w-]+:\S+)*[ \t]*$", re.M)
_BAD_TIMING = re.compile(r"^[ \t-]*\d+:\d\S*[ \t]*-+>", re.M)
_VTT_BLOCK = re.compile(r"\n\n(?:NOTE|STYLE|REGION)\b.*?(?=\n\n|\Z)", re.S)
# Only the tags that the formats define, so that "List<String>" stays as it was written.
_TAG = re.compile(
    r"</?(?:[biuscv]|font|span|lang|ruby|rt)(?:[ .][^<>\n]*)?>|<\d+:[\d:.]+>|\{\\[^{}]*\}", re.I
)
_ASS_TAGS = re.compile(r"(\{[^{}]*\})")
_WORD = re.compile(r"[^\W\d_]+")
_ADJACENT_S = 0.1


@dataclass(frozen=True)
class _Offer:
    """One set of subtitles that a video has, in a file beside it or in a track."""

    name: str
    tags: list[str]
    """The words that say which it is, such as its language."""
    is_forced: bool
    precedence: int
    """0 for a file, 1 for a default track, and 2 for another."""
    read: Callable[[], list[Subtitle]]

    def rank(self) -> tuple[bool, int, bool]:
        """Forced subtitles hold only signs and foreign lines. Questions are asked in English."""
        is_partial = self.is_forced or "forced" in self.tags or "signs" in self.tags
        return is_partial, self.precedence, not self.has_tag("en")

    def has_tag(self, start: str) -> bool:
        return any(tag.startswith(start.lower()) for tag in self.tags)


def subtitles_of(video: Video, config: Config) -> list[Subtitle]:
    """Read a video's own subtitles, from beside it or else from its default track, as a player would.

    `video.subtitle_track` chooses another. What cannot be read is passed over with a warning.
    """
    offers = dict(enumerate(_offers(video, config), start=1))
    names = {number: f"{number} ({offer.name})" for number, offer in offers.items()}
    choice = config.video.subtitle_track
    chosen = [
        number
        for number, offer in offers.items()
        if choice is None
        or (int(choice) == number if str(choice).isdecimal() else offer.has_tag(str(choice)))
    ]
    if offers and not chosen:
        warn_once(f"{video.path}: video.subtitle_track={choice} is none of {', '.join(names.values())}")
    for number in sorted(chosen, key=lambda number: offers[number].rank()):
        name = names.pop(number)
        try:
            cues = offers[number].read()
        except VidlociError as error:
            warn_once(f"Left out the subtitles in {error}")
            continue
        if cues and names and choice is None:
            others = ", ".join(names.values())
            warn_once(f"{video.path}: using subtitles {name}; video.subtitle_track can choose {others}")
        if cues:
            return cues
    return []


def read_subtitles(path: Path, duration_s: float, offset_s: float = 0.0) -> list[Subtitle]:
    """Return the cues that fall inside the video once `offset_s` is subtracted, in time order."""
    if path.suffix.lower() == ".json":
        cues = _read_json_cues(path, duration_s + offset_s)
    else:
        cues = _speech_in(_read_text_cues(path), str(path))
    shifted = [Subtitle(cue.start_s - offset_s, cue.end_s - offset_s, cue.text) for cue in cues]
    inside = _inside(shifted, duration_s)
    if cues and not inside:
        warn_once(f"{path}: no cue falls inside the video; see search.subtitles_offset_s")
    return inside


def _offers(video: Video, config: Config) -> list[_Offer]:
    """Files come before tracks."""
    offers = []
    for file in subtitles_beside(video.path, config.video.within):
        tags = _WORD.findall(file.stem[len(video.path.stem) :].lower())
        read = partial(read_subtitles, file, video.duration_s, config.search.subtitles_offset_s)
        offers.append(_Offer(file.name, tags, is_forced=False, precedence=0, read=read))
    for number, track in enumerate(video.text_tracks, start=len(offers) + 1):
        name = ", ".join(filter(None, [track["name"], "forced" * track["is_forced"]])) or "unnamed"
        read = partial(_read_track, track, f"{video.path}, track {number}", video.duration_s)
        precedence = 1 if track["is_default"] else 2
        offers.append(_Offer(name, _WORD.findall(name.lower()), track["is_forced"], precedence, read))
    return offers


def _read_track(track: TextTrack, source: str, duration_s: float) -> list[Subtitle]:
    if track["fault"]:
        raise VidlociError(f"{source}: {track['fault']}")
    plain = _without_ass_markup if track["is_ass"] else _without_tags
    cues = [Subtitle(start_s, end_s, plain(text)) for start_s, end_s, text in track["cues"]]
    return _inside(_speech_in(cues, source), duration_s)


def _inside(cues: list[Subtitle], duration_s: float) -> list[Subtitle]:
    tidied = (replace(cue, text=printable(" ".join(cue.text.split()))) for cue in cues)
    inside = (cue for cue in tidied if cue.text and cue.end_s >= 0 and cue.start_s <= duration_s)
    return sorted(inside, key=lambda cue: cue.start_s)


def _read_text_cues(path: Path) -> list[Subtitle]:
    text = read_text(path)
    if text.lstrip().startswith("WEBVTT") or _TIMING.search(text):
        return _parse_srt_or_vtt(text, path)
    import pysubs2

    try:
        events = pysubs2.SSAFile.from_string(text)
    except (pysubs2.Pysubs2Error, ValueError) as error:
        raise VidlociError(f"{path}: not SRT, VTT or ASS subtitles ({first_line(error)})") from error
    spoken = (event for event in events if not event.is_comment)
    return [
        Subtitle(event.start / 1000, event.end / 1000, _without_ass_markup(event.text)) for event in spoken
    ]


def _parse_srt_or_vtt(text: str, path: Path) -> list[Subtitle]:
    """pysubs2 takes any line with two times in it for a timing line, and a backslash for markup."""
    if text.lstrip().startswith("WEBVTT"):
        text = _VTT_BLOCK.sub("", text)
    preamble, *parts = _TIMING.split(text)
    has_bad_timing = bool(_BAD_TIMING.search(preamble))
    cues: list[Subtitle] = []
    for start, end, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if len(cues) + 1 < len(parts) // 3:  # the line above the next timing is the next cue's number or name
            body = re.sub(r"\n(?:\n[^\n]+|[ \t]*\d+[ \t]*)\n\Z", "", body)
        bad = _BAD_TIMING.search(body)
        if bad and re.search(r"\n\n(?:[^\n]+\n)?\Z", body[: bad.start()]):
            has_bad_timing = True
            body = body[: body.rindex("\n\n", 0, bad.start())]
        cues.append(Subtitle(_clock_s(start), _clock_s(end), _without_tags(body)))
    if has_bad_timing:
        warn_once(f"{path}: left out the cues whose times cannot be read")
    return cues


def _without_tags(text: str) -> str:
    text = _TAG.sub("", re.sub(r"<br ?/?>|\\N(?![a-z])", "\n", text))
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text)


def _without_ass_markup(text: str) -> str:
    """Remove the tags, and the drawings, which run from a \\p1 to the next \\p0."""
    spoken, *parts = _ASS_TAGS.split(text)
    kept = [spoken]
    is_drawing = False
    for tags, following in zip(parts[::2], parts[1::2], strict=True):
        if scales := re.findall(r"\\p(\d)", tags):
            is_drawing = scales[-1] != "0"
        if not is_drawing:
            kept.append(following)
    text = "".join(kept)
    return re.sub(r"\\[Nn]", "\n", text).replace(r"\h", " ")


def _speech_in(cues: list[Subtitle], source: str) -> list[Subtitle]:
    cues = [cue for cue in cues if cue.text.strip()]
    if _is_telemetry(cues):
        warn_once(f"Left out the subtitles in {source}: they are readings of instruments, not speech")
        return []
    return _unrolled(cues)


def _is_telemetry(cues: list[Subtitle]) -> bool:
    """Drones and dashcams fill in one form again and again: several numbers, among the same few words."""
    words = [_WORD.findall(cue.text) for cue in cues]
    cues_with = Counter(word for each in words for word in set(each))
    forms = sum(
        len(re.findall(r"\d+", cue.text)) >= 3
        and sum(cues_with[word] > len(cues) / 3 for word in each) >= 0.75 * len(each)
        for cue, each in zip(cues, words, strict=True)
    )
    return forms >= max(3, 0.8 * len(cues))


def _unrolled(cues: list[Subtitle]) -> list[Subtitle]:
    """Automatic and live captions scroll, so that a cue repeats the last lines of the one before."""
    lines = [[line.strip() for line in cue.text.splitlines() if line.strip()] for cue in cues]
    repeats = [0]
    for (earlier, old), (cue, new) in pairwise(zip(cues, lines, strict=True)):
        counts = (count for count in range(1, len(new) + 1) if old[-count:] == new[:count])
        repeats.append(max(counts, default=0) if cue.start_s - earlier.end_s <= _ADJACENT_S else 0)
    scrolled = sum(0 < count < len(each) for count, each in zip(repeats, lines, strict=False))
    if not cues or scrolled < len(cues) / 10:  # in other subtitles, a repeated line was said twice
        return cues
    parts = zip(cues, lines, repeats, strict=True)
    return [replace(cue, text=" ".join(each[count:])) for cue, each, count in parts if each[count:]]


def _read_json_cues(path: Path, last_s: float) -> list[Subtitle]:
    """LongVideoBench's two forms. In the first, a cue with no end lasts until the video does."""

    def parse(row: Row) -> Subtitle:
        if "timestamp" in row and "text" in row.names:
            start, end = row["timestamp"]
            end_s = last_s if is_gap(end) else as_number(end, "timestamp")
            return Subtitle(as_number(start, "timestamp"), end_s, row.optional_text("text") or "")
        if "line" not in row.names:
            raise ValueError("expected 'timestamp' and 'text', or 'start', 'end' and 'line'")
        start_s, end_s = (as_number(_clock_s(row.text(key)), key) for key in ("start", "end"))
        return Subtitle(start_s, end_s, row.optional_text("line") or "")

    entries = read_json(path)
    if not isinstance(entries, list):
        raise VidlociError(f"{path}: expected a list of subtitles")
    return parse_each(as_rows(path, entries), parse)


def _clock_s(clock: str) -> float:
    parts = clock.replace(",", ".").split(":")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))


def write_subtitles(path: Path, cues: list[Subtitle]) -> None:
    """Write cues as VTT if the name ends so, and otherwise as SRT."""
    is_vtt = path.suffix.lower() == ".vtt"

    def stamp(time_s: float) -> str:
        seconds, thousandths = divmod(round(max(0, time_s) * 1000), 1000)
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{',.'[is_vtt]}{thousandths:03}"

    blocks = ["WEBVTT\n\n"] if is_vtt else []
    for number, cue in enumerate(cues, start=1):
        text = html.escape(cue.text, quote=False) if is_vtt else cue.text
        blocks.append(f"{number}\n{stamp(cue.start_s)} --> {stamp(cue.end_s)}\n{text}\n\n")
    write_text(path, "".join(blocks))
