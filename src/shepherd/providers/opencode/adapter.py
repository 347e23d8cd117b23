"""Runs OpenCode's terminal UI with a plugin that connects out to the sidecar.

OpenCode is given no port, so an agent has no API through which to answer its own requests.
"""

import asyncio
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from shepherd.domain.orders import Send
from shepherd.domain.responses import Json
from shepherd.domain.rewinds import ConversationSource
from shepherd.providers.adapters.protocol import Options, Process, Sidecar
from shepherd.providers.adapters.reports import Reply, Report
from shepherd.providers.opencode import calls, command, forking, startup
from shepherd.providers.opencode.channel import Channel, Refused
from shepherd.providers.opencode.conversations import MALFORMED, MESSAGE_KEY, Conversations
from shepherd.providers.opencode.repo_files import RepoFiles
from shepherd.providers.opencode.rewrites import RepoOriginals
from shepherd.system import proxies
from shepherd.system.folders import Folder

# Offline, the user's own plugins delay the start by 100 s, until their `npm install` has failed.
_START_TIMEOUT_S = 180
_EXIT_TIMEOUT_S = 8
_RESTORE_EVERY_S = 1
_LOST = "OpenCode no longer has the conversation, so this is a new one."
_NOT_ASKED = Reply(allow=False, message="That needs permission, and this session may not ask.")


