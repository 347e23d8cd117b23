"""Tokens and their cost, read from each agent's transcripts as they grow."""

import asyncio
import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import islice
from typing import NamedTuple

from shepherd.domain import prices, responses
from shepherd.domain.events import TokensUsed, UsageChanged
from shepherd.domain.frames import UsageChange
from shepherd.domain.session import SessionRecord
from shepherd.providers import registry as providers
from shepherd.providers.hook_parts import Batch, Transcripts, UnsuccessfulCall
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.status.call_outcomes import CallOutcomes
from shepherd.settings import Settings
from shepherd.store import usage
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.store.pruning import REMOVED
from shepherd.store.usage import Sum
from shepherd.system.background import Background
from shepherd.system.clock import now_ms
from shepherd.system.periodic import Periodic

_EVERY_S = 1
_WAIT_PER_READ_S = 0.2
_WRITTEN_WITHIN_MS = 10_000  # A transcript lags behind the hooks.
_SEARCHES_PER_PASS = 4  # A search for new files lists every project's folder.
_SESSIONS_PER_COMMIT = 20
_UNBUDGETED_PER_PASS = 20  # Any more take turns, since no budget waits for their cost.
_SHORT_END_BYTES = 256 * 1024
_DAY_MS = 86_400_000


class _File(NamedTuple):
    path: str
    agent_id: str
    size: int  # The size at the last read.


