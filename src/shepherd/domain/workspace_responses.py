"""The JSON that the API answers with about what runs in a workspace."""

from typing import Literal

from typing_extensions import TypedDict

ServiceState = Literal["stopped", "starting", "running", "not-listening", "exited", "failed"]


class Service(TypedDict):
    name: str
    state: ServiceState
    port: int | None  # Where it listens, or else the port that it is given as `PORT`.
    exitCode: int | None


class ServiceLog(TypedDict):
    text: str


class ExecResult(TypedDict):
    exitCode: int | None  # None if Shepherd has ended it.
    output: str


class Preview(TypedDict):
    port: int
    url: str


class WarmWorkspace(TypedDict):
    repoPath: str
    baseBranch: str
    commit: str
    path: str
    sandboxProfile: str
    state: Literal["preparing", "ready", "failed", "removing"]
    note: str | None
