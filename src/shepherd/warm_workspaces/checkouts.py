"""Scratch checkouts that get a copy of what `setup` has made on the base, in place of a new run.

Only the base's own code runs before that copy is saved. Each checkout is new, with a new `.git` and
a new private home, so one session's work can leave nothing for another's run. Its path is always
the same, because virtual environments and build caches hold absolute paths.
"""

import asyncio
import hashlib
import logging
import os
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from shepherd.domain.errors import ShepherdError, ToolFailed
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import well_formed
from shepherd.git import diffs
from shepherd.home import Home
from shepherd.hosts.environments import Environments
from shepherd.sessions.work.scratch import PREFIX, Scratch
from shepherd.system.background import Background
from shepherd.system.clock import now_ms
from shepherd.system.periodic import Periodic
from shepherd.system.waiting import run_to_completion
from shepherd.warm_workspaces import demand, rules, setup_trace
from shepherd.warm_workspaces.folders import included_versions
from shepherd.warm_workspaces.saved_setup import SavedSetup, Summary
from shepherd.warm_workspaces.setup_trace import Trace
from shepherd.workspaces.manager import Workspaces
from shepherd.workspaces.repo_config import LandingRules
from shepherd.workspaces.repos import Base, Repos

log = logging.getLogger(__name__)

_SAVED_PREFIX = f"{PREFIX}setup-"
_MAX_AGE_MS = 7 * 86_400_000  # Packages and tools change even when no file of the repo does.
_CHECK_EVERY_S = 60


class Checkout(NamedTuple):
    place: SessionRecord
    is_set_up: bool  # Otherwise the caller runs `setup`.
    remark: str | None = None  # Tells the user that `setup` was reused, or why it cannot be.


