"""Parses Claude Code's screen from the output of `tmux capture-pane -e`.

The conversation is always indented or bulleted, so only the CLI itself can draw a horizontal rule
from the first column. That distinguishes its input box and dialogs from a model's imitation.
"""

import re
import textwrap
from itertools import takewhile
from typing import Literal
from zlib import crc32

from shepherd.domain.observations import Dialog, Ending, Screen
from shepherd.domain.responses import DialogKind, Json, PermissionMode
from shepherd.domain.screen_text import ESCAPE, plain_text
from shepherd.domain.text import one_line, squash
from shepherd.providers.claude import server_list

DASHES = "╌"

# The border of an input box whose content does not fit.
_SCROLLED_RULE = re.compile(r"─{3} [↑↓] \d+ more ─")
_RULE = re.compile(rf"[─▔]{{8}}|{_SCROLLED_RULE.pattern}")
_BOX_MARK = re.compile(r"[❯!>](?:\xa0|$)")
# A dialog's last line names its keys, which the user may have rebound.
_FOOTER = re.compile(
    r"(?:esc|enter|space|(?:ctrl|alt|opt|meta|shift)\+\w{1,9}?)"
    r"to(?:cancel|confirm|select|continue|reject|exit)",
    re.IGNORECASE,
)
_DRAFT_BLOCKS_DIALOG = "Sendorclearyourmessage"
_NUMBERED = re.compile(r"(\s*+)(❯ )?\s*+(\d{1,2})\. (.*)")
_TICK_BOX = re.compile(r"\[(.)\] ")
_SPINNER = re.compile(r"[✻✶✳✢✽·*] ")
_INTERRUPT_HINT = re.compile(r"(?:esc|\+\w{1,9}) to interrupt")
_MODE_LINE = re.compile(r"  (?:⏸|⏵⏵) ")
_MODES: dict[str, PermissionMode] = {
    "manual mode": "default",
    "plan mode": "plan",
    "accept edits": "acceptEdits",
    "auto mode": "auto",
    "don't ask": "dontAsk",
    "bypass permissions": "bypassPermissions",
}
_RETRYING = re.compile(r"retrying in \d|attempt \d+/\d+", re.IGNORECASE)
# The first is shown before a limit resets, and the second after it.
_AUTO_CONTINUE = re.compile("Continuing(automatically|shortly)")
_BACKGROUND = re.compile(r"\d (?:shells?|background tasks?)\b")
_DURATION = re.compile(r"\S \S+ for \d+[dhms]")
_LIMIT_NOTE = re.compile(r"^  ⎿\s+(You've hit your .*(?:\n {5}\S.*)*)", re.MULTILINE)
_LIMIT_MENU_OPTION = "Stop and wait"
# The second is for a repo whose git folder is apart from its checkout.
_TRUST_TITLES = ("Trust this repository?", "Trust every worktree listed in this folder")
_OPENED_FROM = re.compile(r"^ *Opened from .*(?:\n.+)*", re.MULTILINE)
_TOOL_OF_TITLE = {"Bash command": "Bash", "Edit file": "Edit", "Create file": "Write"}


def dialog_content(text: str) -> str:
    """Reduce a dialog's text to what stays the same at any width."""
    return re.sub(f"{DASHES}+", DASHES, re.sub("[─▔│❯]", "", squash(text)))


def trust_question(dialog_text: str) -> str | None:
    """Return what a repo's trust dialog asks, without the workspace that it was opened from."""
    is_trust = dialog_text.startswith(_TRUST_TITLES)
    return dialog_content(_OPENED_FROM.sub("", dialog_text)) if is_trust else None


def read_screen(captured: str) -> Screen:
    lines = plain_text(captured).split("\n")
    box = _find_box(lines)
    if box is None:
        dialog = _read_dialog(lines) if _FOOTER.search(_tail(lines)) else None
        if dialog and _is_limit_menu(dialog):
            return Screen(limit_menu=True, ending="limit", message=_limit_note(lines))
        if dialog:
            return Screen(dialog=dialog)
        last_lines = [line for line in lines if line.strip()][-2:]
        return Screen(message=one_line(" ".join(last_lines)), progress=_progress(lines))
    top, bottom = box
    above, footer = lines[:top], _read_footer(lines[bottom + 1 :])
    has_dialog = _DRAFT_BLOCKS_DIALOG in _tail(above) and any(map(_RULE.match, above))
    spinner = _last_spinner(above)
    ending, message = _read_ending(above, footer)
    return Screen(
        draft=_read_draft(captured.split("\n")[top + 1 : bottom]),
        dialog=_read_dialog(above) if has_dialog else None,
        busy=bool(_INTERRUPT_HINT.search(footer)) or bool(re.match(r"\S+ [^·(]*…", spinner)),
        background=bool(
            _BACKGROUND.search(footer) or " background" in spinner.partition("Waiting for ")[2]
        ),
        retrying=bool(_RETRYING.search(spinner)),
        goes_on_by_itself=bool(_AUTO_CONTINUE.search(squash(footer))),
        ending=ending,
        shows_duration=bool(_DURATION.match(spinner)),
        message=message,
        progress=_progress(above),
        mode=_read_mode(lines[bottom + 1 :]),
    )


