"""Reads a shell command with bash's grammar, for permission rules."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

MAX_COMMAND_CHARS = 4_000
# These only merge or drop output. Even so, a rule must name one in order to allow it.
OUTPUT_REDIRECTIONS = ("2>&1", "2>/dev/null", ">/dev/null")

_COMPOUNDS = ("program", "list", "pipeline", "redirected_statement")
_OPERATORS = ("&&", "||", "|", ";")
# The grammar is more lenient than bash, so the text of each word and of each gap is checked too.
_LITERAL = re.compile(
    r"""(?![~=])(?:[\w@%+=:,./^-]|(?<![=:])~|[^\x00-\x7f\s]|\\[!-~]"""
    r"""|'[^']*'|"(?:[^"$`\\]|\\[^$`\n])*")++"""
)
_BLANKS = re.compile(rb"[ \t]+(\\\n[ \t]*)*")
_BETWEEN_COMMANDS = re.compile(rb"([ \t\n]|(?<=[ \t])\\\n)*")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
# With `-v`, these take the name of a variable, in which bash runs even a quoted substitution.
_TAKE_VARIABLES = ("printf", "test")


class SimpleCommand(NamedTuple):
    words: tuple[str, ...]
    redirections: frozenset[str] = frozenset()


@lru_cache(maxsize=1_024)
def literal_commands(script: str) -> tuple[SimpleCommand, ...] | None:
    """Return exactly what bash may run, or None unless the script is literal words and operators.

    So a substitution, a variable, a glob, an assignment or a redirection to a file gives None.
    """
    if len(script) > MAX_COMMAND_CHARS or _CONTROL.search(script):
        return None
    source, commands = script.encode(), list[SimpleCommand]()
    root, position, previous = _parser().parse(source).root_node, 0, ";"
    for node in _parts(root):
        gap, text = source[position : node.start_byte], _text(node)
        if root.has_error or not _BETWEEN_COMMANDS.fullmatch(gap):
            return None
        is_same_line = b"\n" not in gap.replace(b"\\\n", b"")
        continues = is_same_line and previous not in _OPERATORS
        if node.type == "command" and not continues and (words := _words(node, source)):
            commands.append(SimpleCommand(words))
        elif node.type == "file_redirect" and continues and gap and text in OUTPUT_REDIRECTIONS:
            commands[-1] = SimpleCommand(commands[-1].words, commands[-1].redirections | {text})
        elif not (node.type in _OPERATORS and continues):
            return None
        position, previous = node.end_byte, node.type
    return tuple(commands) if commands and not source[position:].strip(b" \t\n") else None


def visible_commands(script: str) -> Iterator[tuple[str, ...]]:
    """Yield the words of each command that can be seen anywhere in a script, as a best effort."""
    waiting = [_parser().parse(script[: 25 * MAX_COMMAND_CHARS].encode(errors="replace")).root_node]
    while waiting:
        node = waiting.pop()
        waiting += node.children
        if node.type == "command" and (name := node.child_by_field_name("name")):
            texts = [_text(each)[:MAX_COMMAND_CHARS] for each in (name, *_arguments(node))]
            yield tuple(map(_unquoted, texts))


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def _parts(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        if (node := waiting.pop()).type in _COMPOUNDS:
            waiting += reversed(node.children)
        else:
            yield node


def _words(command: Node, source: bytes) -> tuple[str, ...] | None:
    nodes = command.children
    gaps = (source[a.end_byte : b.start_byte] for a, b in pairwise(nodes))
    texts = [*map(_text, nodes)]
    if "=" in texts[0] or not all([*map(_BLANKS.fullmatch, gaps), *map(_LITERAL.fullmatch, texts)]):
        return None
    words = tuple(map(_unquoted, texts))
    names_variable = words[0] in _TAKE_VARIABLES and any(word.startswith("-v") for word in words)
    return None if names_variable else words


def _arguments(command: Node) -> list[Node]:
    return command.children_by_field_name("argument")


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _unquoted(word: str) -> str:
    with suppress(ValueError):
        return " ".join(shlex.split(word))
    return word
