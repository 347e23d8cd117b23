"""Tokens and their cost, read from each agent's transcripts as they grow."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress

from shepherd.claude import usage_lines
from shepherd.domain import prices, shapes
from shepherd.domain.session import SessionRecord
from shepherd.services.conversations import config_folder
from shepherd.services.supervisor import Supervisor
from shepherd.settings import Settings
from shepherd.store import usage
from shepherd.store.usage import Sum
from shepherd.tools.clock import now_ms

log = logging.getLogger(__name__)

_EVERY_S = 1
_WRITTEN_WITHIN_MS = 10_000  # A transcript lags behind the hooks.
_DAY_MS = 86_400_000


class Usage:
    def __init__(self, supervisor: Supervisor, settings: Settings) -> None:
        self._supervisor, self._db = supervisor, supervisor.db
        self._prices = prices.PRICES | {name: own.price() for name, own in settings.prices.items()}
        self._reading: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def run(self) -> None:
        due = self._supervisor.listed()  # Their agents may have worked while the server was down.
        while True:
            try:
                await self.take_in(*due)
            except Exception:
                log.exception("Could not read usage")
            await asyncio.sleep(_EVERY_S)
            since, everyone = now_ms() - _WRITTEN_WITHIN_MS, self._supervisor.sessions.values()
            due = [s for s in everyone if s.updated_at > since or s.state.status[0] == "running"]

    async def take_in(self, *sessions: SessionRecord) -> None:
        """Count what is new in these sessions' transcripts."""
        for session in sessions:
            async with self._reading[session.id]:
                with suppress(OSError):  # A transcript has just gone. The others still count.
                    await self._read_new(session)

    def of_session(self, session: SessionRecord) -> shapes.SessionUsage:
        sums = usage.sums_of(self._db, session.id)
        return {
            **self._summary(sums),
            "bySubagent": self._by((s for s in sums if s.agent_id), lambda s: s.agent_id),
            "skippedLines": session.skipped_lines,
            "contextTokens": session.context_tokens,
            "contextPct": session.context_pct,
        }

    def of_all(self, days: int) -> shapes.AllUsage:
        sums = usage.sums_since(self._db, usage.day_of(now_ms() - (days - 1) * _DAY_MS))

        def repo(one: Sum) -> str:
            workspace = self._supervisor.sessions[one.session_id].workspace
            return workspace.repo_path if workspace else "external"

        return {
            **self._summary(sums),
            "byRepo": self._by(sums, repo),
            "bySession": self._by(sums, lambda one: one.session_id),
            "byDay": self._by(sums, lambda one: one.day),
            "pricesDated": prices.PRICES_DATED,
        }

    def spent_today_usd(self) -> float:
        return self._totals(usage.sums_since(self._db, usage.day_of(now_ms())))["pricedCostUsd"]

    async def _read_new(self, session: SessionRecord) -> None:
        config, offsets = config_folder(session), usage.offsets(self._db, session.id)
        conversations, current = list(session.conversations), session.state.claude_session_id

        def grown() -> list[tuple[str, str]]:
            found = (each for key in conversations for each in usage_lines.transcripts(config, key))
            return [
                each for each in found if config.size(each[0]) not in (None, offsets.get(each[0]))
            ]

        def read(name: str, offset: int) -> usage_lines.Batch:
            with config.open(name) as file:
                return usage_lines.read_batch(file, offset)

        for name, agent_id in await asyncio.to_thread(grown):
            offset = offsets.get(name, 0)
            while (batch := await asyncio.to_thread(read, name, offset)).end != offset:
                offset = batch.end
                for line in batch.counted:
                    usage.count(self._db, session.id, agent_id, line)
                usage.save_offset(self._db, session.id, name, offset)
                session.skipped_lines += batch.skipped_lines
                if batch.counted and name.endswith(f"/{current}.jsonl"):
                    session.context_tokens = batch.counted[-1].prompt_tokens
                self._show(session)
                await self._db.committed()

    def _show(self, session: SessionRecord) -> None:
        sums = usage.sums_of(self._db, session.id)
        totals = self._totals(sums)
        session.cost_usd = totals["costUsd"] if sums else None
        session.priced_cost_usd = totals["pricedCostUsd"]
        self._supervisor.save(session)
        shown = {"costUsd": session.cost_usd, "contextPct": session.context_pct}
        self._supervisor.stream.publish("session:usage", {"id": session.id, **shown})

    def _summary(self, sums: list[Sum]) -> shapes.UsageSummary:
        by_model = self._by(sums, lambda one: one.model)
        return {
            **self._totals(sums),
            "available": bool(sums),
            "byModel": by_model,
            "unpricedModels": [name for name, part in by_model.items() if part["costUsd"] is None],
        }

    def _by(self, sums: Iterable[Sum], key: Callable[[Sum], str]) -> dict[str, shapes.UsageTotals]:
        groups: defaultdict[str, list[Sum]] = defaultdict(list)
        for one in sums:
            groups[key(one)].append(one)
        return {name: self._totals(groups[name]) for name in sorted(groups)}

    def _totals(self, sums: list[Sum]) -> shapes.UsageTotals:
        costs = [prices.cost_usd(self._prices, s.model, s.tokens, long=s.long) for s in sums]
        priced = round(sum(cost or 0 for cost in costs), 9)
        return {
            "total": sum(sum(s.tokens) for s in sums),
            "input": sum(s.tokens.input for s in sums),
            "output": sum(s.tokens.output for s in sums),
            "cacheRead": sum(s.tokens.cache_read for s in sums),
            "cacheWrite": sum(s.tokens.cache_write + s.tokens.cache_write_1h for s in sums),
            "messageCount": sum(s.messages for s in sums),
            "costUsd": None if None in costs else priced,
            "pricedCostUsd": priced,
        }
