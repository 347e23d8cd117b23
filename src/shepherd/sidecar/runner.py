"""Runs the set-up command and then the agent, and records how they ended."""

import asyncio
import concurrent.futures.thread  # noqa: F401 - Imported now: an upgrade replaces files later.
import encodings.idna  # noqa: F401
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from shepherd.domain.errors import SETUP_FAILED, Forbidden
from shepherd.domain.launch import SIDECAR_URL, LaunchSpec, SandboxSpec
from shepherd.domain.text import visible
from shepherd.providers import registry as providers
from shepherd.sidecar import children
from shepherd.sidecar.adapter_host import AdapterHost
from shepherd.sidecar.admission import Admission
from shepherd.sidecar.approval import ApprovalGate
from shepherd.sidecar.dialer import Dialer
from shepherd.sidecar.egress import Egress
from shepherd.sidecar.holds import Holds
from shepherd.sidecar.link import Link
from shepherd.sidecar.listener import Listener
from shepherd.sidecar.model_proxy import ModelProxy
from shepherd.sidecar.run_folder import KILL_AFTER_S as KILL_AFTER_S
from shepherd.sidecar.run_folder import Processes, RunFolder
from shepherd.sidecar.spool import Spool
from shepherd.sidecar.web_proxy import WebProxy
from shepherd.sidecar.wire import Exit, Kind
from shepherd.system import process_marks, proxies
from shepherd.system.clock import now_ms
from shepherd.system.waiting import wait_for_event

_FLUSH_S = 2
_FULL_DISK_RETRY_S = 0.25


def run(folder: RunFolder, spec: LaunchSpec) -> int:
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda _loop, _context: None)  # The screen is the agent's.
    return loop.run_until_complete(Runner(folder, spec).run())