@dataclass(eq=False)
class WarmCheckouts:
    _home: Home
    _background: Background
    _repos: Repos
    _workspaces: Workspaces
    _environments: Environments
    _scratch: Scratch

    def __post_init__(self) -> None:
        self._in_use: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._background.add_loop(Periodic("saved set-ups", self._remove_unwanted, _CHECK_EVERY_S))

    @asynccontextmanager
    async def checkout(
        self, session: SessionRecord, base: Base, commit: str, landing_rules: LandingRules
    ) -> AsyncIterator[Checkout]:
        """Yield a scratch checkout of the commit, which is already set up if that is sound.

        ``base`` must hold no unlanded work. Callers that share a saved set-up take turns.
        """
        remark = None
        if landing_rules.reuses_setup and landing_rules.setup:
            key = await self._key(session, base, landing_rules)
            async with self._in_use[key], AsyncExitStack() as stack:
                warm = None
                try:
                    if summary := await self._fitting(key, session, base, commit, landing_rules):
                        if summary.unusable_because:
                            remark = f"`setup` was not reused, because {summary.unusable_because}."
                        else:
                            warm = await stack.enter_async_context(
                                self._filled(key, session, commit, summary)
                            )
                except (ShepherdError, OSError, RecursionError) as error:
                    remark = well_formed(f"`setup` could not be reused. {error}")
                    log.warning("In %s, %s", base.repo, remark)
                    await run_to_completion(self._saved(key).remove())
                if warm:
                    yield warm
                    return
        async with self._scratch.checkout(session, commit) as cold:
            yield Checkout(cold, False, remark)

    async def forget(self, session: SessionRecord, base: Base, landing_rules: LandingRules) -> None:
        """Have `setup` run again for the next such checkout."""
        if landing_rules.reuses_setup:
            key = await self._key(session, base, landing_rules)
            async with self._in_use[key]:
                await run_to_completion(self._saved(key).remove())

    async def _key(self, session: SessionRecord, base: Base, landing_rules: LandingRules) -> str:
        """Name the kind of checkout. Another state folder's must differ, as they share the repo."""
        workspace = replace(session.own_workspace, base_branch=base.branch)
        like = replace(session, workspace=workspace, setup=landing_rules.setup)
        parts = (
            rules.fingerprint(like, self._environments.of(session)).encode(),
            bytes(self._home.work.path),
            await self._workspaces.scratch_patterns(session),
        )
        return hashlib.sha256(b"\0".join(parts)).hexdigest()[:32]

    def _saved(self, key: str) -> SavedSetup:
        return SavedSetup(self._home.work.sandboxes / f"{_SAVED_PREFIX}{key}")

    async def _fitting(
        self, key: str, session: SessionRecord, base: Base, commit: str, landing_rules: LandingRules
    ) -> Summary | None:
        """Return a saved set-up that holds for the commit, and make one if that would."""
        setup, included = landing_rules.setup or "", await included_versions(base.repo)

        async def holds(trace: Trace, made_on: str) -> bool:
            changes = await diffs.changes(base.repo, made_on, commit)
            letters = {os.fsdecode(change.path): change.letter for change in changes}
            return not (rules.setup_inputs(letters, setup) or trace.affected_by(letters))

        last = await asyncio.to_thread(self._saved(key).summary)
        if last and last.has_failed:
            if last.commit == base.commit:
                return last
        elif last and last.included == included and not _is_old(last):
            with suppress(ToolFailed):  # The base was rewritten, and git has dropped that commit.
                if await holds(last.trace, last.commit):
                    return last
        if not await holds(last.trace if last else Trace(), base.commit):
            return None
        await run_to_completion(self._saved(key).remove())
        new = Summary(
            repo_path=str(base.repo),
            base_branch=base.branch,
            commit=base.commit,
            sandbox_profile=session.sandbox_profile,
            setup=setup,
            included=included,
            made_at=now_ms(),
            trace=Trace(),
        )
        await self._make(key, session, new, landing_rules.timeout_s)
        return new if await holds(new.trace, new.commit) else None

    async def _make(self, key: str, session: SessionRecord, new: Summary, timeout_s: float) -> None:
        async with self._scratch.checkout(session, new.commit, key) as place:
            folder = Path(place.own_workspace.path)
            if await asyncio.to_thread(setup_trace.records_reads, folder):
                before = await asyncio.to_thread(setup_trace.begin, folder)
                ran = await self._scratch.run(place, ["/bin/sh", "-c", new.setup], timeout_s)
                if ran.code == 0:
                    new.trace = await asyncio.to_thread(setup_trace.finish, folder, before)
                    new.unusable_because = new.trace.why_not_reusable(sandboxed=place.sandboxed)
                else:
                    new.has_failed, new.unusable_because = True, f"it failed on {new.base_branch}"
            else:
                new.unusable_because = "the state folder's file system keeps no access times"
            await run_to_completion(asyncio.to_thread(self._saved(key).save, place, new))

    @asynccontextmanager
    async def _filled(
        self, key: str, session: SessionRecord, commit: str, summary: Summary
    ) -> AsyncIterator[Checkout]:
        async with self._scratch.checkout(session, commit, key) as place:
            await run_to_completion(self._saved(key).copy_into(place, summary))
            yield Checkout(place, True, f"It reused the `setup` of {summary.commit[:7]}.")

    async def _remove_unwanted(self) -> None:
        """Keep the newest few of each repo that still asks for them."""
        pattern = f"{_SAVED_PREFIX}*"
        folders = (f for work in self._home.work_folders for f in work.sandboxes.glob(pattern))
        newest_first = sorted(folders, key=_changed_at, reverse=True)
        kept = Counter[str]()
        for saved in map(SavedSetup, newest_first):
            if (lock := self._in_use[saved.folder.name.removeprefix(_SAVED_PREFIX)]).locked():
                continue
            async with lock:
                summary = await asyncio.to_thread(saved.summary)
                has_room = summary and kept[summary.repo_path] < rules.MAX_KINDS
                if summary and has_room and await self._is_wanted(summary):
                    kept[summary.repo_path] += 1
                else:
                    await saved.remove()

    async def _is_wanted(self, summary: Summary) -> bool:
        kind = summary.repo_path, summary.base_branch, summary.sandbox_profile, summary.setup
        return not _is_old(summary) and bool(await demand.current(self._repos, *kind))


def _changed_at(folder: Path) -> float:
    with suppress(FileNotFoundError):  # A landing is replacing it.
        return folder.stat().st_mtime
    return 0


def _is_old(summary: Summary) -> bool:
    return now_ms() - summary.made_at > _MAX_AGE_MS
