"""Sends one request, and returns the status and the body of its answer."""

from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    import httpx


class Transport:
    """Safe to share among threads. Raises OSError when no answer comes."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._secure: httpx.Client | None = None

    def send(
        self, method: str, url: str, body: bytes | None, headers: dict[str, str]
    ) -> tuple[int, bytes]:
        send = self._send_plain if url.startswith("http:") else self._send_secure
        return send(method, url, body, headers)

    def close(self) -> None:
        if self._secure:
            self._secure.close()

    def _send_plain(
        self, method: str, url: str, body: bytes | None, headers: dict[str, str]
    ) -> tuple[int, bytes]:
        """Importing httpx takes longer than a whole command. And no proxy may see the token."""
        try:
            parts = urlsplit(url)
            with closing(HTTPConnection(parts.netloc, timeout=self._timeout_s)) as connection:
                target = f"{parts.path}?{parts.query}".removesuffix("?")
                try:
                    connection.request(method, target, body, headers)
                except (BrokenPipeError, ConnectionResetError):
                    if connection.sock is None:  # Else it may have refused the body, and said why.
                        raise
                response = connection.getresponse()
                return response.status, response.read()
        except (HTTPException, ValueError) as error:
            raise OSError(error) from None

    def _send_secure(
        self, method: str, url: str, body: bytes | None, headers: dict[str, str]
    ) -> tuple[int, bytes]:
        import httpx

        self._secure = self._secure or httpx.Client(timeout=self._timeout_s)
        try:
            response = self._secure.request(method, url, content=body, headers=headers)
        except (httpx.TransportError, httpx.InvalidURL) as error:
            raise OSError(error) from None
        return response.status_code, response.content