def _read_mode(below: list[str]) -> PermissionMode | Literal["unknown"]:
    """Older versions draw no line for the default mode."""
    line = next((line for line in reversed(below) if _MODE_LINE.match(line)), "manual mode on")
    return next((mode for words, mode in _MODES.items() if f"{words} on" in line), "unknown")


def _is_limit_menu(dialog: Dialog) -> bool:
    return dialog.kind == "dialog" and any(o.startswith(_LIMIT_MENU_OPTION) for o in dialog.options)


def _limit_note(lines: list[str]) -> str:
    """Return the last message about a usage limit, which says when it resets."""
    notes = _LIMIT_NOTE.findall("\n".join(lines))
    return " ".join(notes[-1].split()) if notes else "Usage limit reached"


def _tail(lines: list[str]) -> str:
    return squash("".join([line for line in lines if line.strip()][-3:]))


def _find_box(lines: list[str]) -> tuple[int, int] | None:
    rules = [number for number, line in enumerate(lines) if _RULE.match(line)]
    if len(rules) >= 2 and (
        _BOX_MARK.match(lines[rules[-2] + 1]) or _SCROLLED_RULE.match(lines[rules[-2]])
    ):
        return rules[-2], rules[-1]
    return None


def _read_footer(below: list[str]) -> str:
    """Return Claude Code's own text below the box, without the user's status line.

    That can say anything. It comes after the warnings, and before the line that names the mode.
    """
    mode = max((n for n, line in enumerate(below) if _MODE_LINE.match(line)), default=0)
    warnings = takewhile(lambda line: line.startswith(("  ⚠", "    ")), below[:mode])
    return " ".join([*warnings, *below[mode:]])


def _read_draft(styled_lines: list[str]) -> str:
    """Return the box's text, ignoring a placeholder, which is dim except under the cursor."""
    bright, under_cursor, any_dim = "", "", False
    dim = inverse = False
    parts = ESCAPE.split("\n".join(styled_lines))
    for text, codes in zip(parts[::2], [*parts[1::2], None], strict=True):
        if dim:
            any_dim = any_dim or bool(text.strip())
        else:
            bright += text
            under_cursor += text if inverse else ""
        if codes is not None:
            for code in re.sub(r"\b[345]8;(?:5;\d+|2;\d+;\d+;\d+)", "x", codes).split(";"):
                dim = code == "2" or (dim and code not in ("", "0", "22"))
                inverse = code == "7" or (inverse and code not in ("", "0", "27"))
    draft = bright.strip()
    # Shell mode's `!` is kept as a draft, because it would run a message as a command.
    if draft.startswith(("❯", ">")):
        draft = draft[1:].strip()
    return "" if any_dim and draft == under_cursor.strip() else draft


def _last_spinner(above: list[str]) -> str:
    """Return the turn's spinner line, unless more of the conversation follows it."""
    last = next((line for line in reversed(above) if line[:1].strip()), "")
    return last if _SPINNER.match(last) else ""


def _read_ending(above: list[str], footer: str) -> tuple[Ending | None, str]:
    if "Usage limit reached" in footer:
        return "limit", _limit_note(above)
    starts = [n for n, line in enumerate(above) if line[:2] in ("● ", "⏺ ", "∷ ", "❯ ")]
    starts = [n for n in starts if not re.search(r"\bhooks?\b", above[n]) or above[n][0] != "∷"]
    # If no bullet is visible, a long answer has scrolled its own bullet off the screen.
    item = above[starts[-1] :] if starts else above
    notes = [line.strip()[1:].strip() for line in item if line.startswith("  ⎿")]
    first = item[0] if starts else ""
    if notes and notes[-1].startswith(("Interrupted", "Rejected", "User rejected")):
        return "interrupted", ""
    if first.startswith("∷ Interrupted"):  # During a Stop hook.
        return "interrupted", ""
    if notes and notes[-1].startswith("You've hit your "):
        return "limit", _limit_note(item)
    if notes and notes[-1].startswith("Not logged in"):
        return "error", notes[-1]
    if first.startswith("∷") and re.search("API Error|limit|/login", first):
        return "limit" if re.search(r"\(429\)|limit", first) else "error", first[2:]
    if first.startswith(("●", "⏺")) or _last_spinner(above):
        return "finished", first[2:] if first.startswith(("●", "⏺")) else ""
    return None, ""


