"""What a sidecar is told to run."""

from urllib.parse import quote

from msgspec import Struct

from shepherd.domain.responses import Json
from shepherd.domain.tokens import token_hash

# Stands for the sidecar's address, which is known only once it listens.
SIDECAR_URL = "http://sidecar.invalid"
# Claude Code remembers an approved key by its last 20 characters.
PLACEHOLDER_ENDING = "shepherd-placeholder"


def session_url(base_url: str, session_id: str) -> str:
    return f"{base_url.rstrip('/')}/api/sessions/{quote(session_id, safe='')}"


def placeholder_key(session_token: str) -> str:
    """Return the fake key that the agent gets. Only the agent's own sidecar accepts it."""
    return f"sk-ant-{token_hash('model ' + session_token)[:32]}-{PLACEHOLDER_ENDING}"


def mcp_token(session_token: str) -> str:
    """Return a token for MCP alone. With the session's own, an agent could forge its reports."""
    return token_hash(f"mcp {session_token}")


class SandboxSpec(Struct, kw_only=True):
    command: list[str]  # Enters the sandbox, and runs what is added to it.
    command_env: dict[str, str]
    cgroups: list[str]
    max_processes: int
    files: dict[str, str]  # These three are written from inside: see `bootstrap.prepare`.
    seeds: dict[str, str]
    links: dict[str, str]
    model_url: str
    model_key_variable: str
    model_headers: dict[str, str]  # These hold the real key.
    model_via_proxy: str | None
    model_ca_files: list[str]  # Files and folders. They also apply to an https:// proxy.
    allowed_hosts: list[str] | None  # None for an open network.
    forwarded_ports: list[int]
    proxy_variables: dict[str, str] = {}  # The user's, for web traffic. They may hold a password.
    model_url_variable: str | None = None  # It gets the sidecar's address.
    model_routes: str = ""  # A regular expression for "METHOD /path" of each call that may pass.


class LaunchSpec(Struct, kw_only=True):
    """What to run. It travels in a private file, so no secret passes through tmux or a shell."""

    session_id: str
    run: int
    token: str
    executable: str
    args: list[str]
    overlay: str | None  # The value for `--settings`. None launches without hooks.
    hooks_need_token: bool
    env: dict[str, str]
    cwd: str
    subfolder: str = ""  # Where the agent runs, below `cwd`. The set-up command runs in `cwd`.
    variables: dict[str, str] = {}  # These are added to `env`, in a sandbox and on a node too.
    overlay_env: dict[str, str] = {}  # More variables for the overlay's `env`.
    mcp_config: str | None = None  # The value for `--mcp-config`.
    has_build_queue: bool = True  # With `mcp_config`. Earlier releases had no other use for that.
    is_lead: bool = False
    probe_overlay: str | None = None  # If set, the agent starts only once its hooks have arrived.
    steps_approved: bool = False
    link_key: str | None = None
    sandbox: SandboxSpec | None = None
    stdin: str | None = None
    setup: str | None = None
    home: str | None = None  # The state folder, which says where the server is now.
    ingress_url: str | None = None  # For a server with another state folder.
    attended: bool = False  # It runs in a person's own terminal.
    provider: str = "claude"
    adapter: Json | None = None  # If set, the provider's adapter runs the agent with these options.

    @property
    def is_gated(self) -> bool:
        return self.mcp_config is not None and self.has_build_queue
