"""The client's methods for setting a repo up."""

from pathlib import Path
from typing import cast

from shepherd.client.connection import Connection, absolute_path
from shepherd.domain.responses import Json
from shepherd.domain.setup_responses import EffectiveValue, SetupProposal, SetupTrial


class RepoSetup(Connection):
    """The argument ``chosen`` has `setup`, `test` and `include`, as a proposal does."""

    def propose_setup(self, repo_path: str | Path) -> SetupProposal:
        answer = self.call("GET", "/api/repos/setup", repo=absolute_path(repo_path))
        return cast(SetupProposal, answer)

    def try_setup(self, repo_path: str | Path, chosen: Json) -> SetupTrial:
        """Start a trial in a scratch workspace. Follow it with `setup_trial`."""
        answer = self.call("POST", "/api/repos/setup/trial", chosen, repo=absolute_path(repo_path))
        return cast(SetupTrial, answer)

    def setup_trial(self, repo_path: str | Path) -> SetupTrial:
        answer = self.call("GET", "/api/repos/setup/trial", repo=absolute_path(repo_path))
        return cast(SetupTrial, answer)

    def cancel_setup_trial(self, repo_path: str | Path) -> None:
        self.call("DELETE", "/api/repos/setup/trial", repo=absolute_path(repo_path))

    def write_setup(self, repo_path: str | Path, chosen: Json) -> list[str]:
        """Write the set-up into the checkout, and return the files that are to be committed."""
        answer = self.call("POST", "/api/repos/setup", chosen, repo=absolute_path(repo_path))
        return list(answer["files"])

    def effective_repo_config(self, repo_path: str | Path) -> list[EffectiveValue]:
        return list(self.call("GET", "/api/repo-config/effective", repo=absolute_path(repo_path)))

    def start_warnings(
        self, repo_path: str | Path, base_branch: str | None = None, *, with_changes: bool = False
    ) -> list[str]:
        """Say what a user may not expect of a session that starts in this repo now."""
        query: Json = {"base": base_branch, "withChanges": with_changes}
        return list(self.call("GET", "/api/repos/warnings", repo=absolute_path(repo_path), **query))
