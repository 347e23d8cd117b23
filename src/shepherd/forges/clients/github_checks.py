"""Reads a commit's check runs from GitHub, and judges them as `gh pr checks` does."""

from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from shepherd.domain.forges import Check, CheckState, ForgeRefused, Pull
from shepherd.forges.clients import wire
from shepherd.forges.clients.http import Api

_Schema = TypeVar("_Schema")

_ACTIONS = "github-actions"
_STATES: dict[str | None, CheckState] = {
    "success": "passed",
    "neutral": "passed",
    "skipped": "passed",
    "stale": "pending",
    None: "pending",
}
_UNMET_RULES: dict[str | None, str] = {
    "blocked": "A review or check that the base branch requires",
    "behind": "An update from the base branch, which that branch requires",
}


class _Output(Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class _App(Struct):
    slug: str = ""


class _Suite(Struct):
    id: int


class _CheckRun(Struct):
    """A job of GitHub Actions is a check run too, and has the same id."""

    id: int
    name: str
    conclusion: str | None = None
    html_url: str | None = None
    output: _Output | None = None
    app: _App | None = None
    check_suite: _Suite | None = None

    @property
    def suite_id(self) -> int | None:
        return self.check_suite.id if self.check_suite else None

    @property
    def app_name(self) -> str:
        return self.app.slug if self.app else ""

    def plain(self, name: str) -> Check:
        said, cancelled = self.output or _Output(), self.conclusion == "cancelled"
        words = ("It was cancelled." * cancelled, said.title, said.summary, said.text)
        return Check(
            name,
            _STATES.get(self.conclusion, "failed"),
            wire.web_link(self.html_url),
            "\n".join(filter(None, words)),
            job=self.id if self.app_name == _ACTIONS else None,
            cancelled=cancelled,
        )


class _WorkflowRun(Struct):
    id: int
    workflow_id: int
    check_suite_id: int
    event: str
    name: str | None = None
    conclusion: str | None = None
    html_url: str | None = None

    @property
    def trigger(self) -> tuple[int, str]:
        return self.workflow_id, self.event

    def label(self, job: str | None = None) -> str:
        """Name a job as GitHub's own pages do, such as `CI / test (push)`."""
        return f"{' / '.join(filter(None, (self.name, job)))} ({self.event})"


async def read(api: Api, repo: str, pull: Pull) -> list[Check]:
    """List the checks of the pull request's head. Those that the token cannot read never pass."""

    async def if_allowed(
        path: str, item: type[_Schema], under: str, **query: str
    ) -> list[_Schema] | None:
        try:
            return await api.pages(f"{repo}/{path}", item, query, under=under)
        except ForgeRefused as refusal:
            # A GitHub Enterprise Server may have no Actions at all.
            if refusal.code == 404 and item is _WorkflowRun:
                return []
            if refusal.code != 403:
                raise
            return None

    statuses = await if_allowed(f"commits/{pull.head}/status", wire.StatusJson, "statuses")
    # Workflow runs are read first, so that one that ends meanwhile cannot hide its last jobs.
    runs = await if_allowed("actions/runs", _WorkflowRun, "workflow_runs", head_sha=pull.head)
    check_runs = await if_allowed(f"commits/{pull.head}/check-runs", _CheckRun, "check_runs")
    jobs = []
    if check_runs is None:  # GitHub offers fine-grained tokens no permission for check runs.
        for run in runs or ():
            listed = await api.pages(f"{repo}/actions/runs/{run.id}/jobs", _CheckRun, under="jobs")
            suite = _Suite(run.check_suite_id)
            jobs += [replace(job, app=_App(_ACTIONS), check_suite=suite) for job in listed]
    checks = _judge(check_runs or jobs, runs or []) + [status.plain() for status in statuses or ()]

    lacking = ["Actions"] * (check_runs is None and runs is None)
    lacking += ["Commit statuses"] * (statuses is None)
    # GitHub's own verdict on the pull request covers the checks that the token cannot read.
    if lacking and pull.merge_state not in ("clean", "has_hooks"):
        remedy = f"give the token read access to {' and '.join(lacking)}"
        checks.append(Check(f"Unreadable checks: {remedy}", "pending"))
    elif all(check.state == "passed" for check in checks):
        # `gh pr merge` refuses too, because GitHub lets an admin's token bypass such a rule.
        if rule := _UNMET_RULES.get(pull.merge_state):
            checks.append(Check(rule, "pending", pull.url))
        elif check_runs is None and pull.merge_state in ("unstable", "unknown"):
            name = "Checks of other apps, which a fine-grained token cannot read"
            checks.append(Check(name, "pending", pull.url))
    return checks


def _judge(check_runs: list[_CheckRun], runs: list[_WorkflowRun]) -> list[Check]:
    """Keep the latest check run of each name, workflow and event."""
    by_suite = {run.check_suite_id: run for run in runs}
    oldest_first = sorted(runs, key=lambda run: run.id)
    successors = {run.trigger: run.id for run in oldest_first if run.conclusion != "cancelled"}
    latest: dict[object, Check] = {}
    unfinished_suites = set[int | None]()
    for check_run in sorted(check_runs, key=lambda check_run: check_run.id):
        if check_run.conclusion is None:
            unfinished_suites.add(check_run.suite_id)
        run = by_suite.get(check_run.suite_id or 0)
        if run is None:
            # Without its workflow, a job cannot be told from another workflow's job of that name.
            source = check_run.suite_id if check_run.app_name == _ACTIONS else check_run.app_name
            latest[source, check_run.name] = check_run.plain(check_run.name)
        # A run that replaces a cancelled one may not have reached the job of the same name yet.
        elif check_run.conclusion != "cancelled" or successors.get(run.trigger, 0) <= run.id:
            latest[run.trigger, check_run.name] = check_run.plain(run.label(check_run.name))
    # A job is listed only once it can start, so an unfinished workflow may have none that is.
    waiting = [
        Check(run.label(), "pending", wire.web_link(run.html_url))
        for run in runs
        if run.conclusion is None and run.check_suite_id not in unfinished_suites
    ]
    return [*latest.values(), *waiting]
