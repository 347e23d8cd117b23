"""Lays out the help of a command. A flag's name is never cut or broken, however narrow the page."""

import os
import shutil
import textwrap
from collections.abc import Iterator, Sequence

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from shepherd.cli.help_topics import COMMAND_GROUPS, EXAMPLES, FLAG_GROUPS, GROUPED_FLAGS_IN

_MAX_WIDTH = 100
_MAX_TERM_WIDTH = 26
# A flag's value is named after its last word, apart from these.
_VALUE_NAMES = {"TO": "SESSION", "AFTER": "TASK", "BEFORE": "TASK", "BASE": "BRANCH"}
_VALUE_NAMES |= {"SETUP": "COMMAND", "TEST": "COMMAND"}
_LEARN_MORE = (
    "Run `shepherd COMMAND --help` for a command's flags and examples. Run "
    "`shepherd --install-completion` to have Tab complete commands and session names."
)

_Command = TyperCommand | TyperGroup
_Entry = tuple[str, str]  # A term and its description.


def page(command: _Command, path: str) -> str:
    """Return the help. ``path`` is the command's name without `shepherd`, such as `pr open`."""
    usage = " ".join(filter(None, ("shepherd", path, *usage_pieces(command))))
    sections = {"Usage": [f"  {usage}"]}
    if isinstance(command, TyperGroup):
        sections |= _aligned(_commands(command, path))
    sections |= _aligned({"Arguments": _arguments(command), **_flags(command, path)})
    sections["Examples"] = [f"  $ {example}" for example in examples(path)]
    sections["Learn more"] = [] if path else _wrapped(_LEARN_MORE, 2)
    parts = ["\n".join(_wrapped(text, 0)) for text in (command.help or "").split("\n\n")]
    parts += ["\n".join([_heading(title), *lines]) for title, lines in sections.items() if lines]
    return "\n\n".join(parts)


def usage_pieces(command: _Command) -> list[str]:
    if isinstance(command, TyperGroup):
        return ["[COMMAND]" if command.invoke_without_command else "COMMAND", "[flags]"]
    pieces = []
    for argument in (p for p in command.params if isinstance(p, TyperArgument)):
        name = argument_name(argument) if argument.required else f"[{argument_name(argument)}]"
        pieces.append(f"{name}..." if argument.nargs == -1 else name)
    return [*pieces, "[flags]"]


def examples(path: str) -> list[str]:
    keys = [path] if path in EXAMPLES else [key for key in EXAMPLES if key.startswith(f"{path} ")]
    return [line for key in keys for line in map(str.strip, EXAMPLES[key].strip().splitlines())]


def _commands(group: TyperGroup, path: str) -> dict[str, list[_Entry]]:
    left = {name: command for name, command in group.commands.items() if not command.hidden}
    listed = {
        title: [(name, summary) for name, summary in summaries.items() if left.pop(name, None)]
        for title, summaries in ({} if path else COMMAND_GROUPS).items()
    }
    others = [(name, command.get_short_help_str(200).rstrip(".")) for name, command in left.items()]
    return listed | {"Commands" if path else "More commands": others}


def _arguments(command: _Command) -> list[_Entry]:
    arguments = (p for p in command.params if isinstance(p, TyperArgument) and not p.hidden)
    return [(argument_name(argument), argument.help) for argument in arguments if argument.help]


def argument_name(argument: TyperArgument) -> str:
    return (argument.metavar or argument.name.upper()).removesuffix("...").strip("[]")


def _flags(command: _Command, path: str) -> dict[str, list[_Entry]]:
    options = (p for p in command.params if isinstance(p, TyperOption) and not p.hidden)
    left = {option.opts[0]: _flag(option) for option in options}
    grouped = {
        title: [left.pop(name) for name in names if name in left]
        for title, names in (FLAG_GROUPS if path in GROUPED_FLAGS_IN else {}).items()
    }
    return {"Flags": [*left.values(), ("-h, --help", "Show this help.")], **grouped}


def _flag(option: TyperOption) -> _Entry:
    names = sorted([*option.opts, *option.secondary_opts], key=lambda name: name.startswith("--"))
    term = " " * 4 * names[0].startswith("--") + ", ".join(names)
    sentences = [option.help or ""]
    if choices := option.type_descriptor.choices:
        sentences.append(f"One of: {', '.join(map(str, choices))}.")
    if option.multiple and "repeated" not in sentences[0]:
        sentences.append("Can be repeated.")
    if option.default and "Default" not in sentences[0]:
        default = option.opts[0] if option.is_flag else str(option.default)
        sentences.append(f"Default: {'this folder' if default == '.' else default}.")
    return term if option.is_flag else f"{term} {value_name(option)}", " ".join(sentences)


def value_name(option: TyperOption) -> str:
    if option.metavar:
        return option.metavar
    if option.type_descriptor.is_path:
        return "PATH"
    if option.type_descriptor.annotation in (int, float):
        return "NUMBER"
    last_word = option.opts[0].rpartition("-")[2].upper()
    return _VALUE_NAMES.get(last_word, last_word)


def _aligned(sections: dict[str, list[_Entry]]) -> dict[str, list[str]]:
    """Lay the sections' entries out in two columns, which are as wide in each section."""
    widths = [len(term) for entries in sections.values() for term, _ in entries]
    indent = max((width for width in widths if width <= _MAX_TERM_WIDTH), default=0) + 4
    return {title: list(_columns(entries, indent)) for title, entries in sections.items()}


def _columns(entries: Sequence[_Entry], indent: int) -> Iterator[str]:
    for term, description in entries:
        lines = _wrapped(description, indent)
        if lines and len(term) + 4 <= indent:
            yield f"  {term}".ljust(indent) + lines.pop(0).lstrip()
        else:
            yield f"  {term}"
        yield from lines


def _wrapped(text: str, indent: int) -> list[str]:
    width = max(min(shutil.get_terminal_size().columns, _MAX_WIDTH) - indent, 20)
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    return [" " * indent + line for line in lines]


def _heading(title: str) -> str:
    return title.upper() if os.environ.get("NO_COLOR") else typer.style(title.upper(), bold=True)
