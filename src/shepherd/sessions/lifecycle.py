"""Starts, renames and resumes sessions."""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from shepherd.domain import observations as seen
from shepherd.domain import responses
from shepherd.domain.errors import BadInput, Forbidden, ShepherdError, ToolFailed, WrongState
from shepherd.domain.events import SessionCreated
from shepherd.domain.existing_work import ExistingWork
from shepherd.domain.names import checked_name, first_free, name_from_prompt
from shepherd.domain.placements import Needs
from shepherd.domain.prices import Price, is_priced
from shepherd.domain.repo_asks import RepoAsks
from shepherd.domain.session import SessionRecord, Workspace
from shepherd.domain.state import AgentState
from shepherd.domain.text import well_formed
from shepherd.domain.tokens import token_hash
from shepherd.git import copied_changes, git
from shepherd.hosts.environments import Environments
from shepherd.hosts.registry import HostRegistry
from shepherd.providers import features
from shepherd.providers import registry as providers
from shepherd.providers.programs import parse_version
from shepherd.providers.protocol import Provider
from shepherd.sessions import idempotency
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.input.token_guard import TokenGuard
from shepherd.sessions.launcher import Launcher
from shepherd.sessions.registry import SessionRegistry, require_own_terminal
from shepherd.sessions.requests.questions import Choice, Questions
from shepherd.sessions.schemas import NewEnvironment, NewSession
from shepherd.sessions.work.snapshots import Work
from shepherd.store.database import Database
from shepherd.system.clock import now_ms
from shepherd.workspaces import repo_config
from shepherd.workspaces.manager import Workspaces
from shepherd.workspaces.repos import Base, Repos, with_agent_files
from shepherd.workspaces.schemas import RepoConfig, SessionOptions
from shepherd.workspaces.worktrees import free_branch


class Origin(NamedTuple):
    """The backlog task that a session is for."""

    session_id: str
    task_id: str
    start_commit: str | None  # The work of the tasks that it waited for.
    environment: str | None
    subfolder: str
    handover: str = ""  # Text that is appended to the prompt.
    # A warm workspace brings its own session id. What this stores shares the session's commit.
    on_other_id: Callable[[str], None] | None = None


class WarmWorkspaces(Protocol):
    def claim(self, session: SessionRecord) -> bool: ...

    async def take(self, session: SessionRecord) -> bool: ...

    def refill(self, session: SessionRecord) -> None: ...


async def _starting_point(
    base: Base, origin: Origin | None, existing: ExistingWork | None
) -> tuple[str, str | None, str | None]:
    """Return a workspace's first commit, its fork point, and its uncommitted changes."""
    start = (origin and origin.start_commit) or (existing and existing.commit)
    if not start:
        return base.commit, None, None
    forks = [existing.forked_at] if existing else []
    forked_at = await git.ask(base.repo, "merge-base", start, base.commit, *forks)
    changes = existing.changes if existing else None
    if existing and changes and start != existing.commit:
        changes = await copied_changes.moved_onto(base.repo, changes, start)
    return start, forked_at, changes


def _check_features(
    provider: Provider, new: NewSession, config: RepoConfig, *, sandboxed: bool
) -> None:
    wanted: dict[responses.Feature, object] = {
        "sandbox": sandboxed,
        "nodes": new.host not in (None, "local"),
        "buildQueue": config.build_queue_enabled,
        "planReview": config.review_plans,
        "usage": new.budget_usd,
        "takeover": new.conversation_id,
        "lead": new.can_delegate,
    }
    for feature in (feature for feature, is_wanted in wanted.items() if is_wanted):
        features.require(provider, feature)
    features.check_choices(provider, config.permission_mode, config.effort)
    features.check_model(provider, config.model)
    provider.check_arguments(new.agent_args or (), build_queue=bool(config.build_queue_enabled))


