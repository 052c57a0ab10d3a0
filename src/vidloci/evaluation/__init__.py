"""Benchmarks, their measures, and the papers' baselines."""

from vidloci.evaluation._measures import hit_rate
from vidloci.evaluation._run import run_benchmark
from vidloci.evaluation.baselines import BASELINES

__all__ = ["BASELINES", "hit_rate", "run_benchmark"]
