"""The client's methods for schedules."""

# The annotations describe the server's JSON, which `call` returns untyped.
# mypy: disable-error-code="no-any-return"

from pathlib import Path
from typing import Any

from shepherd.client.connection import Connection, absolute_path, segment
from shepherd.domain.responses import Task
from shepherd.domain.schedule_responses import Schedule


class Scheduling(Connection):
    """``fields`` are those of the route's body, under their names there."""

    def schedules(self) -> list[Schedule]:
        return self.call("GET", "/api/schedules")

    def add_schedule(
        self,
        repo_path: str | Path,
        prompt: str,
        cron: str,
        *,
        idempotency_key: str | None = None,
        **fields: Any,
    ) -> Schedule:
        """Without a `timeZone`, the expression is in UTC."""
        body = {"repoPath": absolute_path(repo_path), "prompt": prompt, "cron": cron, **fields}
        return self.call("POST", "/api/schedules", body, idempotency_key=idempotency_key)

    def change_schedule(self, schedule_id: str, **fields: Any) -> Schedule:
        """None puts a task's option back to its default."""
        return self._request("PATCH", _path(schedule_id), fields, {}).json()

    def delete_schedule(self, schedule_id: str) -> None:
        self.call("DELETE", _path(schedule_id))

    def run_schedule(self, schedule_id: str, *, idempotency_key: str | None = None) -> Task:
        return self.call("POST", f"{_path(schedule_id)}/run", idempotency_key=idempotency_key)


def _path(schedule_id: str) -> str:
    return f"/api/schedules/{segment(schedule_id)}"
