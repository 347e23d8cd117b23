"""The client's methods for commands, services and previews in a session's workspace."""

# The annotations describe the server's JSON, which `call` returns untyped.
# mypy: disable-error-code="no-any-return"

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from http import HTTPStatus

from shepherd.client.connection import Connection, segment, session_path
from shepherd.client.errors import ApiError, ServerUnreachable
from shepherd.domain.workspace_responses import ExecResult, Preview, Service, WarmWorkspace

_DEFAULT_TIMEOUT_S = 600


class Workspaces(Connection):
    def exec(
        self, session_id: str, command: str, *, timeout_s: float = _DEFAULT_TIMEOUT_S
    ) -> ExecResult:
        """Run a shell command in the workspace, under the session's profile, and wait for it."""
        path, body = session_path(session_id, "/exec"), {"command": command, "timeoutS": timeout_s}
        return self._request("POST", path, body, {}, more_time_s=timeout_s).json()

    def exec_streaming(
        self,
        session_id: str,
        command: str,
        on_output: Callable[[str], object],
        *,
        timeout_s: float = _DEFAULT_TIMEOUT_S,
    ) -> int | None:
        """Like `exec`, but pass on all output as it comes, and return only the exit code."""
        import httpx

        path = session_path(session_id, "/exec/stream")
        body = {"command": command, "timeoutS": timeout_s}
        response = self._request("POST", path, body, {}, more_time_s=timeout_s, stream=True)
        with closing(response), suppress(httpx.RequestError):
            for line in _lines(response.iter_bytes()):
                if "exitCode" in (said := json.loads(line)):
                    return said["exitCode"]
                if "error" in said:
                    raise ApiError(HTTPStatus.BAD_GATEWAY, line)
                on_output(said["output"])
        raise ServerUnreachable(
            "The server went away before the command ended. Check it with `shepherd doctor`."
        )

    def start_shell(self, session_id: str) -> None:
        """Start the session's shell unless it runs. Its terminal is `/pty/{id}?shell=1`."""
        self.call("POST", session_path(session_id, "/shell"))

    def services(self, session_id: str) -> list[Service]:
        return self.call("GET", session_path(session_id, "/services"))

    def start_service(self, session_id: str, name: str = "run") -> Service:
        return self.call("POST", session_path(session_id, f"/services/{segment(name)}/start"))

    def stop_service(self, session_id: str, name: str = "run") -> Service:
        return self.call("POST", session_path(session_id, f"/services/{segment(name)}/stop"))

    def service_log(self, session_id: str, name: str = "run") -> str:
        return self.call("GET", session_path(session_id, f"/services/{segment(name)}/log"))["text"]

    def previews(self, session_id: str) -> list[Preview]:
        """List what listens in the workspace. Each `url` signs one browser in, once."""
        return self.call("GET", session_path(session_id, "/previews"))

    def warm_workspaces(self) -> list[WarmWorkspace]:
        return self.call("GET", "/api/warm-workspaces")


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """httpx's own `iter_lines` also splits at Unicode's line separators, which JSON may hold."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
