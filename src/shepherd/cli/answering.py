"""Commands that show and answer requests."""

import difflib
import json
import re
import sys
import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from shepherd.claude.decisions import option_labels
from shepherd.claude.tool_calls import questions
from shepherd.cli.arguments import AsJson, unmarked
from shepherd.cli.connection import connect
from shepherd.cli.output import age, say, say_json, step_lines
from shepherd.domain import shapes
from shepherd.domain.errors import BadInput, WrongState
from shepherd.domain.text import visible

if TYPE_CHECKING:
    from shepherd.client import Client

app = typer.Typer()

_YES = ("allow", "yes", "y")
_NO = ("deny", "no", "n")
_ALWAYS = ("always", "a")


@app.command()
def requests(as_json: AsJson = False) -> None:
    """List what agents are asking, oldest first."""
    client = connect()
    found = client.requests()
    if as_json:
        say_json(found)
    else:
        offer(client, found, ask=False)


@app.command()
def answer(
    target: Annotated[
        str | None, typer.Argument(help="A session or a request's id. Default: each in turn.")
    ] = None,
    reply: Annotated[
        list[str] | None,
        typer.Argument(help="allow, deny, an option's number or label, or one answer a question."),
    ] = None,
    message: Annotated[
        str | None, typer.Option("--message", "-m", help="With deny: tell the agent why.")
    ] = None,
    remember: Annotated[
        bool, typer.Option("--remember", help="Allow the same for the rest of the session.")
    ] = False,
    permission_mode: Annotated[
        shapes.PermissionMode | None, typer.Option(help="With allow: the mode to go on in.")
    ] = None,
) -> None:
    """Answer a permission request, question, plan or dialog. With no reply, show it and ask."""
    client = connect()
    found = client.requests()
    if target is not None:
        found = [r for r in found if r["id"] == target] or _requests_of(client, target, found)
    if not reply:
        offer(client, found)
        return
    if len(found) > 1:
        listed = "; ".join(f"{r['id']} ({r['summary']})" for r in found)
        raise BadInput(f"{target} has several open requests. Name one by its id: {listed}")
    words = list(map(unmarked, reply))
    _send(client, found[0], words, message and unmarked(message), remember, permission_mode)


def offer(client: "Client", found: list[shapes.Request], *, ask: bool = True) -> None:
    """Show each request in full and, at a terminal, ask for its answer."""
    if not found:
        say("No agent is asking anything.")
    names = {session["id"]: session["name"] for session in client.sessions()}
    for request in found:
        asker = names.get(request["sessionId"], "") + (
            " (a sub-agent)" if request["agentId"] else ""
        )
        say(
            f"\n{asker} · {request['kind']} · waiting {age(request['createdAt'])} · {request['id']}"
        )
        say(textwrap.indent(_describe(request), "  "))
        if not (ask and sys.stdin.isatty()):
            say(f"Answer with `shepherd answer {request['id']} {_choices(request)}`.")
        elif words := _ask(request):
            _send(client, request, words, None, False, None)


def _requests_of(client: "Client", name: str, found: list[shapes.Request]) -> list[shapes.Request]:
    if re.fullmatch(r"[0-9a-f]{8}-\d{1,3}", name):
        raise WrongState("That request is answered or gone. See `shepherd requests`.")
    session = client.find(name)
    if its_own := [request for request in found if request["sessionId"] == session["id"]]:
        return its_own
    raise WrongState(
        f"{session['name']} is not asking anything. To talk to it, use `shepherd send`."
    )


def _describe(request: shapes.Request) -> str:
    details = request["input"]
    if asked := questions(details):
        return "\n".join(f"{q['question']}\n{_numbered(option_labels(q))}" for q in asked)
    if request["asDialog"]:
        return f"{details['text'] or details['title']}\n\n{_numbered(details['options'])}".rstrip()
    if request["kind"] == "queue":
        return f"{request['summary']}:\n{step_lines(details['steps'])}"
    if request["kind"] == "host":
        return f"{request['summary']}, for the rest of the session?"
    if request["kind"] == "plan":
        return str(details.get("plan", "")).strip()
    if isinstance(old := details.get("old_string"), str):
        lines = difflib.ndiff(old.splitlines(), str(details.get("new_string", "")).splitlines())
        rest = {k: v for k, v in details.items() if k not in ("old_string", "new_string")}
        return "\n".join([_fields(request, rest), *(line for line in lines if line[0] != "?")])
    return _fields(request, details)


def _fields(request: shapes.Request, details: shapes.Json) -> str:
    texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in details.items()}
    lines = (f"  {key}: " + text.replace("\n", "\n    ") for key, text in texts.items())
    return "\n".join([str(request["toolName"]), *lines])


def _numbered(labels: tuple[str, ...] | list[str]) -> str:
    return "\n".join(f"  {number}. {label}" for number, label in enumerate(labels, 1))


def _choices(request: shapes.Request) -> str:
    if asked := questions(request["input"]):
        return " ".join("<number or text>" for _ in asked)
    return "<number>" if request["asDialog"] else "allow|deny"


def _ask(request: shapes.Request) -> list[str]:
    if asked := questions(request["input"]):
        prompts = [visible(question["question"]) for question in asked]
    elif request["asDialog"]:
        prompts = ["Which number?"]
    else:
        prompts = ["Allow? yes, no or always" if request["kind"] == "permission" else "yes or no?"]
    words = []
    for prompt in prompts:
        words.append(typer.prompt(f"{prompt} (Enter skips)", default="", show_default=False))
        if not words[-1]:
            return []
    return words


def _send(
    client: "Client",
    request: shapes.Request,
    words: list[str],
    message: str | None,
    remember: bool,
    mode: shapes.PermissionMode | None,
) -> None:
    asked, first = questions(request["input"]), words[0].lower()
    if first == "deny" or (first in _NO and not asked):
        client.answer(request["id"], "deny", message=message or " ".join(words[1:]) or None)
        say(f"Denied: {request['summary']}")
    elif asked:
        words = [" ".join(words)] if len(asked) == 1 else words
        if len(words) != len(asked) or words == ["allow"]:
            raise BadInput(f"Give one answer for each question: {_choices(request)}.")
        answers = {q["question"]: _spelt_out(q, w) for q, w in zip(asked, words, strict=True)}
        client.answer(request["id"], answers=answers)
        say(f"Answered: {'; '.join(answers.values())}")
    elif first in (*_YES, *_ALWAYS) and len(words) == 1:
        client.answer(request["id"], remember=remember or first in _ALWAYS, permission_mode=mode)
        say(f"Allowed: {request['summary']}")
    else:
        client.answer(request["id"], option=" ".join(words))
        say(f"Answered: {request['summary']}")


def _spelt_out(question: shapes.Json, reply: str) -> str:
    """Turn `2` or `1,3` into labels. Anything else is the answer as it stands."""
    labels = option_labels(question)
    by_key = {str(number): label for number, label in enumerate(labels, 1)}
    by_key |= {label.casefold(): label for label in labels}
    keys = [key.strip().casefold() for key in reply.split(",")]
    fits = all(key in by_key for key in keys) and (len(keys) == 1 or question.get("multiSelect"))
    return ", ".join(by_key[key] for key in keys) if fits else reply
