"""From a recording to its palace: zones, then episodes and interactions, then rooms."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from vidloci.core import Config, Floats, Indices, content_stamp, digest
from vidloci.models import Models, model_identity
from vidloci.palace._graph import UNNAMED_ROOM, UNNAMED_ZONE, Episode, Recipe, Room, Zone, encoded
from vidloci.palace._locating import content_of
from vidloci.palace._marks import sealed
from vidloci.palace._merging import without_repeats
from vidloci.palace._nodes import with_recordings_named
from vidloci.palace._palace import Palace
from vidloci.palace.build._action_head import Lexicon, load_action_head
from vidloci.palace.build._describing import Description, describe, describes, segments_of
from vidloci.palace.build._episodes import Stretch, cut_episodes
from vidloci.palace.build._place_names import (
    agreed_names,
    commonest,
    mean_views,
    numbered,
    with_namesakes_joined,
)
from vidloci.palace.build._sampling import Sampling, thing_words, visits_in
from vidloci.palace.build._small_captions import SmallCaptioner
from vidloci.palace.build.layer1_interactions import InteractionLayer
from vidloci.palace.build.layer2_zones import find_zones, load_projection, same_place_of
from vidloci.palace.build.layer3_rooms import Layout, gaze_points, group_rooms
from vidloci.recording import Recording

_ONE_AT_A_TIME = threading.Lock()  # mapping takes gigabytes
_RECIPE = 1  # raise it when a change to mapping is worth mapping every recording again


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
        name = "palace", config.palace
        return recording.track(name, lambda: _map(recording, config, models), recording.poses_file)


def gaze_track(recording: Recording, config: Config) -> tuple[Floats, Floats, Floats] | None:
    """Return each sampled time, the point looked at and the heading, or None without poses."""
    sampling = Sampling(recording, config.palace.step_s)
    poses = sampling.poses(config.poses)
    return None if poses is None else (sampling.times_s, *gaze_points(poses, config.palace.tuning.reach))


def recipe_for(recording: Recording, config: Config, models: Models) -> Recipe:
    """Describe how the recording would be mapped now. Folders and files count by what they hold."""
    palace = config.palace
    projection = load_projection(palace, models.place_encoder)
    head = load_action_head(palace.actions, models.encoder)
    places = digest(models.place_encoder.identity, projection and _hashed(projection.weights))
    settings = replace(palace, checkpoint=None, actions=None, vocabulary=None)
    captioner = (
        (model_identity(config.captioner.model), config.captioner.max_side) if describes(config) else None
    )
    poses = recording.poses_file and (content_stamp(recording.poses_file), config.poses)
    inputs = thing_words(palace.vocabulary), _hashed(head.weights), captioner, poses
    return Recipe(
        encoder=models.encoder.model,
        places=places,
        same_place=same_place_of(palace, projection),
        settings=digest(_RECIPE, settings, inputs),
    )


def _hashed(weights: dict[str, Floats]) -> str:
    return digest([(name, float(np.abs(each).sum())) for name, each in sorted(weights.items())])


def _map(recording: Recording, config: Config, models: Models) -> Mapped:
    """Build the three layers. The zones come first, since an episode ends where its zone does."""
    if config.data.shards:
        recording = recording.from_shards(Path(config.data.shards))
    sampling = Sampling(recording, config.palace.step_s)
    # These read the user's files, so a bad one is reported before the long work.
    poses = sampling.poses(config.poses)
    layer = InteractionLayer(sampling, models, config.palace)
    recipe = recipe_for(recording, config, models)
    witness = SmallCaptioner(sampling, config)
    if config.palace.caption_every_s and not describes(config):
        models.prepare(witness.role, config.palace.place_model, config.palace.detector)

    # Layer 2: the activity zones.
    zones, places = find_zones(sampling, poses, config.palace, models.place_encoder)

    # Layer 1: the episodes of each, and what was handled in them.
    episodes = cut_episodes(sampling, zones, config.palace.tuning.episode_s, layer.looks.is_worn)
    told: dict[Stretch, Description] = {}
    if describes(config):
        told = describe(sampling, episodes, layer.looks.is_worn, config, models)
        segments = segments_of(told, sampling, layer.looks.is_worn, config.palace.tuning.episode_frames)
        names = [
            commonest([told[each].place for each in own if each in told]) for own in _by(zones, episodes)
        ]
        if len(told) < len(episodes):  # The next mapping asks again.
            recipe = recipe.model_copy(update={"settings": ""})
    else:
        segments = layer.find_segments(zones, witness)
        names = agreed_names(_by(zones, episodes), "zone", witness, models.encoder)
    if config.palace.zones == "auto":
        zones, names = with_namesakes_joined(zones, names)
    zone_ids = [f"z{number + 1}" for number in range(len(names))]
    findings = layer.record(segments, zones, zone_ids)

    # Layer 3: the rooms, and how everything lies.
    views = np.stack([mean_views(own)[0] for own in _by(zones, episodes)])
    seconds = np.bincount(zones, np.diff(sampling.edges_s))
    room_of = group_rooms(Lexicon.of_rooms(models.encoder).logits(views), zones, seconds)
    in_rooms = _by(room_of[zones], episodes)
    if describes(config):
        room_names = [commonest([told[each].room for each in own if each in told]) for own in in_rooms]
    else:
        room_names = agreed_names(in_rooms, "room", witness, models.encoder)
    rooms = numbered([name or UNNAMED_ROOM for name in room_names])
    room_ids = [f"r{number + 1}" for number in range(len(rooms))]
    layout = Layout(zones, poses, config.palace.tuning.reach)

    def zone(number: int, name: str) -> Zone:
        visits = (sampling.span(each[0], each[-1]) for each in visits_in(zones) if zones[each[0]] == number)
        room = room_ids[room_of[number]]
        return Zone(
            id=zone_ids[number], name=name, room=room, visits=tuple(visits), position=layout.position(number)
        )

    def episode(stretch: Stretch) -> Episode:
        start_s, end_s = sampling.span(stretch.frames[0], stretch.frames[-1])
        number = zones[stretch.best]
        return Episode(
            start_s=start_s,
            end_s=end_s,
            zone=zone_ids[number],
            frame_s=sampling.time_s(stretch.best),
            position=layout.position(number),
            embedding=encoded(stretch.views.mean(0)),
            place=encoded(places[stretch.frames].mean(0)),
        )

    palace = Palace(
        video=recording.path.name,
        duration_s=sampling.frames.duration_s,
        content=content_of(recording.path),
        recipe=recipe,
        rooms=tuple(Room(id=key, name=name) for key, name in zip(room_ids, rooms, strict=True)),
        zones=tuple(zone(*each) for each in enumerate(numbered([name or UNNAMED_ZONE for name in names]))),
        objects=tuple(findings.things.values()),
        interactions=tuple(findings.interactions),
        actions=tuple(findings.actions),
        episodes=tuple(map(episode, episodes)),
        zone_edges=layout.edges(zone_ids),
        room_edges=Layout(room_of[zones], poses, config.palace.tuning.reach).edges(room_ids),
    )
    palace = sealed(with_recordings_named(without_repeats(palace)))
    embeddings = [findings.embeddings[each.object, each.start_s] for each in palace.interactions]
    return Mapped(palace, embeddings, views, sampling.cost.captions)


def _by(labels: Indices, episodes: Sequence[Stretch]) -> list[list[Stretch]]:
    """Group the episodes by their frames' label."""
    return [[each for each in episodes if labels[each.best] == label] for label in range(labels.max() + 1)]
