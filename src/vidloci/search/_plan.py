"""Each search method is a preset of the one loop. Settings override its parts."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from vidloci.core import Config, EncoderConfig, IndexConfig, log


@dataclass(frozen=True)
class Plan:
    start: Literal["index", "flat", "scan", "uniform"]
    """The belief that the loop starts from."""
    scorer: str
    rounds: int | None
    """None goes on until the threshold or the budget."""
    grid: int
    grounding: Literal["none", "text", "vlm", "given"] = "text"
    reasons: bool = False
    """Whether time relations, subtitles and the distance between moments shape the result."""
    index: IndexConfig = field(default_factory=IndexConfig)


_PRESETS = {
    "auto": Plan("index", "trained", rounds=2, grid=3, reasons=True),
    "tstar": Plan("flat", "detector", rounds=None, grid=8, grounding="vlm"),
    "topk": Plan("index", "similarity", rounds=0, grid=3, grounding="none"),
    "retrieval": Plan("scan", "detector", rounds=None, grid=1),
    "uniform": Plan("uniform", "similarity", rounds=0, grid=1, grounding="none"),
}
_ROUNDS_PER_EFFORT = 2
_ROUNDS_WITHOUT_THRESHOLD = 3  # the paper's, for its attention and trained scorers


def plan_search(config: Config) -> Plan:
    search = config.search
    plan = replace(_PRESETS[search.method], index=config.index)
    scorer = search.scorer or ("trained" if search.checkpoint else plan.scorer)
    if (
        not (search.scorer or search.checkpoint)
        and scorer == "trained"
        and config.encoder.model != EncoderConfig.model
    ):
        scorer = "similarity"  # the shipped head reads the default encoder's features
    rounds = plan.rounds
    if search.method == "auto":
        rounds = math.floor(_ROUNDS_PER_EFFORT * search.effort)
    elif search.method == "tstar" and scorer != "detector":
        rounds = _ROUNDS_WITHOUT_THRESHOLD
    elif search.method == "topk":
        plain = replace(config.index, keyframes_only=True, merge_tokens=False)
        plan = replace(plan, index=plain)
    if search.rounds == 0 and plan.start in ("flat", "scan"):
        plan = replace(plan, start="index", grounding="text")
    if (
        search.scorer not in (None, "trained", "similarity")
        and 0 in (search.rounds, rounds)
        and not search.rounds
    ):
        log.warning("search.scorer=%s is not used, since there are no rounds; set search.rounds", scorer)
    return replace(
        plan,
        scorer=scorer,
        rounds=rounds if search.rounds is None else search.rounds,
        grid=search.grid or plan.grid,
        grounding=plan.grounding if config.grounding == "auto" else config.grounding,
    )
