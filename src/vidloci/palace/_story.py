"""A palace in the order in which things happened: each visit, with what was done during it."""

from bisect import bisect
from dataclasses import dataclass, field

from vidloci.palace._graph import Action, Episode, Graph, Interaction, Zone


@dataclass(frozen=True)
class Visit:
    zone: Zone
    start_s: float
    end_s: float
    episodes: list[Episode] = field(default_factory=list)
    interactions: list[Interaction] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)

    def pictured(self, most: int) -> list[tuple[float, float, float]]:
        """Give the start, end and frame of evenly spread episodes, or of the visit itself if it has none."""
        count = len(self.episodes)
        chosen = (
            self.episodes[n] for n in sorted({int((k + 0.5) * count / most) for k in range(most)}) if count
        )
        whole = self.start_s, self.end_s, (self.start_s + self.end_s) / 2
        return [(*each.span, each.frame_s) for each in chosen] or [whole]


def story_of(graph: Graph) -> list[Visit]:
    visits = [Visit(zone, *span) for zone in graph.zones for span in zone.visits]
    visits.sort(key=lambda visit: visit.start_s)
    likely = [each for each in graph.interactions if each.is_likely]
    lists = {"episodes": graph.episodes, "interactions": likely, "actions": graph.actions}
    for name, claims in lists.items() if visits else ():
        for claim in claims:
            after = bisect(visits, claim.start_s, key=lambda visit: visit.start_s)
            getattr(visits[max(0, after - 1)], name).append(claim)
    return visits
