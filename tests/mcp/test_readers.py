import os
import sys

import anyio
from mcp import Client, StdioServerParameters
from support.server import Server, silence
from support.videos import coloured


def test_a_running_server_hangs_up_with_its_client_and_follows_the_chosen_reader(
    tiny, server, choose_reader, tmp_path, monkeypatch
):
    monkeypatch.setenv("VIDLOCI_SETTINGS", str(tmp_path / "settings.yaml"))
    coloured(tmp_path / "a.mp4", 8, [("red", 0, 8)])
    words = ["-m", "vidloci", "mcp", str(tmp_path), *tiny, "grounding=vlm", "--wait", "300"]
    search = ("search", {"query": "red", "video": "a.mp4"})

    async def converse(old):
        async with Client(
            StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))
        ) as client:
            async with anyio.create_task_group() as calls:
                calls.start_soon(client.call_tool, *search)
                assert await anyio.to_thread.run_sync(old.arrivals.acquire, True, 300)
                calls.cancel_scope.cancel()
            assert await anyio.to_thread.run_sync(old.hang_ups.acquire, True, 60)
            choose_reader("ollama", server.settings[1])
            return await client.call_tool(*search)

    with Server() as old:
        old.reply = silence
        choose_reader("ollama", old.settings[1])
        result = anyio.run(converse, old)
        old.shutdown()
    assert (result.is_error, len(old.requests), bool(server.requests)) == (False, 1, True)
