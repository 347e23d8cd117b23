"""Tells the user what a landing would commit and run, and what they should know beforehand."""

from collections.abc import Sequence
from pathlib import Path

from shepherd.domain import shipping_responses
from shepherd.domain.landings import Landing
from shepherd.domain.session import SessionRecord, Snapshot, Workspace
from shepherd.domain.text import counted, listing
from shepherd.domain.verifications import summary_with_files
from shepherd.git import branches, git, hooks
from shepherd.merge_queue import landing_commits
from shepherd.merge_queue.landing_commits import Draft, Merge
from shepherd.merge_queue.schemas import NewLanding
from shepherd.workspaces.repo_config import CONFIG_FILE, LandingRules

NESTED_REPOS = (
    "The workspace holds a nested git repo or a submodule, whose files are left out. To land a "
    "nested repo's files, have the agent delete its `.git`."
)


async def hooks_for(repo: Path, rules: LandingRules, method: str) -> hooks.Installed:
    """Return the user's git hooks that apply to such a landing, unless it skips them."""
    installed = await hooks.installed(repo)
    applies = {"pre-push": bool(rules.push_to), "pre-merge-commit": method == "merge"}
    return installed._replace(names=tuple(n for n in installed.names if applies.get(n, True)))


async def hooks_to_run(repo: Path, rules: LandingRules, landing: Landing) -> hooks.Installed:
    installed = await hooks_for(repo, rules, landing.method)
    return installed if landing.verify and rules.runs_hooks else installed._replace(names=())


async def preview(
    session: SessionRecord, snapshot: Snapshot, merge: Merge, rules: LandingRules, new: NewLanding
) -> shipping_responses.LandingPreview:
    repo, branch = Path(merge.workspace.repo_path), merge.workspace.base_branch
    method = new.method or rules.method
    draft = await landing_commits.draft(session, merge, method, new.message)
    names = list((await hooks_for(repo, rules, method)).names)
    runs_hooks = new.verify and rules.runs_hooks
    warnings = [
        session.branch_note_for(snapshot),
        snapshot.blocker,
        await landing_commits.why_unsigned(session, draft),
        await _about_the_merge(merge, draft),
        await _about_the_remote(repo, branch, merge.tip, rules),
        await _about_the_config_file(repo, branch, merge.tip),
    ]
    if not rules.test:
        warnings.append(
            "The repo has no `test` command, so the work lands untested. Set one with "
            "`shepherd repo-config test=COMMAND`."
        )
    if names and not runs_hooks:
        warnings.append(f"These git hooks are skipped: {', '.join(names)}.")
    if method == "merge" and not draft.merged:
        warnings.append(
            f"It lands as one commit, because {branch} lacks the commit that the work started from."
        )
    if not snapshot.complete:
        warnings.append(NESTED_REPOS)
    return {
        "head": snapshot.commit,
        "baseBranch": branch,
        "method": "merge" if draft.merged else "squash",
        "message": draft.message,
        "test": rules.test or None,
        "hooks": names if runs_hooks else [],
        "pushTo": rules.push_to,
        "warnings": list(filter(None, warnings)),
    }


def about_evidence(session: SessionRecord, others: Sequence[SessionRecord]) -> list[str]:
    """Warn of what verdicts, trial merges and comparisons have found."""
    shown, warnings = session.response(), []
    verification, summary = shown["verification"], shown["changeSummary"]
    is_about_it = verification and verification["outdatedBy"] != "work"
    if verification and is_about_it and verification["verdict"] in ("failing", "changes-tests"):
        warnings.append(summary_with_files(verification))
    if summary and CONFIG_FILE in summary["changedTestFiles"]:
        warnings.append(f"It changes {CONFIG_FILE}, which decides how all later work is tested.")
    if names := [other.name for other in others if other.id in session.fails_with]:
        warnings.append(f"Together with {listing(names)}, it fails the tests.")
    if (own := session.attempt) and not own.is_kept:
        rivals = (o for o in others if o is not session and o.attempt)
        if names := [o.name for o in rivals if o.attempt and o.attempt.group == own.group]:
            rank = f" It ranks at place {own.rank}." if own.rank else ""
            warnings.append(f"It is an attempt at the same task as {listing(names)}.{rank}")
    return warnings


async def _about_the_merge(merge: Merge, draft: Draft) -> str | None:
    branch = merge.workspace.base_branch
    if not merge.result.clean:
        return merge.describe_conflict()
    obstacle = await branches.obstacle(
        draft.repo, branch, draft.tip, draft.tree, merge.workspace.changes
    )
    if obstacle:
        return obstacle.why
    return await about_copied_changes(merge.workspace, draft.tip, draft.tree)


async def about_copied_changes(workspace: Workspace, old: str, new: str) -> str | None:
    repo, copied = Path(workspace.repo_path), workspace.changes
    files = await branches.superseded_files(repo, workspace.base_branch, old, new, copied)
    if not (files and copied):
        return None
    return (
        f"The work takes the place of your uncommitted changes to {listing(files)}, which it "
        f"started from. The commit {copied[:12]} keeps your version."
    )


async def _about_the_remote(repo: Path, branch: str, tip: str, rules: LandingRules) -> str | None:
    """Compare the branch with its remote as last fetched. This does not use the network."""
    upstream = f"refs/remotes/{rules.push_to}/{branch}" if rules.push_to else f"{branch}@{{u}}"
    counts = await git.ask(repo, "rev-list", "--count", "--left-right", f"{tip}...{upstream}", "--")
    ahead, behind = map(int, (counts or "0 0").split())
    if behind:
        commits = counted(behind, "commit")
        return f"Your {branch} is {commits} behind its remote. You may want to pull first."
    if ahead and rules.push_to:
        commits = counted(ahead, "commit")
        return f"The push to {rules.push_to} also publishes {commits} of your {branch}."
    return None


async def _about_the_config_file(repo: Path, branch: str, tip: str) -> str | None:
    if not (repo / CONFIG_FILE).is_file():
        return None
    committed = await git.ask(repo, "rev-parse", "-q", "--verify", f"{tip}:{CONFIG_FILE}")
    if await git.ask(repo, "hash-object", "--", CONFIG_FILE) == committed:
        return None
    return (
        f"The {CONFIG_FILE} in your checkout is not the one that is committed on {branch}, and "
        "only that one applies."
    )
