"""Parses the patterns of permission rules, which have Claude Code's syntax."""

import glob
import os
import re
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from shepherd.domain.errors import BadInput
from shepherd.domain.shell import SimpleCommand, literal_commands
from shepherd.domain.text import one_line, suggest

MAX_PATTERN_CHARS = 1_000

_FORM = re.compile(r"([A-Za-z][\w-]*?(?:__\*)?)\s*(?:\((.*)\))?", re.ASCII)
_WITH_SPECIFIER = ("Bash", "Edit", "Write", "Read", "WebFetch")
_WITHOUT_SPECIFIER = ("WebSearch", "Agent", "Skill", "Glob", "Grep", "Monitor", "PowerShell")
_KNOWN = {name.casefold(): name for name in (*_WITH_SPECIFIER, *_WITHOUT_SPECIFIER)}
_KNOWN |= dict.fromkeys(("multiedit", "notebookedit"), "Edit")
_TOOLS = ", ".join((*_WITH_SPECIFIER, *_WITHOUT_SPECIFIER))
_DOMAIN = re.compile(r"domain:((?:\*\.)?[a-z0-9-]+(?:\.[a-z0-9-]+)*|\*)")
# While the shell's grammar reads a pattern, these stand for its stars. No pattern may hold them.
_ANYTHING, _STAR = "\ue000", "\ue001"


class CommandPattern(NamedTuple):
    words: tuple[str, ...]
    redirections: frozenset[str]

    def matches(self, words: tuple[str, ...]) -> bool:
        """A star stands for any text. As the last word, it also stands for no word at all."""
        choices = [self.words, self.words[:-1]] if self.words[-1] == _ANYTHING else [self.words]
        patterns = (glob.escape("\0".join(choice)).replace(_ANYTHING, "*") for choice in choices)
        text = "\0".join(words)
        return any(fnmatchcase(text, pattern.replace(_STAR, "[*]")) for pattern in patterns)

    @property
    def named_folders(self) -> list[str]:
        """The absolute folders whose files it names with a star, as in `/var/log/*`."""
        starts = (word.partition(_ANYTHING)[0] for word in self.words if _ANYTHING in word)
        return [os.path.dirname(start) for start in starts if start.startswith("/")]  # noqa: PTH120


class PathPattern(NamedTuple):
    spec: GitIgnoreSpec
    is_absolute: bool  # Otherwise it starts at the top of the workspace.


class Pattern(NamedTuple):
    """With no `command`, `path` or `domain`, it is for every call of the tool."""

    text: str
    tool: str  # In lower case.
    command: CommandPattern | None = None
    path: PathPattern | None = None
    domain: str | None = None


@lru_cache(maxsize=4_096)
def parse(text: str) -> Pattern:
    """Raise BadInput, with the remedy, for a pattern that is not valid or could match nothing."""
    text = text.strip()
    if len(text) > MAX_PATTERN_CHARS:
        raise BadInput(f"A pattern can have at most {MAX_PATTERN_CHARS:,} characters.")
    if hidden := next((char for char in text if not char.isprintable()), None):
        raise BadInput(f"A pattern is one line of visible characters. Remove U+{ord(hidden):04X}.")
    found = _FORM.fullmatch(text)
    given, specifier = found.groups() if found else ("", None)
    name = _KNOWN.get(given.casefold(), given)
    if not (name[:1].isupper() or name.startswith("mcp__")):
        example = "pytest *" if "(" in text or not text else one_line(text, 80)
        raise BadInput(
            f"`{one_line(text, 80)}` is not a pattern. Write a tool's name, with what it may do in "
            f"parentheses, as in `Bash({example})` or `Edit(src/**)`."
        )
    if name in ("AskUserQuestion", "ExitPlanMode"):
        raise BadInput("A rule answers only permission requests. Questions and plans come to you.")
    if not (name in _KNOWN.values() or name.startswith("mcp__")):
        hint = suggest(name, _KNOWN.values()) or f" Choose from: {_TOOLS}, or `mcp__SERVER`."
        raise BadInput(f"Rules know no tool `{one_line(name, 80)}`.{hint}")
    if specifier is not None and name not in _WITH_SPECIFIER:
        raise BadInput(f"Only {', '.join(_WITH_SPECIFIER)} take parentheses. Leave them out.")
    if specifier is None or (specifier := specifier.strip()) == "*":
        return Pattern(name, name.casefold())
    if not specifier:
        raise BadInput(f"The parentheses are empty. For every call, write `{name}` alone.")
    pattern = Pattern(f"{name}({specifier})", name.casefold())
    if name == "Bash":
        return pattern._replace(command=_command(specifier))
    if name == "WebFetch":
        return pattern._replace(domain=_domain(specifier))
    return pattern._replace(path=_path(specifier))


def _command(specifier: str) -> CommandPattern:
    script = re.sub(r":\*$", " *", specifier).replace("\\*", _STAR).replace("*", _ANYTHING)
    commands = literal_commands(script) or ()
    if len(commands) > 1:
        raise BadInput(
            "A pattern is for one command. Add a rule for each part of a compound command."
        )
    if not commands:
        raise BadInput(
            f"No rule can match `{one_line(specifier, 80)}`. Write the command's words, with `*` "
            "for any text. Leave out variables, substitutions, `~`, `?`, brackets and redirections "
            "to files, and check its quotes."
        )
    command: SimpleCommand = commands[0]
    return CommandPattern(command.words, command.redirections)


def _domain(specifier: str) -> str:
    if found := _DOMAIN.fullmatch(specifier.lower()):
        return found[1]
    raise BadInput("Name a host, as in `WebFetch(domain:example.com)` or `domain:*.example.com`.")


def _path(specifier: str) -> PathPattern:
    if specifier.startswith("~/"):
        specifier = "/" + os.path.expanduser(specifier)  # noqa: PTH111
    is_absolute = specifier.startswith("//")
    line = re.sub(r"^[./]/", "/", specifier)
    if ".." in line.split("/") or re.search(r"^[!#~]|\{.*,|\\\w", line):
        raise BadInput(
            f"`{one_line(specifier, 80)}` is not a path pattern. Write it as in .gitignore, from "
            "the top of the workspace and without `..`, `!` or braces. Start with `//` or `~/` for "
            "a place outside the workspace."
        )
    try:
        # In .gitignore, `src/*` also covers what is in the folders that it matches.
        lines = [line, f"!{line}/**"] if line.endswith("/*") else [line]
        return PathPattern(GitIgnoreSpec.from_lines(lines), is_absolute)
    except (ValueError, re.error):
        raise BadInput(f"`{one_line(specifier, 80)}` is not written as in .gitignore.") from None
