"""The start-up dialog with a tick box for each server in a repo's `.mcp.json`.

A request has one answer, so the tick boxes are offered as options: all, one, or none.
"""

import re

from shepherd.domain.answers import Answer, option_index
from shepherd.domain.observations import Dialog
from shepherd.domain.text import squash

_TITLE = re.compile(r"(\d{1,4}) new MCP servers found")
_ROW = re.compile(r"\s*+(?:(❯)|[↑↓])?\s*+(?:\[(.)\] (.+)|(Enable selected))")
_NONE = "Enable none"


def read(body: list[str]) -> Dialog | None:
    """Read the lines below the dialog's rule. Return None if they show another dialog."""
    title = body[0].strip()
    rows = [(n, row) for n, line in enumerate(body) if (row := _ROW.fullmatch(line))]
    servers = [row[3] for _, row in rows if row[3]]
    if not (counted := _TITLE.match(title)) or not servers:
        return None
    head = "\n".join(line.strip() for line in body[: rows[0][0]] if not _is_scroll_hint(line))
    count, names = int(counted[1]), ", ".join(servers)
    if count > len(servers):
        names += f", and {count - len(servers)} more that the terminal lists"
    singles = [f"Enable only {name}" for name in servers] if count == len(servers) else []
    return Dialog(
        kind="dialog",
        title=title,
        text=f"{head.rstrip()}\n\nThe servers are {names}.",
        options=tuple(row[3] or row[4] for _, row in rows),
        selected=next((index for index, (_, row) in enumerate(rows) if row[1]), None),
        ticked=tuple(index for index, (_, row) in enumerate(rows) if row[2] not in (None, " ")),
        content=squash(head),
        input={
            "options": [f"Enable all {count}", *singles, _NONE],
            "servers": servers,
            "serverCount": count,
        },
    )


def is_server_list(dialog: Dialog) -> bool:
    return "servers" in dialog.input


def chosen(dialog: Dialog, options: tuple[str, ...], answer: Answer) -> set[str]:
    """Return the visible servers that an answer enables. ``options`` are the request's."""
    index = 0 if answer.option is None else option_index(options, answer.option)
    if answer.decision == "deny":
        return set()
    servers = dialog.input["servers"]
    return {name for name in servers if index == 0 or options[index] == f"Enable only {name}"}


def _is_scroll_hint(line: str) -> bool:
    return line.lstrip().startswith(("↑", "↓"))
