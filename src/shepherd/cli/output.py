"""Prints text. Control characters from agents and repos are never sent to the terminal."""

import json
import os
import shlex
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from shepherd.cli import progress
from shepherd.domain import responses
from shepherd.domain.text import counted, listing, one_line, visible
from shepherd.domain.verification_responses import Verification
from shepherd.domain.verifications import VERDICT_LABELS
from shepherd.providers.registry import DEFAULT as DEFAULT_PROVIDER

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table

_ORDER = {"blocked": 0, "done": 1, "idle": 2, "running": 3, "archived": 4}
_STYLES = {"blocked": "bold yellow", "done": "green", "running": "cyan"}
_STYLES |= {"idle": "", "archived": "dim"}

Row = Sequence[str | tuple[str, str]]  # Each cell is text, or text and its style.


def say(text: str) -> None:
    with progress.cleared():
        print(visible(text), flush=True)


def say_aside(text: str) -> None:
    """Print to standard error, for a remark that must stay out of piped output."""
    with progress.cleared():
        print(visible(text), file=sys.stderr, flush=True)


def say_json(value: Any, *, one_line: bool = False) -> None:
    text = json.dumps(value, indent=None if one_line else 2, ensure_ascii=sys.stdout.isatty())
    with progress.cleared():
        print(text, flush=True)


def quoted(name: str) -> str:
    """Quote a name for a command that the user may copy."""
    return name if name.replace("-", "").isalnum() else shlex.quote(name)


