"""An MCP server on standard input and output."""

import json
import os
import time
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from platformdirs import user_downloads_path

from vidloci.core import Config, Cost, Pixels, Request, VidlociError, first_line, log
from vidloci.engine import Engine, Scope
from vidloci.mcp._jobs import Job, Jobs
from vidloci.models import base64_jpeg
from vidloci.palace import Palace, palaces_folder
from vidloci.qa import ALL_TOOLS, GUIDANCE, READING_TOOLS

_PICTURE_SIDE = 768
_POLL_S = 0.02
_REPORT_EVERY_S = 0.5
_TOOLS = {tool.spec().name: tool for tool in ALL_TOOLS}


def serve_tools(folder: Path, config: Config, clips: Path | None, palace: Path | None, wait_s: float) -> None:
    """Serve until the client closes standard input. No call is left unanswered for longer than `wait_s`."""
    if not folder.is_dir():
        raise VidlociError(f"{folder}: not a folder")
    if clips and clips.exists() and not clips.is_dir():
        raise VidlociError(f"--clips {clips}: not a folder")
    folder = folder.resolve()
    scope = Scope(
        Engine(replace(config, video=replace(config.video, within=str(folder)))),
        Request(folder, ""),
        _PICTURE_SIDE,
        Palace.load(palace) if palace else None,
        (clips or user_downloads_path() / "vidloci-clips").absolute(),
        palaces_folder(folder),
    )
    handlers = _Handlers(scope, wait_s)
    server = Server(
        "vidloci",
        version=version("vidloci"),
        instructions=f"These tools look into the user's videos.\n{GUIDANCE}",
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
    )
    server.middleware.clear()  # its tracing would report to whatever exporter is installed

    async def run() -> None:
        # This also points standard output at standard error, so that no library can print into the protocol.
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)
    if handlers.jobs.running:
        os._exit(0)  # Python would wait for the indexing. All that is finished is already on disk


class _Handlers:
    def __init__(self, scope: Scope, wait_s: float) -> None:
        self.jobs = Jobs()
        self._scope = scope
        self._wait_s = wait_s

    async def list_tools(self, context: ServerRequestContext, params: Any) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=name,
                description=tool.spec().description,
                input_schema=tool.spec().parameters,
                annotations=types.ToolAnnotations(
                    read_only_hint=tool in READING_TOOLS, destructive_hint=False, open_world_hint=False
                ),
            )
            for name, tool in _TOOLS.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        self, context: ServerRequestContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            if params.name not in _TOOLS:
                raise VidlociError(f"the tools are {', '.join(_TOOLS)}")
            call = _TOOLS[params.name].parse(json.dumps(params.arguments or {}))
            job = self.jobs.join(repr(call), lambda: call.run(self._scope, Cost()))
            try:
                await self._wait_for(job, context)
            except anyio.get_cancelled_exc_class():
                job.has_left.set()
                raise
            parts = self.jobs.collect(job).parts if job.outcome.done() else [_unfinished(job)]
        except VidlociError as error:
            return types.CallToolResult(content=[_content(str(error))], is_error=True)
        except Exception as error:  # decoders raise all kinds, and the next call may be sound
            log.exception("%s failed", params.name)
            message = f"{type(error).__name__}: {first_line(error)}"
            return types.CallToolResult(content=[_content(message)], is_error=True)
        return types.CallToolResult(content=list(map(_content, parts)))

    async def _wait_for(self, job: Job, context: ServerRequestContext) -> None:
        """The protocol wants progress to rise, and a job has several stages, so seconds stand for it."""
        started = time.monotonic()
        reported_s = 0.0
        while not job.outcome.done() and (waited_s := time.monotonic() - started) < self._wait_s:
            if waited_s - reported_s >= _REPORT_EVERY_S:
                await context.session.report_progress(waited_s, None, job.progress)
                reported_s = waited_s
            await anyio.sleep(_POLL_S)


def _unfinished(job: Job) -> str:
    advice = "The work goes on, and is needed only once. Make the same call again to wait for its result."
    return json.dumps({"unfinished": job.progress, "advice": advice})


def _content(part: str | Pixels) -> types.ContentBlock:
    if isinstance(part, str):
        return types.TextContent(type="text", text=part.encode(errors="backslashreplace").decode())
    return types.ImageContent(type="image", data=base64_jpeg(part, _PICTURE_SIDE), mime_type="image/jpeg")
