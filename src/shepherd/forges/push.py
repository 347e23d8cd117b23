"""Pushes a snapshot and opens its pull request. Every step is safe to repeat after a crash."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from shepherd.domain import pulls as rules
from shepherd.domain.errors import WrongState
from shepherd.domain.forges import ForgeRefused, ForgeRepo, Pull
from shepherd.domain.names import first_free
from shepherd.domain.pulls import PullRecord, PushRequest
from shepherd.domain.session import SessionRecord
from shepherd.domain.text import listing, one_line
from shepherd.forges.clients.remote import BranchMoved, Remote
from shepherd.forges.registry import Forges
from shepherd.git import git, merging, publishing
from shepherd.sessions.work.snapshots import repo_of
from shepherd.store import forges as stored
from shepherd.store.database import Database
from shepherd.system.clock import now_ms
from shepherd.verification.reports import Reports
from shepherd.workspaces.repos import Repos

# A forge runs the workflows in these folders on push, with access to the repo's secrets.
_CI_FOLDERS = (".github/workflows", ".github/actions", ".gitea", ".forgejo")
_TITLE_CHARS = 100
_BODY_CHARS = 60_000
_KEPT_PUSHES = 5


class _Tips(NamedTuple):
    base: str
    branch: str | None


@dataclass(eq=False)
class Pushes:
    _db: Database
    _forges: Forges
    _repos: Repos
    _reports: Reports

    async def push(
        self, session: SessionRecord, record: PullRecord, push_request: PushRequest
    ) -> None:
        repo = repo_of(session)
        if record.place is None or not (record.pushes or record.pushing):
            record.place = await self._forges.place(repo)
        if record.number is None:  # Push nothing if the API would then refuse the token.
            await self._forges.at(record.place).default_branch()
        async with self._forges.remote(repo, record.place) as remote:
            try:
                await self._push(session, record, push_request, remote)
            except BranchMoved:
                await self._push(session, record, push_request, remote)

    async def open(
        self, session: SessionRecord, record: PullRecord, push_request: PushRequest
    ) -> Pull:
        assert record.branch is not None
        title, body = await self._title_and_body(session, record, push_request)
        body = await self._with_evidence(session, record, push_request, body)
        record.opening = True
        await self.save(session, record)
        place = place_of(record)
        forge, base = self._forges.at(place), base_on(session, place.remote)
        try:
            return await forge.open(record.branch, base, title, body, draft=push_request.draft)
        except ForgeRefused as refusal:
            # The agent may have opened one itself.
            if refusal.code in (409, 422) and (found := await self.find(record)):
                return found
            record.opening = False
            raise

    async def adopt(self, session: SessionRecord, record: PullRecord) -> Pull | None:
        """Make the pull request that the session started from its own, unless that is a fork's.

        Its head then counts as the last push, so later pushes keep whatever others do to it.
        """
        existing = session.existing_work
        is_first = not (record.pushes or record.pushing or record.earlier_number)
        if not (is_first and existing and (source := existing.pull) and source.branch):
            return None
        pull, commit = await self._forges.at(source.place).pull(source.number), existing.commit
        if pull.state == "open" and pull.branch != source.branch:
            return None
        tree = await git.tree_of(repo_of(session), commit) or ""
        record.place, record.branch = source.place, source.branch
        record.pushes = [rules.Push(commit=commit, onto=None, snapshot=commit, tree=tree)]
        return pull

    async def find(self, record: PullRecord) -> Pull | None:
        """Find a pull request that was opened but never recorded. It may be merged by now."""
        assert record.branch is not None
        commits = {push.commit for push in record.pushes}
        for pull in await self._forges.at(place_of(record)).pulls_from(record.branch):
            is_ours = pull.head in commits and pull.number > record.earlier_number
            if pull.state == "open" or is_ours:
                return pull
        return None

    async def reword(
        self, session: SessionRecord, record: PullRecord, push_request: PushRequest
    ) -> None:
        assert record.number is not None
        words = {"title": push_request.title} if push_request.title else {}
        if push_request.body:
            body = self._link_issue(session, push_request.body)
            words["body"] = await self._with_evidence(session, record, push_request, body)
        if words:
            await self._forges.at(place_of(record)).reword(record.number, words)

    async def merged_push(self, session: SessionRecord, record: PullRecord) -> rules.Push | None:
        """Return the last push that the merge included. A later push may have missed the merge."""
        repo, ref = repo_of(session), f"{_refs(session)}/merged"
        async with self._forges.remote(repo, place_of(record)) as remote:
            merged = await remote.fetch_ref(f"refs/pull/{record.number}/head", ref)
            with suppress(WrongState):  # Tasks for later issues start from the updated base.
                await remote.fetch(base_on(session, remote.name))
        for push in reversed(record.pushes):
            if await git.is_ancestor(repo, push.commit, merged):
                return push
        return None

    async def _push(
        self, session: SessionRecord, record: PullRecord, push_request: PushRequest, remote: Remote
    ) -> None:
        repo, snapshot = remote.repo, push_request.snapshot
        await publishing.check_snapshot(repo, snapshot.commit)
        tips = await self._catch_up(session, record, push_request, remote)
        assert record.branch is not None
        commit = await self._next_commit(session, record, push_request, tips)
        fork = await git.ask(repo, "merge-base", commit, tips.base)
        if fork is None:
            raise WrongState(
                f"The work shares no history with its base on `{remote.name}`. Check the remote."
            )
        tree = await git.tree_of(repo, commit)
        if record.number is None and tree == await git.tree_of(repo, fork):
            raise rules.NothingToPush(f"{session.name} has no changes for a pull request.")
        [merged] = await merging.merge_all(repo, [(tips.base, commit)])
        await publishing.check_filters(
            repo,
            session,
            snapshot=snapshot.commit,
            commit=commit,
            published=[tip for tip in tips if tip],
            result=merged.tree,
        )
        if not push_request.approved and (risks := await _risks(session, commit, fork, tips)):
            raise rules.NeedsApproval(" ".join(risks))
        push = rules.Push(
            commit=commit, onto=tips.branch, snapshot=snapshot.commit, tree=snapshot.tree
        )
        if commit != tips.branch:
            record.pushing = push
            await self.save(session, record)
            await remote.push(commit, record.branch)
        await self._record_push(session, record, push)

    async def _catch_up(
        self, session: SessionRecord, record: PullRecord, push_request: PushRequest, remote: Remote
    ) -> _Tips:
        """Fetch, check whether the last push arrived, and choose a branch for the first push."""
        repo, workspace = remote.repo, session.own_workspace
        base, branches = base_on(session, remote.name), await remote.branches()
        if base not in branches:
            raise WrongState(
                f"`{remote.name}` has no branch `{base}` to merge into. Push that branch first."
            )
        base_tip = await remote.fetch(base)
        tip = await remote.fetch(record.branch) if record.branch in branches else None
        if tip and record.pushing and await git.is_ancestor(repo, record.pushing.commit, tip):
            await self._record_push(session, record, record.pushing)
        if record.pushes:
            if tip and not await git.is_ancestor(repo, record.pushes[-1].commit, tip):
                record.rewritten = True
            return _Tips(base_tip, tip)
        if workspace.branch in branches and not record.earlier_number:
            tip = await remote.fetch(workspace.branch)
            shared = await git.ask(repo, "merge-base", tip, push_request.snapshot.head) or base_tip
            starts = (base_tip, workspace.base_commit)
            if not any([await git.is_ancestor(repo, shared, start) for start in starts]):
                record.branch = workspace.branch  # It has the agent's commits, so it is ours.
                return _Tips(base_tip, tip)
        others = stored.pulls(self._db)
        others.pop(session.id, None)
        branches |= {r.branch for r in others.values() if r.branch and r.place == record.place}
        record.branch = first_free(workspace.branch, branches.__contains__)
        return _Tips(base_tip, None)

    async def _next_commit(
        self, session: SessionRecord, record: PullRecord, push_request: PushRequest, tips: _Tips
    ) -> str:
        """Return the commit to push: the branch plus the agent's changes since the last push."""
        assert record.branch is not None
        repo, head = repo_of(session), push_request.snapshot.head
        message = (await self._title_and_body(session, record, push_request))[0]
        if record.pushes:
            message = "Answer the feedback" if record.answering else f"Go on with: {message}"
        work = head
        if push_request.snapshot.tree != await git.tree_of(repo, head):
            work = await merging.commit_as_user(repo, push_request.snapshot.tree, [head], message)
        since = record.pushes[-1].snapshot if record.pushes and tips.branch else record.merged_work
        onto = tips.branch or (since and tips.base)
        if not onto:
            return work
        was_cut_back = since and record.rewritten and await git.is_ancestor(repo, onto, since)
        if not was_cut_back and await git.is_ancestor(repo, onto, work):
            return work
        since = since or await git.ask(repo, "merge-base", work, onto) or tips.base
        start = merging.ForkPoint(since, is_merge_base=False)
        tree, clean, files = await merging.onto(repo, onto, work, start)
        if not clean:
            name = record.branch if tips.branch else session.own_workspace.base_branch
            raise rules.BranchConflict(rules.Conflict(onto, files[:100]), name)
        fork = await git.ask(repo, "merge-base", head, tips.base) or onto
        brings_base = not await git.is_ancestor(repo, fork, onto)
        if not brings_base and tree == await git.tree_of(repo, onto):
            return onto
        carried = fork if record.rewritten else head
        more = [] if await git.is_ancestor(repo, carried, onto) else [carried]
        return await merging.commit_as_user(repo, tree, [onto, *more], message)

    async def _record_push(
        self, session: SessionRecord, record: PullRecord, push: rules.Push
    ) -> None:
        await git.git(repo_of(session), "update-ref", f"{_refs(session)}/pushed", push.snapshot)
        if not record.pushes or record.pushes[-1].commit != push.commit:
            record.pushed_at = now_ms()
        record.pushes = [*record.pushes, push][-_KEPT_PUSHES:]
        record.pushing = record.conflict = None
        await self.save(session, record)

    async def _title_and_body(
        self, session: SessionRecord, record: PullRecord, push_request: PushRequest
    ) -> tuple[str, str]:
        """Return a title and a body. Of the prompt, only the first line is ever published."""
        workspace, issue = session.own_workspace, stored.issue_of_task(self._db, session.task_id)
        remote = place_of(record).remote
        base = f"refs/remotes/{remote}/{base_on(session, remote)}"
        existing, start = session.existing_work, workspace.base_commit
        if existing and record.number is None:  # A new pull request has the existing commits too.
            start = existing.forked_at
        known = filter(None, (base, start, record.merged_work))
        messages = await _messages(repo_of(session), push_request.snapshot.head, *known)
        subject, _, body = messages[0].partition("\n") if len(messages) == 1 else ("", "", "")
        if len(messages) > 1:
            body = "\n".join(f"- {one_line(text.splitlines()[0])}" for text in messages)
        if existing and existing.pull and record.number is None:
            subject, body = existing.pull.title, f"Continues #{existing.pull.number}.\n\n{body}"
        title = (issue and issue.title) or subject or session.prompt.strip().partition("\n")[0]
        title = push_request.title or one_line(title, _TITLE_CHARS) or session.name
        return title, self._link_issue(session, push_request.body or body.strip()[:_BODY_CHARS])

    async def _with_evidence(
        self, session: SessionRecord, record: PullRecord, push_request: PushRequest, body: str
    ) -> str:
        is_default = self._repos.own_config(repo_of(session)).pr_evidence
        if not (is_default if push_request.evidence is None else push_request.evidence):
            return body
        commit = record.pushes[-1].commit
        evidence = await self._reports.evidence(session, push_request.snapshot, commit)
        # It comes first, because the agent's text could hide it in a comment and show its own.
        return f"{evidence}\n\n---\n\n{body}" if body else evidence

    def _link_issue(self, session: SessionRecord, body: str) -> str:
        issue = stored.issue_of_task(self._db, session.task_id)
        # This line comes first, because an unclosed code block in the body would swallow it.
        return f"Closes #{issue.number}\n\n{body}".strip() if issue else body

    async def save(self, session: SessionRecord, record: PullRecord) -> None:
        if record != stored.pull(self._db, session.id):
            stored.save_pull(self._db, session.id, record)
        await self._db.committed()


