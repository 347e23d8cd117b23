"""The client's methods for build queues, the backlog and usage."""

# The annotations describe the server's JSON, which `call` returns untyped.
# mypy: disable-error-code="no-any-return"

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shepherd.client.connection import Connection, absolute_path, segment, session_path
from shepherd.domain import responses


class Planning(Connection):
    """``fields`` are those of the route's body, under their names there."""

    def queue(self, session_id: str) -> responses.Queue:
        return self.call("GET", session_path(session_id, "/queue"))

    def write_queue(
        self, session_id: str, steps: Sequence[responses.Json], revision: int | None = None
    ) -> responses.Queue:
        """With ``revision``, it is refused if the steps have changed since."""
        body = {"steps": list(steps), "revision": revision}
        return self.call("PUT", session_path(session_id, "/queue"), body)

    def set_step(
        self, session_id: str, step_id: str, status: responses.StepStatus
    ) -> responses.Queue:
        path = session_path(session_id, f"/queue/steps/{segment(step_id)}")
        return self.call("POST", path, {"status": status})

    def approve_queue(self, session_id: str, revision: int | None = None) -> responses.Queue:
        """With ``revision``, it is refused if the steps have changed since."""
        return self.call("POST", session_path(session_id, "/queue/approve"), {"revision": revision})

    def tasks(self) -> list[responses.Task]:
        return self.call("GET", "/api/backlog")

    def task(self, task_id: str) -> responses.WholeTask:
        return self.call("GET", f"/api/backlog/{segment(task_id)}")

    def add_task(
        self,
        repo_path: str | Path,
        prompt: str,
        *,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> responses.Task:
        body = {"repoPath": absolute_path(repo_path), "prompt": prompt, **fields}
        return self.call("POST", "/api/backlog", body, idempotency_key=idempotency_key)

    def add_checklist(
        self, repo_path: str | Path, text: str, *, idempotency_key: str | None = None, **fields: Any
    ) -> responses.AddedTasks:
        body = {"repoPath": absolute_path(repo_path), "text": text, **fields}
        return self.call("POST", "/api/backlog/checklist", body, idempotency_key=idempotency_key)

    def change_task(self, task_id: str, **fields: Any) -> responses.Task:
        return self.call("PATCH", f"/api/backlog/{segment(task_id)}", fields)

    def cancel_task(self, task_id: str) -> responses.Task:
        return self.call("DELETE", f"/api/backlog/{segment(task_id)}")

    def retry_task(self, task_id: str) -> responses.Task:
        return self.call("POST", f"/api/backlog/{segment(task_id)}/retry")

    def backlog_status(self) -> responses.BacklogStatus:
        return self.call("GET", "/api/backlog/status")

    def pause_backlog(self, *, paused: bool = True) -> responses.BacklogStatus:
        return self.call("POST", "/api/backlog/pause" if paused else "/api/backlog/resume")

    def usage(self, days: int = 30) -> responses.Usage:
        return self.call("GET", "/api/usage", days=days)

    def session_usage(self, session_id: str) -> responses.SessionUsage:
        return self.call("GET", session_path(session_id, "/usage"))
