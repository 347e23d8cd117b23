"""Tries a repo's set-up in a scratch workspace, as an agent's start and its landing would."""

import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from shepherd.domain.errors import NotFound, ToolFailed, WrongState
from shepherd.domain.session import SessionRecord, Workspace
from shepherd.domain.setup_responses import SetupTrial, SetupValues
from shepherd.domain.state import AgentState
from shepherd.domain.text import plain_output, well_formed
from shepherd.domain.tokens import redact
from shepherd.hosts.environments import Environments
from shepherd.providers import registry as providers
from shepherd.repo_setup.proposals import require_ignored
from shepherd.repo_setup.schemas import RepoSetup
from shepherd.sessions.work.scratch import Scratch
from shepherd.system.background import Background, log_if_bug
from shepherd.system.slots import Priority, Slots
from shepherd.workspaces.repos import Base, Repos
from shepherd.workspaces.schemas import RepoConfig

_KEPT_CHARS = 16_000
_MAX_LEFTOVERS = 100


@dataclass(eq=False)
class Trials:
    """A repo has one trial at a time. Its result is kept only until the server stops."""

    _background: Background
    _repos: Repos
    _slots: Slots
    _scratch: Scratch
    _environments: Environments
    _operator_token: str | None

    def __post_init__(self) -> None:
        self._running = self._background.runner("set-up trials")
        self._latest: dict[Path, SetupTrial] = {}

    async def start(self, repo_path: str, chosen: RepoSetup) -> SetupTrial:
        base = await self._repos.base(repo_path, None)
        await require_ignored(base.repo, chosen.include)
        if base.repo in self._running:
            raise WrongState(f"A set-up of {base.repo} is being tried. Wait for that to end.")
        tried = SetupValues(setup=chosen.setup, test=chosen.test, include=chosen.include)
        trial = self._latest[base.repo] = SetupTrial(
            state="running", step="workspace", note=None, output="", leftovers=[], tried=tried
        )
        self._running.start(base.repo, partial(self._run, base, chosen, trial))
        return trial

    async def latest(self, repo_path: str) -> SetupTrial:
        if trial := self._latest.get(await self._repos.root(repo_path)):
            return trial
        raise NotFound("No set-up has been tried since the server started. Run `shepherd init`.")

    async def cancel(self, repo_path: str) -> SetupTrial:
        trial = await self.latest(repo_path)
        self._running.cancel(await self._repos.root(repo_path))
        if trial["state"] == "running":
            trial["state"], trial["note"] = "failed", "It was cancelled."
            trial["output"] = ""  # It is that of the step before.
        return trial

    async def _run(self, base: Base, chosen: RepoSetup, trial: SetupTrial) -> None:
        try:
            await self._try(base, chosen, trial)
        except Exception as error:
            log_if_bug(error, f"try the set-up of {base.repo}")
            trial["state"], trial["note"] = "failed", well_formed(str(error))
        else:
            trial["state"] = "passed"

    async def _try(self, base: Base, chosen: RepoSetup, trial: SetupTrial) -> None:
        config, _ = await self._repos.policy(base, RepoConfig())
        session = _session_like(base, config)
        session.environment = self._environments.save(chosen.env)
        rules = await self._repos.landing_rules(base, session)
        work = partial(self._run_commands, session, base, chosen, trial, rules.timeout_s)
        await self._slots.run(Priority.REQUESTED, base.repo, rules.max_runs, work)

    async def _run_commands(
        self,
        session: SessionRecord,
        base: Base,
        chosen: RepoSetup,
        trial: SetupTrial,
        timeout_s: float,
    ) -> None:
        async with self._scratch.checkout(session, base.commit) as scratch:
            _copy_in(base.repo, Path(scratch.own_workspace.path), chosen.include)
            for step, command in (("setup", chosen.setup), ("test", chosen.test)):
                if not command:
                    continue
                trial["step"] = "setup" if step == "setup" else "test"
                ran = await self._scratch.run(scratch, ["/bin/sh", "-c", command], timeout_s)
                output = plain_output(redact(ran.output, self._operator_token))
                trial["output"] = output[-_KEPT_CHARS:]
                if ran.code is None:
                    raise ToolFailed(
                        f"`{step}` was ended after {timeout_s:g} s (`test_timeout_s`)."
                    )
                if ran.code != 0:
                    raise ToolFailed(f"`{step}` failed with exit code {ran.code}.")
            status = await self._scratch.run(scratch, ["git", "status", "--porcelain"], timeout_s)
            lines = plain_output(status.output).splitlines() if status.code == 0 else []
            trial["leftovers"] = [line[3:] for line in lines[:_MAX_LEFTOVERS]]


def _session_like(base: Base, config: RepoConfig) -> SessionRecord:
    """Return a record with the profile that a new session in the repo would get."""
    return SessionRecord(
        id="",
        name=base.repo.name,
        state=AgentState(request_prefix=""),
        created_at=0,
        updated_at=0,
        sandbox_profile=config.sandbox_profile or "trusted",
        agent_provider=config.agent if config.agent in providers.BUILT_IN else providers.DEFAULT,
        allowed_hosts=config.allowed_hosts or [],
        workspace=Workspace(
            repo_path=str(base.repo),
            base_branch=base.branch,
            base_commit=base.commit,
            branch=base.branch,
            path=str(base.repo),
        ),
    )


def _copy_in(repo: Path, workspace: Path, paths: list[str]) -> None:
    for path in paths:
        target = workspace / path
        if not target.exists() and target.resolve().is_relative_to(workspace.resolve()):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(repo / path, target, follow_symlinks=False)
