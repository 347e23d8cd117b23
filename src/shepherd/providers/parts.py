"""The optional parts of a provider: conventions, a sandbox, nodes, copies, and reviewing."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from shepherd.domain.prices import MessageUsage
from shepherd.domain.responses import Json
from shepherd.domain.rewinds import ConversationSource
from shepherd.domain.session import SessionRecord
from shepherd.system.folders import Folder


class Conventions(NamedTuple):
    """The environment variables, files and folders that a CLI reads."""

    prefixes: tuple[str, ...] = ()  # Of the variables that configure it.
    is_routing: Callable[[str], bool] = lambda _: False  # It chooses a model's address or key.
    key_variables: tuple[str, ...] = ()
    config_variables: tuple[str, ...] = ()  # They say where its conversations are.
    nesting_variables: Collection[str] = ()  # It sets these for the commands that it runs.
    offline_variables: Mapping[str, str] = {}  # With these, it contacts only its model.
    # Given the environment, returns the variables that its config files name.
    named_variables: Callable[[Mapping[str, str]], Collection[str]] = lambda _: ()
    managed_folders: tuple[Path, ...] = ()  # An administrator's settings.
    # The files and folders of a repo whose commands it would run without asking for trust.
    repo_files: tuple[str, ...] = ()
    model_has_prefix: bool = False  # A model is named with its model provider and a slash.


class ModelAccess(NamedTuple):
    url: str
    variable: str  # In a sandbox, it holds the placeholder key.
    headers: dict[str, str]  # These hold the real key.
    routes: str  # A regular expression for "METHOD /path" of each call that may pass.
    url_variable: str | None = None  # In a sandbox, it holds the sidecar's address.


class PrivateConfig(NamedTuple):
    """The parts of the user's configuration of a CLI that a sandboxed agent gets."""

    variables: dict[str, str]
    files: dict[Path, str]  # These are written at each start.
    seeds: dict[Path, str]  # These are written once.
    links: dict[Path, Path]
    shared: list[Path]  # These are mounted read-only.


class SandboxSupport(Protocol):
    """Each method raises Forbidden, with the remedy, if the agent cannot be confined."""

    def variables(self, env: Mapping[str, str]) -> Mapping[str, str]:
        """Return the environment as the CLI sees it, after its own settings."""

    def model_access(
        self, env: Mapping[str, str], passed_in: Mapping[str, str], session: SessionRecord | None
    ) -> ModelAccess:
        """``passed_in`` has the variables that the user gives every sandbox on purpose.

        The session's model may decide the route. With no session, any that works will do.
        """

    def private_config(
        self, env: Mapping[str, str], session: SessionRecord, home: Path, config: Path
    ) -> PrivateConfig:
        """``home`` and ``config`` are the session's own folders, which the agent can write."""


class PortableConfig(NamedTuple):
    """The user's configuration of a CLI, as it is sent to a node."""

    variables: dict[str, str]  # These hold the model key, and are never stored.
    files: dict[str, bytes]  # By their names in the config folder.
    root: Path
    shared: list[Path]  # Files and folders below `root` that are copied as they are.
    trusted: bool  # Whether the user has told the CLI to trust the repo.


class NodeSupport(Protocol):
    def check(self, env: Mapping[str, str]) -> None:
        """Raise Forbidden unless there is a key to send."""

    def portable_config(
        self, env: Mapping[str, str], repo_path: str, model: str | None
    ) -> PortableConfig: ...

    def variables_for(self, config: Path) -> dict[str, str]:
        """Return what makes the CLI on the node use this config folder."""

    def set_up(self, env: Mapping[str, str], config: Path, trusted_folder: str | None) -> None:
        """Complete the config folder on the node, for an agent with no sandbox."""

    def conversation_folder(self, cwd: Path) -> str:
        """Return where, below its config folder, the CLI keeps the files that a resume needs.

        They are copied to the server as they grow, so each must only ever be appended to.
        """

    def conversation_sizes(self, config: Folder, folder: str, at_most: int) -> dict[str, int]: ...

    def is_conversation_file(self, name: str) -> bool:
        """A node chooses the names, so allow none that could lead out of the folder."""

    def files_to_resume(self, copies: Path, conversation_id: str | None) -> list[Path]: ...


class ConversationCopies(Protocol):
    """Copies a conversation up to a checkpoint, for a rewind or a fork. Every method blocks."""

    def config_dir(self, env: Mapping[str, str]) -> Path: ...

    def folder_for(self, cwd: Path) -> str:
        """Return where, below its config folder, an agent in ``cwd`` finds what it resumes."""

    def check(self, source: ConversationSource) -> None:
        """Raise CannotCopy if the conversation is gone, or is stored in an unknown form."""

    def write(
        self, source: ConversationSource, target: Folder, new_id: str, workspace: str
    ) -> int | None:
        """Return the copy's size, or None if the adapter makes the copy and chooses its id."""


class ReviewResult(NamedTuple):
    answer: object  # It has not been checked against the schema.
    said: str  # What to tell the user if the answer is no verdict.
    is_error: bool
    usage: list[MessageUsage]


class ReviewSupport(Protocol):
    def arguments(
        self, model: str | None, schema: Json, checkout: SessionRecord, files: Path
    ) -> list[str]:
        """Return the flags of a read-only run that takes its prompt from standard input.

        The agent can write the checkout, so none of its settings may be loaded. The run can read
        what is put in the folder ``files``. `SIDECAR_URL` in a flag becomes the sidecar's address.
        """

    def variables(
        self, env: Mapping[str, str], checkout: SessionRecord, files: Path
    ) -> dict[str, str]:
        """Return what to add to the environment of that run."""

    def read_result(self, output: bytes, model: str | None, at: int) -> ReviewResult: ...
