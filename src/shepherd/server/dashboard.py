"""Serves the dashboard's built files. They hold no data, so they need no token."""

import gzip
import hashlib
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from starlette.responses import PlainTextResponse, Response

FILES = Path(__file__).parent.parent / "web_files"

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    # xterm.js colours its cells with inline styles. With no other origin allowed below, a style
    # has nowhere to send anything.
    "style-src 'self' 'unsafe-inline'",
    "img-src 'self' blob:",
    "font-src 'self'",
    "connect-src 'self'",
    "manifest-src 'self'",
    "worker-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",  # So no string can ever be parsed as HTML.
    "trusted-types worker",
)
_SECURITY_HEADERS = {
    "content-security-policy": "; ".join(_POLICY),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
}
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webmanifest": "application/manifest+json",
    ".woff2": "font/woff2",
}
_ALREADY_PACKED = (".png", ".woff2")
_NOT_BUILT = (
    "This Shepherd was installed without its dashboard. Install it again with npm on PATH or, "
    "in a checkout, run `python web/build.py`."
)


class _File(NamedTuple):
    body: bytes
    gzipped: bytes | None
    media_type: str
    etag: str


def respond(path: str, headers: dict[bytes, bytes]) -> Response:
    """Answer with the file at this path, or with the page itself for a view's URL."""
    try:
        files = _load(FILES, (FILES / "index.html").stat().st_mtime_ns)
    except FileNotFoundError:
        return PlainTextResponse(_NOT_BUILT, 404, _SECURITY_HEADERS)
    is_asset = path.startswith("/assets/")  # Its name holds a hash of its content.
    if path not in files and (is_asset or "." in path.rpartition("/")[2]):
        return PlainTextResponse("There is no such file. Reload the page.", 404, _SECURITY_HEADERS)
    file = files.get(path, files["/index.html"])
    sent = _SECURITY_HEADERS | {
        "cache-control": "max-age=31536000, immutable" if is_asset else "no-cache",
        "etag": file.etag,
        "vary": "accept-encoding",
    }
    if file.etag.encode() in headers.get(b"if-none-match", b""):
        return Response(None, 304, sent)
    if file.gzipped and b"gzip" in headers.get(b"accept-encoding", b""):
        return Response(file.gzipped, 200, sent | {"content-encoding": "gzip"}, file.media_type)
    return Response(file.body, 200, sent, file.media_type)


@lru_cache(maxsize=1)
def _load(folder: Path, _built_at_ns: int) -> dict[str, _File]:
    """Read a whole build by URL path, so that no request's path ever reaches the file system."""
    files = {}
    for path in folder.rglob("*"):
        if media_type := _MEDIA_TYPES.get(path.suffix):
            body = path.read_bytes()
            gzipped = None if path.suffix in _ALREADY_PACKED else gzip.compress(body, 6)
            etag = f'W/"{hashlib.sha256(body).hexdigest()[:20]}"'
            files[f"/{path.relative_to(folder)}"] = _File(body, gzipped, media_type, etag)
    return files
