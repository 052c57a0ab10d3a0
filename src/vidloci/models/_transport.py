"""Send one request to an OpenAI-compatible server, within a deadline and a limit on the reply's size."""

import json
import os
import re
from collections.abc import Callable
from concurrent.futures import wait
from typing import Any

import anyio
import httpx2
import openai
from anyio.from_thread import start_blocking_portal

from vidloci.core import ModelCallError, ReaderConfig, VidlociError, check_cancelled, first_line
from vidloci.models._refusals import Refusal

_MOST_REPLY_BYTES = 32 << 20
_CHECK_EVERY_S = 0.1


class Transport:
    """It uses OpenAI's asynchronous client, since a call of the blocking one cannot be interrupted.

    `check_wanted` is called before each try and during the wait, and raises to end the call.
    """

    def __init__(self, config: ReaderConfig, check_wanted: Callable[[], None]) -> None:
        if config.base_url and not re.match(r"https?://", config.base_url):
            raise VidlociError(f"reader.base_url={config.base_url}: must start with http:// or https://")
        # The user's OpenAI key goes to another server only if they name its variable.
        variable = config.api_key_env or (None if config.base_url else "OPENAI_API_KEY")
        if variable and not os.environ.get(variable):
            raise VidlociError(
                f"reader.backend=openai: set {variable}, or reader.base_url for your own server"
            )
        self.key = os.environ[variable] if variable else None
        self._config = config
        self._check_wanted = check_wanted
        self._certificates = httpx2.create_ssl_context()  # loading them for each call would take 40 ms
        self.base_url = self._client().base_url
        self.is_openai = not config.base_url
        address = str(self.base_url.copy_with(userinfo=b"", query=None)).rstrip("/")
        self.name = f"{config.model} at {address}" if config.model else address

    def json(self, method: str, path: str, body: Any = None) -> Any:
        """Send a request whose refusal is final, and parse the reply."""
        content = self.send(method, path, body)
        if isinstance(content, Refusal):
            raise content.error(self.name)
        try:
            return json.loads(content)
        except (ValueError, RecursionError) as error:
            cure = "such a server's address usually ends in /v1"
            raise ModelCallError(f"{self.name}: the reply is not JSON; {cure}") from error

    def send(self, method: str, path: str, body: Any = None) -> bytes | Refusal:
        """Return the reply's body, or the server's refusal."""
        try:
            return self._wait_for(method, path, {"body": body} if body else {})
        except openai.APIStatusError as error:
            return Refusal.of(error, self.key)
        except TimeoutError as error:
            late = f"no whole reply within {self._config.timeout_s:g} s"
            raise ModelCallError(f"{self.name}: {late}; raise reader.timeout_s") from error
        except openai.APIConnectionError as error:
            cure = "check the network" if self.is_openai else "start the server, or correct its address"
            raise ModelCallError(f"{self.name}: cannot connect; {cure}") from error
        except (openai.OpenAIError, ValueError) as error:
            raise ModelCallError(f"{self.name}: {first_line(error)}") from error

    def _wait_for(self, method: str, path: str, arguments: dict[str, Any]) -> bytes:
        # Leaving the portal with an error cancels the request, and closes its connection.
        with start_blocking_portal() as portal:
            self._check()
            reply = portal.start_task_soon(self._send, method, path, arguments)
            while not wait([reply], _CHECK_EVERY_S).done:
                self._check()
            return reply.result()

    def _check(self) -> None:
        check_cancelled()
        self._check_wanted()

    async def _send(self, method: str, path: str, arguments: dict[str, Any]) -> bytes:
        with anyio.fail_after(self._config.timeout_s):
            async with self._client() as client:
                response = await getattr(client, method)(path, cast_to=httpx2.Response, **arguments)
                return response.content

    def _client(self) -> Any:
        async def check_wanted(request: httpx2.Request) -> None:
            self._check_wanted()

        hooks = {"request": [check_wanted], "response": [_read_within_limit, _stop_hopeless_retries]}
        return openai.AsyncOpenAI(
            base_url=self._config.base_url,
            api_key=self.key or "unused",
            timeout=None,
            max_retries=self._config.retries,
            http_client=openai.DefaultAsyncHttpxClient(verify=self._certificates, event_hooks=hooks),
        )


async def _read_within_limit(response: httpx2.Response) -> None:
    body = bytearray()
    async for part in response.aiter_bytes():
        body += part
        if len(body) > _MOST_REPLY_BYTES:
            raise openai.OpenAIError(f"the reply is larger than the limit of {_MOST_REPLY_BYTES >> 20} MiB")
    response._content = bytes(body)  # httpx2 has no limit of its own, and keeps what it has read here


async def _stop_hopeless_retries(response: httpx2.Response) -> None:
    # The client tries every 429 again, but waiting neither shrinks a request nor adds credit.
    if response.status_code == 429 and re.search(b"too large|insufficient_quota", response.content, re.I):
        response.headers["x-should-retry"] = "false"
