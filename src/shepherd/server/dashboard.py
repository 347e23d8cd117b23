"""Serves the dashboard's built files. They hold no data, so they need no token."""

import mimetypes
from pathlib import Path
from urllib.parse import quote

from starlette.datastructures import QueryParams
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Scope

from shepherd.previews.origins import frame_sources
from shepherd.settings import Settings

FILES = Path(__file__).parent.parent / "web_files"

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    # xterm.js colours its cells with inline styles. A style can load nothing from another origin,
    # so it has nowhere to send anything.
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
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "origin-agent-cluster": "?1",  # Asks for a process apart from a framed preview, which may hang.
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
}
_NOT_BUILT = (
    "This Shepherd was installed without its dashboard. Install it again with npm on PATH or, "
    "in a checkout, run `python web/build.py`."
)


class _DashboardFiles(StaticFiles):
    def __init__(self, settings: Settings) -> None:
        super().__init__(directory=FILES, check_dir=False)
        self._settings = settings

    async def check_config(self) -> None:
        """Allow the folder to be missing. `get_response` then says how to build it."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        """Return the file at this path, or `index.html` for the URL of one of the app's views."""
        if scope["path"] == "/" and (session := QueryParams(scope["query_string"]).get("session")):
            return RedirectResponse(f"/agents/{quote(session, safe='')}")
        is_asset = scope["path"].startswith("/assets/")  # Its name holds a hash of its content.
        is_view = not is_asset and "." not in scope["path"].rpartition("/")[2]
        try:
            if not is_view and path.startswith("."):  # The build keeps its own notes in dotfiles.
                raise HTTPException(404)
            response = await super().get_response("index.html" if is_view else path, scope)
        except HTTPException:
            text = _NOT_BUILT if is_view else "There is no such file. Reload the page."
            return PlainTextResponse(text, 404, self._security_headers(scope))
        caching = "max-age=31536000, immutable" if is_asset else "no-cache"
        response.headers.update(self._security_headers(scope) | {"cache-control": caching})
        return response

    def _security_headers(self, scope: Scope) -> dict[str, str]:
        """The dashboard may frame only previews. A proxy may have rewritten the request's host."""
        dashboards = filter(None, (str(Request(scope).base_url), self._settings.public_url))
        frames = " ".join(["frame-src", *frame_sources(self._settings, dashboards)])
        return _SECURITY_HEADERS | {"content-security-policy": "; ".join([*_POLICY, frames])}


def create_dashboard(settings: Settings) -> ASGIApp:
    mimetypes.add_type("font/woff2", ".woff2")  # Python 3.11 does not know it.
    return GZipMiddleware(_DashboardFiles(settings), compresslevel=6)
