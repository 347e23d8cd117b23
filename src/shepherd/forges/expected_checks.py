"""Tells a pull request whose checks have not started yet from one that has none."""

from pathlib import Path

from shepherd.domain.forges import Check, Pull
from shepherd.domain.pulls import PullRecord
from shepherd.forges.clients.forge import Forge
from shepherd.git import git
from shepherd.system.clock import now_ms

_START_TIMEOUT_MS = 5 * 60_000  # After that, no check applies, as with a workflow's path filter.
_CI_FILES = (
    ".github/workflows", ".gitea/workflows", ".forgejo/workflows", ".buildkite", ".circleci",
    ".drone.yml", ".travis.yml", ".woodpecker", ".woodpecker.yaml", ".woodpecker.yml",
    "azure-pipelines.yml", "Jenkinsfile",
)  # fmt: skip


async def not_started(forge: Forge, repo: Path, record: PullRecord, pull: Pull) -> list[Check]:
    """Return one pending check if the push is recent and the repo shows any sign of having CI."""
    if pull.state != "open" or now_ms() - record.pushed_at > _START_TIMEOUT_MS:
        return []
    push, pending = record.pushes[-1], [Check("Checks that have not started yet", "pending")]
    if await git.ask(repo, "ls-tree", push.commit, "--", *_CI_FILES):
        return pending
    for earlier in filter(None, (push.onto, pull.base)):
        # The pull request's own merge state says nothing about another commit.
        if await forge.checks(pull._replace(head=earlier, merge_state="clean")):
            return pending
    return []
