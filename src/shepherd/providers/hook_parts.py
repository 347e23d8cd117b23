"""The parts of a provider whose CLI has no control channel, and is followed by hooks and files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from shepherd.domain import responses
from shepherd.domain.existing_work import SourceConversation
from shepherd.domain.launch import LaunchSpec
from shepherd.domain.observations import StatusReport
from shepherd.domain.prices import MessageUsage
from shepherd.domain.responses import CallStatus, Json
from shepherd.domain.session import SessionRecord
from shepherd.providers.programs import Installed, ProgramFinder, Version
from shepherd.system.folders import Folder


class Page(NamedTuple):
    start: int
    end: int
    items: list[responses.ConversationItem]


class Result(NamedTuple):
    call_id: str
    status: CallStatus
    error: str


class UnsuccessfulCall(NamedTuple):
    result: Result
    at: int
    tool_name: str
    tool_input: Json
    cwd: str


class Image(NamedTuple):
    data: bytes
    media_type: str


class Batch(NamedTuple):
    end: int
    counted: list[MessageUsage]
    skipped_lines: int


class Summary(NamedTuple):
    id: str
    path: Path
    size: int
    updated_at: int
    title: str
    folder: str
    branch: str | None

    def response(self) -> responses.EarlierConversation:
        return {
            "id": self.id,
            "title": self.title,
            "updatedAt": self.updated_at,
            "folder": self.folder,
            "branch": self.branch,
        }


class Transcripts(Protocol):
    """Reads the files in which the CLI keeps its conversations. Every method blocks."""

    def config_dir(self, env: Mapping[str, str]) -> Path: ...

    def folder_of(self, session: SessionRecord) -> Folder: ...

    def can_resume(self, session: SessionRecord) -> bool: ...

    def open(self, config: Folder, conversation_id: str | None) -> BinaryIO:
        """One that does not exist reads as empty."""

    def page_before(self, file: BinaryIO, end: int | None) -> Page: ...

    def page_after(self, file: BinaryIO, start: int) -> Page: ...

    def results_between(self, file: BinaryIO, start: int, end: int) -> list[Result]: ...

    def image_at(self, file: BinaryIO, image_id: str) -> Image | None: ...

    def files_of(self, config: Folder, conversation_id: str) -> Iterator[tuple[str, str]]:
        """Yield the name of each file of a conversation, and its sub-agent's id or ""."""

    def read_usage(self, file: BinaryIO, offset: int) -> Batch: ...

    def unsuccessful_calls(self, file: BinaryIO, start: int, end: int) -> list[UnsuccessfulCall]:
        """No hook reports the end of these."""

    def as_event(self, session: SessionRecord, agent_id: str, call: UnsuccessfulCall) -> bytes:
        """Return a body for `Provider.read_event`."""

    def candidates(self, config: Path, folders: Sequence[Path]) -> list[Path]:
        """List the user's conversations that may be of these folders, the latest first."""

    def summarise(self, path: Path) -> Summary | None: ...

    def folder_for(self, config: Path, cwd: Path) -> Path:
        """Return where an agent that runs in ``cwd`` looks for a conversation to resume."""

    def write_copy(
        self, source: SourceConversation, new_id: str, folder: Path, workspace_path: str
    ) -> int:
        """Copy one of the user's conversations for a session, and return the copy's size."""

    def remove_copy(self, config: Path, copy_id: str) -> None: ...


class StatusFile(Protocol):
    def read(self) -> StatusReport | None: ...


class Hooks(Protocol):
    def settings_for(
        self, base_url: str, session_id: str, token: str | None, version: Version
    ) -> Json:
        """Return what makes a CLI that someone else starts send its hooks to the server."""

    def watch(self, spec: LaunchSpec, settings: Json, version: Version, run_folder: Path) -> None:
        """Complete ``spec`` for a CLI in the user's own terminal, given those settings."""

    def check_watch_arguments(self, args: Sequence[str]) -> None: ...

    def prepare(self, spec: LaunchSpec, variables: Mapping[str, str]) -> None:
        """Override what would hide the agent's terminal, and make these variables last."""

    def limit_windows(self, status_line: bytes, now: int) -> dict[str, responses.LimitWindow]: ...

    def remembered_question(self, dialog_text: str) -> str | None:
        """Return what a dialog asks, if the CLI remembers a yes for the whole repo."""

    def status_files(
        self, config: Folder, pids: Iterable[int], started_at: int
    ) -> Iterator[StatusFile]:
        """Yield the files in which one of these processes may report its status."""

    def read_command(self, output_path: str, script: str) -> tuple[str | None, str | None]:
        """Return the task id and the command of one of the agent's shells, as far as known."""

    async def shared_daemons(self, config: Path) -> set[int]:
        """Return the processes that other agents may depend on, which must not be ended."""

    async def stop_jobs(
        self,
        finder: ProgramFinder,
        env: Mapping[str, str],
        job_id: str | None,
        conversation_id: str | None,
    ) -> None:
        """End what such a daemon runs for this conversation. Raises ToolFailed."""

    def check_version(self, program: Installed) -> None:
        """Raise Warn if this version has no hooks."""

    async def check_arrival(
        self, finder: ProgramFinder, checkouts: tuple[Path, Path] | None
    ) -> str:
        """Raise Warn unless a hook arrives in a checkout and its main one, or else on a node."""

    async def check_login(self, program: Installed, env: Mapping[str, str]) -> str:
        """Raise ToolFailed if the CLI has no credentials, or Warn if it does not say."""

    def with_model(
        self, env: Mapping[str, str], url: str, key: str, program: Installed, repo: Path
    ) -> dict[str, str]:
        """Return an environment in which the user's own CLI calls only this model."""