@dataclass(eq=False)
class Usage:
    _db: Database
    _events: EventBus
    _background: Background
    _registry: SessionRegistry
    _settings: Settings
    _outcomes: CallOutcomes

    def __post_init__(self) -> None:
        self._prices = self._settings.all_prices
        self._reading: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._files: dict[str, dict[str, _File]] = {}  # By session id, for active sessions.
        # Search every session at startup: its agent may have worked while the server was down.
        self._to_search = dict.fromkeys(session.id for session in self._registry.listed())
        self._to_read: dict[str, None] = {}
        self._readers = self._background.runner("transcripts")
        self._background.add_loop(Periodic("usage", self._read_transcripts, _EVERY_S))
        self._events.on_before_commit(TokensUsed, self._tokens_used)

    def _tokens_used(self, event: TokensUsed) -> None:
        if not event.agent_id:
            event.session.context_tokens = event.usage.prompt_tokens
        self.add(event.session, event.agent_id, [event.usage])

    async def _read_transcripts(self) -> None:
        """Search a few sessions for new transcripts, and read the known ones that have grown."""
        sessions, since = self._registry.sessions, now_ms() - _WRITTEN_WITHIN_MS
        active = [s.id for s in sessions.values() if _is_active(s, since)]
        self._to_search |= dict.fromkeys(active)
        kept = (*active, *self._to_read)  # One that has just finished still gets its turn.
        self._files = {key: self._files[key] for key in kept if key in self._files}
        for key in list(islice(self._to_search, _SEARCHES_PER_PASS)):
            del self._to_search[key]
            await self._read_briefly(key, search=True)
        known = {key: list(self._files[key].values()) for key in self._due(active)}
        grown = await asyncio.to_thread(_grown, known) if known else []
        for start in range(0, len(grown), _SESSIONS_PER_COMMIT):
            for key in await self._read_together(grown[start : start + _SESSIONS_PER_COMMIT]):
                await self._read_briefly(key, search=False)

    def _due(self, active: list[str]) -> list[str]:
        """Choose the sessions whose known files are looked at in this pass."""
        sessions, has_daily_budget = self._registry.sessions, self._settings.daily_budget_usd
        budgeted = [
            key
            for key in self._files.keys() & sessions.keys()
            if has_daily_budget or sessions[key].budget_usd
        ]
        self._to_read |= dict.fromkeys((self._files.keys() & active) - set(budgeted))
        chosen = list(islice(self._to_read, _UNBUDGETED_PER_PASS))
        for key in chosen:
            del self._to_read[key]
        return [key for key in dict.fromkeys(budgeted + chosen) if key in self._files]

    async def _read_together(self, session_ids: list[str]) -> list[str]:
        """Read the usual few new lines in one thread and commit. Return who needs more than that.

        With many agents, a thread and a commit for each would cost more than the reading.
        """
        jobs = [
            (session, transcripts, files, usage.offsets(self._db, key))
            for key in session_ids
            if (session := self._registry.sessions.get(key)) and (files := self._files.get(key))
            if (transcripts := providers.of(session).transcripts)
        ]
        results = await asyncio.to_thread(lambda: [_read_short_ends(*job) for job in jobs])
        sizes: dict[str, dict[str, _File]] = {}
        for (session, _, files, offsets), batches in zip(jobs, results, strict=True):
            key = session.id
            is_free = key in self._registry.sessions and not self._reading[key].locked()
            if batches is not None and is_free and offsets == usage.offsets(self._db, key):
                sizes[key] = dict(files)
                for name, batch in batches.items():
                    self._count(session, name, files[name].agent_id, batch)
                    sizes[key][name] = files[name]._replace(size=batch.end)
        await self._db.committed()
        self._files |= sizes
        return [key for key in session_ids if key not in sizes]

    async def _read_briefly(self, session_id: str, *, search: bool) -> None:
        """Wait only briefly, so that a long transcript cannot delay other sessions' budgets."""
        if session := self._registry.sessions.get(session_id):
            read = partial(self.refresh, session, search=search)
            await self._readers.run_briefly(session_id, read, _WAIT_PER_READ_S)

    async def refresh(self, *sessions: SessionRecord, search: bool = True) -> None:
        """Count what is new in the transcripts. Without ``search``, read only the known files."""
        for session in sessions:
            if session.conversations and (transcripts := providers.of(session).transcripts):
                async with self._reading[session.id]:
                    # A transcript was just deleted. Other sessions still count.
                    with suppress(OSError):
                        await self._read_new(session, transcripts, search=search)

    def add(
        self, session: SessionRecord, agent_id: str, lines: Iterable[prices.MessageUsage]
    ) -> None:
        """Count what was spent for a session outside its transcripts."""
        for line in lines:
            usage.count(self._db, session.id, agent_id, line)
        self._show(session)

    def of_session(self, session: SessionRecord) -> responses.SessionUsage:
        sums = usage.sums_of(self._db, session.id)
        return {
            **self._summary(sums),
            "bySubagent": self._by((s for s in sums if s.agent_id), lambda s: s.agent_id),
            "skippedLines": session.skipped_lines,
            "contextTokens": session.context_tokens,
            "contextPct": session.context_pct,
        }

    def of_all(self, days: int) -> responses.AllUsage:
        first_day = usage.day_of(now_ms() - (days - 1) * _DAY_MS)
        return self._broken_down(usage.sums_since(self._db, first_day))

    def of_day(self, day: date) -> responses.AllUsage:
        """Return the usage of one day in the server's time zone."""
        return self._broken_down(usage.sums_on(self._db, day.isoformat()))

    def _broken_down(self, sums: list[Sum]) -> responses.AllUsage:
        sessions = self._registry.sessions
        of_known_sessions = [one for one in sums if one.session_id in sessions]

        def repo(one: Sum) -> str:
            if one.session_id not in sessions:
                return one.session_id.removeprefix(REMOVED)
            workspace = sessions[one.session_id].workspace
            return workspace.repo_path if workspace else "external"

        return {
            **self._summary(sums),
            "byRepo": self._by(sums, repo),
            "bySession": self._by(of_known_sessions, lambda one: one.session_id),
            "byDay": self._by(sums, lambda one: one.day),
            "pricesDated": prices.PRICES_DATED,
        }

    def spent_today_usd(self) -> float:
        return self._totals(usage.sums_since(self._db, usage.day_of(now_ms())))["pricedCostUsd"]

    async def _read_new(
        self, session: SessionRecord, transcripts: Transcripts, *, search: bool
    ) -> None:
        config, offsets = transcripts.folder_of(session), usage.offsets(self._db, session.id)
        conversations = list(session.conversations)
        known = [(name, file.agent_id) for name, file in self._files.get(session.id, {}).items()]

        def measure() -> dict[str, _File]:
            found = (each for key in conversations for each in transcripts.files_of(config, key))
            sized = ((*each, config.size(each[0])) for each in (found if search else known))
            return {n: _File(f"{config.path}/{n}", agent, size) for n, agent, size in sized if size}

        def read(name: str, offset: int) -> tuple[Batch, list[UnsuccessfulCall]]:
            with config.open(name) as file:
                batch = transcripts.read_usage(file, offset)
                return batch, transcripts.unsuccessful_calls(file, offset, batch.end)

        files = await asyncio.to_thread(measure)
        for name, (_, agent_id, size) in files.items():
            offset = offsets.get(name, 0)
            while offset != size:
                batch, calls = await asyncio.to_thread(read, name, offset)
                if batch.end == offset:
                    break
                if calls:  # Before the offset is saved, so that a crash loses none.
                    await self._outcomes.record(session, agent_id, calls)
                offset = batch.end
                self._count(session, name, agent_id, batch)
                await self._db.committed()
        self._files[session.id] = files

    def _count(self, session: SessionRecord, name: str, agent_id: str, batch: Batch) -> None:
        taken_over_at = session.copied_until or -math.inf  # The cost until then is not its own.
        for line in (line for line in batch.counted if line.at > taken_over_at):
            usage.count(self._db, session.id, agent_id, line)
        usage.save_offset(self._db, session.id, name, batch.end)
        session.skipped_lines += batch.skipped_lines
        if batch.counted and name.endswith(f"/{session.state.claude_session_id}.jsonl"):
            session.context_tokens = batch.counted[-1].prompt_tokens
        self._show(session)

    def _show(self, session: SessionRecord) -> None:
        sums = usage.sums_of(self._db, session.id)
        totals = self._totals(sums)
        session.cost_usd = totals["costUsd"] if sums else None
        session.priced_cost_usd = totals["pricedCostUsd"]
        self._registry.save(session)
        cost, context = session.cost_usd, session.context_pct
        change: UsageChange = {"id": session.id, "costUsd": cost, "contextPct": context}
        self._events.publish(UsageChanged(change, session))

    def _summary(self, sums: list[Sum]) -> responses.UsageSummary:
        by_model = self._by(sums, lambda one: one.model)
        return {
            **self._totals(sums),
            "available": bool(sums),
            "byModel": by_model,
            "unpricedModels": [name for name, part in by_model.items() if part["costUsd"] is None],
        }

    def _by(
        self, sums: Iterable[Sum], key: Callable[[Sum], str]
    ) -> dict[str, responses.UsageTotals]:
        groups: defaultdict[str, list[Sum]] = defaultdict(list)
        for one in sums:
            groups[key(one)].append(one)
        return {name: self._totals(groups[name]) for name in sorted(groups)}

    def _totals(self, sums: list[Sum]) -> responses.UsageTotals:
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


