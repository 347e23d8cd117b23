"""Finds the server and its token, and makes calls."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx

from shepherd.client.errors import ApiError, ServerUnreachable
from shepherd.home import Home


class Connection:
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        home: str | Path | None = None,
        timeout_s: float = 120,
    ) -> None:
        self.home = Home.find(home)
        self._url = url or self.home.setting("url")
        self._token = token or self.home.setting("token")
        remote = bool(self._url and self._url.startswith("https:"))
        # Loading certificates is slow, and a proxy must not be handed a loopback request's token.
        self._http = httpx.Client(timeout=timeout_s, verify=remote, trust_env=remote)

    @property
    def is_local(self) -> bool:
        """Whether it talks to the server of this machine's state folder."""
        if self._url is None:
            return True
        address = self.home.address()
        named = self._url.rstrip("/").replace("//localhost:", "//127.0.0.1:")
        return address is not None and named == address.url

    @property
    def url(self) -> str:
        if self._url:
            return self._url.rstrip("/")
        if address := self.home.address():
            return address.url
        raise ServerUnreachable(
            f"No server runs on {self.home.path}. Start it with `shepherd serve`."
        )

    @property
    def headers(self) -> dict[str, str]:
        # The token file is for this state folder's server, and is sent to no other.
        token = self._token or (self.home.stored_token() if self.is_local else None)
        return {"Authorization": f"Bearer {token}"} if token else {}

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(
        self, method: str, path: str, body: Mapping[str, Any] | None = None, **query: Any
    ) -> Any:
        """Call any route. Fields that are None are left out."""
        url, headers = self.url, self.headers | {"Content-Type": "application/json"}
        content = (
            None if body is None else json.dumps({k: v for k, v in body.items() if v is not None})
        )
        try:
            response = self._http.request(
                method, url + path, content=content, params=query, headers=headers
            )
        except (httpx.TransportError, httpx.InvalidURL) as error:
            raise ServerUnreachable(
                f"The server at {url} did not answer ({error}). Check it with `shepherd doctor`."
            ) from None
        if not response.is_success:
            raise ApiError(response.status_code, response.content)
        return response.json()

    def health(self) -> bool:
        try:
            return bool(self.call("GET", "/api/health")["ok"])
        except ServerUnreachable:
            return False


def session_path(session_id: str, rest: str = "") -> str:
    return f"/api/sessions/{quote(session_id, safe='')}{rest}"


def whole_path(path: str | Path) -> str:
    return str(path) if str(path).startswith("~") else os.path.abspath(path)  # noqa: PTH100
