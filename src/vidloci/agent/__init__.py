"""The tools with which a capable model looks into recordings, and the loop that lets it call them."""

from vidloci.agent._loop import Agent
from vidloci.agent._toolkit import Result, Tool, ToolContext
from vidloci.agent._tools import ALL_TOOLS, GUIDANCE, READING_TOOLS

__all__ = ["ALL_TOOLS", "GUIDANCE", "READING_TOOLS", "Agent", "Result", "Tool", "ToolContext"]
