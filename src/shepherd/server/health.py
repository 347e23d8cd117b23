"""Whether each part of the server is doing its job."""

from dataclasses import dataclass

from shepherd.domain import responses
from shepherd.domain.text import listing, well_formed
from shepherd.sessions.registry import SessionRegistry
from shepherd.store import facts
from shepherd.store.database import Database
from shepherd.system.background import Background
from shepherd.system.clock import now_ms
from shepherd.system.periodic import Periodic

_PROBE_EVERY_S = 2


@dataclass(eq=False)
class Health:
    _db: Database
    _background: Background
    _registry: SessionRegistry

    def __post_init__(self) -> None:
        self._background.add_loop(Periodic("store probe", self._probe, every_s=_PROBE_EVERY_S))

    def checks(self) -> list[responses.HealthCheck]:
        problems = {"store": self._db.problem, "sessions": self._unstorable_sessions()}
        problems |= self._background.problems()
        return [
            {"name": name, "problem": problem and well_formed(problem)}
            for name, problem in problems.items()
        ]

    def _unstorable_sessions(self) -> str | None:
        known = self._registry.sessions
        causes = {
            known[key].name: cause
            for key, cause in self._registry.quarantine.causes().items()
            if key in known
        }
        if not causes:
            return None
        cause = next(iter(causes.values()))
        return f"Storing {listing(list(causes))} keeps failing: {cause}. See server.log."

    async def _probe(self) -> None:
        """Retry a failed store with a write, since an idle server would never see it recover."""
        if self._db.last_error:
            facts.put(self._db, "last store probe", now_ms())
