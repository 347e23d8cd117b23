"""The client's methods for build queues, the backlog and usage."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

from shepherd.client.connection import Connection, absolute_path, session_path
from shepherd.domain import responses


class Planning(Connection):
    """``fields`` are those of the route's body, under their names there."""

    def queue(self, session_id: str) -> responses.Queue:
        return cast(responses.Queue, self.call("GET", session_path(session_id, "/queue")))

    def write_queue(
        self, session_id: str, steps: Sequence[responses.Json], revision: int | None = None
    ) -> responses.Queue:
        """With ``revision``, it is refused if the steps have changed since."""
        path, body = session_path(session_id, "/queue"), {"steps": list(steps)}
        return cast(responses.Queue, self.call("PUT", path, {**body, "revision": revision}))

    def set_step(
        self, session_id: str, step_id: str, status: responses.StepStatus
    ) -> responses.Queue:
        path = session_path(session_id, f"/queue/steps/{quote(step_id, safe='')}")
        return cast(responses.Queue, self.call("POST", path, {"status": status}))

    def approve_queue(self, session_id: str, revision: int | None = None) -> responses.Queue:
        """With ``revision``, it is refused if the steps have changed since."""
        path = session_path(session_id, "/queue/approve")
        return cast(responses.Queue, self.call("POST", path, {"revision": revision}))

    def tasks(self) -> list[responses.Task]:
        return cast(list[responses.Task], self.call("GET", "/api/backlog"))

    def task(self, task_id: str) -> responses.WholeTask:
        return cast(responses.WholeTask, self.call("GET", _task_path(task_id)))

    def add_task(
        self,
        repo_path: str | Path,
        prompt: str,
        *,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> responses.Task:
        body = {"repoPath": absolute_path(repo_path), "prompt": prompt, **fields}
        task = self.call("POST", "/api/backlog", body, idempotency_key=idempotency_key)
        return cast(responses.Task, task)

    def add_checklist(
        self, repo_path: str | Path, text: str, *, idempotency_key: str | None = None, **fields: Any
    ) -> responses.AddedTasks:
        body = {"repoPath": absolute_path(repo_path), "text": text, **fields}
        added = self.call("POST", "/api/backlog/checklist", body, idempotency_key=idempotency_key)
        return cast(responses.AddedTasks, added)

    def change_task(self, task_id: str, **fields: Any) -> responses.Task:
        return cast(responses.Task, self.call("PATCH", _task_path(task_id), fields))

    def cancel_task(self, task_id: str) -> responses.Task:
        return cast(responses.Task, self.call("DELETE", _task_path(task_id)))

    def retry_task(self, task_id: str) -> responses.Task:
        return cast(responses.Task, self.call("POST", f"{_task_path(task_id)}/retry"))

    def backlog_status(self) -> responses.BacklogStatus:
        return cast(responses.BacklogStatus, self.call("GET", "/api/backlog/status"))

    def pause_backlog(self, *, paused: bool = True) -> responses.BacklogStatus:
        path = f"/api/backlog/{'pause' if paused else 'resume'}"
        return cast(responses.BacklogStatus, self.call("POST", path))

    def usage(self, days: int = 30) -> responses.Usage:
        return cast(responses.Usage, self.call("GET", "/api/usage", days=days))

    def session_usage(self, session_id: str) -> responses.SessionUsage:
        return cast(responses.SessionUsage, self.call("GET", session_path(session_id, "/usage")))


def _task_path(task_id: str) -> str:
    return f"/api/backlog/{quote(task_id, safe='')}"
