"""The client's methods for diffs, collisions, reviews and landings."""

# The annotations describe the server's JSON, which `call` returns untyped.
# mypy: disable-error-code="no-any-return"

from collections.abc import Mapping, Sequence

from shepherd.client.connection import Connection, segment, session_path
from shepherd.domain import shipping_responses
from shepherd.domain.responses import Json


class Shipping(Connection):
    def diff(
        self,
        session_id: str,
        *,
        since: str | None = None,
        head: str | None = None,
        path: str | None = None,
    ) -> shipping_responses.Diff:
        route = session_path(session_id, "/diff")
        return self.call("GET", route, since=since, head=head, file=path)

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
        return self.call("POST", path, body, idempotency_key=idempotency_key)["messageId"]

    def collisions(self) -> list[shipping_responses.Collision]:
        return self.call("GET", "/api/collisions")

    def tell_of_collisions(self, session_id: str, *, idempotency_key: str | None = None) -> str:
        path = session_path(session_id, "/collisions/tell")
        return self.call("POST", path, idempotency_key=idempotency_key)["messageId"]

    def land(
        self,
        session_id: str,
        *,
        head: str | None = None,
        method: shipping_responses.LandMethod | None = None,
        message: str | None = None,
        send_back: bool = True,
        from_branch: str | None = None,
        onto: str | None = None,
        verify: bool = True,
    ) -> shipping_responses.Landing:
        """Queue the work. With ``head``, it is refused if the work has changed since.

        While the session has a ``branchNote``, ``from_branch`` must name its ``headBranch``, or be
        ``HEAD`` if that is None. ``onto`` becomes the session's base branch. With ``verify``
        false, the repo's git hooks are skipped.
        """
        body = {"head": head, "method": method, "message": message, "sendBack": send_back}
        body |= {"fromBranch": from_branch, "onto": onto, "verify": verify}
        return self.call("POST", session_path(session_id, "/land"), body)

    def land_batch(
        self,
        session_ids: Sequence[str],
        *,
        heads: Mapping[str, str] | None = None,
        method: shipping_responses.LandMethod | None = None,
        send_back: bool = True,
        onto: str | None = None,
        verify: bool = True,
    ) -> list[shipping_responses.Landing]:
        """Queue several sessions to be tested together. If one is refused, none is queued."""
        body = {
            "sessionIds": [self._id_of(session) for session in session_ids],
            "heads": {self._id_of(session): head for session, head in (heads or {}).items()},
            "method": method,
            "sendBack": send_back,
            "onto": onto,
            "verify": verify,
        }
        return self.call("POST", "/api/landings", body)

    def preview_landing(
        self,
        session_id: str,
        *,
        head: str | None = None,
        method: shipping_responses.LandMethod | None = None,
        message: str | None = None,
        onto: str | None = None,
        verify: bool = True,
    ) -> shipping_responses.LandingPreview:
        """Return the message, the checks and the warnings of such a landing, without queuing it."""
        body = {"head": head, "method": method, "message": message, "onto": onto, "verify": verify}
        return self.call("POST", session_path(session_id, "/land/preview"), body)

    def landings(self) -> list[shipping_responses.Landing]:
        return self.call("GET", "/api/landings")

    def landing(self, landing_id: str) -> shipping_responses.WholeLanding:
        return self.call("GET", f"/api/landings/{segment(landing_id)}")

    def cancel_landing(self, landing_id: str) -> shipping_responses.Landing:
        return self.call("DELETE", f"/api/landings/{segment(landing_id)}")

    def review(self, session_id: str, *, send_back: bool = False) -> shipping_responses.Review:
        """Start an automatic review. Its verdict comes in the session's ``review``."""
        return self.call("POST", session_path(session_id, "/review"), {"sendBack": send_back})

    def send_findings(self, session_id: str, *, idempotency_key: str | None = None) -> str:
        path = session_path(session_id, "/review/send")
        return self.call("POST", path, idempotency_key=idempotency_key)["messageId"]
