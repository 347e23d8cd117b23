"""Commands that show and answer requests."""

import re
import sys
import textwrap
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple, get_args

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
from shepherd.domain.rule_responses import RuleScope
from shepherd.domain.text import counted, listing, visible

app = typer.Typer()

_YES = ("allow", "yes", "y")
_NO = ("deny", "no", "n")
_ALWAYS = ("always", "a")
_REQUEST_ID = re.compile(r"[0-9a-f]{8}-\d{1,3}")


class _Extras(NamedTuple):
    message: str | None = None
    remember: bool = False
    mode: PermissionMode | None = None
    always: RuleScope | None = None
    patterns: list[str] | None = None


@app.command()
def requests(as_json: AsJson = False) -> None:
    """List what agents are asking, oldest first."""
    client = connect()
    found = client.requests()
    if as_json:
        say_json(found)
    else:
        offer(client, found, ask=False, in_groups=True)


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
    always: RuleScope | None = typer.Option(
        None, help="With allow: add a rule for this session, its repo or everywhere."
    ),
    pattern: list[str] | None = typer.Option(
        None, help="With --always: the rule's pattern, if not the one that is offered."
    ),
    group: bool = typer.Option(
        False, "--group", help="Also answer the other agents that ask exactly the same."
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
    if not reply and (always or pattern):
        raise BadInput("--always goes with a reply, as in `shepherd answer NAME allow --always …`.")
    client = connect()
    if follow:
        session_id = client.find(target)["id"] if target else None
        say("Waiting for requests. Ctrl-C ends this.")
        with suppress(KeyboardInterrupt, typer.Abort):
            feed = request_feed.open_requests(client, session_id, follow=True)
            offer(client, feed, in_groups=group or not target)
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
            all_taken = offer(client, found, in_groups=group or not target)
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
    extras = _Extras(message and unmarked(message), remember, permission_mode, always, pattern)
    _send_to_all(client, [found[0], *(_alike(client, found[0]) if group else ())], words, extras)


def _ask_until_none_is_left(client: Client, session_id: str | None) -> bool:
    feed = request_feed.open_requests(client, session_id, follow=False)
    all_taken = offer(client, feed, in_groups=session_id is None)
    type_ahead.discard()  # A word that was meant for one more request would go to the shell.
    say("\nThere are no more requests. `shepherd answer --follow` waits for new ones.")
    return all_taken


def requests_on(client: Client, session_id: str, topic: str) -> list[Request]:
    """Return the session's open requests that are Shepherd's own questions on this topic."""
    own = (request for request in client.requests() if request["sessionId"] == session_id)
    return [request for request in own if request["input"].get("topic") == topic]


def offer(
    client: Client, found: Iterable[Request], *, ask: bool = True, in_groups: bool = False
) -> bool:
    """Show each request in full and, at a terminal, ask for its answer.

    ``in_groups`` shows requests that ask exactly the same once, and one answer goes to them all.
    Returns False if an answer was refused, as when another came first.
    """
    all_taken, names, shown = True, dict[str, str](), set[str]()
    if not found:
        say("No agent is asking anything.")
    for request in found:
        if request["id"] in shown:
            continue
        others = _alike(client, request) if in_groups else []
        shown |= {other["id"] for other in others}
        if any(each["sessionId"] not in names for each in (request, *others)):
            names = {session["id"]: session["name"] for session in client.sessions(archived=True)}
        asker = names.get(request["sessionId"], "")
        if request["agentId"]:
            asker += " (a sub-agent)"
        waited = age(request["createdAt"])
        say(f"\n{asker} · {request['kind']} · waiting {waited} · {request['id']}")
        say(textwrap.indent(describe(client, request), "  "))
        if others:
            also = listing([names.get(other["sessionId"], "") for other in others], 20)
            say(f"Also asked by {also}.")
        if _asks_approval(request):
            shown_steps.remember(client.home, request["sessionId"], request["input"]["revision"])
        if request.get("terminalOnly"):  # An older server does not say.
            say(f"Answer it in its terminal, with `shepherd attach {request['sessionId'][:8]}`.")
        elif not (ask and sys.stdin.isatty()):
            flag = " --group" if others else ""
            say(f"Answer with `shepherd answer {request['id']} {_choices(request)}{flag}`.")
            if patterns := request.get("rulePatterns"):
                say(f"Add `--always session|repo|everywhere` to allow {', '.join(patterns)}.")
        elif not _ask_and_send(client, [request, *others]):
            all_taken = False
    return all_taken


def _alike(client: Client, request: Request) -> list[Request]:
    if not (key := request.get("groupKey")):  # An older server does not say.
        return []
    return [r for r in client.requests() if r["groupKey"] == key and r["id"] != request["id"]]


def _ask_and_send(client: Client, group: list[Request]) -> bool:
    """Ask until the reply fits the request or is empty. Say whether nothing was refused."""
    while words := _ask(group[0]):
        try:
            _send_to_all(client, group, words, _Extras(always=_ask_for_scope(group[0], words)))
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


def _ask_for_scope(request: Request, words: list[str]) -> RuleScope | None:
    """After `always`, offer the rules that would allow similar requests too."""
    if words[0].lower() not in _ALWAYS or not (patterns := request.get("rulePatterns")):
        return None
    say(f"Always allow {', '.join(patterns)}? Enter remembers only this exact request.")
    scopes: tuple[RuleScope, ...] = get_args(RuleScope)
    while reply := typer.prompt(
        "For this session, this repo or everywhere?", "", show_default=False
    ):
        word = reply.strip().lower().removeprefix("this ")
        if scope := next((scope for scope in scopes if word and scope.startswith(word)), None):
            return scope
    return None


def _send_to_all(client: Client, group: list[Request], words: list[str], extras: _Extras) -> None:
    say(_send(client, group[0], words, extras))
    if extras.always:
        patterns = ", ".join(extras.patterns or group[0]["rulePatterns"])
        where = "everywhere" if extras.always == "everywhere" else f"for this {extras.always}"
        say(f"From now on, {patterns} is allowed {where}. `shepherd rules` lists the rules.")
    if len(group) > 1:
        for other in group[1:]:
            with suppress(ShepherdError):  # The new rule, or someone else, may have answered it.
                _send(client, other, words, extras)
        left = {request["id"] for request in client.requests()}
        count = sum(other["id"] not in left for other in group[1:])
        say(f"Answered {count} of {counted(len(group) - 1, 'other request')} for the same.")


def _send(client: Client, request: Request, words: list[str], extras: _Extras) -> str:
    """Return what to tell the user."""
    asked, first = _questions(request), words[0].lower()
    if (extras.always or extras.patterns) and (asked or first not in (*_YES, *_ALWAYS)):
        raise BadInput("--always goes only with `allow`. To deny by rule, use `shepherd rules`.")
    if first == "deny" or (first in _NO and not asked):
        message = extras.message or " ".join(words[1:]) or None
        client.answer(request["id"], "deny", message=message)
        return f"Denied: {request['summary']}"
    if asked:
        words = [" ".join(words)] if len(asked) == 1 else words
        if len(words) != len(asked) or words == ["allow"]:
            raise BadInput(f"Give one answer for each question: {_choices(request)}.")
        answers = {q["question"]: _expand_labels(q, w) for q, w in zip(asked, words, strict=True)}
        client.answer(request["id"], answers=answers)
        return f"Answered: {'; '.join(answers.values())}"
    if first in (*_YES, *_ALWAYS) and len(words) == 1:
        client.answer(
            request["id"],
            remember=extras.remember or (first in _ALWAYS and not extras.always),
            permission_mode=extras.mode,
            always=extras.always,
            patterns=extras.patterns,
        )
        return f"Allowed: {request['summary']}"
    client.answer(request["id"], option=" ".join(words))
    return f"Answered: {request['summary']}"


def _expand_labels(question: Question, reply: str) -> str:
    """Turn `2` or `1,3` into labels. Anything else is the answer as it stands."""
    labels = [option["label"] for option in question["options"]]
    by_key = {str(number): label for number, label in enumerate(labels, 1)}
    by_key |= {label.casefold(): label for label in labels}
    keys = [key.strip().casefold() for key in reply.split(",")]
    fits = all(key in by_key for key in keys) and (len(keys) == 1 or question["multiSelect"])
    return ", ".join(by_key[key] for key in keys) if fits else reply
