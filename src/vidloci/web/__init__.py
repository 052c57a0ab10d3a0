"""The web app and the annotation tool: one server, and pages of plain ES modules in `static/`."""

from vidloci.web._annotating import annotate_questions
from vidloci.web._app import serve

__all__ = ["annotate_questions", "serve"]
