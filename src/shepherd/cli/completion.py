"""Completes session names, task ids and agents in the shell. It never starts a server."""

import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from typer._click import Command, Context
from typer._click.shell_completion import CompletionItem
from typer.core import TyperArgument, TyperGroup, TyperOption

from shepherd.cli.command_classes import path_of
from shepherd.cli.help_pages import argument_name, value_name
from shepherd.cli.output import label_of, status_of
from shepherd.client import Client
from shepherd.domain import responses
from shepherd.domain.errors import ShepherdError
from shepherd.providers import registry as providers

_TIMEOUT_S = 2
# The shell inserts a word unquoted, and zsh's script evaluates it. So nothing else is offered, and
# no description holds text from a user, an agent or an issue.
_PLAIN_WORD = re.compile(r"\w[\w.-]*")
_ALSO_FOR_ARCHIVED = ("show", "log", "diff", "usage", "landings", "compare")
_ONLY_FOR_ARCHIVED = ("restore", "gc")

_Words = dict[str, str]  # Each word, with its description.
_Source = Callable[[Client, str, str], _Words]


def add_to(command: Command) -> None:
    """Complete each argument and flag whose value the help calls SESSION, TASK or AGENT."""
    for parameter in command.params:
        name = ""
        if isinstance(parameter, TyperArgument):
            name = argument_name(parameter)
        elif isinstance(parameter, TyperOption) and not parameter.is_flag:
            name = value_name(parameter)
        if sources := [_SOURCES[kind] for kind in name.split("|") if kind in _SOURCES]:
            parameter.shell_complete = partial(_complete, sources)  # type: ignore[method-assign]
    if isinstance(command, TyperGroup):
        for inner in command.commands.values():
            add_to(inner)


def session_words(sessions: list[responses.Session], command: str, typed: str) -> _Words:
    """Offer each session that the command can act on: by its name, or else by its label."""
    words = {}
    for session in sessions:
        if _applies(command, session):
            spellings = filter(_PLAIN_WORD.fullmatch, (session["name"], label_of(session)))
            if word := next((each for each in spellings if each.startswith(typed)), None):
                words[word] = status_of(session)
    return words


def _applies(command: str, session: responses.Session) -> bool:
    if command == "answer":
        return bool(session["openRequests"])
    is_archived = bool(session["archivedAt"])
    return command in _ALSO_FOR_ARCHIVED or is_archived == (command in _ONLY_FOR_ARCHIVED)


def _sessions(client: Client, command: str, typed: str) -> _Words:
    archived = command in _ALSO_FOR_ARCHIVED + _ONLY_FOR_ARCHIVED
    return session_words(client.sessions(archived=archived), command, typed)


def _tasks(client: Client, _: str, typed: str) -> _Words:
    return {t["id"][:8]: f"{t['state']} task" for t in client.tasks() if t["id"].startswith(typed)}


def _agents(client: Client, _: str, typed: str) -> _Words:
    try:
        states = {p["name"]: p["installed"] for p in client.agent_providers()}
    except ShepherdError:  # No server is running.
        built_in = (*providers.BUILT_IN, *providers.presets())
        return {name: "agent CLI" for name in built_in if name.startswith(typed)}
    return {
        name: "agent CLI" if installed else "not available"
        for name, installed in states.items()
        if name.startswith(typed) and _PLAIN_WORD.fullmatch(name)
    }


_SOURCES: dict[str, _Source] = {"SESSION": _sessions, "TASK": _tasks, "AGENT": _agents}


def _complete(sources: list[_Source], ctx: Context, typed: str) -> list[CompletionItem]:
    words: _Words = {}

    def fetch() -> None:
        with suppress(ShepherdError, OSError, ValueError):  # An error would garble the prompt.
            client = Client(home=ctx.find_root().params.get("home"))
            for source in sources:
                words.update(source(client, path_of(ctx), typed))

    # A thread, because no timeout of the client's covers the look-up of a host name.
    fetching = threading.Thread(target=fetch, daemon=True)
    fetching.start()
    fetching.join(_TIMEOUT_S)
    return [CompletionItem(word, help=about) for word, about in words.copy().items()]
