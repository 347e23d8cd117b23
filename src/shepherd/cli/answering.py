"""Commands that show and answer requests."""

import re
import sys
import textwrap
from collections.abc import Iterable
from contextlib import suppress

import typer

from shepherd.cli import request_feed, shown_steps, type_ahead
from shepherd.cli.arguments import AsJson, unmarked
from shepherd.cli.connection import connect
from shepherd.cli.output import age, say, say_json
from shepherd.cli.request_text import describe, display_of
from shepherd.client import Client
from shepherd.domain.display_responses import Question
from shepherd.domain.errors import BadInput, ShepherdError, WrongState
from shepherd.domain.responses import PermissionMode, Request
from shepherd.domain.text import visible

app = typer.Typer()

_YES = ("allow", "yes", "y")
_NO = ("deny", "no", "n")
_ALWAYS = ("always", "a")
_REQUEST_ID = re.compile(r"[0-9a-f]{8}-\d{1,3}")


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
    target: str | None = typer.Argument(
        None, metavar="SESSION", help="A session, or a request's id. Default: each in turn."
    ),
    reply: list[str] | None = typer.Argument(
        None, help="allow, deny, an option's number or label, or one answer a question."
    ),
    message: str | None = typer.Option(
        None, "--message", "-m", help="With deny: tell the agent why."
    ),
    remember: bool = typer.Option(
        False, "--remember", help="Allow the same for the rest of the session."
    ),
    permission_mode: PermissionMode | None = typer.Option(
        None, help="With allow: the mode to go on in."
    ),
    follow: bool = typer.Option(
        False, "--follow", "-f", help="When none is left, wait for more until Ctrl-C."
    ),
) -> None:
    """Answer a permission request, question, plan or dialog.

    With no reply, it shows each request and asks, until none is left.
    """
    names_request = bool(target and _REQUEST_ID.fullmatch(target))
    if follow and (reply or names_request):
        raise BadInput("--follow asks about each request itself. Give it a session, or nothing.")
    client = connect()
    if follow:
        session_id = client.find(target)["id"] if target else None
        say("Waiting for requests. Ctrl-C ends this.")
        with suppress(KeyboardInterrupt, typer.Abort):
            offer(client, request_feed.open_requests(client, session_id, follow=True))
        return
    found = client.requests()
    if target is not None:
        by_id = [request for request in found if request["id"] == target]
        if not by_id and names_request:
            client.call("GET", f"/api/requests/{target}")  # Its error says what was decided.
            raise WrongState("That request was not open a moment ago. See `shepherd requests`.")
        found = by_id or _requests_of(client, target, found)
    if not reply:
        if found and found[0]["id"] != target and sys.stdin.isatty():
            all_taken = _ask_until_none_is_left(client, found[0]["sessionId"] if target else None)
        else:
            all_taken = offer(client, found)
        raise typer.Exit(not all_taken)
    if len(found) > 1:
        listed = "; ".join(f"{r['id']} ({r['summary']})" for r in found)
        raise BadInput(f"{target} has several open requests. Name one by its id: {listed}")
    words, details = list(map(unmarked, reply)), found[0]["input"]
    if _asks_approval(found[0]) and found[0]["id"] != target and words[0].lower() not in _NO:
        session_id = found[0]["sessionId"]
        shown_steps.require_unchanged(
            client.home, session_id, details["revision"], details["steps"]
        )
    _send(client, found[0], words, message and unmarked(message), remember, permission_mode)


def _ask_until_none_is_left(client: Client, session_id: str | None) -> bool:
    all_taken = offer(client, request_feed.open_requests(client, session_id, follow=False))
    type_ahead.discard()  # A word that was meant for one more request would go to the shell.
    say("\nThere are no more requests. `shepherd answer --follow` waits for new ones.")
    return all_taken


def requests_on(client: Client, session_id: str, topic: str) -> list[Request]:
    """Return the session's open requests that are Shepherd's own questions on this topic."""
    own = (request for request in client.requests() if request["sessionId"] == session_id)
    return [request for request in own if request["input"].get("topic") == topic]


