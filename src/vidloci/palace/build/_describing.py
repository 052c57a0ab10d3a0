"""A capable captioner describes each episode from a few frames, in its own words."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, StringConstraints

from vidloci.core import (
    Config,
    Indices,
    Pixels,
    Store,
    TuningConfig,
    digest,
    log,
    map_ahead,
    object_in,
    track,
)
from vidloci.models import Models, model_identity
from vidloci.palace._graph import UNKNOWN_VERB
from vidloci.palace.build._hands import WEARER
from vidloci.palace.build._sampling import WORKSPACE, Sampling, visits_in
from vidloci.palace.build._segments import Segment
from vidloci.recording import FRAME_SIDE

_Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1, max_length=60)]
_PROMPT = """\
These {count} frames are in order, and a few seconds apart. Say what {who} doing, in JSON alone:
{{"verb": "stirring", "things": [{{"name": "wooden spoon", "frames": [1, 2]}}], \
"caption": "Stirs onions in a pan.", "place": "stove", "room": "kitchen"}}
`things` lists only what is held, touched or worked on, each by a plain name of up to three words, with the \
frames in which that is so. Leave out what only lies nearby. `verb` ends in -ing. `place` is the spot \
that is worked at or looked at. Give null, or no thing, wherever you are not sure."""


def _made_strict(schema: dict[str, Any]) -> None:
    """Structured output wants every field, and no other. A reply is read more leniently."""
    schema |= {"required": list(schema["properties"]), "additionalProperties": False}
    for each in schema["properties"].values():
        each.pop("default", None)


class _Handled(BaseModel):
    model_config = ConfigDict(json_schema_extra=_made_strict)

    name: _Name
    frames: list[int]


class _Description(BaseModel):
    model_config = ConfigDict(json_schema_extra=_made_strict)

    verb: _Name | None = None
    things: list[_Handled]
    caption: str | None = None
    place: _Name | None = None
    room: _Name | None = None


@dataclass(frozen=True, eq=False)
class Episode:
    parts: list[Indices]
    """Its frames, in one part for each frame that is shown."""
    description: _Description

    @property
    def first(self) -> int:
        return int(self.parts[0][0])

    @property
    def last(self) -> int:
        return int(self.parts[-1][-1])


def describes(config: Config) -> bool:
    """Unless it is set, any captioner but the small default one is taken to be capable."""
    if config.palace.describe is None:
        return not config.captioner.is_small
    return config.palace.describe


def describe(
    sampling: Sampling, zones: Indices, is_worn: bool, config: Config, models: Models
) -> list[Episode]:
    """Caption each episode of a visit. One whose reply is not understood is left out, with a warning."""
    role = config.captioner
    who = "the camera's wearer is" if is_worn else "the main person is"
    identity = (
        model_identity(role.model),
        role.base_url,
        role.max_side,
        role.extra_body,
        role.max_tokens,
        who,
        _PROMPT,
    )
    store = Store("palace", sampling.frames.fingerprint, label=str(sampling.recording.path))
    cut_up = _episodes(sampling, zones, config.palace.tuning)
    episodes = {digest(identity, _shown_s(sampling, parts)): parts for parts in cut_up}
    replies = store.get_many(list(episodes))

    def ask(call: tuple[str, list[Pixels]]) -> tuple[str, bytes]:
        key, pictures = call
        prompt = _PROMPT.format(count=len(pictures), who=who)
        reply = models.open(role).write([*pictures, prompt], schema=_Description.model_json_schema())
        return key, reply.said.encode()

    if missing := {key: _shown_s(sampling, parts) for key, parts in episodes.items() if key not in replies}:
        frames = sampling.frames.stream([time_s for own in missing.values() for time_s in own], FRAME_SIDE)
        calls = ((key, [next(frames).pixels for _ in own]) for key, own in missing.items())
        for key, reply in track(
            map_ahead(ask, calls, models.open(role).concurrency), "Describing", len(missing)
        ):
            replies[key] = reply
            if _parsed(reply):
                store.put({key: reply})
    sampling.cost.captions += len(episodes)
    described = [
        Episode(parts, parsed) for key, parts in episodes.items() if (parsed := _parsed(replies[key]))
    ]
    if failed := len(episodes) - len(described):
        log.warning(
            "%d of the captioner's %d replies were not the JSON asked for; the action head stands in",
            failed,
            len(episodes),
        )
    return described


def with_episodes(
    segments: Sequence[Segment], episodes: Sequence[Episode], sampling: Sampling, is_worn: bool
) -> list[Segment]:
    # The captioner's account takes the place of the head's, wherever there is one.
    is_told = np.zeros(len(sampling.times_s), bool)
    told = []
    for episode in episodes:
        is_told[episode.first : episode.last + 1] = True
        said = episode.description
        for thing, first, last in _stretches(episode):
            middle = (first + last) // 2
            segment = Segment(WEARER if is_worn else "person", thing, first, last, middle, np.empty(0))
            told.append(replace(segment, verb=said.verb or UNKNOWN_VERB, caption=said.caption))
    embeddings = sampling.embed([(segment.best, WORKSPACE) for segment in told])
    kept = [replace(segment, embedding=each) for segment, each in zip(told, embeddings, strict=True)]
    for segment in segments:
        untold = segment.first + np.flatnonzero(~is_told[segment.first : segment.last + 1])
        for run in np.split(untold, np.flatnonzero(np.diff(untold) > 1) + 1) if len(untold) else ():
            kept.append(replace(segment, first=int(run[0]), last=int(run[-1]), best=int(run[len(run) // 2])))
    return kept


def names_of(episodes: Sequence[Episode]) -> tuple[str | None, str | None]:
    """Return the place and the room that most of a zone's episodes name."""

    def commonest(names: list[str | None]) -> str | None:
        return next((name for name, _ in Counter(filter(None, names)).most_common(1)), None)

    said = [each.description for each in episodes]
    return commonest([each.place for each in said]), commonest([each.room for each in said])


def _episodes(sampling: Sampling, zones: Indices, tuning: TuningConfig) -> Iterator[list[Indices]]:
    for visit in visits_in(zones):
        start_s, end_s = sampling.span(visit[0], visit[-1])
        count = np.clip(math.ceil((end_s - start_s) / tuning.episode_s), 1, len(visit))
        for episode in np.array_split(visit, count):
            yield np.array_split(episode, min(tuning.episode_frames, len(episode)))


def _shown_s(sampling: Sampling, parts: Sequence[Indices]) -> list[float]:
    return [float(sampling.times_s[part[len(part) // 2]]) for part in parts]


def _stretches(episode: Episode) -> Iterator[tuple[str | None, int, int]]:
    """Return each thing, with its first and last frame. A verb with no thing lasts the whole episode."""
    said = episode.description
    for thing in said.things:
        if parts := [part for number, part in enumerate(episode.parts, start=1) if number in thing.frames]:
            yield thing.name, int(parts[0][0]), int(parts[-1][-1])
    if said.verb and not said.things:
        yield None, episode.first, episode.last


def _parsed(reply: bytes) -> _Description | None:
    text = reply.decode()
    try:
        return _Description.model_validate(object_in(text))
    except (ValueError, RecursionError):
        return None
