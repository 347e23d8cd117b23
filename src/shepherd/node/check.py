"""What `shepherd doctor --host nomad` runs on each node."""

import ssl
import time
from collections.abc import Awaitable, Callable, Mapping
from email.utils import parsedate_to_datetime
from importlib.metadata import version

from shepherd.domain.errors import Forbidden, ToolFailed
from shepherd.domain.shapes import CheckResult
from shepherd.hosts import checks
from shepherd.node.folders import NodeHome, own_environment
from shepherd.node.uplink import Uplink
from shepherd.tools.bubblewrap import Bubblewrap

_MAX_SKEW_S = 2


async def findings(env: Mapping[str, str]) -> list[CheckResult]:
    home, uplink = NodeHome(env), Uplink(env)

    async def folder() -> str:
        home.create()
        return f"Shepherd {version('shepherd-agents')}, with its state in {home.path}"

    async def sandbox() -> str:
        try:
            await Bubblewrap(home.path).check()
        except Forbidden as error:
            raise checks.Warn(f"Only `trusted` agents can start. {error}") from None
        return "bubblewrap works"

    wanted: dict[str, Callable[[], Awaitable[str]]] = {
        "shepherd": folder,
        "git": checks.git_version,
        "tmux": checks.tmux_version,
        "claude": lambda: checks.claude_version(env.get("SHEPHERD_CLAUDE"), own_environment(env)),
        "sandbox": sandbox,
        "ingress": lambda: _ingress(uplink),
    }
    return [await checks.result_of(name, check) for name, check in wanted.items()]


async def _ingress(uplink: Uplink) -> str:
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
    date = head.partition("\r\ndate: ")[2].partition("\r\n")[0]
    # The header is cut to the second, and renewed once a second.
    skew_s = time.time() - 1 - parsedate_to_datetime(date).timestamp() if date else 0
    if abs(skew_s) > _MAX_SKEW_S + 1:
        raise ToolFailed(f"Its clock is {skew_s:+.0f} s from the server's. Turn NTP on for both.")
    return f"{uplink.url} answers{', with the pinned certificate' if uplink.tls else ''}"
