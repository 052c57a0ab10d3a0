"""The web app on a port of its own, and pages that must keep to it."""

from contextlib import ExitStack, contextmanager

import httpx
import numpy as np
from playwright.sync_api import expect

import vidloci
from support.videos import colour_of
from vidloci.web._access import load_token
from vidloci.web._app import serving

PATIENCE_MS = 40_000  # the machine may be busy with other tests
FOR_THE_WORKER_MS = 300_000  # which has torch to import
expect.set_options(timeout=PATIENCE_MS)

_TOKENS = {}  # by port, since a test may move the settings while a server runs

_PIXELS = """(element) => {
    const context = new OffscreenCanvas(160, 2).getContext("2d");
    context.drawImage(element, 0, 0, 160, 2);
    return [...context.getImageData(0, 0, 160, 2).data];
}"""


class App:
    """It can be stopped and started again, on the same port."""

    def __init__(self, folder, settings, palaces):
        self.folder, self.settings, self.palaces, self.port = folder, settings, palaces, 0
        self._running = ExitStack()

    def start(self):
        config = vidloci.load_config(*self.settings)
        address = self._running.enter_context(
            serving(self.folder, config, "127.0.0.1", self.port, self.palaces)
        )
        self.printed, self.port = address, httpx.URL(address).port
        self.address = f"http://127.0.0.1:{self.port}"
        self.http = self._running.enter_context(client(address))
        self.token = _TOKENS[self.port] = token_of(address)
        self._running.callback(_TOKENS.pop, self.port)
        return self

    def stop(self):
        self._running.close()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()

    def get(self, route, **values):
        return self.http.get(route, params=values).raise_for_status().json()


def token_of(address):
    url = httpx.URL(address)
    return url.params.get("token") or _TOKENS.get(url.port) or load_token()


def client(address):
    return httpx.Client(
        base_url=httpx.URL(address).join("/api/v1/"),
        headers={"Authorization": f"Bearer {token_of(address)}"},
        trust_env=False,
        timeout=PATIENCE_MS / 1000,
    )


@contextmanager
def tabs(browser):
    """Gives a function that opens one, signed in. None may throw, break its policy, or ask another site."""
    problems, opened = [], []

    def tab(address, **options):
        small = {"viewport": {"width": 1000, "height": 700}, "reduced_motion": "reduce"}  # less to draw
        page = browser.new_page(locale="en-GB", **small | options)
        page.set_default_timeout(PATIENCE_MS)
        own = (address[: address.index("/", len("http://"))], "blob:", "data:")
        page.on("pageerror", problems.append)
        page.on(
            "console", lambda message: "Security Policy" in message.text and problems.append(message.text)
        )
        page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
        page.goto(str(httpx.URL(address).copy_set_param("token", token_of(address))))
        opened.append(page)
        return page

    yield tab
    for page in opened:
        page.context.close()
    assert problems == []


def pixels_of(element):
    """Of a picture once it has loaded, or of the frame that a video shows."""
    element.page.wait_for_function(
        "(each) => each.readyState > 1 ? !each.seeking : each.complete && each.naturalWidth",
        arg=element.element_handle(),
    )
    return np.uint8(element.evaluate(_PIXELS)).reshape(2, 160, 4)[..., :3]


def colour_in(element):
    element.scroll_into_view_if_needed()
    return colour_of(pixels_of(element))


def played_from(page):
    """When the stretch that is playing began."""
    page.wait_for_selector("video")
    return page.wait_for_function(
        """() => {
            const { played, currentTime } = document.querySelector("video");
            const ranges = Array.from(played, (_, range) => [played.start(range), played.end(range)]);
            const now = ranges.find(([start, end]) => start < currentTime && currentTime <= end + 0.3);
            return now && { start: now[0] };
        }""",
        polling=100,
    ).json_value()["start"]