@dataclass(eq=False)
class Sessions:
    _db: Database
    _registry: SessionRegistry
    _launcher: Launcher
    _hosts: HostRegistry
    _repos: Repos
    _workspaces: Workspaces
    _work: Work
    _questions: Questions
    _outbox: Outbox
    _tokens: TokenGuard
    _environments: Environments
    _warm: WarmWorkspaces
    _prices: Mapping[str, Price]

    def __post_init__(self) -> None:
        self._questions.register("consent", self._decide_consent, forward=None)

    async def create(
        self,
        new: NewSession,
        origin: Origin | None = None,
        existing: ExistingWork | None = None,
        complete: Callable[[SessionRecord], None] = lambda _: None,
    ) -> SessionRecord:
        """Start a session. If that fails, no branch, folder, pane or record is left.

        ``complete`` may add to the record before it is stored.
        """
        session = await self._build_session(new, origin, existing)
        complete(session)
        is_claimed = not (session.is_remote or session.asks) and self._warm.claim(session)
        if is_claimed and origin and origin.on_other_id:
            origin.on_other_id(session.id)
        registry = self._registry
        async with registry.lifecycle[session.id]:
            registry.add(session)
            idempotency.note_created(session.id)
            await self._db.committed()
            try:
                if session.asks:
                    await self._workspaces.create(session)
                elif is_claimed and await self._warm.take(session):
                    await self._launcher.launch(session)
                else:
                    async with self._hosts.of(session).preparing(session):
                        await self._workspaces.create(session)
                        await self._launcher.launch(session)
            except Exception:
                await self.abandon(session)
                raise
            session.preparing = False
            registry.announce(session, SessionCreated)
            if session.asks:
                dialog = repo_config.consent_dialog(session.own_workspace.repo_path, session.asks)
                self._questions.show(session, "consent", dialog)
            elif not session.is_remote:
                self._queue_prompt(session)
                self._warm.refill(session)
            await self._db.committed()
        return session

    async def create_external(
        self, new: NewSession, ingress_url: str, *, auth: bool
    ) -> responses.ExternalSession:
        """Make a session for a `claude` that someone else runs."""
        if new.has_existing_work:
            raise BadInput("An external session has no workspace to bring existing work into.")
        if new.can_delegate:
            raise BadInput("An external session cannot lead. Give its `claude` `shepherd mcp`.")
        features.hooks_of(providers.named(new.agent_provider or providers.DEFAULT))
        session = self._new_record(new.name, "external")
        session.external_folder = new.repo_path and well_formed(new.repo_path)
        token = idempotency.external_token(session.id)
        session.token_hash, session.run, session.on_host = token_hash(token), 1, True
        self._registry.add(session)
        idempotency.note_created(session.id)
        self._registry.announce(session, SessionCreated)
        await self._db.committed()
        return await self.describe_external(session, token, ingress_url, auth=auth)

    async def describe_external(
        self, session: SessionRecord, token: str, ingress_url: str, *, auth: bool
    ) -> responses.ExternalSession:
        """Return an external session with what its `claude` must be started with."""
        provider = providers.of(session)
        try:
            version = (await self._launcher.programs.finder(provider).find()).version
        except ToolFailed:  # It may run on another machine.
            version = parse_version(provider.program.tested_version or "") or ()
        overlay = features.hooks_of(provider).settings_for(
            ingress_url, session.id, token if auth else None, version
        )
        return {**self._registry.response(session), "token": token, "settings": overlay}

    async def abandon(self, session: SessionRecord) -> None:
        """Undo a start that failed, or that a crash cut short before any agent ran."""
        self._launcher.remove_copied_conversation(session)
        await self._workspaces.discard(session)
        await self._hosts.of(session).forget(session)
        self._registry.remove(session)

    async def recover_start(self, session: SessionRecord) -> None:
        """Finish or undo a start whose end was never stored."""
        is_made = session.placement or (session.workspace and Path(session.workspace.path).is_dir())
        if session.run and is_made:
            session.preparing = False  # An agent may be at work there.
            self._registry.announce(session, SessionCreated)
            self._queue_prompt(session)
        else:
            await self.abandon(session)

    def _queue_prompt(self, session: SessionRecord) -> None:
        if session.definition and session.definition.types_prompt and session.first_prompt.strip():
            self._outbox.enqueue(session, session.first_prompt, requested=True)

    async def _decide_consent(self, session: SessionRecord, choice: Choice) -> None:
        registry, request_id = self._registry, choice.request.id
        async with registry.lifecycle[session.id]:
            if not (session.state.request(request_id) and session.asks and session.workspace):
                raise WrongState("That request is answered or gone. See `shepherd ls`.")
            await self._launcher.check(session)
            if choice.yes:
                self._repos.consent(session.workspace.repo_path, session.asks)
                await self._grant(session, session.asks)
            else:
                repo_config.decline(session, session.asks)
            session.asks = None
            registry.observe(session, seen.Answered(at=now_ms(), request_id=request_id))
            if not session.run:
                self._queue_prompt(session)
            await self._launcher.launch(session)
            registry.announce(session)

    async def _grant(self, session: SessionRecord, asks: RepoAsks) -> None:
        await self._hosts.of(session).check(
            asks.sandbox_profile or session.sandbox_profile, providers.of(session)
        )
        leaves_sandbox = session.sandboxed and asks.sandbox_profile == "trusted"
        if leaves_sandbox:  # No agent has been in the clone yet, so a worktree can replace it.
            await self._workspaces.discard(session)
        repo_config.grant(session, asks)
        if leaves_sandbox:
            session.own_workspace.path = self._workspaces.path_for(session)
            await self._workspaces.create(session)

    async def snapshot(self, session: SessionRecord) -> None:
        """Snapshot the work into the main repo without stopping the agent."""
        require_own_terminal(session)
        await self._work.snapshot(session)
        await self._db.committed()

    async def rename(self, session: SessionRecord, name: str) -> None:
        async with self._registry.lifecycle[session.id]:
            name = self._free_name(name, session)
            if session.workspace and not session.archived_at:
                await self._workspaces.rename_branch(session, name)
            session.name = self._free_name(name, session)
            self._registry.announce(session)
            await self._db.committed()

    async def set_environment(self, session: SessionRecord, new: NewEnvironment) -> None:
        """The variables apply to git from now on, and to the agent from its next run."""
        self._environments.renew(session, new.env, merge=new.merge)
        self._registry.save(session)
        await self._db.committed()

    async def resume(self, session: SessionRecord, *, with_setup: bool = False) -> None:
        async with self._registry.lifecycle[session.id]:
            require_own_terminal(session)
            if session.on_host and (await self._hosts.poll([session], ()))[session.id].gone:
                await self._launcher.reap(session)  # Polling had not noticed yet.
            if not session.state.ended:
                raise WrongState(
                    f"{session.name} has not ended, so there is nothing to resume. "
                    "Use `shepherd send` or `shepherd attach`."
                )
            setup = await self._current_setup(session) if with_setup else None
            await self._launcher.stop(session)
            session.setup = setup or session.setup
            await self.launch_again(session)
            self._registry.announce(session)
            await self._db.committed()

    async def launch_again(self, session: SessionRecord) -> None:
        """Launch the agent, unless the repo's files for its CLI now need the user's consent."""
        if session.sandboxed or not providers.of(session).conventions.repo_files:
            await self._launcher.launch(session)
            return
        workspace, registry = session.own_workspace, self._registry
        last = session.snapshot if session.is_remote else await self._work.snapshot(session)
        config = RepoConfig(agent=session.agent_provider, sandbox_profile="trusted")
        _, asks = await with_agent_files(
            repo_config.Policy(config, None),
            Path(workspace.repo_path),
            last.commit if last else workspace.base_commit,
            workspace.subfolder,
        )
        is_agreed = asks is not None and self._repos.has_consent(workspace.repo_path, asks)
        session.agent_files_allowed = is_agreed
        if asks is None or is_agreed:
            await self._launcher.launch(session)
            return
        session.asks, conversation = asks, session.state.claude_session_id
        registry.observe(session, seen.Launched(at=now_ms(), claude_session_id=conversation))
        dialog = repo_config.consent_dialog(workspace.repo_path, asks)
        self._questions.show(session, "consent", dialog)

    async def _current_setup(self, session: SessionRecord) -> str:
        """Return the repo's set-up command as it is now, since the user may have corrected it."""
        workspace = session.own_workspace
        base = await self._repos.base(workspace.repo_path, workspace.base_branch)
        choices = RepoConfig(sandbox_profile=session.sandbox_profile)
        config, asks = await self._repos.policy(base, choices)
        if setup := config.setup:
            return setup
        if not (asks and asks.setup):
            raise WrongState(f"{base.repo} has no set-up command. `shepherd init` proposes one.")
        known = asks.setup in (session.setup, session.done_setup)
        if not (known or self._consented(base, asks)):
            raise WrongState(
                f"You have not agreed to the `setup` that {repo_config.CONFIG_FILE} has now. "
                "Run `shepherd init` in the repo to read it and agree."
            )
        return asks.setup

    async def validate(
        self,
        new: NewSession,
        environment: str | None,
        existing: ExistingWork | None = None,
        *,
        for_task: bool = False,
    ) -> tuple[Base, repo_config.Policy]:
        """Validate a new session as far as possible before anything is created."""
        if new.repo_path is None or new.prompt is None:
            raise BadInput("A session needs `repoPath` and `prompt`, or else `external: true`.")
        host = self._hosts.named(new.host or "local")
        self._tokens.check(" ".join([new.prompt, *(new.agent_args or ())]))
        files = existing and (existing.changes or existing.commit)
        base = await self._repos.base(new.repo_path, new.base_branch, files or None)
        choices = new.model_dump(include=set(SessionOptions.model_fields))
        choices["agent"] = new.agent_provider
        config, asks = await self._repos.policy(base, RepoConfig(**choices))
        agreed = self._consented(base, asks)
        profile = (agreed and agreed.sandbox_profile) or config.sandbox_profile or "trusted"
        least = existing.min_profile if existing and new.sandbox_profile is None else None
        if least:  # It counts as chosen, so that no consent to the repo's file can loosen it.
            profile = max(profile, least, key=repo_config.LOOSEST_FIRST.index)
            choices["sandbox_profile"] = profile
            config, asks = await self._repos.policy(base, RepoConfig(**choices))
        provider = self._launcher.programs.named(config.agent or providers.DEFAULT)
        _check_features(provider, new, config, sandboxed=profile != "trusted")
        has_price = provider.name == providers.DEFAULT or is_priced(
            self._prices, config.model or ""
        )
        if new.budget_usd and not has_price:
            raise BadInput(
                "A budget can stop only a model that has a price. Choose the model, and give it a "
                'price under [prices."MODEL"] in config.toml.'
            )
        if definition := self._launcher.programs.definitions.get(provider.name):
            acts = bool(for_task or new.auto_land or new.auto_pr or config.auto_review)
            features.check_definition(definition, new.prompt, config.model, acts_on_finish=acts)
        if new.allowed_hosts and profile != "autonomous":
            raise BadInput(
                f"A `{profile}` agent reaches every host. Choose the profile `autonomous`."
            )
        if new.auto_land and new.auto_pr:
            raise BadInput("Work either lands or becomes a pull request. Choose one of the two.")
        if new.auto_land and not config.test:
            raise BadInput(
                f"{base.repo} has no test command, so work may not land by itself. Set one with "
                "`shepherd repo-config test=…`; `test=true` lands without testing."
            )
        try:
            await host.check(profile, provider)
        except Forbidden as refusal:
            if not least:
                raise
            raise Forbidden(
                f"This work may not be yours, so it needs a sandbox. {refusal} If you have read "
                "the work and trust it, choose the profile `trusted`."
            ) from None
        if not host.is_remote:
            env = self._environments.of_key(environment if profile == "trusted" else None)
            await self._launcher.programs.finder(provider).find(env)
        return base, repo_config.Policy(config, asks)

    def can_run_on_nodes(self, provider_name: str) -> bool:
        """The default provider always counts, because a cluster is not ready without its key."""
        if provider_name != providers.DEFAULT:
            try:
                features.nodes_of(providers.named(provider_name)).check(self._environments.own)
            except ShepherdError:
                return False
        return True

    def _consented(self, base: Base, asks: RepoAsks | None) -> RepoAsks | None:
        return asks if asks and self._repos.has_consent(str(base.repo), asks) else None

    async def _build_session(
        self, new: NewSession, origin: Origin | None, existing: ExistingWork | None
    ) -> SessionRecord:
        environment = origin.environment if origin else self._environments.save(new.env)
        base, policy = await self.validate(new, environment, existing, for_task=origin is not None)
        needs = Needs(
            cpu_mhz=new.cpu_mhz, memory_mb=new.memory_mb, constraints=tuple(new.constraints or ())
        )
        if needs != Needs() and not self._hosts.named(new.host or "local").is_remote:
            raise BadInput("CPU, memory and constraints are asked of a node. Add the host `nomad`.")
        start, forked_at, changes = await _starting_point(base, origin, existing)
        subfolder = origin.subfolder if origin else base.subfolder
        config, asks = await with_agent_files(policy, base.repo, changes or start, subfolder)
        agreed, prompt = self._consented(base, asks), new.prompt or ""
        branches = set(await git.branches(base.repo))
        # No await from here on: the name and the branch must still be free when it is added.
        session = self._new_record(
            new.name, name_from_prompt(prompt or (existing.name if existing else ""))
        )
        session.existing_work = existing
        if origin:
            session.id, session.task_id = origin.session_id, origin.task_id
            prompt += origin.handover
        session.budget_usd, session.host, session.needs = new.budget_usd, new.host or "local", needs
        session.auto_land, session.auto_pr = bool(new.auto_land), bool(new.auto_pr)
        session.can_delegate = bool(new.can_delegate)
        session.agent_args, session.environment = new.agent_args or [], environment
        repo_config.apply(session, config)
        session.definition = self._launcher.programs.definitions.get(session.agent_provider)
        if agreed:
            repo_config.grant(session, agreed)
        others = (other.workspace for other in self._registry.sessions.values())
        branches |= {w.branch for w in others if w and w.repo_path == str(base.repo)}
        session.workspace = Workspace(
            repo_path=str(base.repo),
            base_branch=base.branch,
            base_commit=start,
            forked_at=forked_at if forked_at != start else None,
            changes=changes,
            branch=free_branch(session.name, branches),
            path=self._workspaces.path_for(session),
            subfolder=subfolder,
        )
        session.prompt, session.preparing, session.state.phase = prompt, True, "starting"
        session.asks = None if agreed else asks
        return session

    def _new_record(self, name: str | None, fallback_name: str) -> SessionRecord:
        prefixes = {other.state.request_prefix for other in self._registry.sessions.values()}
        while (session_id := str(uuid.uuid4()))[:8] in prefixes:
            pass
        now = now_ms()
        return SessionRecord(
            id=session_id,
            name=first_free(fallback_name, self.name_is_taken)
            if name is None
            else self._free_name(name),
            state=AgentState(request_prefix=session_id[:8], phase_at=now, status_at=now),
            created_at=now,
            updated_at=now,
        )

    def name_is_taken(self, name: str, by_other_than: SessionRecord | None = None) -> bool:
        sessions = self._registry.sessions.values()
        return any(
            s.name == name and not s.archived_at and s is not by_other_than for s in sessions
        )

    def _free_name(self, name: str, owner: SessionRecord | None = None) -> str:
        name = checked_name(name)
        if self.name_is_taken(name, owner):
            raise WrongState(f"A session is already named {name}. Choose another name.")
        return name
