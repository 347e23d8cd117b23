"""The flags that say how a session runs, which every command that starts agents shares."""

import inspect
import re
import shlex
from collections.abc import Callable, Collection
from functools import wraps
from typing import Any, Literal, NamedTuple

from typer import Option

from shepherd.cli.arguments import unmarked
from shepherd.domain.errors import BadInput
from shepherd.domain.responses import Effort, PermissionMode, SandboxProfile


def _split_flags(args: list[str] | None) -> list[str] | None:
    """Read a flag that was quoted along with its value, as in `--agent-arg "--add-dir /x"`."""
    try:
        split = (
            shlex.split(unmarked(a)) if re.match(r"-[^=\s]*\s", unmarked(a)) else [a]
            for a in args or ()
        )
        return [word for words in split for word in words] or None
    except ValueError as error:
        raise BadInput(f"An --agent-arg cannot be read: {error}. Check its quotes.") from None


class SessionFlags(NamedTuple):
    """Each field has the name of an argument of `Client.create_session`."""

    base_branch: str | None = Option(None, "--base", "-b", help="The branch to start from.")
    with_changes: bool | None = Option(
        None,
        "--with-changes/--without-changes",
        help="Start with a copy of your uncommitted changes.",
    )
    from_branch: str | None = Option(None, help="Go on from a local or remote branch's work.")
    from_pr: str | None = Option(None, help="Go on from a pull request: its number or URL.")
    conversation_id: str | None = Option(
        None, "--conversation", metavar="ID", help="Take over this conversation, or the `latest`."
    )
    name: str | None = Option(None, "--name", "-n", help="Default: from the prompt.")
    agent_provider: str | None = Option(
        None,
        "--agent",
        "-a",
        metavar="AGENT",
        help="The agent's CLI. Default: the repo's, or claude.",
    )
    model: str | None = Option(None, "--model", "-m", help="One of that CLI's models.")
    effort: Effort | None = Option(None, help="How hard the model reasons.")
    permission_mode: PermissionMode | None = Option(None, help="What the agent must ask about.")
    agent_args: list[str] | None = Option(
        None,
        "--agent-arg",
        metavar="ARG",
        callback=_split_flags,
        help="One more argument for the agent's CLI.",
    )
    sandbox_profile: SandboxProfile | None = Option(
        None, "--profile", "--sandbox", "-p", help="Default: the repo's, or trusted."
    )
    allowed_hosts: list[str] | None = Option(
        None, "--allow-host", help="A host for an autonomous agent."
    )
    build_queue_enabled: bool | None = Option(
        None, "--build-queue/--no-build-queue", help="Change nothing until its steps are approved."
    )
    keep_going: bool | None = Option(None, help="Tell it to go on while steps are left.")
    budget_usd: float | None = Option(
        None, "--budget", metavar="USD", help="Stop and ask at this cost."
    )
    auto_land: bool = Option(False, "--auto-land", help="Land the work when it passes the tests.")
    auto_pr: bool = Option(False, "--auto-pr", help="Open a pull request when it finishes.")
    auto_review: bool | None = Option(None, help="Have its work reviewed when it finishes.")
    review_plans: bool | None = Option(None, help="Have its plans reviewed before you.")
    can_delegate: bool | None = Option(
        None, "--lead", help="Let it split its work into backlog tasks."
    )
    host: Literal["local", "nomad"] | None = Option(None, help="Where it runs.")
    cpu_mhz: int | None = Option(None, "--cpu", metavar="MHZ", help="What it asks of a node.")
    memory_mb: int | None = Option(None, "--memory", metavar="MB", help="What it asks of a node.")
    constraints: list[str] | None = Option(
        None, "--constraint", help="On its node, as 'meta.gpu = true'."
    )


def with_session_flags(
    command: Callable[..., None], without: Collection[str] = ()
) -> Callable[..., None]:
    """Give a command one option for each field of `SessionFlags`, in place of its `flags`.

    Typer has no groups of options. It reads a command's signature, so this rewrites that.
    """
    known = inspect.signature(SessionFlags).parameters
    fields = {name: field for name, field in known.items() if name not in without}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        parameters += fields.values() if parameter.name == "flags" else [parameter]

    @wraps(command)
    def run(**values: Any) -> None:
        flags = SessionFlags(**{name: values.pop(name, None) for name in known})
        command(flags=flags, **values)

    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
