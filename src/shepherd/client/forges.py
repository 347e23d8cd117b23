"""The client's methods for pull requests and issue intake."""

# The annotations describe the server's JSON, which `call` returns untyped.
# mypy: disable-error-code="no-any-return"

from shepherd.client.connection import Connection, session_path
from shepherd.domain.shipping_responses import Intake, LandMethod, PullRequest


class Forges(Connection):
    def open_pull_request(
        self,
        session_id: str,
        *,
        title: str | None = None,
        body: str | None = None,
        draft: bool = False,
        head: str | None = None,
        from_branch: str | None = None,
        evidence: bool | None = None,
    ) -> PullRequest:
        """Push the work, and open a pull request unless one is open."""
        fields = {"title": title, "body": body, "draft": draft, "head": head}
        fields |= {"fromBranch": from_branch, "evidence": evidence}
        return self.call("POST", session_path(session_id, "/pr"), fields)

    def pull_request(self, session_id: str, *, refresh: bool = False) -> PullRequest:
        """With ``refresh``, the forge is asked first."""
        method, rest = ("POST", "/pr/refresh") if refresh else ("GET", "/pr")
        return self.call(method, session_path(session_id, rest))

    def send_pull_request_feedback(
        self, session_id: str, *, idempotency_key: str | None = None
    ) -> str:
        """Pass new failed checks, comments and conflicts on, and return the message's id."""
        path = session_path(session_id, "/pr/send")
        return self.call("POST", path, idempotency_key=idempotency_key)["messageId"]

    def merge_pull_request(
        self, session_id: str, *, method: LandMethod | None = None, anyway: bool = False
    ) -> PullRequest:
        fields = {"method": method, "anyway": anyway}
        return self.call("POST", session_path(session_id, "/pr/merge"), fields)

    def intake(self, *, refresh: bool = False) -> list[Intake]:
        """With ``refresh``, new issues are taken first."""
        method, path = ("POST", "/api/intake/refresh") if refresh else ("GET", "/api/intake")
        return self.call(method, path)
