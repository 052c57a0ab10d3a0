"""Baselines that show the reader evenly spread frames, or none."""

from vidloci.core import Cost, Pixels
from vidloci.planning import Plan
from vidloci.qa import Answer, FromFrames, Method, Precomputed
from vidloci.recording import Recording
from vidloci.search import grid_side, tile, unranked


class Blind(Method):
    def answer(self, plan: Plan, recording: Recording, given: Precomputed, cost: Cost) -> Answer:
        return self.ask(plan, [], cost)


class Uniform(FromFrames):
    searches = False

    def answer(self, plan: Plan, recording: Recording, given: Precomputed, cost: Cost) -> Answer:
        times_s = recording.video.spread(self.config.search.k).tolist()
        return self.show(plan, recording, unranked(recording.path, times_s, cost), cost)


class IgVlm(Method):
    """The frames are tiled into one picture."""

    _GUIDE = (
        "This picture tiles {count} frames of a video in time order, {side} to a row, from the top left.\n"
    )

    def answer(self, plan: Plan, recording: Recording, given: Precomputed, cost: Cost) -> Answer:
        video = recording.video
        frames = list(video.stream(video.spread(self.config.search.k), self.config.reader.max_side, cost))
        times_s = [frame.time_s for frame in frames]
        guide = self._GUIDE.format(count=len(frames), side=grid_side(len(frames)))
        context: list[str | Pixels] = [tile([frame.pixels for frame in frames]), guide]
        return self.ask(plan, context, cost, unranked(recording.path, times_s, cost), times_s)