def age(since_ms: int, until_ms: int | None = None) -> str:
    seconds = max(int((until_ms or time.time() * 1000) - since_ms) // 1000, 0)
    for unit, size in (("d", 86_400), ("h", 3_600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"


def label_of(session: responses.Session) -> str:
    return session.get("desig") or session["id"][:8]  # An older server gives no label.


def provider_of(session_or_task: Mapping[str, object]) -> str:
    return str(session_or_task.get("agentProvider") or DEFAULT_PROVIDER)  # Old servers give none.


def is_unusual(session_or_task: Mapping[str, object]) -> bool:
    """The default provider goes unnamed, since many people use no other."""
    return provider_of(session_or_task) != DEFAULT_PROVIDER


def status_of(session: responses.Session) -> str:
    return f"{session['status']}/{session['reason']}"


def verdict_label(verification: Verification | None) -> str | None:
    """Return a few words, or None if there is nothing to say about the work as it is now."""
    if not verification or verification["outdatedBy"] == "work":
        return None
    if verdict := verification["verdict"]:
        return VERDICT_LABELS[verdict] + ("" if verification["current"] else ", outdated")
    return {"error": "no verdict", "cancelled": None}.get(verification["state"], "verifying")


def money(totals: responses.UsageTotals) -> str:
    priced = f"${totals['pricedCostUsd']:,.2f}"
    if totals["costUsd"] is None:
        return f"{priced} + unpriced" if totals["pricedCostUsd"] else "unpriced"
    return "<$0.01" if 0 < totals["costUsd"] < 0.005 else priced


def step_lines(steps: list[responses.Step]) -> str:
    """Show steps as a checklist, which `shepherd queue --file` reads back."""
    marks = {"pending": "[ ]", "active": "[ ]", "done": "[x]", "skipped": "[-]"}
    lines = (f"- {marks[s['status']]} {s['title']}\n{s['detail']}".strip() for s in steps)
    return "\n".join(line.replace("\n", "\n  ") for line in lines)


def console() -> "Console":
    from rich.console import Console

    return Console(color_system=None if os.environ.get("NO_COLOR") else "auto")


def table(headers: Sequence[str], rows: Sequence[Row]) -> "Table":
    """Lay rows out for a terminal, on one line each. The widest columns are cut first."""
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(Text(header, no_wrap=True)) for header in headers]
    columns[-1].ratio, columns[-1].width = 1, len(headers[-1])
    laid_out = Table(*columns, box=None, pad_edge=False, expand=True, header_style="dim")
    for row in rows:
        cells = ((cell, "") if isinstance(cell, str) else cell for cell in row)
        lines = ((" ".join(visible(text).split()), style) for text, style in cells)
        laid_out.add_row(*(Text(line, style, no_wrap=True) for line, style in lines))
    return laid_out


def say_table(headers: Sequence[str], rows: Sequence[Row]) -> None:
    if sys.stdout.isatty():
        with progress.cleared():
            console().print(table(headers, rows))
        return
    plain = [[visible(c if isinstance(c, str) else c[0]) for c in row] for row in [headers, *rows]]
    widths = [max(map(len, column)) for column in zip(*plain, strict=True)]
    say("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in plain))


_SESSION_HEADERS = (
    "ID", "NAME", "AGENT", "STATUS", "FOR", "PROFILE", "REPO", "CHANGES", "ACTIVITY",
)  # fmt: skip
_MIN_ACTIVITY_WIDTH = 20


def say_sessions(sessions: list[responses.Session], marks: Mapping[str, str] | None = None) -> None:
    width = console().width if sys.stdout.isatty() else None
    say_table(*session_columns(sessions, marks or {}, width))


def session_columns(
    sessions: list[responses.Session], marks: Mapping[str, str], width: int | None
) -> tuple[list[str], list[Row]]:
    """Return headers and rows. To fit a width, leave out the least important columns.

    ``marks`` has a word such as `landed` for some session ids.
    """
    rows = [session_row(session, marks.get(session["id"], "")) for session in sessions]
    kept = {header: number for number, header in enumerate(_SESSION_HEADERS)}
    if not any(map(is_unusual, sessions)):
        del kept["AGENT"]
    if width is not None:
        from rich.cells import cell_len

        texts = {header: {row[number][0] for row in rows} for header, number in kept.items()}
        needed = {header: max(map(cell_len, {header, *texts[header]})) + 2 for header in kept}
        needed["ACTIVITY"] = _MIN_ACTIVITY_WIDTH
        uniform = [header for header in ("PROFILE", "REPO") if len(texts[header]) == 1]
        for header in dict.fromkeys((*uniform, "ID", "PROFILE", "FOR")):
            if sum(needed[each] for each in kept) > width:
                del kept[header]
    return list(kept), [[row[number] for number in kept.values()] for row in rows]


def most_urgent_first(sessions: list[responses.Session]) -> list[responses.Session]:
    return sorted(
        sessions, key=lambda s: (0 if s["openRequests"] else _ORDER[s["status"]], s["statusSince"])
    )


def session_row(session: responses.Session, mark: str = "") -> tuple[tuple[str, str], ...]:
    remarks = ["needs you"] if session["openRequests"] and session["status"] != "blocked" else []
    if session.get("asleep"):
        remarks.append("asleep")
    if session["node"]:
        remarks.append(f"on {session['node']}")
    if session["branchNote"]:
        remarks.append(f"checked out: {session['headBranch'] or 'a detached HEAD'}")
    if queue := session["queue"]:
        remarks.append(f"{queue['done']}/{queue['total']} steps")
    if count := session.get("openTasks"):
        remarks.append(f"waits for {counted(count, 'task')}")
    if count := session["liveSubagents"]:
        remarks.append(counted(count, "sub-agent"))
    if count := len(session.get("backgroundCommands", ())):  # An older server does not list them.
        remarks.append(counted(count, "background command"))
    if count := session["queuedMessages"]:
        remarks.append(f"{counted(count, 'message')} waiting")
    if files := session["collidesIn"]:
        remarks.append(f"collides in {listing(files, 2)}")
    if count := len(session.get("failsWith", ())):
        remarks.append(f"fails the tests with {counted(count, 'other session')}")
    if session["changedFiles"] and (verdict := verdict_label(session.get("verification"))):
        remarks.append(verdict)
    if session["exitCode"]:
        remarks.append(f"exit code {session['exitCode']}")
    words = [f"[{remark}]" for remark in remarks]
    words.append(" · ".join(_activity_and_note(session)))
    changes = counted(count, "file") if (count := session["changedFiles"] or 0) else "-"
    return (
        (label_of(session), "dim"),
        (session["name"], "bold"),
        (provider_of(session), ""),
        (status_of(session), _STYLES["blocked" if session["openRequests"] else session["status"]]),
        (age(session["statusSince"]), ""),
        (session["sandboxProfile"], "dim"),
        (one_line(PurePath(session["repoPath"] or "-").name, 24), ""),
        (mark, "green") if mark else (changes, ""),
        (" ".join(words).rstrip(), ""),
    )


def _activity_and_note(session: responses.Session) -> list[str]:
    """An ended agent's activity may be the start of its note."""
    activity, note = session["activity"] or "", session["statusNote"] or ""
    return list(filter(None, [note] if note.startswith(activity.rstrip("…")) else [activity, note]))
