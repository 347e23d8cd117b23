"""The client's methods for the branches of archived sessions."""

# The annotations describe the server's JSON, which `call` returns untyped.
# mypy: disable-error-code="no-any-return"

from collections.abc import Sequence

from shepherd.client.connection import Connection
from shepherd.domain.branch_responses import BranchCleanup


class Branches(Connection):
    def branch_cleanup_preview(self) -> BranchCleanup:
        return self.call("GET", "/api/cleanup/branches")

    def delete_branches(self, session_ids: Sequence[str]) -> BranchCleanup:
        """Delete those that a preview would still list. They are returned under `remove`."""
        return self.call("POST", "/api/cleanup/branches", {"sessionIds": list(session_ids)})
