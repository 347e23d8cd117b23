"""`shepherd intake`."""

import typer

from shepherd.cli.arguments import AsJson
from shepherd.cli.connection import connect
from shepherd.cli.output import say, say_json

app = typer.Typer()


@app.command()
def intake(as_json: AsJson = False) -> None:
    """Take labelled issues now, and show which were left and why."""
    repos = connect().intake(refresh=True)
    if as_json:
        say_json(repos)
        return
    if not repos:
        say("No repo takes issues. In one, run `shepherd repo-config intake_label=agent`.")
    for repo in repos:
        say(f"{repo['repoPath']}: {repo['taken']} taken with the label `{repo['label']}`")
        for line in filter(None, (repo["note"], *repo["skipped"])):
            say(f"  {line}")
