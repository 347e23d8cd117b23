"""Says which agent CLIs there are, and what each can do."""

import typer

from shepherd.cli.arguments import AsJson
from shepherd.cli.connection import connect
from shepherd.cli.output import is_unusual, provider_of, quoted, say, say_json, say_table
from shepherd.client import Client
from shepherd.domain.errors import BadInput, WrongState
from shepherd.domain.responses import AgentProvider, Feature, Session
from shepherd.domain.text import one_line

app = typer.Typer()

_FEATURES: dict[Feature, str] = {
    "events": "timeline",
    "answers": "answers",
    "images": "images",
    "conversation": "conversation",
    "subagents": "sub-agents",
    "usage": "usage and budgets",
    "resume": "resuming a conversation",
    "sandbox": "sandboxes",
    "nodes": "nodes",
    "buildQueue": "build queues",
    "review": "reviewing",
    "planReview": "plan reviews",
    "takeover": "taking over a conversation",
    "stopCommands": "stopping background commands",
    "modeInAnswer": "changing the mode with an answer",
}


@app.command()
def agents(
    name: str | None = typer.Argument(
        None, metavar="[AGENT]", help="Show this one's models, modes and features."
    ),
    as_json: AsJson = False,
) -> None:
    """List the agent CLIs that Shepherd can run, and say why any is not available."""
    known = connect().agent_providers()
    chosen = [provider for provider in known if name in (None, provider["name"])]
    if not chosen:
        names = ", ".join(provider["name"] for provider in known)
        raise BadInput(f"There is no agent `{one_line(name or '', 60)}`. Choose from: {names}.")
    if as_json:
        say_json(chosen[0] if name else known)
    elif name:
        _say_details(chosen[0])
    else:
        rows = [(p["name"], p["title"], p["version"] or "-", _state(p)) for p in known]
        say_table(("AGENT", "CLI", "VERSION", "STATE"), rows)
        for provider in (provider for provider in known if provider["note"]):
            say(f"\n{provider['name']}: {provider['note']}")


def require(client: Client, session: Session, feature: Feature) -> None:
    """Say that a session's CLI lacks a feature, where a command would otherwise print nothing."""
    if not is_unusual(session):
        return
    for provider in client.agent_providers():
        if provider["name"] == provider_of(session) and feature not in provider["features"]:
            raise WrongState(
                f"{provider['title']} reports no {_FEATURES[feature]}. "
                f"Look at it with `shepherd screen {quoted(session['name'])}`."
            )


def _state(provider: AgentProvider) -> tuple[str, str]:
    return ("ready", "green") if provider["installed"] else ("not available", "dim")


def _say_details(provider: AgentProvider) -> None:
    say(f"{provider['title']} {provider['version'] or ''}".rstrip())
    say(f"  State: {_state(provider)[0]}. {provider['note'] or ''}".rstrip())
    has = provider["features"]
    for label, words in (
        ("Models", provider["models"]),
        ("Efforts", provider["efforts"]),
        ("Works with", [word for feature, word in _FEATURES.items() if feature in has]),
        ("Lacks", [word for feature, word in _FEATURES.items() if feature not in has]),
    ):
        if words:
            say(f"  {label}: {', '.join(words)}")
    for mode, meaning in provider["modes"].items():
        say(f"  Mode {mode}: {meaning}")
