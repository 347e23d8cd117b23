"""Sends a verdict to the agent, and writes the evidence for a pull request's body."""

from dataclasses import dataclass

from shepherd.domain import verification_responses
from shepherd.domain.errors import WrongState
from shepherd.domain.session import SessionRecord, Snapshot
from shepherd.domain.text import fenced, one_line, without_mentions
from shepherd.domain.verifications import Verification, marked_files, summary_with_files
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.registry import require_own_terminal
from shepherd.sessions.work.snapshots import Work, repo_of
from shepherd.verification.change_summaries import ChangeSummaries
from shepherd.verification.runner import Runner
from shepherd.verification.verifications import Verifications
from shepherd.workspaces.repos import Base, Repos, read_config

_SENT_OUTPUT_CHARS = 8_000
_ADVICE: dict[verification_responses.Verdict, str] = {
    "base-failing": "The cause is not in your change. Say whether you can see what it is.",
    "failing": "Fix this without weakening the tests.",
    "changes-tests": (
        "If the task asks for this new behaviour, say so. Otherwise restore those tests, and fix "
        "the code."
    ),
    "unproven": (
        "Add a test that fails without your change and passes with it, or say why there can be "
        "none."
    ),
    "proven": "If you have removed or turned off any test, say why.",
}
_OPINIONS = {"approved": "approves", "changes": "asks for changes"}


def deciding_run(record: Verification) -> verification_responses.VerificationRun | None:
    """Return the run whose failure explains the verdict, if a failure does."""
    kind = {"base-failing": "base", "failing": "work", "changes-tests": "old-tests"}
    runs = (run for run in reversed(record.runs) if run["kind"] == kind.get(record.verdict or ""))
    return next(runs, None)


@dataclass(eq=False)
class Reports:
    _work: Work
    _repos: Repos
    _outbox: Outbox
    _runner: Runner
    _summaries: ChangeSummaries
    _verifications: Verifications

    async def send_verdict(self, session: SessionRecord) -> str:
        """Send the verdict to the agent, and return the message's id."""
        require_own_terminal(session)
        snapshot, record = await self._work.snapshot(session), session.verification
        if not (record and record.verdict):
            raise WrongState(f"{session.name} has no verdict to send. Run `shepherd verify`.")
        if record.tree != snapshot.tree:
            raise WrongState("The work has changed since that verdict. Run `shepherd verify`.")
        summary = summary_with_files(record.response(snapshot.tree))
        parts = [f"Shepherd has run the tests with and without your change. {summary}"]
        if (run := deciding_run(record)) and (output := self._runner.output_of(run["id"]).strip()):
            parts.append(f"The output ends with:\n{fenced(output[-_SENT_OUTPUT_CHARS:])}")
        words = without_mentions("\n\n".join([*parts, _ADVICE[record.verdict]]))
        return (await self._outbox.send(session, words)).id

    async def before_pull_request(self, session: SessionRecord, snapshot: Snapshot) -> None:
        """Hold up an automatic pull request until it can carry the verdict that is coming."""
        if not session.auto_pr or session.pull_request:
            return
        own = self._repos.own_config(repo := repo_of(session))
        if not own.pr_evidence:
            return
        tip = (await self._work.standing(session, snapshot.commit)).tip
        file = await read_config(Base(repo, session.own_workspace.base_branch, tip))
        if file.overridden_by(own).auto_verify:
            await self._verifications.wait_for_verdict(session, snapshot)

    async def evidence(self, session: SessionRecord, snapshot: Snapshot, commit: str) -> str:
        """Return Markdown about a snapshot. It names the pushed commit, so it stays true."""
        record, review = session.verification, session.review
        summary = await self._summaries.measure(session, snapshot)
        lines = [f"**Evidence for {commit[:12]}**, from Shepherd", ""]
        if record and record.verdict and record.tree == snapshot.tree:
            lines.append(f"- Tests, on base {record.base[:12]}: {record.summary}")
        else:
            lines.append("- Tests: these files have no verdict.")
        if review and review.tree == snapshot.tree and review.state in _OPINIONS:
            lines.append(f"- The automatic reviewer {_OPINIONS[review.state]}.")
        lines.append(f"- Size: +{summary['additions']} −{summary['deletions']}")
        for heading, files in marked_files(summary):
            lines.append(f"- {heading}: {', '.join(map(_as_code, files))}")
        return "\n".join(lines)


def _as_code(path: str) -> str:
    return f"`{one_line(path).replace('`', '′')}`"
