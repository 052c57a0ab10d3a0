"""An MCP server on standard input and output."""

import base64
import io
import json
import os
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
import anyio.to_thread
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from PIL import Image
from platformdirs import user_downloads_path

from vidloci.agent import ALL_TOOLS, GUIDANCE, READING_TOOLS, Result, Tool, ToolContext
from vidloci.core import (
    Config,
    Cost,
    Pixels,
    RebuiltForReader,
    Request,
    VidlociError,
    first_line,
    log,
    printable,
)
from vidloci.engine import Pipeline
from vidloci.mcp._jobs import Job, Jobs
from vidloci.models import Prompt
from vidloci.palace import Palace

_PICTURE_SIDE = 768
_MOST_RESULT_BYTES = 950_000  # Claude Desktop is reported to refuse a result of over 1 MB
_JPEG_QUALITIES = (90, 80, 70, 60)
_SHRINK_BY = 0.85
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
    pipelines = RebuiltForReader(replace(config, video=replace(config.video, within=str(folder))), Pipeline)
    given = Palace.load(palace) if palace else None
    clips = (clips or user_downloads_path() / "vidloci-clips").absolute()

    def run_tool(call: Tool, pipeline: Pipeline) -> Result:
        collection = pipeline.collection(
            Request(folder, ""), given
        )  # The files may have changed since the last call.
        search = partial(pipeline.search, collection=collection)
        return call.run(ToolContext(collection, search, _PICTURE_SIDE, clips=clips), Cost())

    handlers = _Handlers(lambda call: pipelines.run(partial(run_tool, call)), wait_s)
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
    def __init__(self, run: Callable[[Tool], Result], wait_s: float) -> None:
        self.jobs = Jobs()
        self._run = run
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
            tool = _TOOLS[params.name]
            given = params.arguments or {}
            call = tool.parse(json.dumps({name: given[name] for name in given if name in tool.model_fields}))
            job = self.jobs.join(repr(call), partial(self._run, call))
            try:
                await self._wait_for(job, context)
            except anyio.get_cancelled_exc_class():
                job.has_left.set()
                raise
            parts = self.jobs.collect(job).parts if job.outcome.done() else [_unfinished(job)]
            if unknown := sorted(given.keys() - tool.model_fields.keys()):
                # Clients add keys of their own, but a model must learn that it has misspelt one.
                parts = [*parts, json.dumps({"ignored_arguments": unknown})]
        except VidlociError as error:
            return types.CallToolResult(content=[_text(str(error))], is_error=True)
        except Exception as error:  # decoders raise all kinds, and the next call may be sound
            log.exception("%s failed", params.name)
            message = f"{type(error).__name__}: {first_line(error)}"
            return types.CallToolResult(content=[_text(message)], is_error=True)
        return types.CallToolResult(content=await anyio.to_thread.run_sync(_content, parts))

    async def _wait_for(self, job: Job, context: ServerRequestContext) -> None:
        # The protocol wants progress to rise, and a job has several stages, so seconds stand for it.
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


def _content(parts: Prompt) -> list[types.ContentBlock]:
    """Give the pictures equal shares of the bytes that the words leave."""
    texts = [part for part in parts if isinstance(part, str)]
    share = (_MOST_RESULT_BYTES - len(json.dumps(texts))) // max(1, len(parts) - len(texts))
    return [_text(part) if isinstance(part, str) else _picture(part, share) for part in parts]


def _text(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=printable(text))


def _picture(pixels: Pixels, most_bytes: int) -> types.ImageContent:
    """Lower the picture's quality until it fits, and then its size."""
    side = _PICTURE_SIDE
    while side:
        image = Image.fromarray(pixels)
        image.thumbnail((side, side), Image.Resampling.LANCZOS)
        for quality in _JPEG_QUALITIES:
            jpeg = io.BytesIO()
            image.save(jpeg, "JPEG", quality=quality, optimize=True)
            encoded = base64.b64encode(jpeg.getvalue()).decode()
            if len(encoded) <= most_bytes:
                return types.ImageContent(type="image", data=encoded, mime_type="image/jpeg")
        side = int(side * _SHRINK_BY)
    raise VidlociError("the result has no room for its pictures")
