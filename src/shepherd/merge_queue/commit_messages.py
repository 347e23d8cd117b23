"""Pure rules that build a landing's commit message from the agent's commits."""

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from shepherd.domain.text import counted, one_line

_SESSION_TRAILER = "Shepherd-Session"
_WIDTH = 72
_MAX_BODY_CHARS = 20_000
_MIN_CLAUSE_WORDS = 3
# The types of Conventional Commits that affect a release, most significant first.
_RELEASE_TYPES = ("feat", "fix", "perf")
_CONVENTIONAL = re.compile(r"([a-z]+)(?:\([^)]*\))?(!)?: ")
_PROVISIONAL = re.compile(r"(?:fixup|squash|amend)! |wip\b", re.IGNORECASE)
_TRAILER = re.compile(
    r"(?:\w+(?:-\w+)+|BREAKING CHANGE|Fixes|Closes|Resolves|Refs|Cc|Link|Bug): \S"
    r"|(?:Fixes|Closes|Resolves|Refs) #\d"
)
_CO_AUTHOR = re.compile("co-authored-by:", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)[.!](?:\s|$)|:$")
_CLAUSE_END = re.compile(r"[,;:] | [-(—]| (?:and|so|because|which) ")
_VERBS = {"A": "Add", "D": "Remove"}


class _Message(NamedTuple):
    subject: str
    body: str
    trailers: list[str]


def from_commits(messages: Sequence[str], uncommitted: dict[str, str]) -> str:
    """Combine messages, given oldest first, under the subject of the most significant one.

    ``uncommitted`` maps each path that the commits do not cover to git's letter for its change.
    """
    parsed = list(map(_parse, dict.fromkeys(messages)))
    kept = [each for each in parsed if not is_provisional(each.subject)]
    lead = min(kept, key=_rank)
    others = [each for each in kept if each is not lead]
    parts = [f"* {each.subject}\n\n{each.body}".strip() for each in others]
    if sum(map(len, parts)) > _MAX_BODY_CHARS or not any(each.body for each in others):
        parts = ["\n".join(f"* {each.subject}" for each in others)]
    if uncommitted:
        summary = from_files(uncommitted)
        parts.append(f"Also {summary[0].lower()}{summary[1:]}.")
    trailers = dict.fromkeys(trailer for each in parsed for trailer in each.trailers)
    return "\n\n".join(filter(None, (lead.subject, lead.body, *parts, "\n".join(trailers))))


def from_prompt(prompt: str, changed: dict[str, str]) -> str:
    """Describe work that has no commits. Only the prompt's first sentence is ever published."""
    line = one_line(prompt.strip().partition("\n")[0].lstrip("#*- "), 1_000)
    sentence = _SENTENCE_END.split(line)[0].strip()
    if len(sentence) <= _WIDTH:
        return sentence or from_files(changed)
    clauses = (sentence[: end.start()] for end in _CLAUSE_END.finditer(sentence, 0, _WIDTH + 1))
    subject = next((c for c in clauses if len(c.split()) >= _MIN_CLAUSE_WORDS), None)
    body = textwrap.fill(sentence, _WIDTH, break_long_words=False, break_on_hyphens=False)
    return f"{subject or from_files(changed)}\n\n{body}"


def from_files(changed: dict[str, str]) -> str:
    """Return a subject that names the changed files, or counts them if they are many."""
    letters = set(changed.values())
    verb = _VERBS.get(letters.pop(), "Update") if len(letters) == 1 else "Update"
    names = list(map(one_line, changed))
    named = " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
    if 0 < len(named) <= _WIDTH - len("Also update ."):
        return f"{verb} {named}"
    return f"{verb} {counted(len(names), 'file')}"


def with_session(message: str, name: str, session_id: str) -> str:
    """Add the trailer that names the session, in one block with any other trailers."""
    return _with_trailers(message, [f"{_SESSION_TRAILER}: {one_line(name, 40)} ({session_id[:8]})"])


def with_co_authors(message: str, authors: dict[str, str]) -> str:
    """Credit each author whom the message does not credit yet. The keys are email addresses."""
    credited = "\n".join(t for t in _parse(message).trailers if _CO_AUTHOR.match(t)).casefold()
    missing = [
        f"Co-authored-by: {one_line(name, 100)} <{one_line(email)}>"
        for email, name in authors.items()
        if f"<{email.casefold()}>" not in credited
    ]
    return _with_trailers(message, missing) if missing else message


def _with_trailers(message: str, added: list[str]) -> str:
    subject, body, trailers = _parse(message)
    block = "\n".join(dict.fromkeys([*trailers, *added]))
    return "\n\n".join(filter(None, (subject, body, block)))


def is_provisional(message: str) -> bool:
    """Say whether a commit was meant to be squashed, as `fixup!` and `WIP` commits are."""
    return _PROVISIONAL.match(message) is not None


def _parse(message: str) -> _Message:
    subject, _, body = message.strip().partition("\n")
    body, trailers = body.strip("\n"), list[str]()
    while body:  # Trailers may stand in several paragraphs.
        before, _, last = body.rpartition("\n\n")
        entries = re.split(r"\n(?![ \t])", last)
        if not all(map(_TRAILER.match, entries)):
            break
        body, trailers = before.rstrip(), entries + trailers
    return _Message(subject, body, trailers)


def _rank(message: _Message) -> int:
    if not (found := _CONVENTIONAL.match(message.subject)):
        return len(_RELEASE_TYPES)
    if found[2] or any(trailer.startswith("BREAKING") for trailer in message.trailers):
        return -1
    return _RELEASE_TYPES.index(found[1]) if found[1] in _RELEASE_TYPES else len(_RELEASE_TYPES)
