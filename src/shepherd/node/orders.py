"""Executes the commands that the server sends to a job."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from pathlib import Path

from shepherd.cluster import node_wire as wire
from shepherd.domain.errors import ShepherdError, WrongState
from shepherd.hosts.agent_programs import AgentPrograms
from shepherd.hosts.protocol import Viewer
from shepherd.node import folders
from shepherd.node.agent import Agent
from shepherd.node.cache import Cache
from shepherd.node.spares import Spares
from shepherd.node.tunnels import Tunnels
from shepherd.node.uplink import Uplink
from shepherd.providers import registry as providers
from shepherd.system.terminal import ViewerFellBehind

Send = Callable[[wire.News], Awaitable[None]]
_HOST_ORDERS = (
    wire.LookAt | wire.ReadScreen | wire.Paste | wire.Press | wire.ShowHint | wire.ReadFile
    | wire.ListCommands | wire.StopCommand | wire.ResolvePaths
)  # fmt: skip


class Orders:
    def __init__(self, env: Mapping[str, str], uplink: Uplink, *, only_fetches: bool) -> None:
        self._session_and_run = env[wire.SESSION_VARIABLE], int(env[wire.RUN_VARIABLE])
        self._home, self._env = folders.NodeHome(env), folders.node_environment(env)
        commands = {name: env.get(f"SHEPHERD_{name.upper()}", "") for name in providers.BUILT_IN}
        self._programs = AgentPrograms(commands, self._env, {})
        self._uplink, self._only_fetches = uplink, only_fetches
        self._folder: Path | None = None
        self._cache: Cache | None = None
        self._agent: Agent | None = None
        # Held during a command that changes state, so that a new connection waits for it.
        self._state_lock = asyncio.Lock()
        self._viewers: dict[int, tuple[Viewer, asyncio.Task[None]]] = {}
        self._tunnels = Tunnels()
        self._spares = Spares(self._home, self._session_and_run, self._env)
        self.started = self.finished = False
        self._preparation = None if only_fetches else asyncio.create_task(self._prepare())

    async def run_state(self) -> tuple[bool, bool]:
        """Return whether the agent has been started, and whether it has exited."""
        async with self._state_lock:
            return self.started, (await self.seen(leaving=False)).gone

    async def seen(self, *, leaving: bool) -> wire.Seen:
        agent = self._agent
        if agent is None or not self.started or self.finished:
            return wire.Seen(leaving=leaving)
        report = agent.host.report(agent.session)
        return wire.Seen(report, await agent.is_gone(), leaving, agent.transcripts())

    async def end_agent(self) -> None:
        if self._agent and self.started and not self.finished:
            await self._agent.stop()
        await self._spares.stop_upkeep()

    async def close_viewers(self) -> None:
        self._tunnels.close_all()
        for number in list(self._viewers):
            await self._close_viewer(number)

    async def execute(self, order: wire.Order, send: Send) -> object:
        match order:
            case wire.CarryLink():
                self._uplink.enable_proxy()
            case wire.Put():
                return self._put(order)
            case wire.Get(area="pack"):
                with self._pack.open("rb") as file:
                    return os.pread(file.fileno(), wire.CHUNK_BYTES, order.offset)
            case wire.Get():
                return self._required_agent.read(order.area, order.name, order.offset)
            case wire.OpenViewer() | wire.Input() | wire.Resize() | wire.CloseViewer():
                await self._view(order, send)
            case _ if isinstance(order, _HOST_ORDERS):
                return await self._pass_to_host(order)
            case _ if isinstance(order, wire.WorkspaceOrder):
                return await self._in_workspace(order)
            case _:
                async with self._state_lock:
                    return await self._change(order)
        return None

    async def _change(self, order: wire.Order) -> object:
        match order:
            case wire.OpenCache():
                await self._claim_folder()
                self._cache = Cache(self._home.repos / f"{order.repo_key}.git")
                return await self._cache.open(order.object_format)
            case wire.FillCache() if self._cache:
                await self._cache.fill(self._pack, order.refs, order.shallow)
            case wire.MakeWorkspace() if self._folder and self._cache and not self.started:
                await self._spares.give_up()
                self._agent = await Agent.make(
                    self._folder, self._session_and_run, self._cache, order, self._env
                )
            case wire.TakeSpare() if self._folder and self._cache and not self.started:
                self._agent, taken = await self._spares.take(self._folder, self._cache, order)
                return taken
            case wire.KeepSpares() if self._agent and self._cache and not self.finished:
                self._spares.start_upkeep(self._agent.path_in("included", ""), self._cache, order)
            case wire.Survey():
                finder = self._programs.finder(providers.of(self._required_agent.session))
                return await self._required_agent.survey(await finder.find(), order)
            case wire.Start() if not (self.started or self._only_fetches):
                await self._required_agent.start(order, await self._uplink.listen())
                self.started = True
            case wire.TakeSnapshot():
                return await self._required_agent.snapshot(order, self._pack)
            case wire.Stop():
                await self._find_folder()
                return await self._agent.stop() if self._agent else wire.Stopped("", 0, {}, False)
            case wire.Finish():
                await self._spares.stop_upkeep()
                if self._folder:
                    self._home.move_to_trash(self._folder, order.trash_days)
                    with suppress(ShepherdError, OSError):  # The next job tries again.
                        await self._spares.follow_into_trash()
                self.finished = True
            case _:
                raise WrongState(f"{type(order).__name__} came out of turn. Resume the session.")
        return None

    async def _pass_to_host(self, order: wire.Order) -> object:
        host, session = self._required_agent.host, self._required_agent.session
        match order:
            case wire.LookAt():
                return await host.poll_with_screen(session)
            case wire.ReadScreen():
                return await host.screen_text(session)
            case wire.Paste():
                await host.paste(session, order.text)
            case wire.Press():
                await host.press(session, order.keys)
            case wire.ShowHint():
                await host.show_hint(session, shown=order.shown)
            case wire.ReadFile():
                return await host.read_file(session, order.path)
            case wire.ResolvePaths():
                return await host.resolve_paths(session, order.paths)
            case wire.ListCommands():
                return await host.commands(session)
            case wire.StopCommand():
                await host.stop_command(session, order.pid)
        return None

    async def _in_workspace(self, order: wire.WorkspaceOrder) -> object:
        if not self.started or self.finished:
            raise WrongState("The session's agent is not running there. Try again in a moment.")
        agent = self._required_agent
        commands, session = agent.host.workspace_commands, agent.session
        match order:
            case wire.StartWorkspaceCommand():
                session.allowed_hosts = order.allowed_hosts
                await commands.start(session, order.command, agent.env)
            case wire.RunWorkspaceCommand():
                session.allowed_hosts = order.allowed_hosts
                return await commands.run(session, order.command, agent.env, order.timeout_s)
            case wire.StopWorkspaceCommand(name=name):
                await (commands.stop(session, name) if name else commands.remove_all(session))
            case wire.ReadOutput():
                return await commands.read_output(session, order.name, order.offset)
            case wire.ReadLog():
                return await commands.log(session, order.name)
            case wire.SurveyWorkspace():
                if order.allowed_hosts is not None:
                    session.allowed_hosts = order.allowed_hosts
                return (await commands.survey([session]))[session.id]
            case wire.OpenTunnel():
                return self._tunnels.add(await commands.connect(session, order.port))
            case wire.ReadTunnel():
                return await self._tunnels.read(order.tunnel)
            case wire.WriteTunnel():
                await self._tunnels.write(order.tunnel, order.data)
            case wire.CloseTunnel():
                self._tunnels.close(order.tunnel)
        return None

    async def _view(
        self, order: wire.OpenViewer | wire.Input | wire.Resize | wire.CloseViewer, send: Send
    ) -> None:
        async def forward(viewer: Viewer) -> None:
            with suppress(Exception):  # The connection has closed, which closes the viewer too.
                with suppress(ViewerFellBehind):
                    while data := await viewer.unread.take():
                        await send(wire.Output(order.viewer, data))
                await send(wire.Output(order.viewer, b""))

        match order:
            case wire.OpenViewer() if self._agent is None or not self.started:
                await send(wire.Output(order.viewer, b""))
            case wire.OpenViewer(cols=cols, rows=rows, passive=passive):
                host, session = self._required_agent.host, self._required_agent.session
                viewer = await (
                    host.workspace_commands.open_terminal(session, order.command, cols, rows)
                    if order.command
                    else host.open_terminal(session, cols, rows, passive=passive)
                )
                self._viewers[order.viewer] = viewer, asyncio.create_task(forward(viewer))
            case _ if order.viewer not in self._viewers:
                pass
            case wire.Input():
                await self._viewers[order.viewer][0].write(order.data)
            case wire.Resize():
                await self._viewers[order.viewer][0].resize(order.cols, order.rows)
            case wire.CloseViewer():
                await self._close_viewer(order.viewer)

    async def _close_viewer(self, number: int) -> None:
        viewer, forwarding = self._viewers.pop(number)
        forwarding.cancel()
        await viewer.close()

    def _put(self, order: wire.Put) -> str:
        name = os.fsdecode(order.name)
        path = (
            self._pack if order.area == "pack" else self._required_agent.path_in(order.area, name)
        )
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | (0 if order.offset else os.O_TRUNC)
        with os.fdopen(os.open(path, flags, 0o700 if order.executable else 0o600), "wb") as file:
            file.seek(order.offset)
            file.write(order.data)
        return str(path)

    async def _prepare(self) -> None:
        """Do the slow parts of a start in advance. Any error recurs in the start itself."""
        with suppress(ShepherdError, OSError):
            await asyncio.to_thread(self._home.empty_trash)
            await self._programs.finder(providers.default()).find()

    async def _claim_folder(self) -> None:
        if self._folder:
            return
        self._home.create()
        session_id, run = self._session_and_run
        folder = self._home.folder_of(session_id)
        # If an earlier run has not been collected yet, stop it and move its folder aside.
        if (held := await folders.lock(folder)) is not None:
            if left := Agent.load(folder, self._env):
                await left.stop()
            folder.rename(self._home.folder_of(session_id, folders.run_in(folder) or 0))
            os.close(held)
        folder.mkdir(mode=0o700)
        await folders.lock(folder)
        folders.mark(folder, run)
        self._folder = folder

    async def _find_folder(self) -> None:
        while (
            self._only_fetches
            and not self._folder
            and (found := self._home.find(*self._session_and_run))
        ):
            held = await folders.lock(found)
            if held is not None and folders.run_in(found) == self._session_and_run[1]:
                self._folder, self._agent = found, Agent.load(found, self._env)
            elif held is not None:
                os.close(held)

    @property
    def _required_agent(self) -> Agent:
        if self._agent is None:
            raise WrongState("The session has no workspace there yet. Try again in a moment.")
        return self._agent

    @property
    def _pack(self) -> Path:
        if self._folder is None:
            raise WrongState("The session has no folder there yet. Try again in a moment.")
        return self._folder / "pack"
