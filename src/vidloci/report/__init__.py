"""Show the evidence: self-contained HTML pages, and frames and clips as files."""

from vidloci.report._evidence import save_clips, save_evidence
from vidloci.report._figure import drawing, figure_output, save_figure
from vidloci.report._map import draw_map
from vidloci.report._pages import SHARED_PARTS, report_answer, report_palace, report_run

__all__ = [
    "SHARED_PARTS", "draw_map", "drawing", "figure_output", "report_answer", "report_palace", "report_run",
    "save_clips", "save_evidence", "save_figure",
]  # fmt: skip
