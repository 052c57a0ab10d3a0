"""From a recording to its palace: zones, then rooms, objects and interactions."""

import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vidloci.core import Config, Floats
from vidloci.library import Recording
from vidloci.models import Models
from vidloci.palace._graph import Id
from vidloci.palace._palace import Palace, checksum_of
from vidloci.palace.build._interactions import FirstLayer
from vidloci.palace.build._layout import Layout, describe_places, embed_zones, gaze_points
from vidloci.palace.build._sampling import Sampling
from vidloci.palace.build._zones import label_zones, place_features

_ONE_AT_A_TIME = threading.Lock()  # mapping takes gigabytes


@dataclass(frozen=True, eq=False)
class Mapped:
    """A palace, and the embeddings behind it, which its file does not keep."""

    palace: Palace
    interaction_embeddings: list[Floats]
    zone_embeddings: Floats
    captions: int


def map_recording(recording: Recording, config: Config, models: Models) -> Mapped:
    """The palace track."""
    with _ONE_AT_A_TIME:
        return recording.track("palace", lambda: _map(recording, config, models), recording.poses_file)


def gaze_track(recording: Recording, config: Config) -> tuple[Floats, Floats, Floats] | None:
    """Each sampled time, the point on the floor plan looked at, and the heading. None without poses."""
    sampling = Sampling(recording, config.palace.step_s)
    poses = sampling.poses(config.poses)
    return None if poses is None else (sampling.times_s, *gaze_points(poses))


def _map(recording: Recording, config: Config, models: Models) -> Mapped:
    if config.data.shards:
        recording = recording.from_shards(Path(config.data.shards))
    sampling = Sampling(recording, config.palace.step_s)
    # These two read the user's files, so a bad one is reported before the long work.
    poses = sampling.poses(config.poses)
    first_layer = FirstLayer(sampling, models, config.palace)

    features = place_features(sampling, config.palace, models)
    labels = label_zones(features, sampling.times_s, poses, config.palace)
    zone_embeddings = embed_zones(sampling, features, labels)
    layout = Layout(labels, poses)
    zones, rooms = describe_places(sampling, layout, zone_embeddings, models.encoder)
    room_ids = [room.id for room in rooms]
    room_labels = np.array([room_ids.index(zone.room) for zone in zones])[labels]

    def zone_of(first: int, last: int) -> Id:
        return zones[np.bincount(labels[first : last + 1]).argmax()].id

    things, interactions, interaction_embeddings = first_layer.build(zone_of)
    palace = Palace(
        video=recording.path.name,
        duration_s=sampling.frames.duration_s,
        rooms=rooms,
        zones=zones,
        objects=things,
        interactions=interactions,
        zone_edges=layout.edges([zone.id for zone in zones]),
        room_edges=Layout(room_labels, poses).edges(room_ids),
    )
    palace = palace.model_copy(update={"checksum": checksum_of(palace)})
    return Mapped(palace, interaction_embeddings, zone_embeddings, sampling.cost.captions)
