"""Show the evidence: self-contained HTML pages, and frames and clips as files."""

from vidloci.report._evidence import save_clips, save_evidence
from vidloci.report._pages import report_answer, report_palace, report_run

__all__ = ["report_answer", "report_palace", "report_run", "save_clips", "save_evidence"]
