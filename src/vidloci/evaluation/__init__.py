"""Benchmarks, their measures, and the papers' baselines."""

from vidloci.evaluation._compare import compare, sweep
from vidloci.evaluation._exports import convert
from vidloci.evaluation._generate import add_distractors, generate_questions
from vidloci.evaluation._grading import hit_at_k, hit_rate, nearest_iou
from vidloci.evaluation._predictions import load_keyframes, score
from vidloci.evaluation._records import Graded, Run
from vidloci.evaluation._run import run_benchmark
from vidloci.evaluation._table import Table, metrics_tables
from vidloci.evaluation.baselines import BASELINES

__all__ = [
    "BASELINES", "Graded", "Run", "Table", "add_distractors", "compare", "convert", "generate_questions",
    "hit_at_k", "hit_rate", "load_keyframes", "metrics_tables", "nearest_iou", "run_benchmark", "score",
    "sweep",
]  # fmt: skip