class Runner:
    def __init__(self, folder: RunFolder, spec: LaunchSpec) -> None:
        self._folder, self.spec, self._cwd = folder, spec, Path(spec.cwd, spec.subfolder)
        self.env = spec.env | spec.variables
        if not (spec.attended or spec.sandbox):  # A sandbox's processes all end with it.
            self.env |= process_marks.take(process_marks.mark_of(folder.path))
        self._driver = providers.hook_driver_of(spec.provider, self) if spec.overlay else None
        self._spool = Spool(folder.spool(spec.run))
        holds, admission = Holds(self._spool), Admission(self._spool)
        gate = ApprovalGate(approved=spec.steps_approved) if spec.is_gated else None
        model, web = self._proxies(spec.sandbox, admission) if spec.sandbox else (None, None)
        self._link = Link(spec, self._spool, holds, web if isinstance(web, Egress) else None, gate)
        self._listener = Listener(
            spec, self._spool, holds, admission, web, gate, model, self._driver
        )
        self._children: list[children.Child] = []
        self._adapter = None
        if spec.adapter is not None:
            self._adapter = AdapterHost(
                spec, self.env, self._spool, holds, admission, self._listener.control, self._start
            )
            self._link.on_order = self._adapter.take_order
        self.cut_off = False

    def _proxies(
        self, sandbox: SandboxSpec, admission: Admission
    ) -> tuple[ModelProxy, WebProxy | None]:
        token, variables = self.spec.token, sandbox.proxy_variables
        via = proxies.parse(sandbox.model_via_proxy) if sandbox.model_via_proxy else None
        dialer = Dialer(sandbox.model_ca_files, [via, *proxies.all_configured(variables)])
        model = ModelProxy(sandbox, token, dialer, via)
        if sandbox.allowed_hosts is not None:
            allowed, newer = sandbox.allowed_hosts, self._folder.allowlist
            return model, Egress(allowed, variables, dialer, self._spool, admission, newer)
        return model, WebProxy(variables, dialer, token) if proxies.is_set(variables) else None

    async def run(self) -> int:
        """Return the exit code as a shell would give it."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGHUP, signal.SIGTERM):
            loop.add_signal_handler(number, self._forward_signal, number)
        for number in (signal.SIGINT, signal.SIGQUIT):  # The terminal sends these to the child too.
            loop.add_signal_handler(number, lambda: None)
        link = self._link
        self._tasks = [
            asyncio.create_task(link.stay_connected()),
            asyncio.create_task(link.watch_for_outage()),
        ]

        try:
            ending = await self._set_up() or await self._run_agent()
        except OSError as error:
            ending = Exit(127, message=f"Could not start the agent: {error}. Fix that and resume.")
        for cgroup in self.spec.sandbox.cgroups if self.spec.sandbox else ():
            with suppress(OSError):
                Path(cgroup).rmdir()
        ending.cut_off = self.cut_off
        if ending.message:
            with suppress(OSError):
                print(f"\nshepherd: {ending.message}", file=sys.stderr, flush=True)
        self._spool.append(Kind.EXIT, msgspec.json.encode(ending))
        if link.ingress_url():
            await wait_for_event(self._spool.empty, _FLUSH_S)
        await self._spool.sync()
        while not (self._spool.is_safe or self.spec.attended):  # Unwritten records would be lost.
            await asyncio.sleep(_FULL_DISK_RETRY_S)
            await self._spool.sync()
        return ending.code or 0

    async def _set_up(self) -> Exit | None:
        """Run the repo's set-up command. Return an Exit if the agent must not start."""
        if not self.spec.setup:
            return None
        print(f"shepherd: running the set-up command: {visible(self.spec.setup)}", flush=True)
        argv = ["/bin/sh", "-c", self.spec.setup]
        code = await self._wait_for(lambda _: (argv, self.env), None, Path(self.spec.cwd))
        if self.cut_off:
            return Exit(code)
        self._spool.append(Kind.SETUP_END)
        if code == 0:
            return None
        return Exit(
            code,
            message=f"{SETUP_FAILED} with exit code {code}. `shepherd screen` shows "
            "its output. `shepherd resume --setup` runs it again, and `shepherd resume` skips it.",
        )

    async def _run_agent(self) -> Exit:
        if self._adapter:
            try:
                return Exit(await self._adapter.run())
            except Forbidden as refusal:
                return Exit(1, message=f"The agent was not started. {refusal}")
        if self._driver:
            code, message = await self._driver.run()
            return Exit(code, message=message)
        spec = self.spec

        def command(url: str) -> tuple[list[str], dict[str, str]]:
            # Without standard input, an argument may be a prompt, which must stay as it is.
            args = [a.replace(SIDECAR_URL, url) for a in spec.args] if spec.stdin else spec.args
            return [spec.executable, *args], self.env

        return Exit(await self.run_child(command, spec.stdin))

    async def run_child(self, command: children.Command, stdin: str | None) -> int:
        return await self._wait_for(command, stdin, self._cwd)

    async def _wait_for(self, command: children.Command, stdin: str | None, cwd: Path) -> int:
        stdio: children.Stdio = {} if stdin is None else {"stdin": subprocess.PIPE}
        process = (await self._start(command, cwd, stdio, True)).process
        await process.communicate(None if stdin is None else stdin.encode())
        return children.exit_code(await process.wait())

    async def _start(
        self, command: children.Command, cwd: Path, stdio: children.Stdio, is_agent: bool
    ) -> children.Child:
        started_at = now_ms()
        child = await children.start(self.spec, self._listener, command, cwd, stdio)
        self._children.append(child)
        if self.cut_off:
            self._forward_signal(signal.SIGTERM)
        if is_agent:
            with suppress(OSError):  # A full disk must not stop the agent.
                self._folder.write_processes(
                    Processes(
                        sidecar_pid=os.getpid(),
                        child_pid=child.pid,
                        child_started_at=started_at,
                        claude_config_dir=str(self._driver.config_dir if self._driver else ""),
                        probing=bool(self._driver and self._driver.is_probing),
                    )
                )
        return child

    def _forward_signal(self, number: int) -> None:
        self.cut_off = True
        self.signal(number)
        asyncio.get_running_loop().call_later(KILL_AFTER_S, self.signal, signal.SIGKILL)

    def signal(self, number: int) -> None:
        for child in self._children:
            child.signal(number)
