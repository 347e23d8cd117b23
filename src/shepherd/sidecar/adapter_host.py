"""Runs a provider's adapter, and connects it to the spool and to the server's orders."""

import asyncio
import itertools
import signal
import socket
import subprocess
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from shepherd.domain.launch import LaunchSpec, mcp_token, session_url
from shepherd.domain.orders import Interrupt, Send
from shepherd.domain.rate_limiter import TooMany
from shepherd.domain.responses import Json
from shepherd.domain.text import one_line
from shepherd.domain.tokens import redact
from shepherd.providers import registry as providers
from shepherd.providers.adapters.protocol import Command, McpAccess
from shepherd.providers.adapters.reports import Reply, Report, for_spooling
from shepherd.sidecar import children
from shepherd.sidecar.admission import Admission
from shepherd.sidecar.control import ControlEndpoint, ControlSocket
from shepherd.sidecar.holds import Holds
from shepherd.sidecar.run_folder import KILL_AFTER_S
from shepherd.sidecar.spool import Spool
from shepherd.sidecar.wire import Kind

_Start = Callable[[children.Command, Path, children.Stdio, bool], Awaitable[children.Child]]


class _Request(NamedTuple):
    hold: int
    report: Report
    pass_on: Callable[[Reply], None]


class _Process:
    def __init__(self, child: children.Child) -> None:
        self._child = child

    async def wait(self) -> int:
        return children.exit_code(await self._child.process.wait())

    async def end(self) -> None:
        self._child.signal(signal.SIGTERM)
        try:
            await asyncio.wait_for(self.wait(), KILL_AFTER_S)
        except TimeoutError:
            self._child.signal(signal.SIGKILL)
            await self.wait()


class AdapterHost:
    def __init__(
        self,
        spec: LaunchSpec,
        env: dict[str, str],
        spool: Spool,
        holds: Holds,
        admission: Admission,
        control: ControlEndpoint,
        start: _Start,
    ) -> None:
        self._spool, self._holds, self._admission = spool, holds, admission
        self._control, self._start = control, start
        self._sent: set[str] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._numbers, self._requests = itertools.count(1), dict[int, _Request]()
        self._is_lost = False
        self.executable, self.env, self.control_token = spec.executable, env, control.token
        self.cwd, self.sandboxed = Path(spec.cwd, spec.subfolder), spec.sandbox is not None
        mcp_path = f"{session_url('', spec.session_id)}/mcp"
        self.mcp = McpAccess(mcp_path, mcp_token(spec.token)) if spec.is_lead else None
        self._adapter = providers.adapter_of(spec.provider)(self, spec.adapter or {})

    async def run(self) -> int:
        self._control.accepted = asyncio.get_running_loop().create_future()
        return await self._adapter.run()

    def take_order(self, order: Send | Interrupt) -> None:
        if isinstance(order, Interrupt):
            self.in_background(self._adapter.interrupt(order.with_subagents))
        elif order.id not in self._sent:
            self._sent.add(order.id)
            self.in_background(self._adapter.send(order))

    async def start(
        self, command: Command, *, is_agent: bool, stdio: socket.socket | None = None
    ) -> _Process:
        files: children.Stdio = {}
        if stdio:
            files = {"stdin": stdio.fileno(), "stdout": stdio.fileno()}
            files |= {"stderr": subprocess.DEVNULL, "start_new_session": True}
        return _Process(await self._start(command, self.cwd, files, is_agent))

    async def accept_control(self) -> ControlSocket:
        assert self._control.accepted is not None
        return await self._control.accepted

    def in_background(self, work: Coroutine[Any, Any, None]) -> None:
        async def guarded() -> None:
            try:
                await work
            except Exception as error:
                self.lose_channel(f"its control channel has failed ({error!r})")

        self._tasks.add(task := asyncio.create_task(guarded()))
        task.add_done_callback(self._tasks.discard)

    def report(self, report: Report) -> None:
        if body := self._admitted(report):
            self._spool.append(Kind.HOOK, body)
        if report.kind == "conversation-started":
            self._ask_again(report.conversation)

    def ask(self, report: Report, pass_on: Callable[[Reply], None]) -> int:
        number = next(self._numbers)
        self._open(number, report, pass_on)
        return number

    def close(self, hold: int, *, answered: bool) -> None:
        if request := self._requests.pop(hold, None):
            (self._holds.confirm if answered else self._holds.drop)(request.hold)

    def _open(self, number: int, report: Report, pass_on: Callable[[Reply], None]) -> None:
        def convert(response: Json) -> None:
            pass_on(msgspec.convert(response, Reply))

        if body := self._admitted(report):
            hold = self._holds.open_for_adapter(body, convert)
            self._requests[number] = _Request(hold, report, pass_on)

    def _ask_again(self, conversation: str) -> None:
        """The server closes requests when another conversation opens, but they still wait."""
        for number, (hold, earlier, pass_on) in list(self._requests.items()):
            self._holds.drop(hold)
            asker = earlier.agent_id or earlier.conversation
            agent_id = "" if asker == conversation else asker
            report = msgspec.structs.replace(earlier, conversation=conversation, agent_id=agent_id)
            self._open(number, report, pass_on)

    def lose_channel(self, why: str) -> None:
        if not self._is_lost:
            self._is_lost = True
            lost = Report("channel-lost", text=one_line(why, 300))
            self._spool.append(Kind.HOOK, redact(for_spooling(lost)))

    def _admitted(self, report: Report) -> bytes | None:
        """An agent is never held up, so one that is past its limits is followed by polling."""
        if self._is_lost:
            return None
        body = redact(for_spooling(report))
        try:
            self._admission.count_event(len(body))
        except TooMany:
            self.lose_channel("it has sent more events than its sidecar can keep")
            return None
        return body
