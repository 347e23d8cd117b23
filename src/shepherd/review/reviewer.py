"""Runs the automatic reviewer on a snapshot, under the profile of the session that made it."""

import asyncio
from dataclasses import dataclass

from msgspec.structs import replace

from shepherd.domain.errors import ToolFailed
from shepherd.domain.session import SessionRecord
from shepherd.domain.tokens import redact
from shepherd.hosts.agent_programs import AgentPrograms
from shepherd.hosts.environments import Environments
from shepherd.providers import features
from shepherd.providers import registry as providers
from shepherd.review.finding_paths import with_repo_path
from shepherd.review.verdicts import SCHEMA, Verdict, verdict_of
from shepherd.sessions.work.scratch import Scratch
from shepherd.sessions.work.snapshots import repo_of
from shepherd.system.clock import now_ms
from shepherd.usage.costs import Usage
from shepherd.workspaces.repos import Repos

_MAX_CONCURRENT = 3


@dataclass(eq=False)
class Reviewer:
    _programs: AgentPrograms
    _environments: Environments
    _scratch: Scratch
    _repos: Repos
    _usage: Usage
    _timeout_s: float

    def __post_init__(self) -> None:
        self._slots = asyncio.Semaphore(_MAX_CONCURRENT)

    async def judge(self, session: SessionRecord, commit: str, prompt: str) -> Verdict:
        """Return the verdict. Raise ShepherdError or OSError if the reviewer gives none."""
        config, env = self._repos.own_config(repo_of(session)), self._environments.of(session)
        author = providers.of(session)
        default = author if author.reviewer else providers.default()
        provider = self._programs.named(config.review_agent) if config.review_agent else default
        support = features.reviewer_of(provider)
        provider.check_repo(env, repo_of(session), "The reviewer", has_files=False)
        model = config.review_model or (session.model if provider is author else None)
        program = await self._programs.finder(provider).find(env)
        # Its sandbox gets the key for this provider and model.
        as_reviewer = replace(session, agent_provider=provider.name, definition=None, model=model)
        async with self._slots, self._scratch.checkout(as_reviewer, commit) as place:
            files = self._scratch.shared_folder(place)
            argv = [program.path, *support.arguments(model, SCHEMA, place, files)]
            added = support.variables(env, place, files)
            ran = await self._scratch.run(place, argv, self._timeout_s, prompt, variables=added)
        if ran.code is None:
            raise ToolFailed(
                f"The reviewer was ended after {self._timeout_s:g} s (SHEPHERD_REVIEW_TIMEOUT_S)."
            )
        result = support.read_result(redact(ran.output), model, now_ms())
        self._usage.add(session, "reviewer", result.usage)
        verdict, checkout = verdict_of(result), place.own_workspace.path
        verdict.findings = [with_repo_path(finding, checkout) for finding in verdict.findings]
        return verdict
