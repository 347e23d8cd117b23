"""Proposes the patterns for "always allow", and suggests rules from the user's past answers."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import Struct

from shepherd.domain import rule_patterns
from shepherd.domain.actions import Action
from shepherd.domain.errors import BadInput
from shepherd.domain.rule_matching import allowing, denying, host_of
from shepherd.domain.rule_patterns import Pattern
from shepherd.domain.rule_responses import RuleSuggestion
from shepherd.domain.shell import SimpleCommand, literal_commands

_MIN_ANSWERS, _MAX_CANDIDATES, _MAX_SUGGESTIONS = 3, 30, 10
# After these, the next word says what is done.
_HAVE_SUBCOMMANDS = re.compile(
    r"(git|gh( \S+)?|npm|pnpm|yarn|bun|deno|npx|bunx|cargo|go|make|just|mvn|gradle|gradlew|dotnet"
    r"|uv( pip)?|uvx|pip3?|pipx|poetry|bundle|rake|composer|mix|docker( compose)?|podman|kubectl"
    r"|helm|terraform|brew|apt|apt-get)"
)
# After these, the next word is a command of its own.
_RUNNERS = re.compile(
    r"(npm|pnpm|yarn|bun|uv|poetry|pipx|bundle) (run|exec|dlx)|npx|bunx|uvx|python[\d.]* -m"
)
# With any arguments, these can run other programs, destroy files or send them away.
_ONLY_EXACTLY = re.compile(
    r"(ba|z|da|fi)?sh|python[\d.]*|node|ruby|perl|php|awk|sed|find|eval|source|\.|builtin|command"
    r"|env|exec|nice|nohup|sudo|su|time|timeout|watch|xargs|rm|rmdir|dd|chmod|chown|kill|pkill"
    r"|killall|curl|wget|ssh|scp|rsync|nc|git (push|reset|clean|config)"
    r"|(docker|podman) (run|exec)|gh api|psql|mysql|sqlite3|redis-cli|mongosh|crontab|at"
    r"|tmux|screen|shred|truncate|aws|gcloud|az|systemctl|shepherd"
    r"|.+ (apply|create|delete|deploy|destroy|drop|exec|merge|prune|publish|push|release|remove|rm"
    r"|uninstall|upgrade)([:-].*)?"
)


class PastAnswer(Struct, frozen=True):
    action: Action
    allowed: bool
    session_id: str


def offered(action: Action) -> list[str]:
    """Return narrow patterns that together would allow the action and its like, if any would."""
    if action.tool == "bash":
        texts = [f"Bash({_like(command)})" for command in literal_commands(action.command) or ()]
    elif action.paths:
        tool = "Read" if action.tool == "read" else "Edit"
        texts = [f"{tool}({_near(path, action)})" for path in action.paths]
    elif action.tool == "webfetch":
        texts = [f"WebFetch(domain:{host_of(action.url) or ''})"]
    else:
        texts = [action.tool] if action.tool.count("__") > 1 or action.tool == "websearch" else []
    try:
        return [p.text for p in allowing([*map(rule_patterns.parse, texts)], action)]
    except BadInput:
        return []


def suggestions(
    answers: Sequence[PastAnswer],
    rules_for: Callable[[str], tuple[list[Pattern], list[Pattern]]],
    repo_of: Callable[[str], str | None],
) -> list[RuleSuggestion]:
    """``rules_for`` gives the patterns that already allow, and that deny, for a session's id."""
    undecided = []
    for answer in answers:
        allows, denies = rules_for(answer.session_id)
        if not (allowing(allows, answer.action) or denying(denies, answer.action)):
            undecided.append((answer, allows))
    candidates = Counter(
        tuple(text for text in offered(answer.action) if text not in (p.text for p in allows))
        for answer, allows in undecided
        if answer.allowed
    )
    found: list[RuleSuggestion] = []
    for texts, _ in candidates.most_common(_MAX_CANDIDATES):
        patterns = [*map(rule_patterns.parse, texts)]
        matched = [each for each, allows in undecided if allowing(allows + patterns, each.action)]
        if len(matched) < _MIN_ANSWERS or not all(answer.allowed for answer in matched):
            continue
        undecided = [pair for pair in undecided if pair[0] not in matched]
        repos = {repo_of(answer.session_id) for answer in matched}
        found.append(
            {
                "patterns": list(texts),
                "repoPath": repos.pop() if len(repos) == 1 else None,
                "matched": len(matched),
                "total": len(answers),
                "summary": f"It would have answered {len(matched)} of your last {len(answers)}, "
                "none of which you denied.",
            }
        )
    return sorted(found, key=lambda suggestion: -suggestion["matched"])[:_MAX_SUGGESTIONS]


def _like(command: SimpleCommand) -> str:
    words = command.words
    count = _fixed_words(words)
    quoted = [shlex.quote(word).replace("*", r"\*") for word in words[:count]]
    return " ".join([*quoted, *(["*"] if count else []), *sorted(command.redirections)])


def _fixed_words(words: Sequence[str]) -> int | None:
    """Say how many words name what a command does, or None if only the whole command is safe."""
    start = 0
    for count in range(1, len(words) + 1):
        name = " ".join([posixpath.basename(words[start]), *words[start + 1 : count]])
        if _RUNNERS.fullmatch(name):
            start = count
        elif count < len(words) and _RUNNERS.fullmatch(f"{name} {words[count]}"):
            continue
        elif _ONLY_EXACTLY.fullmatch(name) or not re.match(r"[\w./]", words[count - 1]):
            return None
        elif not _HAVE_SUBCOMMANDS.fullmatch(name):
            return count
    return None


def _near(path: str, action: Action) -> str:
    """Name the workspace's top folder that has the file. Elsewhere, name the file alone."""
    whole = posixpath.normpath(posixpath.join(action.folder, path))
    top, _, rest = posixpath.relpath(whole, action.root).partition("/")
    name = re.sub(r"[\\*?\[\] ]", r"\\\g<0>", whole if top == ".." else top)
    if top == "..":
        return f"/{name}" if action.tool == "read" else ""
    if top.startswith("."):  # Such files configure tools, so the user should see each change.
        return ""
    return f"{name}/**" if rest else f"/{name}"
