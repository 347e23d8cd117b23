"""What `shepherd doctor --host nomad` runs on each node."""

import re
import shutil
import ssl
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from importlib.metadata import version

from shepherd.cluster.node_wire import CLOCK_HEADER
from shepherd.domain.errors import Forbidden, ToolFailed, Warn
from shepherd.domain.responses import CheckResult
from shepherd.home import Home
from shepherd.hosts import checks
from shepherd.node.folders import NodeHome, node_environment
from shepherd.node.uplink import Uplink
from shepherd.providers import registry as providers
from shepherd.sandbox.bubblewrap import Bubblewrap
from shepherd.system.clock import now_ms

# Status compares the times of a node's hooks with those of the server's own polls.
_MAX_SKEW_S = 0.5


async def findings(env: Mapping[str, str]) -> list[CheckResult]:
    home, uplink = NodeHome(env), Uplink(env)

    async def folder() -> str:
        home.create()
        return f"Shepherd {version('shepherd-agents')}, with its state in {home.path}"

    async def sandbox() -> str:
        try:
            await Bubblewrap(Home(home.path)).check()
        except Forbidden as error:
            raise Warn(f"Only `trusted` agents can start. {error}") from None
        return "bubblewrap works"

    async def agent(name: str) -> str:
        provider, command = providers.named(name), env.get(f"SHEPHERD_{name.upper()}")
        if not (command or name == providers.DEFAULT or shutil.which(provider.program.command)):
            return "not installed"
        return await checks.agent_version(provider, command, node_environment(env))

    wanted: dict[str, Callable[[], Awaitable[str]]] = {
        "shepherd": folder,
        "git": checks.git_version,
        "tmux": checks.tmux_version,
        **{name: partial(agent, name) for name in providers.BUILT_IN},
        "hooks": lambda: checks.hooks_arrive(
            env.get("SHEPHERD_CLAUDE"), node_environment(env), None
        ),
        "network": lambda: checks.network(node_environment(env)),
        "sandbox": sandbox,
        "ingress": lambda: _ingress(uplink),
    }
    return [await checks.result_of(name, check) for name, check in wanted.items()]


async def _ingress(uplink: Uplink) -> str:
    asked_at = now_ms()
    try:
        reader, writer = await uplink.connect()
        writer.write(b"GET / HTTP/1.0\r\nHost: localhost\r\n\r\n")
        head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").lower()
    except ssl.SSLCertVerificationError:
        raise ToolFailed(
            f"{uplink.url} has another certificate than the server's. Let no proxy end its TLS."
        ) from None
    except (OSError, EOFError) as error:
        raise ToolFailed(
            f"{uplink.url} cannot be reached: {str(error) or 'no answer'}. "
            "Check SHEPHERD_INGRESS_URL and the firewall."
        ) from None
    writer.transport.abort()
    clock = re.search(rf"\n{CLOCK_HEADER}: (\d+)", head)
    if clock is None:
        raise ToolFailed(f"{uplink.url} is not Shepherd's ingress. Check SHEPHERD_INGRESS_URL.")
    # The server read its clock at some time during the call.
    theirs = int(clock[1])
    skew_s = (min(max(theirs, asked_at), now_ms()) - theirs) / 1000
    if abs(skew_s) > _MAX_SKEW_S:
        raise ToolFailed(f"Its clock is {skew_s:+.1f} s from the server's. Turn NTP on for both.")
    return f"{uplink.url} answers{', with the pinned certificate' if uplink.tls else ''}"