def _is_active(session: SessionRecord, since: int) -> bool:
    may_run = session.state.phase in ("starting", "working", "finished")  # Cheaper than `status`.
    return session.updated_at > since or (may_run and session.state.status.kind == "running")


def _read_short_ends(
    session: SessionRecord,
    transcripts: Transcripts,
    files: dict[str, _File],
    offsets: dict[str, int],
) -> dict[str, Batch] | None:
    """Read what is new in each file, or return None unless all of it is short and plain."""
    config, batches = transcripts.folder_of(session), {}
    try:
        for name in (name for name, known in files.items() if _has_grown(known)):
            with config.open(name) as file:
                offset, size = offsets.get(name, 0), os.fstat(file.fileno()).st_size
                if not 0 < size - offset <= _SHORT_END_BYTES:
                    return None
                batch = batches[name] = transcripts.read_usage(file, offset)
                if batch.end < size or transcripts.unsuccessful_calls(file, offset, batch.end):
                    return None
    except OSError:
        return None
    return batches


def _grown(files_by_session: dict[str, list[_File]]) -> list[str]:
    return [key for key, files in files_by_session.items() if any(map(_has_grown, files))]


def _has_grown(file: _File) -> bool:
    try:
        return os.lstat(file.path).st_size != file.size
    except OSError:
        return False
