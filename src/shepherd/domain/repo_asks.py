"""What a repo asks for that needs the user's consent. It is stored as JSON."""

from msgspec import Struct
from msgspec.structs import replace

from shepherd.domain import responses


class RepoAsks(Struct, frozen=True, kw_only=True):
    """The settings of a repo, mostly from its `.shepherd.toml`, that need the user's consent."""

    setup: str | None = None
    permission_mode: responses.PermissionMode | None = None
    sandbox_profile: responses.SandboxProfile | None = None
    allowed_hosts: tuple[str, ...] = ()
    test: str | None = None  # Consent for this is requested at the first landing.
    run: tuple[tuple[str, str], ...] = ()  # Each service's name and command.
    teardown: str | None = None
    agent: str | None = None  # Another CLI may ask about less.
    # The path and the git object of each file or folder that the agent's CLI would load.
    agent_files: tuple[tuple[str, str], ...] = ()

    def parts(self) -> set["RepoAsks"]:
        """Consent is kept for each of these, since they are also asked about alone."""
        return {
            replace(self, run=(), teardown=None, agent_files=()),
            RepoAsks(run=self.run),
            RepoAsks(teardown=self.teardown),
            RepoAsks(agent_files=self.agent_files),
        } - {RepoAsks()}
