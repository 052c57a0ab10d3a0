"""Who may use the server: the token, and how programs and browsers show that they have it.

A browser sends a cookie to every port of its host, so another user's server could collect ours. A browser
therefore gets two secrets in return for the token: a cookie, and a key, which only this port's pages can
read. The cookie alone opens the pages, which hold no data. The JSON routes need both.
"""

import hmac
import os
import secrets
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import RedirectResponse, Response

from vidloci.core import VidlociError, read_text, user_settings_file, write_text

_TOKEN_VARIABLE = "VIDLOCI_TOKEN"
_SHORTEST_TOKEN = 16
_COOKIE_S = 400 * 24 * 3600  # the longest that browsers allow


def load_token() -> str:
    """Return the token that the environment sets, or else the user's own, which is made on first use."""
    if token := os.environ.get(_TOKEN_VARIABLE):
        return _checked(token, _TOKEN_VARIABLE)
    file = user_settings_file().with_name("server-token")
    if not file.exists():
        write_text(file, f"{secrets.token_hex(16)}\n", private=True)
    if os.name == "posix" and file.stat().st_mode & 0o077:
        raise VidlociError(
            f"{file}: other users have access to it; delete it to get a new token, or set {_TOKEN_VARIABLE}"
        )
    return _checked(read_text(file).strip(), file)


def _checked(token: str, source: str | Path) -> str:
    if not (len(token) >= _SHORTEST_TOKEN and token.isascii() and token.replace("-", "").isalnum()):
        raise VidlociError(f"{source}: the token must be at least {_SHORTEST_TOKEN} letters and digits")
    return token


class Access:
    """Checks the secrets that a request brings to the server on one port."""

    def __init__(self, token: str, port: int) -> None:
        self._token = token
        self._cookie_name = f"vidloci-{port}"
        self._cookie = hmac.new(token.encode(), f"cookie {port}".encode(), "sha256").hexdigest()
        self._key = hmac.new(token.encode(), f"key {port}".encode(), "sha256").hexdigest()

    def has_token(self, request: Request) -> bool:
        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
        return _matches(request.query_params.get("token", bearer), self._token)

    def has_cookie(self, request: Request) -> bool:
        return _matches(request.cookies.get(self._cookie_name, ""), self._cookie)

    def has_key(self, request: Request) -> bool:
        return _matches(request.query_params.get("key", ""), self._key)

    def sign_in(self, request: Request) -> Response:
        """Redirect to the same page without the token. `api.js` takes the key from the fragment."""
        query = query_without_secrets(request)
        page = f"{request.scope['path']}?{query}".removesuffix("?")
        response = RedirectResponse(f"{page}#key={self._key}", HTTPStatus.SEE_OTHER)
        response.set_cookie(self._cookie_name, self._cookie, _COOKIE_S, httponly=True, samesite="lax")
        return response


def query_without_secrets(request: Request) -> str:
    pairs = request.query_params.multi_items()
    return urlencode([(name, value) for name, value in pairs if name not in ("token", "key")])


def _matches(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
