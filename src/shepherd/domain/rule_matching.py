"""Decides whether patterns allow or deny an action. When in doubt, they do not allow it."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from msgspec.structs import replace

from shepherd.domain.actions import Action
from shepherd.domain.rule_patterns import Pattern
from shepherd.domain.shell import SimpleCommand, literal_commands, visible_commands

# Returns where a path leads. `posixpath.normpath` gives the answer for a tree with no symlinks.
Resolve = Callable[[str], str]

# A change to these could give an agent more permissions, so a pattern must name them.
_PROTECTED = frozenset({
    ".git", ".claude", ".mcp.json", ".codex", ".opencode", "opencode.json", "opencode.jsonc",
    "tui.json", "tui.jsonc", ".shepherd.toml",
})  # fmt: skip
_WRAPPERS = ("command", "env", "exec", "nice", "nohup", "sudo", "time", "timeout", "xargs")
_MAX_WRAPPER_WORDS, _MAX_CD_COMMANDS = 10, 3
# Nothing before the host can make two parsers disagree about it.
_PLAIN_HOST = re.compile(r"https?://([a-z0-9.-]+?)\.?(?::\d+)?(?:[/?#]|\Z)")


def allowing(
    patterns: Sequence[Pattern], action: Action, resolve: Resolve = posixpath.normpath
) -> list[Pattern]:
    """Return the patterns that together allow every part of the action, or none."""
    own = [pattern for pattern in patterns if _is_for(pattern, action)]
    if action.grants_more or not own:
        return []
    if action.tool == "bash":
        found = [
            next((p for p in own if _allows_command(p, command, folders, action, resolve)), None)
            for command, folders in _with_folders(action)
        ]
    elif action.tool in ("edit", "write", "read"):
        found = [
            next((p for p in own if _allows_path(p, path, action, resolve)), None)
            for path in action.paths
        ]
    else:
        found = [next((p for p in own if _has_domain(p, action.url)), None)]
    allowed = [pattern for pattern in found if pattern]
    return list({p.text: p for p in allowed}.values()) if len(allowed) == len(found) else []


def denying(
    patterns: Sequence[Pattern], action: Action, resolve: Resolve = posixpath.normpath
) -> Pattern | None:
    """Return the first pattern that matches any part of the action."""
    for pattern in (pattern for pattern in patterns if _is_for(pattern, action)):
        if command := pattern.command:
            is_match = any(map(command.matches, _spellings(action.command)))
        elif pattern.path:
            places = (p for path in action.paths for p in _places(pattern, path, action, resolve))
            is_match = any(place and pattern.path.spec.match_file(place) for place in places)
        else:
            is_match = _has_domain(pattern, action.url)
        if is_match:
            return pattern
    return None


def names_denied_file(denies: Sequence[Pattern], action: Action, resolve: Resolve) -> bool:
    """Say whether a command has an argument that rules do not let the agent read or edit."""
    paths = tuple(
        posixpath.join(folder, name)
        for command, folders in _with_folders(action)
        for folder in folders
        for word in command.words[1:]
        for name in _paths_in(word)
    )
    for_files = [pattern for pattern in denies if pattern.path]
    as_files = (replace(action, tool=tool, paths=paths) for tool in ("write", "read"))
    return any(denying(for_files, each, resolve) for each in as_files)


def paths_to_resolve(patterns: Sequence[Pattern], action: Action) -> list[str]:
    """List every path that `allowing` or `denying` may ask to resolve."""
    paths = [action.root, *(posixpath.join(action.folder, path) for path in action.paths)]
    paths += [folder for p in patterns if p.command for folder in p.command.named_folders]
    for command, folders in _with_folders(action):
        names = [name for word in command.words for name in _paths_in(word)]
        paths += [*folders, *(posixpath.join(f, name) for f in folders for name in names)]
    return list(dict.fromkeys(paths))


def host_of(url: str) -> str | None:
    found = _PLAIN_HOST.match(url.lower())
    return found[1] if found else None


def _is_for(pattern: Pattern, action: Action) -> bool:
    if pattern.tool.startswith("mcp__") and pattern.tool.removesuffix("__*").count("__") == 1:
        return action.tool.startswith(pattern.tool.removesuffix("__*") + "__")
    return pattern.tool == action.tool or (pattern.tool, action.tool) == ("edit", "write")


def _has_domain(pattern: Pattern, url: str) -> bool:
    host = host_of(url)
    return pattern.domain is None or (host is not None and fnmatchcase(host, pattern.domain))


def _with_folders(action: Action) -> list[tuple[SimpleCommand, list[str]]]:
    """Pair each command with the folders that it may run in, since a `cd` can fail."""
    folders, found = [action.folder], []
    for command in literal_commands(action.command) or ():
        found.append((command, folders))
        program, *arguments = command.words
        if program in ("cd", "pushd", "popd"):
            is_plain = program == "cd" and len(arguments) == 1 and arguments[0][:1] not in "-"
            if not is_plain or len(folders) >= 2**_MAX_CD_COMMANDS:
                return []
            joined = [posixpath.join(folder, arguments[0]) for folder in folders]
            # `cd` removes each `..` before it follows symlinks.
            folders = list(dict.fromkeys([*folders, *map(posixpath.normpath, joined)]))
    return found


def _allows_command(
    pattern: Pattern, command: SimpleCommand, folders: list[str], action: Action, resolve: Resolve
) -> bool:
    wanted = pattern.command
    if not command.redirections <= (wanted.redirections if wanted else set()):
        return False
    if wanted and not wanted.matches(command.words):
        return False
    root = resolve(action.root)
    if not all(_is_within(resolve(folder), root) for folder in folders):
        return False
    roots = [root, "/dev/null", *map(resolve, wanted.named_folders if wanted else ())]
    for position, word in enumerate(command.words):
        # The user has chosen the program, and any place outside that the pattern spells out.
        is_chosen = position == 0 or any(_looks_outside(name) for name in _paths_in(word))
        if is_chosen and wanted and word in wanted.words:
            continue
        for name in _paths_in(word):
            places = [resolve(posixpath.join(folder, name)) for folder in folders]
            if name.startswith("~") or not all(_is_within(place, *roots) for place in places):
                return False
            if any(_is_protected(posixpath.relpath(place, root), pattern) for place in places):
                return False
    return True


def _paths_in(word: str) -> set[str]:
    """Any word may be a path, and so may the value in `--file=x`, `-fx`, `-xfx` or `@x`."""
    found = {word, *re.split("[=@]", word), word.partition("=")[2]}
    if option := re.fullmatch(r"-[A-Za-z0-9]+(.*)", word, re.DOTALL):
        found |= {word[2:], option[1]}
    return found - {""}


def _looks_outside(name: str) -> bool:
    return name.startswith(("/", "~")) or ".." in name.split("/")


def _is_within(path: str, *roots: str) -> bool:
    return any(PurePosixPath(path).is_relative_to(root) for root in roots)


def _spellings(script: str) -> Iterator[tuple[str, ...]]:
    """Yield each command as written, without its program's folder, and without a wrapper."""
    for words in visible_commands(script):
        is_wrapped = posixpath.basename(words[0]) in _WRAPPERS
        for start in range(min(len(words), _MAX_WRAPPER_WORDS) if is_wrapped else 1):
            yield words[start:]
            yield posixpath.basename(words[start]), *words[start + 1 :]


def _allows_path(pattern: Pattern, path: str, action: Action, resolve: Resolve) -> bool:
    for place in _places(pattern, path, action, resolve):
        if not place or (pattern.path and not pattern.path.spec.match_file(place)):
            return False
        if action.tool != "read" and _is_protected(place, pattern):
            return False
    return not path.startswith("~")


def _is_protected(place: str, pattern: Pattern) -> bool:
    named = re.split(r"[()/\s]", pattern.text)
    return not _PROTECTED.intersection(place.casefold().split("/")).issubset(named)


def _places(pattern: Pattern, path: str, action: Action, resolve: Resolve) -> list[str | None]:
    """Return the path as written and as resolved, from the pattern's root. None is outside it."""
    whole = posixpath.join(action.folder, path)
    is_absolute = pattern.path is not None and pattern.path.is_absolute
    roots = ["/"] if is_absolute else [action.root, resolve(action.root)]
    return [
        next((posixpath.relpath(each, root) for root in roots if _is_within(each, root)), None)
        for each in (posixpath.normpath(whole), resolve(whole))
    ]
