"""The client's methods for diffs, collisions, reviews and landings."""

from collections.abc import Sequence
from typing import cast
from urllib.parse import quote

from shepherd.client.connection import Connection, session_path
from shepherd.domain import shipping_responses as shapes
from shepherd.domain.responses import Json


class Shipping(Connection):
    def diff(
        self,
        session_id: str,
        *,
        since: str | None = None,
        head: str | None = None,
        path: str | None = None,
    ) -> shapes.Diff:
        route = session_path(session_id, "/diff")
        return cast(shapes.Diff, self.call("GET", route, since=since, head=head, file=path))

    def mark_seen(self, session_id: str, head: str) -> None:
        self.call("POST", session_path(session_id, "/seen"), {"head": head})

    def comment(
        self,
        session_id: str,
        comments: Sequence[Json],
        *,
        text: str | None = None,
        head: str | None = None,
        idempotency_key: str | None = None,
    ) -> str:
        """Send comments on lines as one message, and return its id."""
        body = {"comments": list(comments), "text": text, "head": head}
        path = session_path(session_id, "/comments")
        return str(self.call("POST", path, body, idempotency_key=idempotency_key)["messageId"])

    def collisions(self) -> list[shapes.Collision]:
        return cast(list[shapes.Collision], self.call("GET", "/api/collisions"))

    def tell_of_collisions(self, session_id: str, *, idempotency_key: str | None = None) -> str:
        path = session_path(session_id, "/collisions/tell")
        return str(self.call("POST", path, idempotency_key=idempotency_key)["messageId"])

    def land(
        self,
        session_id: str,
        *,
        head: str | None = None,
        method: shapes.LandMethod | None = None,
        message: str | None = None,
        send_back: bool = True,
        from_branch: str | None = None,
    ) -> shapes.Landing:
        """Queue the work. With ``head``, it is refused if the work has changed since.

        While the session has a ``branchNote``, ``from_branch`` must name its ``headBranch``, or be
        ``HEAD`` if that is None.
        """
        body = {"head": head, "method": method, "message": message, "sendBack": send_back}
        body["fromBranch"] = from_branch
        return cast(shapes.Landing, self.call("POST", session_path(session_id, "/land"), body))

    def landings(self) -> list[shapes.Landing]:
        return cast(list[shapes.Landing], self.call("GET", "/api/landings"))

    def landing(self, landing_id: str) -> shapes.WholeLanding:
        return cast(shapes.WholeLanding, self.call("GET", _landing_path(landing_id)))

    def cancel_landing(self, landing_id: str) -> shapes.Landing:
        return cast(shapes.Landing, self.call("DELETE", _landing_path(landing_id)))

    def review(self, session_id: str, *, send_back: bool = False) -> shapes.Review:
        """Start an automatic review. Its verdict comes in the session's ``review``."""
        path = session_path(session_id, "/review")
        return cast(shapes.Review, self.call("POST", path, {"sendBack": send_back}))

    def send_findings(self, session_id: str, *, idempotency_key: str | None = None) -> str:
        path = session_path(session_id, "/review/send")
        return str(self.call("POST", path, idempotency_key=idempotency_key)["messageId"])


def _landing_path(landing_id: str) -> str:
    return f"/api/landings/{quote(landing_id, safe='')}"
