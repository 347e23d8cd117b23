"""Finds the server and its token, and makes calls."""

import json
import os
import re
from collections.abc import Mapping
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote, urlencode

from shepherd.client.errors import ApiError, ServerUnreachable
from shepherd.domain.errors import BadInput
from shepherd.home import Home

if TYPE_CHECKING:  # It is slow to import, and commands such as `shepherd serve` make no call.
    import httpx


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
        self._timeout_s = timeout_s

    @cached_property
    def _http(self) -> "httpx.Client":
        import httpx

        if self._url and not self._url.startswith("http:"):
            from shepherd.system.http_transports import Transport

            return httpx.Client(timeout=self._timeout_s, transport=Transport())
        # Plain HTTP must bypass any proxy, which would see the token. It needs no certificates,
        # and a new connection for each call is cheap and survives a restart of the server.
        limits = httpx.Limits(max_keepalive_connections=0)
        return httpx.Client(timeout=self._timeout_s, trust_env=False, verify=False, limits=limits)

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
        """Close any open connections. A later call opens a new one."""
        if http := vars(self).pop("_http", None):
            http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        *,
        idempotency_key: str | None = None,
        **query: Any,
    ) -> Any:
        """Call any route. Fields that are None are left out.

        A call that creates a session, task or message can safely be made again with the same
        ``idempotency_key``, for example after `ServerUnreachable`.
        """
        fields = None if body is None else {k: v for k, v in body.items() if v is not None}
        return self._request(method, path, fields, query, idempotency_key).json()

    def _request(
        self,
        method: str,
        path: str,
        fields: dict[str, Any] | None,
        query: Mapping[str, Any],
        idempotency_key: str | None = None,
        more_time_s: float = 0,
        *,
        stream: bool = False,
    ) -> "httpx.Response":
        import httpx

        url, headers = self.url, self.headers | {"Content-Type": "application/json"}
        if idempotency_key is not None:
            if not (idempotency_key.isascii() and idempotency_key.isprintable()):
                raise BadInput("An idempotency key is printable ASCII text. Use a new UUID.")
            headers["Idempotency-Key"] = idempotency_key
        content = None if fields is None else json.dumps(fields).encode()
        asked = {k: str(v).lower() if type(v) is bool else v for k, v in query.items()}
        target = quote(path, safe="/%?=&")
        if given := {key: value for key, value in asked.items() if value is not None}:
            target += f"?{urlencode(given, doseq=True, errors='replace')}"
        try:
            request = self._http.build_request(
                method,
                url + target,
                content=content,
                headers=headers,
                timeout=self._timeout_s and self._timeout_s + more_time_s,
            )
            response = self._http.send(request, stream=stream)
            if not response.is_success:
                response.read()
        except (httpx.RequestError, httpx.InvalidURL, OSError, ValueError) as error:
            raise ServerUnreachable(
                f"The server at {url} did not answer ({error}). Check it with `shepherd doctor`."
            ) from None
        if not response.is_success:
            raise ApiError(response.status_code, response.content)
        return response

    def _id_of(self, session: str) -> str:
        """`Client` also resolves a session's name."""
        return session

    def health(self) -> bool:
        """Say whether the server answers and all of its parts work."""
        try:
            return bool(self.call("GET", "/api/health")["ok"])
        except ServerUnreachable:
            return False
        except ApiError as error:
            if error.status == HTTPStatus.SERVICE_UNAVAILABLE:
                return False
            raise


def camel_case(name: str) -> str:
    """Return the API's spelling of a name such as `sandbox_profile` or `sandbox-profile`."""
    return re.sub(r"[_-](\w)", lambda found: found[1].upper(), name)


def segment(text: str) -> str:
    """Escape text for use as one segment of a URL's path."""
    return quote(text, safe="")


def session_path(session_id: str, rest: str = "") -> str:
    return f"/api/sessions/{segment(session_id)}{rest}"


def absolute_path(path: str | Path) -> str:
    return str(path) if str(path).startswith("~") else os.path.abspath(path)  # noqa: PTH100
