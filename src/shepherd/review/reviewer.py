"""Runs the automatic reviewer on a snapshot, under the profile of the session that made it."""

import asyncio
from dataclasses import dataclass

from shepherd.domain.errors import ToolFailed
from shepherd.domain.session import SessionRecord
from shepherd.domain.tokens import redact
from shepherd.hosts.environments import Environments
from shepherd.providers.claude import reviewer
from shepherd.providers.claude.model_route import ModelRoute
from shepherd.providers.programs import ProgramFinder
from shepherd.review.finding_paths import with_repo_path
from shepherd.sessions.work.scratch import Scratch
from shepherd.sessions.work.snapshots import repo_of
from shepherd.system.clock import now_ms
from shepherd.usage.costs import Usage
from shepherd.workspaces.repos import Repos

_MAX_CONCURRENT = 3


@dataclass(eq=False)
class Reviewer:
    _claude: ProgramFinder
    _environments: Environments
    _scratch: Scratch
    _repos: Repos
    _usage: Usage
    _timeout_s: float

    def __post_init__(self) -> None:
        self._slots = asyncio.Semaphore(_MAX_CONCURRENT)

    async def judge(self, session: SessionRecord, commit: str, prompt: str) -> reviewer.Verdict:
        """Return the verdict. Raise ShepherdError or OSError if the reviewer gives none."""
        env = self._environments.of(session)
        ModelRoute(env).check_repo(repo_of(session), "The reviewer")
        model = self._repos.own_config(repo_of(session)).review_model or session.model
        argv = [(await self._claude.find(env)).path, *reviewer.arguments(model)]
        async with self._slots, self._scratch.checkout(session, commit) as place:
            ran = await self._scratch.run(place, argv, self._timeout_s, stdin=prompt)
        if ran.code is None:
            raise ToolFailed(
                f"The reviewer was ended after {self._timeout_s:g} s (SHEPHERD_REVIEW_TIMEOUT_S)."
            )
        result = reviewer.result_in(redact(ran.output))
        self._usage.add(session, "reviewer", reviewer.usage_of(result, now_ms()))
        verdict, checkout = reviewer.verdict_of(result), place.own_workspace.path
        verdict.findings = [with_repo_path(finding, checkout) for finding in verdict.findings]
        return verdict
