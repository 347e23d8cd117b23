"""The JSON that the API answers with about a repo's set-up."""

from typing import Any, Literal

from typing_extensions import TypedDict


class SetupValues(TypedDict):
    setup: str | None
    test: str | None
    include: list[str]


class SetupProposal(TypedDict):
    repoPath: str
    kinds: list[str]  # Such as `Python` or `Node`.
    setup: str | None
    test: str | None
    run: str | None  # None also if the checkout's file has one already.
    include: list[str]  # Ignored files, for `.worktreeinclude`.
    written: SetupValues  # The part of this that the checkout's files already have.


class SetupTrial(TypedDict):
    state: Literal["running", "passed", "failed"]
    step: Literal["workspace", "setup", "test"]  # The one that is running, or that ran last.
    note: str | None
    output: str
    leftovers: list[str]  # Files that the commands changed, which would land with an agent's work.
    tried: SetupValues


class WrittenSetup(TypedDict):
    files: list[str]


class EffectiveValue(TypedDict):
    key: str  # As it is written in `.shepherd.toml`.
    value: Any
    source: Literal["yours", "file", "default"]