async def _risks(session: SessionRecord, commit: str, fork: str, tips: _Tips) -> list[str]:
    workspace, risks = session.own_workspace, []
    repo = Path(workspace.repo_path)
    local = await git.commit_of(repo, f"refs/heads/{workspace.base_branch}")
    shared = local and await git.ask(repo, "merge-base", commit, local)
    if shared and not any([await git.is_ancestor(repo, shared, tip) for tip in tips if tip]):
        risks.append(f"It would publish commits of your `{workspace.base_branch}` that are local.")
    if session.sandboxed:
        files = await _ci_changes(repo, tips.branch or fork, commit)
        files &= await _ci_changes(repo, tips.base, commit)
        if files:
            named = listing(sorted(map(ascii, files)))
            risks.append(f"It changes {named}, which the forge would run with the repo's secrets.")
    return risks


async def _ci_changes(repo: Path, old: str, new: str) -> set[str]:
    how = ("-r", "-z", "--name-only")
    changed = await git.git(repo, "diff-tree", *how, old, new, "--", *_CI_FOLDERS)
    return set(git.split_paths(changed))


async def _messages(repo: Path, commit: str, *not_in: str) -> list[str]:
    """List the messages of the latest hundred commits, oldest first."""
    how = ("--no-merges", "--no-show-signature", "--reverse", "-100", "-z", "--format=%B")
    done = await git.attempt(repo, "log", *how, commit, "--not", *not_in)
    return [text.strip() for text in git.shown(done.stdout).split("\0") if text.strip()]


def place_of(record: PullRecord) -> ForgeRepo:
    """Return the repo on the forge, which is known from the first attempt to push."""
    assert record.place is not None
    return record.place


def base_on(session: SessionRecord, remote: str) -> str:
    """Return the base's name on the forge: a session may start from `origin/main`."""
    return session.own_workspace.base_branch.removeprefix(f"{remote}/")


def _refs(session: SessionRecord) -> str:
    return f"refs/shepherd/pulls/{session.id}"
