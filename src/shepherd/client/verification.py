"""The client's methods for verdicts, trial merges and bisections."""

# The annotations describe the server's JSON, which `call` returns untyped.
# mypy: disable-error-code="no-any-return"

from shepherd.client.connection import Connection, segment, session_path
from shepherd.domain.bisection_responses import Bisection
from shepherd.domain.verification_responses import TrialMerge, Verification, WholeRun


class Verifying(Connection):
    def verify(self, session_id: str, *, fresh: bool = False) -> Verification:
        """Start a verification. Its verdict comes in the session's ``verification``."""
        return self.call("POST", session_path(session_id, "/verify"), {"fresh": fresh})

    def cancel_verification(self, session_id: str) -> Verification:
        return self.call("DELETE", session_path(session_id, "/verify"))

    def send_verdict(self, session_id: str, *, idempotency_key: str | None = None) -> str:
        """Send the verdict to the agent, and return the message's id."""
        path = session_path(session_id, "/verify/send")
        return self.call("POST", path, idempotency_key=idempotency_key)["messageId"]

    def test_run(self, run_id: str) -> WholeRun:
        return self.call("GET", f"/api/test-runs/{segment(run_id)}")

    def trial_merges(self) -> list[TrialMerge]:
        return self.call("GET", "/api/trial-merges")

    def bisect(self, session_id: str, command: str) -> Bisection:
        """Start looking for the turn that made a shell command fail. `bisection` follows it."""
        return self.call("POST", session_path(session_id, "/bisect"), {"command": command})

    def bisection(self, session_id: str) -> Bisection:
        return self.call("GET", session_path(session_id, "/bisect"))

    def cancel_bisection(self, session_id: str) -> Bisection:
        return self.call("DELETE", session_path(session_id, "/bisect"))
