"""`shepherd pr`."""

from pathlib import Path

import typer

from shepherd.cli import shell_environment
from shepherd.cli.arguments import AsJson, SessionName, given_text
from shepherd.cli.connection import connect, connect_to_session
from shepherd.cli.landing import FromBranch
from shepherd.cli.messages import say_outcome
from shepherd.cli.output import say, say_json, say_table
from shepherd.domain.errors import ShepherdError
from shepherd.domain.shipping_responses import LandMethod, PullRequest
from shepherd.domain.text import one_line

app = typer.Typer(
    name="pr", help="Open, follow and merge pull requests on GitHub or Gitea.", no_args_is_help=True
)


@app.command("open")
def open_(
    session: SessionName,
    title: str | None = typer.Option(None, help="Default: from the commit or prompt."),
    body: str | None = typer.Option(None, help="The text, or `-` for standard input."),
    file: Path | None = typer.Option(None, "--file", "-f", help="Read the body from it."),
    draft: bool = typer.Option(False, "--draft", help="Open it as a draft."),
    evidence: bool | None = typer.Option(
        None, help="Add the verdict and the marked files to the body. Default: `pr_evidence`."
    ),
    head: str | None = typer.Option(None, help="Only if the work is still this snapshot."),
    from_branch: FromBranch = None,
    as_json: AsJson = False,
) -> None:
    """Push a session's work, uncommitted files too, and open a pull request if none is open."""
    text, client = given_text([body] if body else None, file, may_be_empty=True), connect()
    shell_environment.renew(client, found := client.find(session))
    pull = client.open_pull_request(
        found["id"],
        title=title,
        body=text or None,
        draft=draft,
        head=head,
        from_branch=from_branch,
        evidence=evidence,
    )
    _say(pull, as_json)


@app.command()
def show(session: SessionName, as_json: AsJson = False) -> None:
    """Ask the forge for its state, checks and reviews."""
    client, found = connect_to_session(session)
    try:
        pull = client.pull_request(found["id"], refresh=True)
    except ShepherdError:
        if not as_json:  # What was last known is still of use.
            _say({**client.pull_request(found["id"]), "note": None}, as_json)
        raise
    _say(pull, as_json)


@app.command()
def send(session: SessionName) -> None:
    """Pass new failed checks, comments and conflicts to the agent, and push its answer."""
    client, found = connect_to_session(session)
    say_outcome(client, found, client.send_pull_request_feedback(found["id"]), "the feedback")
    say("Its answer is pushed, unless you give it a new prompt first.")


@app.command()
def merge(
    session: SessionName,
    method: LandMethod | None = typer.Option(None, help="Default: the repo's, or squash."),
    anyway: bool = typer.Option(False, "--anyway", help="Even if checks have not passed."),
    as_json: AsJson = False,
) -> None:
    """Merge what was pushed, and archive the session."""
    client, found = connect_to_session(session)
    _say(client.merge_pull_request(found["id"], method=method, anyway=anyway), as_json)
    if not as_json:
        archived = client.session(found["id"])["archivedAt"]
        say("The session is archived." if archived else "It stays open. See `shepherd requests`.")


def _say(pull: PullRequest, as_json: bool) -> None:
    if as_json:
        say_json(pull)
        return
    state = pull["state"] + ", cannot be merged" * (pull["mergeable"] is False)
    say(f"#{pull['number']} {pull['title']} ({state})\n{pull['url']}")
    if checks := [(c["state"], c["name"], c["url"] or "") for c in pull["checks"]]:
        say_table(("CHECK", "NAME", "LINK"), checks)
    elif pull["state"] == "open":
        say("No checks are reported.")
    if reviews := [(r["state"], r["author"], one_line(r["text"], 1_000)) for r in pull["reviews"]]:
        say_table(("REVIEW", "BY", "TEXT"), reviews)
    if pull["note"]:
        say(pull["note"])
