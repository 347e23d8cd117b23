"""Starts an agent in its workspace, and takes stock once it has ended."""

import json
import uuid
from pathlib import Path

from shepherd.claude import command, files, limits, queue_tools
from shepherd.claude.overlay import HTTP_HOOKS_SINCE, build_overlay
from shepherd.domain import observations as seen
from shepherd.domain.errors import ShepherdError, WrongState
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import one_line
from shepherd.domain.tokens import new_token, token_hash
from shepherd.hosts.installed_claude import ClaudeFinder, Installed
from shepherd.hosts.protocol import Host
from shepherd.services.ingest import Ingest
from shepherd.services.supervisor import Supervisor
from shepherd.settings import Settings
from shepherd.sidecar.run_folder import SIDECAR_URL, LaunchSpec
from shepherd.tools.clock import now_ms

_MODE_OF_PROFILE = {"standard": "default", "autonomous": "bypassPermissions"}


class Launcher:
    """Callers hold the session's lifecycle lock."""

    def __init__(
        self,
        supervisor: Supervisor,
        ingest: Ingest,
        host: Host,
        settings: Settings,
        env: dict[str, str],
        *,
        auth: bool,
    ) -> None:
        self._supervisor, self._ingest, self._host = supervisor, ingest, host
        self._hooks_ingest, self._auth = settings.hooks_ingest, auth
        self._env = env
        self.claude = ClaudeFinder(settings.claude, self._env)

    async def check(self, session: SessionRecord) -> Installed:
        """Raise unless the session's agent could start now, with its whole profile."""
        await self._host.check(session.sandbox_profile)
        return await self.claude.find()

    async def launch(self, session: SessionRecord) -> None:
        """Go on with the session's conversation if there is one, and else begin it."""
        supervisor, state = self._supervisor, session.state
        assert session.workspace is not None
        folder = Path(session.workspace.path)
        if not folder.is_dir():
            raise WrongState(f"The workspace {folder} is gone. Archive and restore the session.")
        claude, user_config = await self.check(session), files.config_dir(self._env)
        config = self._host.claude_config_dir(session) or user_config
        project = files.Folder(folder, session.sandboxed)
        hooks_off_because = self._why_no_hooks(claude, user_config, project)
        if session.build_queue_enabled and hooks_off_because:
            raise WrongState(
                f"Approval cannot bind without hooks, and {hooks_off_because}. "
                "Turn them on, or start a session with no build queue."
            )
        with files.open_transcript(
            files.Folder(config, session.sandboxed), state.claude_session_id
        ) as transcript:
            resume = any(files.prompts_after(transcript, 0))
        conversation = str(state.claude_session_id if resume else uuid.uuid4())
        prompt = "" if resume or state.prompted else session.prompt
        args, stdin = command.invocation(
            claude_session_id=conversation,
            resume=resume,
            prompt=prompt,
            model=session.model,
            effort=session.effort,
            build_queue=session.build_queue_enabled,
            permission_mode=session.permission_mode
            or _MODE_OF_PROFILE.get(session.sandbox_profile),
        )
        token, link_key = new_token(), new_token()
        overlay = build_overlay(
            base_url=SIDECAR_URL,
            session_id=session.id,
            token=token if self._auth else None,
            version=claude.version,
        )
        if limits.may_be_reported(self._env):
            own = limits.users_status_line(None if session.sandboxed else user_config, project)
            overlay["statusLine"] = limits.status_line(
                SIDECAR_URL, session.id, own, signed=self._auth
            )
        mcp_config = queue_tools.mcp_config(SIDECAR_URL, session.id, signed=self._auth)
        session.run, session.spooled, session.on_host = session.run + 1, 0, True
        session.token_hash, session.claude_config_dir = token_hash(token), str(config)
        session.link_key_hash = token_hash(link_key)
        session.hooks_off_because = hooks_off_because
        lost = state.prompted and not resume
        session.note = (
            "Claude Code no longer has the conversation, so this is a new one." if lost else None
        )
        launched = seen.Launched(
            at=now_ms(),
            claude_session_id=conversation,
            with_prompt=bool(prompt.strip()),
            withholds_plans=session.review_plans,
        )
        supervisor.observe(session, launched)
        await supervisor.db.committed()
        spec = LaunchSpec(
            session_id=session.id,
            run=session.run,
            token=token,
            link_key=link_key,
            mcp_config=mcp_config if session.build_queue_enabled else None,
            steps_approved=session.queue.approved,
            executable=claude.path,
            args=args,
            overlay=None if session.hooks_off_because else json.dumps(overlay),
            hooks_need_token=self._auth,
            env=dict(self._env),
            cwd=str(folder),
            stdin=stdin,
            setup=session.setup,
        )
        try:
            await self._host.start(session, spec)
        except ShepherdError as error:
            supervisor.observe(
                session, seen.ProcessEnded(at=now_ms(), how="lost", message=str(error))
            )
            raise

    async def stop(self, session: SessionRecord) -> None:
        """End the agent and store the last of its events. The user's own `claude` is left be."""
        if not session.on_host:
            return
        if session.workspace:
            await self._host.stop(session)
        self._ingest.records(session, self._host.left_in_spool(session))
        await self._supervisor.db.committed()
        self._supervisor.links.drop(session.id)
        last_screen = await self._host.clear(session)
        session.on_host = False
        state = session.state
        if state.exit_code and not state.prompted and not state.message:
            words = [line for line in last_screen.splitlines() if line.strip()][-3:]
            session.note = (
                one_line(f"It ended at the start: {' '.join(words)}", 400) if words else None
            )
        self._supervisor.save(session)

    async def reap(self, session: SessionRecord) -> None:
        """Deal with an agent that is gone. With no record of its end, it is lost."""
        await self.stop(session)
        self._supervisor.observe(session, seen.ProcessEnded(at=now_ms(), how="lost"))
        self._supervisor.announce(session)

    def _why_no_hooks(self, claude: Installed, config: Path, project: files.Folder) -> str | None:
        if not self._hooks_ingest:
            return "SHEPHERD_HOOKS_INGEST is 0"
        if claude.version < HTTP_HOOKS_SINCE:
            return "this Claude Code is too old for HTTP hooks (run `claude update`)"
        if path := files.hooks_disabled_by(config, project):
            return f"{path} turns hooks off (disableAllHooks)"
        return None
