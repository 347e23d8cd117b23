"""Runs in the sidecar: starts Claude Code with its hooks, and reads them as they arrive."""

import asyncio
import json
import signal
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from shepherd.domain.launch import SIDECAR_URL
from shepherd.providers import trimming
from shepherd.providers.claude import hook_bodies, hook_probe, read_only
from shepherd.providers.claude.config_folder import config_dir
from shepherd.providers.claude.overlay import TOKEN_VARIABLE
from shepherd.providers.sidecar_parts import HookSidecar, ReceivedHook

_PROBE_EXIT_TIMEOUT_S = 30
_TURN_ENDINGS = ("Stop", "StopFailure", "Interrupt", "SessionStart")


class _StatusLine(msgspec.Struct):
    rate_limits: object = None


class Driver:
    def __init__(self, sidecar: HookSidecar) -> None:
        self._sidecar, self._spec = sidecar, sidecar.spec
        self._evidence = hook_probe.Evidence()
        self.config_dir, self.is_probing = config_dir(sidecar.env), False

    async def run(self) -> tuple[int, str]:
        spec = self._spec
        if ending := await self._probe_hooks():
            return ending
        flags = {"--mcp-config": spec.mcp_config, "--settings": self._with_env(spec.overlay)}
        return await self._run(flags, spec.args, {}, spec.stdin), ""

    def read(self, sent: bytes) -> ReceivedHook | None:
        hook, body = hook_bodies.parse(sent)
        event, agent_id = hook.get("hook_event_name"), hook.get("agent_id")
        if self.is_probing:
            self._evidence.record(event)
            return None
        if len(body) > trimming.LONG_OUTPUT_CHARS:  # Encoding it again can also lengthen it.
            body = min(body, msgspec.json.encode(trimming.for_spooling(hook)), key=len)
        is_gated = self._spec.is_gated and event == hook_bodies.GATED_EVENT
        return ReceivedHook(
            body,
            is_request=event == hook_bodies.HELD_EVENT,
            subagent_id=agent_id if isinstance(agent_id, str) else None,
            starts_subagent=event == "SubagentStart",
            ends_subagent=event == "SubagentStop",
            ends_turn=event in _TURN_ENDINGS,
            needs_approval=is_gated
            and not read_only.is_harmless(hook.get("tool_name"), hook.get("tool_input")),
        )

    def note_unsigned_hook(self) -> None:
        self._evidence.hook_without_token = True

    def refusal(self) -> bytes:
        return msgspec.json.encode(read_only.refusal())

    def limits_in(self, status_line: bytes) -> object:
        with suppress(ValueError, RecursionError):
            return msgspec.json.decode(status_line, type=_StatusLine).rate_limits
        return None

    async def _probe_hooks(self) -> tuple[int, str] | None:
        """Check that hooks reach the approval gate. Return an ending if they do not."""
        if not (overlay := self._with_env(self._spec.probe_overlay)):
            return None
        self._evidence, self.is_probing = hook_probe.Evidence(), True
        watchdog = asyncio.create_task(self._end_stuck_probe())
        try:
            args = hook_probe.INTERACTIVE_ARGUMENTS
            code = await self._run({"--settings": overlay}, args, hook_probe.VARIABLES, None)
        finally:
            watchdog.cancel()
            self.is_probing = False
        if self._sidecar.cut_off or (code != 0 and self._evidence == hook_probe.Evidence()):
            return code, ""  # For example, the user has declined to trust the folder.
        if self._evidence.problem is None:
            return None
        return 1, (
            "The agent was not started, because a build queue needs hooks. "
            f"{self._evidence.problem} Then run `shepherd resume`."
        )

    async def _end_stuck_probe(self) -> None:
        """A key press can cancel the probe's exit. Until its first hook, a dialog may be open."""
        while self._evidence == hook_probe.Evidence():
            await asyncio.sleep(1)
        await asyncio.sleep(_PROBE_EXIT_TIMEOUT_S)
        self._sidecar.signal(signal.SIGTERM)

    def _with_env(self, overlay: str | None) -> str | None:
        if not (overlay and self._spec.overlay_env):
            return overlay
        settings = json.loads(overlay)
        return json.dumps(settings | {"env": settings.get("env", {}) | self._spec.overlay_env})

    async def _run(
        self,
        flags: dict[str, str | None],
        args: Sequence[str],
        variables: dict[str, str],
        stdin: str | None,
    ) -> int:
        """The flags get the sidecar's address, once that is known."""
        spec = self._spec

        def command(url: str) -> tuple[list[str], dict[str, str]]:
            settings = []
            for flag, value in flags.items():
                settings += [flag, value.replace(SIDECAR_URL, url)] if value else []
            token = {TOKEN_VARIABLE: spec.token} if spec.hooks_need_token else {}
            return [spec.executable, *settings, *args], self._sidecar.env | variables | token

        return await self._sidecar.run_child(command, stdin)
