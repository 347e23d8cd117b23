"""What must hold of each parser for any bytes, and the pieces that its input is made of."""

import json
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import h11
import msgspec

from shepherd.domain import allowlist, checklist
from shepherd.domain.errors import BadInput
from shepherd.providers.claude import (
    call_results,
    conversation,
    files,
    input_box,
    receipts,
    usage_lines,
)
from shepherd.providers.claude.screen import read_screen
from shepherd.sidecar.egress import read_request

RULE = "─" * 20
STAMP = '"timestamp":"2026-01-01T00:00:00Z"'


class Target(NamedTuple):
    check: Callable[[bytes], None]
    pieces: list[str]
    frames: list[str]  # Each leads whatever stands for its `@@` deep into the parser.
    samples: Callable[[], list[bytes]] = list


def screen(data):
    read = read_screen(data.decode(errors="replace"))
    msgspec.json.encode(read)
    if dialog := read.dialog:
        assert dialog.selected is None or 0 <= dialog.selected < len(dialog.options)
        assert all(0 <= number < len(dialog.options) for number in dialog.ticked or ())


def transcript(data):
    file = BytesIO(data + b"\n")
    page = conversation.page_after(file, 0)
    assert page.end == len(data) + 1
    assert conversation.page_before(file, None) == page
    for item in msgspec.json.decode(msgspec.json.encode(page.items)):
        assert len(item["text"]) <= 50_000
        assert len(item.get("toolName", "")) <= 200
    batch = usage_lines.read_batch(file, 0)
    assert batch.end > 0
    for line in batch.counted:
        assert min(line.tokens) >= 0
        msgspec.json.encode(line)
    for prompt in files.prompts_after(file, 0):
        input_box.confirms(prompt, "Go on")
    msgspec.json.encode(
        [call_results.results_between(file, 0, page.end), receipts.find(file, 0, "/go on")]
    )
    for call in call_results.unsuccessful_calls(file, 0, page.end):
        assert call.result.status != "ok"


def proxy_request(data):
    """Whatever is passed on must be one request, for the very host that is checked."""
    request = _request_in(data)
    if request is None:
        return
    try:
        wanted, onward = read_request(request)
    except BadInput:
        return
    assert allowlist.endpoint(str(wanted)) == wanted
    assert allowlist.allows([allowlist.checked_entry(str(wanted))], wanted)
    if allowlist.allows(["*.example.com:*"], wanted):
        assert wanted.host.endswith(".example.com")
    if onward:
        with suppress(h11.LocalProtocolError):
            sent = _request_in(h11.Connection(h11.CLIENT).send(onward))
            assert sent.target.startswith(b"/")
            assert allowlist.endpoint(dict(sent.headers)[b"host"].decode(), 80) == wanted


def _request_in(data):
    server = h11.Connection(h11.SERVER, max_incomplete_event_size=2**30)
    server.receive_data(data)
    with suppress(h11.RemoteProtocolError):
        if isinstance(event := server.next_event(), h11.Request):
            return event
    return None


def list_of_tasks(data):
    try:
        items, _ = checklist.parse_tasks(data.decode(errors="replace"))
    except BadInput:
        return
    for number, item in enumerate(items, 1):
        assert item.prompt == item.prompt.strip()
        assert all(0 < other <= len(items) and other != number for other in item.after)


def _said(kind, content):
    return f'{{"type":"{kind}",{STAMP},"message":{{"content":{content}}}}}'


def _usage(counts):
    return f'{{"type":"assistant",{STAMP},"message":{{"id":"m","model":"x","usage":{counts}}}}}'


def _screens():
    folder = Path(__file__).parent.parent / "providers/claude/screens"
    return [path.read_bytes() for path in sorted(folder.iterdir())]


TARGETS = {
    "screen": Target(
        screen,
        [
            *(
                "\n",
                " ",
                "a",
                "1",
                "1. ",
                "❯ ",
                "❯\xa0",
                "● ",
                "∷ ",
                "✻ ",
                "  ⎿ ",
                "…",
                "· ",
                "[x] ",
            ),
            *("─", "╌", "╌" * 8, RULE + "\n", "\x1b[2m", "\x1b[", "\x1b]", ";", "38;5;", "1h "),
            *("Waiting for ", "attempt 1", "enter to ", "Esc to cancel", "Ask · ", "Bash command"),
        ],
        [
            "@@",
            f"✻ @@\n{RULE}\n❯\xa0\n{RULE}",
            f"∷ @@\n{RULE}\n❯\xa0\n{RULE}",
            f"{RULE}\n❯\xa0@@\n{RULE}",
            f"{RULE}\n❯\xa0\x1b[@@m\n{RULE}",
            f"{RULE}\n❯\xa0\n{RULE}\n@@x",
            f"{RULE}\n Title\n@@x\n Do you want to proceed?\n ❯ 1. Yes\n\n Esc to cancel",
            f"{RULE}\n Title\n\n x@@x\n Esc to cancel",
        ],
        _screens,
    ),
    "transcript": Target(
        transcript,
        [
            *("<system-reminder>", "</system-reminder>", "<local-command-caveat>", "<summary>"),
            *(
                "<command-name>",
                "</command-name>",
                "<pasted_content",
                "<",
                ">",
                "[Image ",
                "a",
                " ",
            ),
            *("[", "]", "{", "}", '"', ",", "1", "-1", "1e999", "null", "\\ud83d", "\\n", "\n"),
        ],
        [
            _said("user", '"@@"'),
            _said("user", '"<command-args>@@"'),
            _said("user", "@@"),
            _said("assistant", '[{"type":"text","text":"@@"}]'),
            _said("assistant", '[{"type":"tool_use","name":"@@","input":{"plan":"@@"}}]'),
            _said("assistant", '[{"type":"tool_use","name":"Edit","input":{"questions":@@}}]'),
            _usage('{"input_tokens":1@@,"cache_creation":{"ephemeral_1h_input_tokens":2}}'),
            json.dumps({"type": "queue-operation", "content": "@@"}),
        ],
    ),
    "proxy request": Target(
        proxy_request,
        [
            *("example.com", "a", ".", "..", ":", "80", "0", "@", "[", "]", "::1", "::ffff:", "%"),
            *("/", "?", "#", "\\", "*", "*.", "xn--", "1.2.3.4", "%2e", "_", "-", " ", "\r\n"),
        ],
        [
            "CONNECT @@ HTTP/1.1\r\nHost: a\r\n\r\n",
            "CONNECT [@@]:443 HTTP/1.1\r\nHost: a\r\n\r\n",
            "GET http://@@ HTTP/1.1\r\nHost: a\r\n\r\n",
            "POST http://a.example.com/@@ HTTP/1.1\r\nHost: b\r\nContent-Length: 1\r\n\r\n",
        ],
    ),
    "checklist": Target(
        list_of_tasks,
        [
            *("\n", " ", "\t", "a", "1", "- ", "-", "* ", "_ ", "[", "]", "[ ] ", "- [x] ", "1. "),
            *(
                "(after ",
                "and",
                ", ",
                ")",
                "```",
                "~~",
                "# ",
                "<!--",
                "-->",
                "\x1b[",
                "\u200b",
                "☐",
            ),
        ],
        [
            "@@",
            "@@x",
            "- [ ] a\n- [ ] b@@x",
            "- [ ] a\n- [@@x",
            "- a\n- b (after @@",
            "- [ ] a\n  @@x",
        ],
    ),
}