def _progress(above: list[str]) -> int:
    steady = (line for line in above if not _SPINNER.match(line) and "Tip: " not in line)
    text = re.sub(r"[●⏺]|(?:· )?\b(?:\d+h )?(?:\d+m )?\d+s\b", "", "".join(steady))
    return crc32(squash(text).encode())


def _read_dialog(lines: list[str]) -> Dialog:
    top = max((number for number, line in enumerate(lines) if _RULE.match(line)), default=-1)
    body = textwrap.dedent("\n".join(lines[top + 1 :])).strip("\n").split("\n")
    if servers := server_list.read(body):
        return servers
    footer = []
    while body and (line := body.pop()):  # The last paragraph lists the keys.
        footer.append(line.strip())
    keys = " ".join(reversed(footer))
    first, labels, selected = _numbered_options(body) or _plain_options(body, keys)
    ticks = [_TICK_BOX.match(label) for label in labels]
    ticked = tuple(n for n, tick in enumerate(ticks) if tick and tick[1] != " ")
    options = tuple(_TICK_BOX.sub("", label, count=1) for label in labels)
    head = [line for line in body[:first] if line.strip()]
    title = head[0].strip() if head else "A dialog is open"
    text = "\n".join(body[:first]).strip("\n")
    kind = _kind(title, text)
    tool_name = _TOOL_OF_TITLE.get(title.partition(" · ")[0])
    details: Json = {}
    if kind == "question":
        tool_name, title = "AskUserQuestion", " ".join(line.strip() for line in head[1:])
        choices = [{"label": o} for o in options if not o.startswith("Type something")]
        details["questions"] = [{"question": title, "options": choices, "multiSelect": any(ticks)}]
    elif kind != "dialog" and len(framed := re.split(rf"(?<! ) *{DASHES}{{8,}}", text)) == 3:
        subject = textwrap.dedent(framed[1]).strip("\n")
        if kind == "plan":
            tool_name, details["plan"] = "ExitPlanMode", subject
        elif tool_name == "Bash":
            title, details["command"] = f"Bash: {subject}", subject
        else:
            title = head[-1].strip()
    return Dialog(
        kind=kind,
        title=title,
        text=re.sub(rf"([{DASHES}─]{{20}})[{DASHES}─]+", r"\1", text),
        options=options,
        selected=selected,
        ticked=ticked if any(ticks) else None,
        content=dialog_content(text.replace("✔", "")),
        tool_name=tool_name,
        input=details,
    )


def _kind(title: str, text: str) -> DialogKind:
    if re.match(r"Ask(?: ·|  )", title):
        return "question"
    if title.startswith("Ready to code?") or squash(text).endswith("Wouldyouliketoproceed?"):
        return "plan"
    if re.search(r"Do you want to (?:proceed|make|create|overwrite|allow)", text[-300:]):
        return "permission"
    return "dialog"


# The first option's line number, the labels, and the selected option's index.
_Options = tuple[int, list[str], int | None]


def _numbered_options(body: list[str]) -> _Options | None:
    """Read the last list that counts from 1. An earlier one is part of a plan or a file."""
    found = [(n, match) for n, line in enumerate(body) if (match := _NUMBERED.fullmatch(line))]
    ones = [index for index, (_, match) in enumerate(found) if match[3] == "1"]
    if not ones or any(DASHES in line for line in body[found[ones[-1]][0] :]):
        return None
    entries = found[ones[-1] :]
    labels = [match[4].strip() for _, match in entries]
    selected = next((index for index, (_, match) in enumerate(entries) if match[2]), None)
    return entries[0][0], labels, selected


def _plain_options(body: list[str], keys: str) -> _Options:
    """Read the labels that line up with the one at the cursor, as in the dialogs at start-up."""
    cursor = next((n for n in reversed(range(len(body))) if body[n].lstrip()[:2] == "❯ "), None)
    if cursor is None:  # With nothing to choose from, Enter may still do something.
        enter = re.search(r"enter to ([^·]+)", keys, re.IGNORECASE)
        return (len(body), [enter[1].strip().capitalize()], 0) if enter else (len(body), [], None)
    first = last = cursor
    in_line = re.compile(" " * (body[cursor].index("❯") + 2) + r"\S").match
    while first > 0 and in_line(body[first - 1]):
        first -= 1
    while last + 1 < len(body) and in_line(body[last + 1]):
        last += 1
    if first == last:  # A single line is a form field and not a list of options.
        return len(body), [], None
    return first, [line.strip(" ❯") for line in body[first : last + 1]], cursor - first
