"""Commands that run in a workspace beside its agent, and the ports on which a workspace listens."""

from typing import Annotated

from msgspec import Meta, Struct

from shepherd.domain.workspace_responses import Service, ServiceState

PORT_VARIABLE = "SHEPHERD_WORKSPACE_PORT"
PORTS_PER_SESSION = 10
MAX_SERVICES = PORTS_PER_SESSION - 1  # The first port is left to the agent.
MAX_LISTENERS = 50
MAX_REFUSALS = 50
MAX_OUTPUT_BYTES = 1_000_000
OUTPUT_CHUNK_BYTES = 256 * 1024
LISTEN_WITHIN_MS = 30_000
SHELL = "shell"
SERVICE_PREFIX = "service-"

_Name = Annotated[str, Meta(max_length=100)]


class Command(Struct, frozen=True):
    name: str  # A session runs one command of each name at a time.
    script: str  # For `sh -c`.
    variables: dict[str, str] = {}
    in_subfolder: bool = False
    is_followed: bool = False  # Its output is kept until `read_output` has been through all of it.


class Refusal(Struct, frozen=True):
    """A connection that an autonomous session's command was refused."""

    host: str
    port: int
    private_address: str | None = None
    error: str | None = None


_Refusals = Annotated[list[Refusal], Meta(max_length=MAX_REFUSALS)]


class CommandResult(Struct, frozen=True):
    exit_code: int | None  # None if it was ended for taking too long or printing too much.
    output: Annotated[bytes, Meta(max_length=MAX_OUTPUT_BYTES)]  # The end of it.
    refused: _Refusals = []  # Those that no survey has reported.


class CommandState(Struct, frozen=True):
    name: _Name
    is_running: bool
    age_ms: int
    exit_code: int | None = None  # None while it runs, and if the user has stopped it.


class Listener(Struct, frozen=True):
    port: Annotated[int, Meta(ge=1, le=65_535)]
    command: _Name  # The command that it descends from, or "" for the agent.


class Survey(Struct, frozen=True):
    """What runs and listens in one workspace."""

    commands: Annotated[list[CommandState], Meta(max_length=1_000)] = []
    listeners: Annotated[list[Listener], Meta(max_length=MAX_LISTENERS)] = []
    refused: _Refusals = []  # Since the last survey.


def service_of(command: CommandState, listeners: list[Listener], given_port: int | None) -> Service:
    """A service counts as running while it listens, even if it has moved to the background."""
    ports = [listener.port for listener in listeners if listener.command == command.name]
    state: ServiceState
    if ports:
        state = "running"
    elif command.is_running:
        state = "starting" if command.age_ms < LISTEN_WITHIN_MS else "not-listening"
    elif command.exit_code is None:
        state = "stopped"
    else:
        state = "failed" if command.exit_code else "exited"
    return {
        "name": command.name.removeprefix(SERVICE_PREFIX),
        "state": state,
        "port": given_port if given_port in ports else min(ports, default=given_port),
        "exitCode": None if ports else command.exit_code,
    }
