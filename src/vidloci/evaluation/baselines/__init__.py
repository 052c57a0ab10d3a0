"""The methods that the two papers compare with. docs/departures.md lists where ours differ from them."""

from vidloci.evaluation.baselines._amb import Amego, SfQa, in_words
from vidloci.evaluation.baselines._captions import LloVi, SQa, VideoAgentFan, VideoAgentWang, VideoTree
from vidloci.evaluation.baselines._frames import Blind, IgVlm, Uniform
from vidloci.qa import Method

BASELINES: dict[str, type[Method]] = {
    "blind": Blind,
    "uniform": Uniform,
    "igvlm": IgVlm,
    "llovi": LloVi,
    "sqa": SQa,
    "videotree": VideoTree,
    "videoagent_wang": VideoAgentWang,
    "videoagent_fan": VideoAgentFan,
    "sfqa": SfQa,
    "amego": Amego,
}

__all__ = ["BASELINES", "in_words"]
