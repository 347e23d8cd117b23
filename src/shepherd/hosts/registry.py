"""Finds the host, local or Nomad, that runs a session."""

from collections.abc import Collection, Sequence

from shepherd.domain.errors import BadInput
from shepherd.domain.session import SessionRecord
from shepherd.hosts.protocol import Host, PollResult


class HostRegistry:
    def __init__(self, local: Host, nomad: Host) -> None:
        self._by_name = {"local": local, "nomad": nomad}

    def named(self, name: str) -> Host:
        if host := self._by_name.get(name):
            return host
        raise BadInput(f"There is no host `{name}`. Leave `host` out, or use `local` or `nomad`.")

    def of(self, session: SessionRecord) -> Host:
        return self._by_name[session.host]

    async def poll(
        self, sessions: Sequence[SessionRecord], with_screen: Collection[str]
    ) -> dict[str, PollResult]:
        polls: dict[str, PollResult] = {}
        for name, host in self._by_name.items():
            if hosted := [session for session in sessions if session.host == name]:
                polls |= await host.poll(hosted, with_screen)
        return polls
