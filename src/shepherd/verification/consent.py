"""Asks the user before the `setup` and `test` of a repo's file first run outside a sandbox."""

from shepherd.domain.errors import WrongState
from shepherd.domain.repo_asks import RepoAsks
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import visible
from shepherd.sessions.requests.questions import Questions
from shepherd.workspaces.repo_config import CONFIG_FILE


def ask(
    questions: Questions, session: SessionRecord, topic: str, asks: RepoAsks, why: str, no: str
) -> str:
    """Open the question, and return a note that says so. ``why`` starts the question's text."""
    if session.archived_at:
        raise WrongState(
            f"You have not agreed to the commands in {CONFIG_FILE}. Restore the session and try "
            "again, or set your own with `shepherd repo-config test=…`."
        )
    commands = "\n\n".join(visible(command) for command in (asks.setup, asks.test) if command)
    what = "test" if asks.test else "set-up"
    questions.ask(
        session,
        topic,
        f"Run this repo's {what} command?",
        f"{why}, {CONFIG_FILE} of {session.own_workspace.repo_path} asks to run this as "
        f"you:\n\n{commands}",
        "Yes, and remember until it changes",
        no,
    )
    return f"It waits for your consent to the repo's {what} command."
