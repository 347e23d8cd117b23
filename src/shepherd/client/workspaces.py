"""The client's methods for commands, services and previews in a session's workspace."""

# The annotations describe the server's JSON, which `call` returns untyped.
# mypy: disable-error-code="no-any-return"

from shepherd.client.connection import Connection, segment, session_path
from shepherd.domain.workspace_responses import ExecResult, Preview, Service, WarmWorkspace

_DEFAULT_TIMEOUT_S = 600


class Workspaces(Connection):
    def exec(
        self, session_id: str, command: str, *, timeout_s: float = _DEFAULT_TIMEOUT_S
    ) -> ExecResult:
        """Run a shell command in the workspace, under the session's profile, and wait for it."""
        path, body = session_path(session_id, "/exec"), {"command": command, "timeoutS": timeout_s}
        return self._request("POST", path, body, {}, more_time_s=timeout_s).json()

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
