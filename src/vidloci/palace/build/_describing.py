"""A capable captioner describes each episode from a few frames, in its own words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, StringConstraints

from vidloci.core import (
    Config,
    Indices,
    Pixels,
    Store,
    counted,
    digest,
    log,
    map_ahead,
    object_in,
    track,
)
from vidloci.models import Models, model_identity
from vidloci.palace._graph import UNKNOWN_VERB
from vidloci.palace.build._episodes import Stretch
from vidloci.palace.build._hands import WEARER
from vidloci.palace.build._sampling import WORKSPACE, Sampling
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


class Description(BaseModel):
    model_config = ConfigDict(json_schema_extra=_made_strict)

    verb: _Name | None = None
    things: list[_Handled]
    caption: str | None = None
    place: _Name | None = None
    room: _Name | None = None


def describes(config: Config) -> bool:
    """Unless it is set, any captioner but the small default one is taken to be capable."""
    if config.palace.describe is None:
        return not config.captioner.is_small
    return config.palace.describe


def calls_ahead(config: Config, duration_s: float) -> str | None:
    """Say how many calls mapping that much video makes to a capable captioner, and where they go."""
    if not (describes(config) and duration_s):
        return None
    tuning = config.palace.tuning
    calls = counted(math.ceil(duration_s / tuning.episode_s), "call")
    return (
        f"Mapping makes about {calls} to {config.captioner.model} in {config.captioner.destination}, "
        f"each with {counted(tuning.episode_frames, 'frame')}, and more where the zone changes often."
    )


def describe(
    sampling: Sampling, stretches: Sequence[Stretch], is_worn: bool, config: Config, models: Models
) -> dict[Stretch, Description]:
    """Caption each episode. One whose reply is not understood is left out, with a warning."""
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
    count = config.palace.tuning.episode_frames
    episodes = {digest(identity, _shown_s(sampling, each, count)): each for each in stretches}
    replies = store.get_many(list(episodes))

    def ask(call: tuple[str, list[Pixels]]) -> tuple[str, bytes]:
        key, pictures = call
        prompt = _PROMPT.format(count=len(pictures), who=who)
        reply = models.open(role).write([*pictures, prompt], schema=Description.model_json_schema())
        return key, reply.said.encode()

    if missing := {
        key: _shown_s(sampling, each, count) for key, each in episodes.items() if key not in replies
    }:
        frames = sampling.frames.stream([time_s for own in missing.values() for time_s in own], FRAME_SIDE)
        calls = ((key, [next(frames).pixels for _ in own]) for key, own in missing.items())
        for key, reply in track(
            map_ahead(ask, calls, models.open(role).concurrency), "Describing", len(missing)
        ):
            replies[key] = reply
            if _parsed(reply):
                store.put({key: reply})
    sampling.cost.captions += len(episodes)
    told = {episodes[key]: parsed for key in episodes if (parsed := _parsed(replies[key]))}
    if failed := len(episodes) - len(told):
        unnamed = "those episodes have no names, and the next mapping asks again"
        log.warning(
            "%d of the captioner's %d replies were not the JSON asked for; %s", failed, len(episodes), unnamed
        )
    return told


def segments_of(
    told: Mapping[Stretch, Description], sampling: Sampling, is_worn: bool, count: int
) -> list[Segment]:
    """`count` frames were shown of each episode."""
    segments = []
    for episode, said in told.items():
        for thing, first, last in _handled(_parts(episode, count), said):
            segment = Segment(
                WEARER if is_worn else "person", thing, first, last, (first + last) // 2, np.empty(0)
            )
            segments.append(replace(segment, verb=said.verb or UNKNOWN_VERB, caption=said.caption))
    embeddings = sampling.embed([(segment.best, WORKSPACE) for segment in segments])
    return [replace(segment, embedding=each) for segment, each in zip(segments, embeddings, strict=True)]


def _parts(episode: Stretch, count: int) -> list[Indices]:
    """Give its frames, in one part for each frame that is shown."""
    return np.array_split(episode.frames, min(count, len(episode.frames)))


def _shown_s(sampling: Sampling, episode: Stretch, count: int) -> list[float]:
    return [float(sampling.times_s[part[len(part) // 2]]) for part in _parts(episode, count)]


def _handled(parts: Sequence[Indices], said: Description) -> Iterator[tuple[str | None, int, int]]:
    """Return each thing, with its first and last frame. A verb with no thing lasts the whole episode."""
    for thing in said.things:
        if own := [part for number, part in enumerate(parts, start=1) if number in thing.frames]:
            yield thing.name, int(own[0][0]), int(own[-1][-1])
    if said.verb and not said.things:
        yield None, int(parts[0][0]), int(parts[-1][-1])


def _parsed(reply: bytes) -> Description | None:
    text = reply.decode()
    try:
        return Description.model_validate(object_in(text))
    except (ValueError, RecursionError):
        return None
