"""Benchmarks, their measures, and the papers' baselines."""

from vidloci.evaluation._compare import check_columns, compare, measured, tabulate
from vidloci.evaluation._exports import convert
from vidloci.evaluation._generate import add_distractors, generate_questions
from vidloci.evaluation._grading import hit_at_k, nearest_iou
from vidloci.evaluation._metrics import adjusted_rand, bootstrap_interval, interval
from vidloci.evaluation._predictions import load_keyframes, score
from vidloci.evaluation._records import Graded, Run
from vidloci.evaluation._run import run_benchmark, settings_to_resume
from vidloci.evaluation._table import Estimate, Table, metrics_tables
from vidloci.evaluation.baselines import BASELINES, in_words

__all__ = [
    "BASELINES", "Estimate", "Graded", "Run", "Table", "add_distractors", "adjusted_rand",
    "bootstrap_interval", "check_columns", "compare", "convert", "generate_questions", "hit_at_k", "in_words",
    "interval", "load_keyframes", "measured", "metrics_tables", "nearest_iou", "run_benchmark", "score",
    "settings_to_resume", "tabulate",
]  # fmt: skip
