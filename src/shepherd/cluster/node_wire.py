"""The messages between the server and a job on a node, sent as MessagePack over a WebSocket.

The server sends commands, and the job only carries them out. Jobs outlive server upgrades, so add
commands and fields but never change existing ones. A job's messages are as untrusted as its agent.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct, field

from shepherd.domain.observations import StatusReport
from shepherd.domain.responses import SandboxProfile
from shepherd.domain.session import Snapshot, Workspace
from shepherd.domain.workspace_commands import Command
from shepherd.git.clone_settings import CloneSettings
from shepherd.git.snapshots import Purpose, Report
from shepherd.sandbox.options import SandboxOptions

VERSION = 1
CHUNK_BYTES = 256 * 1024  # Small enough that a keystroke never waits long behind one.
REFUSED = 4403
CLOCK_HEADER = "shepherd-clock"
MAX_TRANSCRIPTS = 5_000

URL_VARIABLE = "SHEPHERD_JOB_URL"
PIN_VARIABLE = "SHEPHERD_JOB_PIN"
SESSION_VARIABLE = "SHEPHERD_JOB_SESSION"
RUN_VARIABLE = "SHEPHERD_JOB_RUN"
NODE_VARIABLE = "SHEPHERD_JOB_NODE"
NODE_ID_VARIABLE = "SHEPHERD_JOB_NODE_ID"
KEY_FILE = "shepherd-key"  # In the task's secrets folder.

Area = Literal["pack", "work", "user", "transcripts", "images", "spool", "included"]
Name = Annotated[str, Meta(max_length=200)]
Size = Annotated[int, Meta(ge=0)]


# From the job


class Hello(Struct):
    version: int
    instance: Name  # A per-process secret, which differs if Nomad starts the job again.
    node: Name
    node_id: Annotated[str, Meta(pattern=r"\A[0-9a-f-]{36}\Z")]
    started: bool
    gone: bool
    # An older job would ignore the provider's name, and start Claude Code.
    providers: Annotated[list[Name], Meta(max_length=100)] = field(
        default_factory=lambda: ["claude"]
    )
    keeps_spares: bool = False  # It knows `TakeSpare`, `KeepSpares` and the area `included`.
    copies_conversations: bool = False  # Its adapters know the option `copy_of`.


class Reply(Struct, tag="reply"):
    call: int
    value: Raw
    error: str | None = None


class Seen(Struct, tag="seen"):
    """The job's state, sent on each change and as a heartbeat."""

    report: StatusReport | None = None
    gone: bool = False
    leaving: bool = False  # Nomad has asked the job to stop.
    transcripts: Annotated[dict[Name, Size], Meta(max_length=MAX_TRANSCRIPTS)] = {}


class Output(Struct, tag="output"):
    viewer: int
    data: bytes  # Empty at the end.


News = Reply | Seen | Output


class Packed(Struct):
    report: Report
    size: Size


class Stopped(Struct):
    screen: Annotated[str, Meta(max_length=1_000_000)]
    spool_size: Size
    transcripts: Annotated[dict[Name, Size], Meta(max_length=MAX_TRANSCRIPTS)]
    has_workspace: bool


class Chunk(Struct):
    data: Annotated[bytes, Meta(max_length=CHUNK_BYTES)]
    is_end: bool


class SpareTaken(Struct):
    is_taken: bool
    problem: Annotated[str, Meta(max_length=1_000)] | None = None  # Why one could not be used.
    port: Annotated[int, Meta(ge=1_024, le=65_000)] | None = None  # The one that `setup` got.
    changed_inputs: Annotated[str, Meta(max_length=1_000)] | None = None


# From the server


class Call(Struct):
    number: int  # 0 for a command that runs in order and gets no reply.
    order: Raw


class Welcome(Struct, tag="Welcome"):
    heartbeat_s: float


class CarryLink(Struct, tag="CarryLink"):
    """Start relaying the sidecar's link to the server."""


class OpenCache(Struct, tag="OpenCache"):
    """The reply lists commits that the node has."""

    repo_key: str
    object_format: str


class Put(Struct, tag="Put"):
    """Write a chunk of a file. The reply is the file's path."""

    area: Area
    name: bytes
    offset: int
    data: bytes
    executable: bool = False


class Get(Struct, tag="Get"):
    area: Area
    name: str
    offset: int


class FillCache(Struct, tag="FillCache"):
    """Import the pack that `Put` uploaded, and create these refs."""

    refs: dict[str, str]
    shallow: bytes


class MakeWorkspace(Struct, tag="MakeWorkspace", kw_only=True):
    name: str
    profile: SandboxProfile
    workspace: Workspace
    at: Snapshot
    ignore_rules: bytes
    identity: dict[str, str]
    options: SandboxOptions
    settings: CloneSettings | None = None  # A job of an older release reads only `ignore_rules`.
    provider: str = "claude"


