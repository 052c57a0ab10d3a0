"""From a video to its palace."""

import threading
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from vidloci.core import WHOLE, Config, Floats, Indices, PalaceConfig, Span
from vidloci.data import Trajectory, read_poses
from vidloci.library import Recording
from vidloci.models import Models
from vidloci.palace._first_layer import FirstLayer
from vidloci.palace._layout import Layout, gaze_points
from vidloci.palace._naming import name_zones, numbered, typical_frames
from vidloci.palace._nodes import Room, Zone
from vidloci.palace._palace import Palace
from vidloci.palace._paper_zones import cluster_online, split_by_time
from vidloci.palace._projection import load_projection
from vidloci.palace._recording import Sampling
from vidloci.palace._rooms import group_rooms
from vidloci.palace._vocabulary import Matcher, shipped_words
from vidloci.palace._zones import find_zones

_ONE_AT_A_TIME = threading.Lock()  # mapping takes gigabytes
_PLACE, _ROOM = "a photo of a {}.", "a photo taken in a {}."


@dataclass(frozen=True, eq=False)
class Mapped:
    """A palace, and the embeddings behind it, which its file does not keep."""

    palace: Palace
    interaction_embeddings: list[Floats]
    zone_embeddings: Floats
    captions: int


def map_recording(source: Recording, config: Config, models: Models) -> Mapped:
    """The palace track."""
    with _ONE_AT_A_TIME:
        return source.track("palace", lambda: _build(source, config, models), source.poses_file)


def gaze_track(source: Recording, config: Config) -> tuple[Floats, Floats, Floats] | None:
    """Each sampled time, the point on the floor plan looked at, and the heading. None without poses."""
    sampling = Sampling(source, config.palace.step_s)
    poses = sampled_poses(sampling, source.poses_file, config)
    return None if poses is None else (sampling.times_s, *gaze_points(poses))


def _build(source: Recording, config: Config, models: Models) -> Mapped:
    shards = config.data.shards
    recording = Sampling(source.from_shards(Path(shards)) if shards else source, config.palace.step_s)
    poses = sampled_poses(recording, source.poses_file, config)
    first_layer = FirstLayer(recording, models, config)
    features = place_features(recording, config, models)
    labels = label_zones(features, recording.times_s, poses, config.palace)

    views = [typical_frames(features, np.flatnonzero(labels == zone)) for zone in range(labels.max() + 1)]
    embedded = iter(recording.embed([(frame, WHOLE) for frames in views for frame in frames]))
    looks = np.stack([np.mean([next(embedded) for _ in frames], axis=0) for frames in views])
    matcher = Matcher(models.encoder)
    names = name_zones(matcher.logits(looks, _PLACE, shipped_words("places")), np.bincount(labels))
    room_of, kinds = group_rooms(matcher.logits(looks, _ROOM, shipped_words("rooms")), labels)
    room_names = numbered(["room" if kind is None else shipped_words("rooms")[kind] for kind in kinds])

    rooms = tuple(Room(id=f"r{number + 1}", name=name) for number, name in enumerate(room_names))
    layout, visits = Layout(labels, poses), _visits(labels, recording)
    zones = tuple(
        Zone(id=f"z{n + 1}", name=name, room=rooms[room].id, visits=visits[n], position=layout.position(n))
        for n, (name, room) in enumerate(zip(names, room_of, strict=True))
    )
    things, interactions = first_layer.build(lambda a, b: zones[np.bincount(labels[a : b + 1]).argmax()].id)
    palace = Palace(
        video=source.path.name,
        duration_s=recording.frames.duration_s,
        rooms=rooms,
        zones=zones,
        objects=things,
        interactions=interactions,
        zone_edges=layout.edges([zone.id for zone in zones]),
        room_edges=Layout(np.array(room_of)[labels], poses).edges([room.id for room in rooms]),
    )
    return Mapped(palace, first_layer.looks, looks, recording.cost.captions)


def sampled_poses(recording: Sampling, file: Path | None, config: Config) -> Trajectory | None:
    frames = recording.frames
    poses = file and read_poses(file, config.poses, frames.duration_s, frames.fps).at(recording.times_s)
    return poses if poses and poses.known.any() else None


def place_features(recording: Sampling, config: Config, models: Models) -> Floats:
    if config.palace.checkpoint is None:
        return recording.places(models.place_encoder)
    project = load_projection(Path(config.palace.checkpoint), models.place_encoder.model)
    return project(recording.places(models.place_encoder))


def label_zones(features: Floats, times_s: Floats, poses: Trajectory | None, config: PalaceConfig) -> Indices:
    """Each frame's zone. Zones are numbered in the order of their first visits."""
    if config.zones == "paper":
        return cluster_online(
            features, poses.positions if poses else None, config.similarity, config.distance
        )
    labels = find_zones(features, times_s, gaze_points(poses)[0] if poses else None)
    _, firsts, compact = np.unique(labels, return_index=True, return_inverse=True)
    return (
        split_by_time(len(labels), len(firsts))
        if config.zones == "time"
        else firsts.argsort().argsort()[compact]
    )


def _visits(labels: Indices, recording: Sampling) -> list[tuple[Span, ...]]:
    visits: list[tuple[Span, ...]] = [()] * (labels.max() + 1)
    for zone, run in groupby(range(len(labels)), labels.__getitem__):
        frames = list(run)
        visits[zone] += (recording.span(frames[0], frames[-1]),)
    return visits
