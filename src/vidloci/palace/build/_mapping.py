"""From recordings to their palace: zones, then interactions, rooms and objects."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from vidloci.core import WHOLE, Config, Floats, Indices, Span, VidlociError
from vidloci.models import Models
from vidloci.palace._corrections import with_each_claim
from vidloci.palace._graph import Part
from vidloci.palace._palace import Palace, with_checksum
from vidloci.palace.build._describing import Episode, describe, describes, names_of, with_episodes
from vidloci.palace.build._objects import Gallery
from vidloci.palace.build._sampling import Sampling, visits_in
from vidloci.palace.build.layer1_interactions import Findings, InteractionLayer
from vidloci.palace.build.layer2_zones import find_zones
from vidloci.palace.build.layer3_rooms import Layout, describe_places, gaze_points
from vidloci.recording import Recording

_ONE_AT_A_TIME = threading.Lock()  # mapping takes gigabytes


@dataclass(frozen=True, eq=False)
class Mapped:
    """A palace, and the embeddings behind it, which its file does not keep."""

    palace: Palace
    interaction_embeddings: list[Floats]
    zone_embeddings: Floats
    captions: int


def map_recording(recording: Recording, config: Config, models: Models) -> Mapped:
    """Return the palace track."""
    with _ONE_AT_A_TIME:
        return recording.track("palace", lambda: _map([recording], (), config, models), recording.poses_file)


def map_together(recordings: Mapping[str, Recording], config: Config, models: Models) -> Mapped:
    """Make one palace of recordings by their names, which follow each other on its clock."""
    if config.palace.tracklets:
        raise VidlociError("palace.tracklets are of one video, so they cannot be mapped together")
    with _ONE_AT_A_TIME:
        return _map(list(recordings.values()), list(recordings), config, models)


def gaze_track(recording: Recording, config: Config) -> tuple[Floats, Floats, Floats] | None:
    """Return each sampled time, the point looked at and the heading, or None without poses."""
    sampling = Sampling(recording, config.palace.step_s)
    poses = sampling.poses(config.poses)
    return None if poses is None else (sampling.times_s, *gaze_points(poses, config.palace.tuning.reach))


def _map(recordings: Sequence[Recording], names: Sequence[str], config: Config, models: Models) -> Mapped:
    """Build the three layers. The zones come first, since an interaction ends where its zone does."""
    samplings = _end_to_end(recordings, config)
    # These two read the user's files, so a bad one is reported before the long work.
    poses = samplings[0].poses(config.poses)
    findings = Findings(Gallery(config.palace.tuning.same_thing))
    layers = [InteractionLayer(sampling, models, config.palace, findings) for sampling in samplings]

    # Layer 2: the activity zones.
    labels = find_zones(samplings, poses, config.palace, models)
    zone_ids = [f"z{number + 1}" for number in range(labels.max() + 1)]
    cuts = np.cumsum([len(sampling.times_s) for sampling in samplings])[:-1].tolist()
    zoned = dict(zip(samplings, np.split(labels, cuts), strict=True))

    # Layer 1: the interactions in each.
    episodes: dict[int, list[Episode]] = defaultdict(list)
    for layer, (sampling, own) in zip(layers, zoned.items(), strict=True):
        for episode in _add_interactions(layer, sampling, own, zone_ids, config, models):
            episodes[own[episode.first]].append(episode)

    # Layer 3: the rooms, and how everything lies.
    tuning = config.palace.tuning
    layout = Layout(labels, poses, tuning, cuts)
    zone_embeddings = _zone_embeddings(zoned)
    seen_as = [names_of(episodes[zone]) for zone in range(len(zone_ids))]
    zones, rooms = describe_places(_visits(zoned), layout, zone_embeddings, models.encoder, seen_as, tuning)
    room_ids = [room.id for room in rooms]
    room_labels = np.array([room_ids.index(zone.room) for zone in zones])[labels]
    palace = Palace(
        video=None if names else recordings[0].path.name,
        duration_s=samplings[-1].offset_s + samplings[-1].frames.duration_s,
        rooms=rooms,
        zones=zones,
        objects=tuple(findings.things.values()),
        interactions=tuple(findings.interactions),
        actions=tuple(findings.actions),
        zone_edges=layout.edges(zone_ids),
        room_edges=Layout(room_labels, poses, tuning, cuts).edges(room_ids),
    )
    if names:
        palace = _with_recordings(palace, dict(zip(names, samplings, strict=True)))
    captions = sum(sampling.cost.captions for sampling in samplings)
    return Mapped(with_checksum(palace), findings.embeddings, zone_embeddings, captions)


def _add_interactions(
    layer: InteractionLayer,
    sampling: Sampling,
    zones: Indices,
    zone_ids: list[str],
    config: Config,
    models: Models,
) -> list[Episode]:
    """Record one recording's interactions, and return the episodes that a captioner described."""
    segments = layer.find_segments(zones)
    episodes = []
    if describes(config):
        episodes = describe(sampling, zones, layer.looks.is_worn, config, models)
        if not config.palace.tracklets:
            segments = with_episodes(segments, episodes, sampling, layer.looks.is_worn)
    layer.record(segments, zones, zone_ids)
    return episodes


def _visits(zoned: Mapping[Sampling, Indices]) -> dict[int, list[Span]]:
    visits = defaultdict(list)
    for sampling, zones in zoned.items():
        for frames in visits_in(zones):
            visits[zones[frames[0]]].append(sampling.span(frames[0], frames[-1]))
    return visits


def _zone_embeddings(zoned: Mapping[Sampling, Indices]) -> Floats:
    views = defaultdict(list)
    for sampling, zones in zoned.items():
        frames = _views_of_zones(zones)
        for frame, embedding in zip(frames, sampling.embed([(n, WHOLE) for n in frames]), strict=True):
            views[zones[frame]].append(embedding)
    return np.stack([np.mean(views[zone], axis=0) for zone in sorted(views)])


def _end_to_end(recordings: Sequence[Recording], config: Config) -> list[Sampling]:
    samplings: list[Sampling] = []
    for recording in recordings:
        if config.data.shards:
            recording = recording.from_shards(Path(config.data.shards))
        offset_s = samplings[-1].on_clock(samplings[-1].frames.duration_s) if samplings else 0.0
        samplings.append(Sampling(recording, config.palace.step_s, offset_s=offset_s))
    return samplings


def _views_of_zones(labels: Indices) -> list[int]:
    """Return the frames that the glances have embedded whole, and one of any zone that they miss."""
    missed = set(labels.tolist()) - set(labels[::2].tolist())
    return [*range(0, len(labels), 2), *(int(np.argmax(labels == zone)) for zone in missed)]


def _with_recordings(palace: Palace, samplings: Mapping[str, Sampling]) -> Palace:
    """Lists them, and has every visit and claim say which it is in."""
    parts = tuple(
        Part(video=name, start_s=each.offset_s, end_s=each.on_clock(each.frames.duration_s))
        for name, each in samplings.items()
    )
    palace = palace.model_copy(update={"recordings": parts})

    def video_at(time_s: float) -> str:
        return (palace.recording_at(time_s) or parts[0]).video

    def marked(claim: Any) -> Any:
        return claim.model_copy(update={"recording": video_at(claim.start_s)})

    zones = tuple(
        zone.model_copy(update={"visit_recordings": tuple(video_at(start_s) for start_s, _ in zone.visits)})
        for zone in palace.zones
    )
    return with_each_claim(palace, marked).model_copy(update={"zones": zones})