class Adapter:
    def __init__(self, sidecar: Sidecar, options: Json) -> None:
        self._sidecar, self._options = sidecar, msgspec.convert(options, Options)
        self._conversations = Conversations(sidecar.report, sidecar.cwd)
        self._holds: dict[str, tuple[int, str]] = {}  # By request id, with the conversation.
        self._is_open = asyncio.Event()  # The first conversation is shown, and has its prompt.
        self._interrupts = 0
        self._top = [sidecar.cwd, *sidecar.cwd.parents][len(Path(self._options.subfolder).parts)]
        self._channel: Channel
        self._start: startup.Startup
        self._ready: asyncio.Future[str | None]  # Its result says why the plugin cannot work.

    async def run(self) -> int:
        sidecar, subfolder = self._sidecar, self._options.subfolder
        repo = RepoFiles(Folder(self._top, sidecar.sandboxed), subfolder)
        with tempfile.TemporaryDirectory(prefix="shepherd-opencode-") as scratch:
            self._start = startup.prepare(sidecar.env, self._options, repo, Path(scratch))
            originals = RepoOriginals(repo)
            try:
                return await self._run_ui(originals)
            finally:
                if not self._is_open.is_set():
                    originals.restore()

    async def send(self, message: Send) -> None:
        await self._is_open.wait()
        conversations = self._conversations
        conversations.unconfirmed.add(message.id)
        text = {"type": "text", "text": message.text, "metadata": {MESSAGE_KEY: message.id}}
        try:
            if conversations.at_limit:  # Otherwise it would be read only after the reset.
                await self.interrupt(with_subagents=False)
            await self._prompt([text, *map(_image, message.images)])
        except Refused as error:
            if message.id in conversations.unconfirmed:
                why = f"OpenCode refused it: {error}"
                self._sidecar.report(Report("refusal", message_id=message.id, text=why))
            else:
                conversations.fail(str(error))

    async def interrupt(self, with_subagents: bool) -> None:
        self._interrupts += 1
        conversations = self._conversations
        for conversation in list(conversations.turns):
            if with_subagents or conversation == conversations.main:
                conversations.expect_interrupt(conversation)
                with suppress(Refused):
                    await self._channel.call("session.abort", sessionID=conversation)

    async def _run_ui(self, originals: RepoOriginals) -> int:
        sidecar, self._ready = self._sidecar, asyncio.get_running_loop().create_future()
        if self._start.env.get("OPENCODE_PURE", "").lower() in ("1", "true"):
            return await self._run_polled("OPENCODE_PURE turns off Shepherd's plugin", originals)
        ui = await sidecar.start(self._command_with_plugin, is_agent=True)
        exited = asyncio.ensure_future(ui.wait())
        sidecar.in_background(self._listen(ui))
        outcomes: list[asyncio.Future[Any]] = [exited, self._ready]
        await asyncio.wait(outcomes, timeout=_START_TIMEOUT_S, return_when=asyncio.FIRST_COMPLETED)
        if exited.done():
            return exited.result()
        self._settle_start(f"OpenCode did not load Shepherd's plugin in {_START_TIMEOUT_S} s")
        if why := self._ready.result():
            await ui.end()
            return await self._run_polled(why, originals)
        originals.restore()
        sidecar.in_background(self._begin())
        return await exited

    async def _run_polled(self, why: str, originals: RepoOriginals) -> int:
        self._sidecar.lose_channel(why)
        ui = await self._sidecar.start(self._command_without_plugin, is_agent=True)
        exited = asyncio.ensure_future(ui.wait())
        while not exited.done():  # Nothing says when it has loaded its config.
            await asyncio.wait([exited], timeout=_RESTORE_EVERY_S)
            originals.restore()
        return exited.result()

    def _settle_start(self, failure: str | None) -> None:
        if not self._ready.done():
            self._ready.set_result(failure)

    def _argv(self) -> list[str]:
        options, argv = self._options, [self._sidecar.executable]
        argv += [f"--model={options.model}"] if options.model else []
        argv += ["--agent=plan"] if options.mode == "plan" and not options.was_prompted else []
        argv += ["--auto"] if options.mode == "bypassPermissions" else []
        return [*argv, *options.args]

    def _command_with_plugin(self, url: str) -> tuple[list[str], dict[str, str]]:
        return self._argv(), {
            **self._environment(url),
            "OPENCODE_TUI_CONFIG": str(command.PLUGIN_FOLDER / "tui.json"),
            "SHEPHERD_CONTROL_URL": url.replace("http", "ws", 1),
            "SHEPHERD_CONTROL_TOKEN": self._sidecar.control_token,
        }

    def _command_without_plugin(self, url: str) -> tuple[list[str], dict[str, str]]:
        options, argv = self._options, self._argv()
        if options.prompt:  # It would be ignored beside `--session`.
            argv.append(f"--prompt={options.prompt}")
        elif options.conversation_id:
            argv.append(f"--session={options.conversation_id}")
        return argv, self._environment(url)

    def _environment(self, url: str) -> dict[str, str]:
        env = self._start.env | proxies.exempting_loopback(self._start.env)
        mcp = self._sidecar.mcp
        return startup.with_mcp_server(env, url + mcp.path, mcp.token) if mcp else env

    async def _listen(self, ui: Process) -> None:
        self._channel = Channel(await self._sidecar.accept_control(), self._take_event)
        await self._channel.listen()
        try:
            await asyncio.wait_for(ui.wait(), _EXIT_TIMEOUT_S)
        except TimeoutError:
            self._settle_start(why := "Shepherd's plugin in OpenCode has disconnected")
            self._sidecar.lose_channel(why)

    async def _begin(self) -> None:
        options, conversations = self._options, self._conversations
        info = await self._find(options.conversation_id) if options.conversation_id else None
        note = _LOST if options.was_prompted and info is None else self._start.note
        with self._channel.events_paused():
            try:
                if options.copy_of:
                    info, note = await self._copy(options.copy_of), self._start.note
            except (Refused, LookupError, TypeError) as error:
                note = f"OpenCode could not copy the conversation, so this is a new one: {error}"
            await self._open(info, note)
        if options.prompt:
            try:
                await self._prompt([{"type": "text", "text": options.prompt}], is_first=True)
            except Refused as error:
                conversations.fail(f"OpenCode refused the prompt: {error}")
        self._is_open.set()

    async def _copy(self, source: ConversationSource) -> Json:
        if not source.is_own:
            return await forking.copy_parents(self._channel, source, str(self._top))
        if await self._find(source.position.conversation_id) is None:
            raise Refused("it no longer has that conversation")
        return await forking.copy_own(self._channel, source)

    async def _find(self, conversation: str) -> Json | None:
        """Return a conversation, after bringing it here from another folder or another node."""
        call, info = partial(self._channel.call, sessionID=conversation), None
        with suppress(Refused):
            info = await call("session.get")
        try:
            if info is None or Path(info["directory"]) != self._sidecar.cwd.resolve():
                await call("ui.adopt", info=info)
            return dict(await call("session.get"))
        except Refused:
            return None

    async def _open(self, info: Json | None, note: str = "") -> None:
        """Show a conversation, or with None a new one."""
        with self._channel.events_paused():
            info = info or await self._channel.call("session.create")
            self._conversations.opened(info, note)
            await self._channel.call("ui.show", sessionID=info["id"])

    async def _prompt(self, parts: list[Json], *, is_first: bool = False) -> None:
        """Except for the first prompt, this returns only when the turn has ended."""
        chosen = await self._channel.call("ui.choices")
        if chosen.pop("isHome"):  # The user has asked for a new conversation.
            await self._open(None)
        if is_first and self._options.model:  # The UI takes another if it does not know this one.
            provider, _, model = self._options.model.partition("/")
            chosen["model"] = {"providerID": provider, "modelID": model}
        call = partial(self._channel.call, sessionID=self._conversations.main)
        interrupts = self._interrupts
        if is_first:
            await call("session.promptAsync", parts=parts, **chosen)
        elif "error" not in (await call("session.prompt", parts=parts, **chosen))["info"]:
            # A prompt that arrives just as a turn ends is stored, but starts no turn of its own.
            for last in await call("session.messages", limit=1):
                if last["info"]["role"] == "user" and self._interrupts == interrupts:
                    await call("session.prompt", messageID=last["info"]["id"], parts=[], **chosen)

    def _take_event(self, event: Json) -> None:
        given: Json = event.get("properties") or {}
        try:
            match event.get("type"):
                case "ui.ready":
                    self._settle_start(None)
                case "ui.failed":
                    self._settle_start(f"Shepherd's plugin cannot follow it ({given['message']})")
                case "ui.shown":
                    self._conversations.is_at_home = not given["sessionID"]
                    self._sidecar.in_background(self._follow_ui(given["sessionID"]))
                case "permission.asked" | "question.asked":
                    self._ask(event["type"], given)
                case "permission.replied" | "question.replied" | "question.rejected":
                    self._close(given["requestID"], answered=False)
                case _:
                    self._conversations.take(event)
        except MALFORMED as error:
            self._sidecar.lose_channel(f"OpenCode sent an event in an unknown form ({error!r})")
        for request_id, (_, conversation) in list(self._holds.items()):
            if conversation not in self._conversations.turns:  # An interrupt drops it silently.
                self._close(request_id, answered=False)

    async def _follow_ui(self, shown: str | None) -> None:
        if shown and shown != self._conversations.main:
            with suppress(Refused), self._channel.events_paused():
                self._conversations.opened(await self._channel.call("session.get", sessionID=shown))

    def _ask(self, name: str, asked: Json) -> None:
        def pass_on(reply: Reply) -> None:
            self._sidecar.in_background(self._answer(asked, reply))

        if name == "permission.asked" and self._options.mode == "dontAsk":
            pass_on(_NOT_ASKED)
            return
        report, conversation = calls.request(asked, self._sidecar.cwd), asked["sessionID"]
        report.name, report.original = name, asked
        if report.tool == "bash" and (folder := self._conversations.folders.get(report.call_id)):
            report.input["cwd"] = folder  # OpenCode's request leaves it out.
        hold = self._sidecar.ask(self._conversations.attributed(report, conversation), pass_on)
        self._holds[asked["id"]] = hold, conversation

    async def _answer(self, asked: Json, reply: Reply) -> None:
        """If the user was quicker in the terminal, the call fails."""
        method, params = calls.answer(asked, reply)
        with self._channel.events_paused():
            try:
                await self._channel.call(method, **params)
            except Refused:
                self._close(asked["id"], answered=False)
            else:
                self._close(asked["id"], answered=True)

    def _close(self, request_id: str, *, answered: bool) -> None:
        if held := self._holds.pop(request_id, None):
            self._sidecar.close(held[0], answered=answered)


def _image(path: str) -> Json:
    kind = f"image/{Path(path).suffix[1:].replace('jpg', 'jpeg')}"
    return {"type": "file", "mime": kind, "url": Path(path).as_uri(), "filename": Path(path).name}