class SpareLabel(Struct, frozen=True):
    """The hashes that a session and a spare, which is a node's warm workspace, must share."""

    base: str  # Of the server, the repo and its base branch.
    version: str  # Of `setup` and the settings. A spare of that base with another is out of date.
    kind: str  # Of the profile and the allowlist.


class TakeSpare(Struct, tag="TakeSpare"):
    """Try a spare in place of `MakeWorkspace`, for a first run. The reply is a `SpareTaken`."""

    label: SpareLabel
    make: MakeWorkspace
    setup: str


class SpareRecipe(Struct, kw_only=True):
    """How to prepare spares. `Put` has sent their ignored files to the area `included`."""

    make: MakeWorkspace
    setup: str
    allowed_hosts: list[str]
    ports: list[int | None]  # One for each spare.
    teardown: str | None
    teardown_timeout_s: float


class KeepSpares(Struct, tag="KeepSpares"):
    """In the background, remove the spares that are not wanted, and prepare those that lack."""

    label: SpareLabel
    count: int
    recipe: SpareRecipe | None


class Survey(Struct, tag="Survey"):
    """The reply is a `LaunchContext`. `env` holds the model key, and is never stored."""

    env: dict[str, str]
    trusted: bool  # Whether the user has told the CLI to trust the repo.


class Start(Struct, tag="Start"):
    spec: dict[str, Any]
    allowed_hosts: list[str]


class LookAt(Struct, tag="LookAt"):
    pass


class ReadScreen(Struct, tag="ReadScreen"):
    pass


class ReadFile(Struct, tag="ReadFile"):
    """The reply is an `ExistingFile`, for a path that the agent asks to write."""

    path: str


class ResolvePaths(Struct, tag="ResolvePaths"):
    """The reply is a list of where each path leads."""

    paths: list[str]


class Paste(Struct, tag="Paste"):
    text: str


class Press(Struct, tag="Press"):
    keys: list[str]


class ShowHint(Struct, tag="ShowHint"):
    shown: bool


class ListCommands(Struct, tag="ListCommands"):
    """The reply is a list of `CommandProcess`."""


class StopCommand(Struct, tag="StopCommand"):
    pid: int


class OpenViewer(Struct, tag="OpenViewer"):
    viewer: int
    cols: int
    rows: int
    passive: bool
    command: str = ""  # A workspace command's name. By default it is the agent's terminal.


class Input(Struct, tag="Input"):
    viewer: int
    data: bytes


class Resize(Struct, tag="Resize"):
    viewer: int
    cols: int
    rows: int


class CloseViewer(Struct, tag="CloseViewer"):
    viewer: int


class StartWorkspaceCommand(Struct, tag="StartWorkspaceCommand"):
    command: Command
    allowed_hosts: list[str]


class RunWorkspaceCommand(Struct, tag="RunWorkspaceCommand"):
    """The reply is a `CommandResult`."""

    command: Command
    allowed_hosts: list[str]
    timeout_s: float


class ReadOutput(Struct, tag="ReadOutput"):
    name: str
    offset: int


class StopWorkspaceCommand(Struct, tag="StopWorkspaceCommand"):
    name: str | None  # None removes them all.


class ReadLog(Struct, tag="ReadLog"):
    name: str


class SurveyWorkspace(Struct, tag="SurveyWorkspace"):
    """The reply is a `workspace_commands.Survey`."""

    allowed_hosts: list[str] | None = None


class OpenTunnel(Struct, tag="OpenTunnel"):
    """Connect to one of the workspace's listeners. The reply is the tunnel's number."""

    port: int


class ReadTunnel(Struct, tag="ReadTunnel"):
    """The reply is a `Chunk`, which is empty if nothing has come for a while."""

    tunnel: int


class WriteTunnel(Struct, tag="WriteTunnel"):
    tunnel: int
    data: bytes


class CloseTunnel(Struct, tag="CloseTunnel"):
    tunnel: int


class TakeSnapshot(Struct, tag="TakeSnapshot"):
    """The reply is a `Packed`. `Get` then downloads the pack."""

    purpose: Purpose
    have: list[str]


class Stop(Struct, tag="Stop"):
    """End the agent. The reply is a `Stopped`."""


class Finish(Struct, tag="Finish"):
    """Move the folder to the node's trash, and exit. With no `trash_days`, it is kept forever."""

    trash_days: float | None


WorkspaceOrder = (
    StartWorkspaceCommand | RunWorkspaceCommand | StopWorkspaceCommand | ReadLog | SurveyWorkspace
    | OpenTunnel | ReadTunnel | WriteTunnel | CloseTunnel | ReadOutput
)  # fmt: skip
Order = (
    Welcome | CarryLink | OpenCache | Put | Get | FillCache | MakeWorkspace | Survey | Start
    | LookAt | ReadScreen | Paste | Press | ShowHint | OpenViewer | Input | Resize | CloseViewer
    | TakeSnapshot | Stop | Finish | ListCommands | StopCommand | ReadFile | WorkspaceOrder
    | TakeSpare | KeepSpares | ResolvePaths
)  # fmt: skip
