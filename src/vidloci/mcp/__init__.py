"""The tools, served to an assistant by the Model Context Protocol."""

from vidloci.mcp._server import serve_tools

__all__ = ["serve_tools"]