def offer(client: Client, found: Iterable[Request], *, ask: bool = True) -> bool:
    """Show each request in full and, at a terminal, ask for its answer.

    Returns False if an answer was refused, as when another came first.
    """
    all_taken, names = True, dict[str, str]()
    if not found:
        say("No agent is asking anything.")
    for request in found:
        if request["sessionId"] not in names:
            names = {session["id"]: session["name"] for session in client.sessions(archived=True)}
        asker = names.get(request["sessionId"], "")
        if request["agentId"]:
            asker += " (a sub-agent)"
        waited = age(request["createdAt"])
        say(f"\n{asker} · {request['kind']} · waiting {waited} · {request['id']}")
        say(textwrap.indent(describe(client, request), "  "))
        if _asks_approval(request):
            shown_steps.remember(client.home, request["sessionId"], request["input"]["revision"])
        if request.get("terminalOnly"):  # An older server does not say.
            say(f"Answer it in its terminal, with `shepherd attach {request['sessionId'][:8]}`.")
        elif not (ask and sys.stdin.isatty()):
            say(f"Answer with `shepherd answer {request['id']} {_choices(request)}`.")
        elif not _ask_and_send(client, request):
            all_taken = False
    return all_taken


def _ask_and_send(client: Client, request: Request) -> bool:
    """Ask until the reply fits the request or is empty. Say whether nothing was refused."""
    while words := _ask(request):
        try:
            _send(client, request, words)
            break
        except ShepherdError as error:
            say(str(error))
            if error.status != BadInput.status:
                return False
    return True


def _asks_approval(request: Request) -> bool:
    details = request["input"]  # One that an earlier Shepherd opened has no revision.
    return request["kind"] == "queue" and details["why"] == "approval" and "revision" in details


def _requests_of(client: Client, name: str, found: list[Request]) -> list[Request]:
    session = client.find(name)
    if its_own := [request for request in found if request["sessionId"] == session["id"]]:
        return its_own
    raise WrongState(
        f"{session['name']} is not asking anything. To talk to it, use `shepherd send`."
    )


def _questions(request: Request) -> list[Question]:
    display = display_of(request)
    return display["questions"] if display["type"] == "question" else []


def _choices(request: Request) -> str:
    if asked := _questions(request):
        return " ".join("<number or text>" for _ in asked)
    return "<number>" if request["asDialog"] else "allow|deny"


def _can_remember(request: Request) -> bool:
    usual = ["remember"] if request["kind"] == "permission" else []  # An older server does not say.
    return "remember" in request.get("accepts", usual)


def _ask(request: Request) -> list[str]:
    if asked := _questions(request):
        prompts = [visible(question["question"]) for question in asked]
    elif request["asDialog"]:
        prompts = ["Which number?"]
    else:
        prompts = ["Allow? yes, no or always" if _can_remember(request) else "yes or no?"]
    type_ahead.discard()
    words = []
    for prompt in prompts:
        words.append(typer.prompt(f"{prompt} (Enter skips)", default="", show_default=False))
        if not words[-1]:
            return []
    return words


def _send(
    client: Client,
    request: Request,
    words: list[str],
    message: str | None = None,
    remember: bool = False,
    mode: PermissionMode | None = None,
) -> None:
    asked, first = _questions(request), words[0].lower()
    if first == "deny" or (first in _NO and not asked):
        client.answer(request["id"], "deny", message=message or " ".join(words[1:]) or None)
        say(f"Denied: {request['summary']}")
    elif asked:
        words = [" ".join(words)] if len(asked) == 1 else words
        if len(words) != len(asked) or words == ["allow"]:
            raise BadInput(f"Give one answer for each question: {_choices(request)}.")
        answers = {q["question"]: _expand_labels(q, w) for q, w in zip(asked, words, strict=True)}
        client.answer(request["id"], answers=answers)
        say(f"Answered: {'; '.join(answers.values())}")
    elif first in (*_YES, *_ALWAYS) and len(words) == 1:
        client.answer(request["id"], remember=remember or first in _ALWAYS, permission_mode=mode)
        say(f"Allowed: {request['summary']}")
    else:
        client.answer(request["id"], option=" ".join(words))
        say(f"Answered: {request['summary']}")


def _expand_labels(question: Question, reply: str) -> str:
    """Turn `2` or `1,3` into labels. Anything else is the answer as it stands."""
    labels = [option["label"] for option in question["options"]]
    by_key = {str(number): label for number, label in enumerate(labels, 1)}
    by_key |= {label.casefold(): label for label in labels}
    keys = [key.strip().casefold() for key in reply.split(",")]
    fits = all(key in by_key for key in keys) and (len(keys) == 1 or question["multiSelect"])
    return ", ".join(by_key[key] for key in keys) if fits else reply
