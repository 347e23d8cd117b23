"""Keeps what a `submit` token starts or says within the repo's own defaults."""

from collections.abc import Iterable
from dataclasses import dataclass

from pydantic.alias_generators import to_camel

from shepherd.domain.errors import InsufficientScope
from shepherd.domain.responses import PROMPTING_MODES, SandboxProfile
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import without_mentions
from shepherd.providers import registry as providers
from shepherd.sessions.schemas import NewSession
from shepherd.workspaces.repo_config import LOOSEST_FIRST
from shepherd.workspaces.repos import Base, Repos
from shepherd.workspaces.schemas import RepoConfig

# Any other field could run code, reach a host, land work or copy the user's own files.
_ALLOWED_FIELDS = {
    "repo_path", "prompt", "name", "base_branch", "agent_provider", "model", "effort",
    "sandbox_profile", "permission_mode", "budget_usd", "build_queue_enabled", "keep_going",
    "auto_review", "review_plans", "host", "cpu_mhz", "memory_mb", "constraints", "after",
    "priority", "text", "in_order", "env",
}  # fmt: skip
_SAFEGUARDS = ("build_queue_enabled", "auto_review", "review_plans")


@dataclass(eq=False)
class Submissions:
    _repos: Repos

    async def restrict_start(self, new: NewSession, prompts: Iterable[str] = ()) -> None:
        """Raise InsufficientScope, or change ``new`` so that it is no looser than the defaults."""
        for field, value in new.model_dump().items():
            if value and field not in _ALLOWED_FIELDS:
                raise _needs_full(f"set `{to_camel(field)}`")
        for prompt in (new.prompt or "", *prompts):
            _refuse_command(prompt)
        new.prompt = new.prompt and without_mentions(new.prompt)
        new.ignore("env")  # The command line always sends its shell's.
        if new.repo_path is None:
            return
        checked_out = await self._checked_out(new.repo_path)
        default = await self._defaults(checked_out, new.agent_provider)
        profile = default.sandbox_profile or "trusted"
        if _is_looser(new.sandbox_profile or profile, profile):
            raise _needs_full(f"start a looser profile than the repo's default, `{profile}`")
        if new.permission_mode not in (None, default.permission_mode, *PROMPTING_MODES):
            raise _needs_full(f"choose the permission mode `{new.permission_mode}`")
        if profile == "trusted" and await self._is_other_cli(checked_out, new.agent_provider):
            new.permission_mode = new.permission_mode or "manual"
        for field in (field for field in _SAFEGUARDS if getattr(default, field)):
            if getattr(new, field) is False:
                raise _needs_full(f"turn off the repo's `{field}`")
            setattr(new, field, True)
        # Another branch may have a looser file, or none.
        base = await self._repos.base(new.repo_path, new.base_branch)
        theirs = await self._defaults(base, new.agent_provider)
        if _is_looser(theirs.sandbox_profile or "trusted", profile):
            new.sandbox_profile = new.sandbox_profile or profile
        if theirs.permission_mode != default.permission_mode and profile != "autonomous":
            new.permission_mode = new.permission_mode or default.permission_mode

    async def restrict_message(self, session: SessionRecord, text: str) -> str:
        """Return the text to send. Steering a looser agent would be as good as starting one."""
        _refuse_command(text)
        base = await self._checked_out(session.own_workspace.repo_path)
        default = await self._defaults(base, session.agent_provider)
        mode = session.permission_mode
        asks = mode in (None, default.permission_mode, *PROMPTING_MODES)
        if not (mode or session.sandboxed):
            asks = not await self._is_other_cli(base, session.agent_provider)
        has_more = session.agent_args or {*session.allowed_hosts} - {*(default.allowed_hosts or ())}
        is_looser = _is_looser(session.sandbox_profile, default.sandbox_profile or "trusted")
        if is_looser or has_more or session.has_looser_mode or not asks:
            raise _needs_full(f"message {session.name}, which may do more than its repo's default")
        return without_mentions(text)

    async def _is_other_cli(self, checked_out: Base, provider: str | None) -> bool:
        """With no permission mode, another CLI than the repo's may ask about nothing."""
        usual = await self._defaults(checked_out, None)
        return provider not in (None, usual.agent or providers.DEFAULT)

    async def _checked_out(self, repo_path: str) -> Base:
        return await self._repos.base(str(await self._repos.root(repo_path)), None)

    async def _defaults(self, base: Base, provider: str | None) -> RepoConfig:
        """Return what a session gets if it chooses nothing, with what the user has agreed to."""
        config, asks = await self._repos.policy(base, RepoConfig(agent=provider))
        if asks and self._repos.has_consent(str(base.repo), asks):
            config.sandbox_profile = asks.sandbox_profile or config.sandbox_profile
            config.permission_mode = asks.permission_mode or config.permission_mode
            config.allowed_hosts = [*(config.allowed_hosts or ()), *asks.allowed_hosts]
        return config


def _is_looser(profile: SandboxProfile, than: SandboxProfile) -> bool:
    return LOOSEST_FIRST.index(profile) < LOOSEST_FIRST.index(than)


def _refuse_command(text: str) -> None:
    if text.lstrip().startswith(("/", "!")):
        raise _needs_full("send a text that starts with `/` or `!`, which a CLI takes as a command")


def _needs_full(what: str) -> InsufficientScope:
    return InsufficientScope(f"Only a token with the scope `full` may {what}.")
