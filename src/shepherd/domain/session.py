"""Shepherd's record of one task.

It is stored as JSON, without its defaults: give a new field a default, and never change one.
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from shepherd.domain import responses
from shepherd.domain.agent_definitions import AgentDefinition
from shepherd.domain.agent_tools import tools_for
from shepherd.domain.attempts import Attempt
from shepherd.domain.build_queue import BuildQueue
from shepherd.domain.errors import RepoGone, WrongState
from shepherd.domain.existing_work import ExistingWork, SourceConversation
from shepherd.domain.placements import Needs, Placement
from shepherd.domain.repo_asks import RepoAsks
from shepherd.domain.reviews import Review
from shepherd.domain.rewinds import ConversationSource, ForkedFrom, Rewind
from shepherd.domain.send_backs import SendBack, Sender
from shepherd.domain.shipping_responses import PullRequest
from shepherd.domain.state import AgentState
from shepherd.domain.turns import Position
from shepherd.domain.verifications import MeasuredChange, Verification
from shepherd.domain.workspace_responses import Service

MINUTE_MS = 60_000
ACTIVITY_MINUTES = 30
DETACHED = "HEAD"  # Stands for a detached HEAD. git allows no branch of that name.

DEFAULT_PROVIDER = "claude"

Operation = Literal["rebase", "merge", "cherry-pick", "revert", "am", "bisect"]

_MODE_OF_PROFILE: dict[str, responses.PermissionMode] = {
    "standard": "default",
    "autonomous": "bypassPermissions",
}


class Landed(Struct, frozen=True):
    work: str
    commit: str  # The commit on the base branch that contains the work.
    branch: str | None = None  # Where the work came from, if not from the session's own branch.


class Workspace(Struct, kw_only=True):
    repo_path: str
    base_branch: str
    base_commit: str
    branch: str
    path: str
    subfolder: str = ""  # Where the agent runs, relative to `path`.
    included: list[str] = []  # Ignored files that were copied in. They never enter a snapshot.
    borrowed_objects: list[str] = []  # The object stores that a clone reads.
    # The real path of each borrowed store that is not where the clone expects it.
    moved_objects: dict[str, str] = {}
    repo_is_gone: bool = False
    branch_at: str | None = None  # Where Shepherd last put a clone's branch in the main repo.
    # The fork point from the base, if the session started from other work.
    forked_at: str | None = None
    changes: str | None = None  # A snapshot of the uncommitted changes that it started with.
    landed: Landed | None = None

    def seen_from(self, other_branch: str | None) -> "Workspace":
        """Return the workspace without `landed` if that work came from a different branch.

        The files of such a landing would otherwise count as deleted on this branch.
        """
        applies = self.landed and self.landed.branch == other_branch and other_branch != DETACHED
        return self if applies else replace(self, landed=None)


class Snapshot(Struct, frozen=True, kw_only=True):
    commit: str  # The files as they stood.
    head: str
    head_branch: str | None  # None for a detached HEAD.
    index_tree: str
    tree: str = ""
    complete: bool = True  # False if the workspace holds other repos, which git cannot store.
    in_progress: Operation | None = None  # What git was in the middle of.
    blocker: str | None = None  # Why it may not land, such as files that were too large for it.
    stale: bool = False  # A later snapshot failed, so the workspace may hold newer work.
    # Only for clones: `original` is `commit` before the repo's filters ran, and `refs` is the
    # commit that stores the clone's branches, tags and stashes.
    original: str | None = None
    refs: str | None = None
    all_refs: bool = True


class SessionRecord(Struct, kw_only=True, omit_defaults=True):
    """It is stored as JSON, so a new field needs a default and no field is ever renamed."""

    id: str
    name: str
    state: AgentState
    created_at: int
    updated_at: int
    number: int = 0  # Counts the sessions of this state folder, from 1.
    prompt: str = ""
    workspace: Workspace | None = None  # None for an external session.
    existing_work: ExistingWork | None = None
    copied_bytes: int = 0  # The size of its copy of an earlier conversation, when that was made.
    # Its next agent starts with a copy of this conversation, which gets the id `copy_id`.
    conversation_source: ConversationSource | None = None
    copy_id: str | None = None
    originals: dict[str, Position] = {}  # What each conversation that a rewind made is a copy of.
    external_folder: str | None = None  # Where an external session runs, if it has said so.
    agent_provider: str = DEFAULT_PROVIDER
    # Only for a terminal agent. It is a copy, so that no edit of `config.toml` affects the session.
    definition: AgentDefinition | None = None
    agent_args: list[str] = []  # More flags for the agent's CLI.
    agent_files_allowed: bool = False  # The user has agreed to the repo's files for that CLI.
    environment: str | None = None  # The key of its shell's variables. None for the server's.
    model: str | None = None
    effort: responses.Effort | None = None
    permission_mode: responses.PermissionMode | None = None
    first_mode: str = ""  # These two are as its CLI has reported them.
    last_mode: str = ""
    sandbox_profile: responses.SandboxProfile = "trusted"
    allowed_hosts: list[str] = []  # Besides those of the settings.
    host: str = "local"
    needs: Needs = Needs()
    preparing: bool = False  # Its workspace is being made, and no client knows of it yet.
    asks: RepoAsks | None = None  # Repo settings that await the user's consent.
    setup: str | None = None  # An approved setup command that has not run yet.
    done_setup: str | None = None
    port: int | None = None  # The first of the ports that are reserved for it.
    token_hash: str | None = None
    link_key_hash: str | None = None  # Only the sidecar has the key, so no agent can pose as it.
    run: int = 0  # Counts launches. Each has its own token and its own spool.
    on_host: bool = False  # This run may still have a process, a pane or a spool.
    spooled: int = 0  # The last record of this run's spool that has been stored.
    event_count: int = 0
    events_by_minute: dict[int, int] = {}
    claude_config_dir: str | None = None
    hooks_off_because: str | None = None
    note: str | None = None  # Something about this run that the user would not expect.
    snapshot: Snapshot | None = None
    archived_at: int | None = None
    rewind: Rewind | None = None  # The one that is under way.
    forked_from: ForkedFrom | None = None
    build_queue_enabled: bool = False
    keep_going: bool = False
    tended_stop: int = 0  # The time of the agent's last stop that has been handled.
    task_id: str | None = None
    can_delegate: bool = False
    lead_id: str | None = None  # The session that added its task.
    auto_land: bool = False
    auto_pr: bool = False
    auto_review: bool = False
    review_plans: bool = False
    send_backs: dict[Sender, SendBack] = {}  # Send-backs that the agent has yet to answer.
    user_prompt_at: int = 0  # When the agent last accepted a prompt from the user.
    conversations: list[str] = []  # The ids of its conversations, for counting usage.
    budget_usd: float | None = None
    context_tokens: int | None = None
    context_size: int | None = None

    # Written only by `cluster`:
    node: str | None = None
    placements: list[Placement] = []
    node_paths: list[str] = []  # Where its workspace has been, which its conversation may name.
    host_note: str | None = None  # Why it has no node yet, or that its node is out of reach.
    warm_note: str | None = None  # Whether this run started in a warm workspace, or why not.
    # Snapshots from nodes that reconnected after the session had moved elsewhere.
    left_behind: list[str] = []

    # Written only by `plans`:
    queue: BuildQueue = BuildQueue()
    nudges: int = 0  # Reminders to continue since the agent last made progress.
    most_steps_done: int = 0

    # Written only by `usage`:
    limit_retries: int = 0
    raised_budget_usd: float | None = None
    stopping_for_budget: bool = False  # The user is asked once the agent has stopped.
    cost_usd: float | None = None
    priced_cost_usd: float = 0
    skipped_lines: int = 0

    # Written only by `review`:
    review: Review | None = None
    review_rounds: int = 0
    plan_rounds: int = 0
    seen: str | None = None  # The snapshot that the user last viewed.
    changed_files: int | None = None  # Against the tip of its base.
    collides_in: list[str] = []

    # Written only by `verification`:
    verification: Verification | None = None
    change: MeasuredChange | None = None
    fails_with: list[str] = []  # The sessions with which its work fails a trial merge.

    # Written only by `attempts`:
    attempt: Attempt | None = None

    # Written only by `workspace_commands`, and emptied by an archive:
    listening: list[int] = []
    services: list[Service] = []  # Those that have been started.
    service_ports: dict[str, int] = {}
    # The services that wait for consent, and the commands that the user was shown.
    awaited_services: tuple[list[str], RepoAsks] | None = None

    # Written only by `merge_queue`:
    shipped_stop: int = 0  # The time of the last finish that review and landing have dealt with.
    not_shipped_because: str | None = None

    # Written only by `checkpoints`:
    checkpoint_id: str | None = None  # The one that it goes on from.
    checkpoint_count: int = 0
    is_in_turn: bool = False  # It has had a prompt or used a tool since then.
    turn_began_with: str | None = None  # A snapshot, if a rewind has left the files as they were.
    was_rewound: bool = False  # Its conversation has gone back, so its first prompt is spent.
    handover: str = ""  # It follows a fork's first prompt, and is dropped after that turn.

    # Set when a schedule's task starts, and then written only by `schedules`:
    schedule_id: str | None = None
    quiet: bool = False  # Its finish is not announced, since it may archive itself.

    # Written only by `leads`:
    open_tasks: int = 0  # Those that it has added, and that are waiting or running.

    # Written only by `forges`:
    pull_request: PullRequest | None = None

    @property
    def context_pct(self) -> float | None:
        tokens, size = self.context_tokens, self.context_size
        return round(100 * tokens / size, 1) if tokens is not None and size else None

    @property
    def own_workspace(self) -> Workspace:
        """Like `workspace`, but raises WrongState for an external session."""
        if self.workspace is None:
            raise WrongState(
                f"{self.name} is external, so Shepherd has no copy of its work. Use git there."
            )
        return self.workspace

    @property
    def repo_path(self) -> str | None:
        return self.workspace.repo_path if self.workspace else self.external_folder

    @property
    def worktree_path(self) -> str | None:
        """The top of its workspace, on the machine where its agent runs."""
        place = self.placement if self.is_remote else self.workspace
        return place.path if place else None

    @property
    def earlier_conversation(self) -> SourceConversation | None:
        return self.existing_work.conversation if self.existing_work else None

    @property
    def conversation_to_resume(self) -> str | None:
        """The copy of an earlier conversation has the session's own id."""
        copy_id = self.copy_id or (self.id if self.copied_bytes else None)
        return self.state.claude_session_id or copy_id

    @property
    def copied_until(self) -> int | None:
        """The time of the end of the conversation that it began with a copy of, if it did."""
        if self.earlier_conversation:
            return self.earlier_conversation.updated_at
        return self.forked_from.copied_until if self.forked_from else None

    @property
    def first_prompt(self) -> str:
        """What its agent is given at a start, unless it has taken a prompt before."""
        return "" if self.was_rewound else self.prompt + self.handover

    @property
    def takes_automatic_messages(self) -> bool:
        """In a terminal agent, text and Enter could approve a dialog that no pattern shows."""
        return self.definition is None

    @property
    def mcp_tools(self) -> list[responses.Json]:
        """An external session can use a build queue without having asked for one."""
        has_queue = self.build_queue_enabled or not self.can_delegate
        return tools_for(build_queue=has_queue, lead=self.can_delegate)

    @property
    def sandboxed(self) -> bool:
        return self.sandbox_profile != "trusted"

    @property
    def mode_in_effect(self) -> responses.PermissionMode | None:
        """With None, the user's own configuration of the CLI decides."""
        return self.permission_mode or _MODE_OF_PROFILE.get(self.sandbox_profile)

    @property
    def has_looser_mode(self) -> bool:
        """It has been switched to a permission mode that asks less than the one it began with."""
        modes = {self.last_mode, self.state.mode_on_waking}
        return not modes <= {"", None, self.first_mode, *responses.PROMPTING_MODES}

    @property
    def is_remote(self) -> bool:
        """Its agent runs on a node of the cluster."""
        return self.host != "local"

    @property
    def has_clone(self) -> bool:
        """Its workspace is a clone with a `.git` of its own, and not a linked worktree."""
        return self.sandboxed or self.is_remote

    @property
    def placement(self) -> Placement | None:
        """The cluster placement of the latest run."""
        return next((each for each in self.placements if each.run == self.run), None)

    def begin_run(self) -> None:
        self.run, self.spooled, self.on_host = self.run + 1, 0, True
        self.note = self.node = self.warm_note = None

    def count_event(self, at: int) -> int:
        """Count one more event, and return its number."""
        counts, minute = self.events_by_minute, at // MINUTE_MS
        counts[minute] = counts.get(minute, 0) + 1
        if len(counts) > ACTIVITY_MINUTES:
            del counts[min(counts)]
        self.event_count += 1
        return self.event_count

    @property
    def status_note(self) -> str | None:
        state = self.state
        if self.workspace and self.workspace.repo_is_gone:
            return str(RepoGone(self.workspace.repo_path))
        if self.stopping_for_budget and not (state.ended or self.host_note):
            return "A budget is spent. Shepherd interrupts this agent until it has stopped."
        if state.ended or state.hook_at or self.host_note:
            return self.host_note or self.note
        why = self.hooks_off_because
        if why is None and state.prompted and state.phase not in ("starting", "ready"):
            why = "no hook has arrived from this agent (`shepherd doctor` may say why)"
        polled = why and f"Status comes from polling: {why}."
        if self.definition and self.note and polled:
            return f"{self.note} {polled}"
        return polled or self.note

    @property
    def has_terminal(self) -> bool:
        state = self.state
        awaits_node = self.is_remote and state.phase == "starting" and not state.claude_session_id
        is_there = self.on_host or state.asleep  # Opening its terminal wakes it.
        return bool(self.workspace) and is_there and not (state.ended or awaits_node)

    @property
    def head_branch(self) -> str | None:
        """The branch that its workspace was last seen on, or None for a detached HEAD."""
        if self.snapshot:
            return self.snapshot.head_branch
        return self.workspace.branch if self.workspace else None

    @property
    def other_branch(self) -> str | None:
        """The branch that its workspace was last seen on, if that is not its own."""
        is_own = self.workspace is None or self.head_branch == self.workspace.branch
        return None if is_own else self.head_branch or DETACHED

    @property
    def branch_note(self) -> str | None:
        return self.branch_note_for(self.snapshot) if self.snapshot else None

    def branch_note_for(self, snapshot: Snapshot) -> str | None:
        """Say where a snapshot was taken, unless that was on the session's own branch."""
        if snapshot.in_progress:
            return f"The workspace is in the middle of a {snapshot.in_progress}."
        if self.workspace is None or snapshot.head_branch == self.workspace.branch:
            return None
        where = f"the branch {snapshot.head_branch}" if snapshot.head_branch else "a detached HEAD"
        return f"The workspace is on {where}, not on its own branch {self.workspace.branch}."

    def response(self, queued_messages: int = 0) -> responses.Session:
        state, workspace = self.state, self.workspace
        status, reason = state.status
        tree = self.snapshot.tree if self.snapshot else None
        change = self.change if self.changed_files else None
        return {
            "id": self.id,
            "desig": f"TASK-{self.number:02}",
            "name": self.name,
            "prompt": self.prompt,
            "external": workspace is None,
            "repoPath": self.repo_path,
            "repoIsGone": bool(workspace and workspace.repo_is_gone),
            "baseBranch": workspace.base_branch if workspace else None,
            "branch": workspace.branch if workspace else None,
            "startedFrom": self.existing_work.response() if self.existing_work else None,
            "forkedFrom": self.forked_from.response() if self.forked_from else None,
            "headBranch": self.head_branch,
            "branchNote": self.branch_note,
            "worktreePath": self.worktree_path,
            "subfolder": (workspace and workspace.subfolder) or None,
            "port": self.port,
            "listening": self.listening,
            "services": self.services,
            "agentProvider": self.agent_provider,
            "model": self.model,
            "effort": self.effort,
            "permissionMode": self.permission_mode,
            "agentArgs": self.agent_args,
            "sandboxProfile": self.sandbox_profile,
            "host": self.host,
            "node": self.node,
            "warmNote": self.warm_note,
            "hasTerminal": self.has_terminal,
            "asleep": state.asleep and not self.on_host,
            "leftBehind": self.left_behind,
            "conversationId": state.claude_session_id,
            "claudeSessionId": state.claude_session_id,
            "status": status,
            "reason": reason,
            "statusSource": state.source,
            "statusSince": state.status_at,
            "statusNote": self.status_note,
            "activity": state.activity,
            "openRequests": len(state.visible_requests),
            "liveSubagents": len(state.live_subagents),
            "backgroundCommands": state.background_commands,
            "queuedMessages": queued_messages,
            "buildQueueEnabled": self.build_queue_enabled,
            "keepGoing": self.keep_going,
            "queue": self.queue.progress() if self.queue.steps else None,
            "taskId": self.task_id,
            "canDelegate": self.can_delegate,
            "leadId": self.lead_id,
            "openTasks": self.open_tasks,
            "scheduleId": self.schedule_id,
            "quiet": self.quiet,
            "budgetUsd": self.budget_usd,
            "costUsd": self.cost_usd,
            "contextPct": self.context_pct,
            "exitCode": state.exit_code,
            "setupFailed": state.setup_failed,
            "snapshot": self.snapshot.commit if self.snapshot else None,
            "seen": self.seen,
            "changedFiles": self.changed_files,
            "collidesIn": self.collides_in,
            "autoLand": self.auto_land,
            "autoPr": self.auto_pr,
            "autoReview": self.auto_review,
            "reviewPlans": self.review_plans,
            "review": self.review.response(tree, self.review_rounds) if self.review else None,
            "verification": self.verification.response(tree) if self.verification else None,
            "changeSummary": change.summary if change and change.tree == tree else None,
            "failsWith": self.fails_with,
            "attemptsId": self.attempt.group if self.attempt else None,
            "attemptRank": self.attempt.rank if self.attempt else None,
            "pullRequest": self.pull_request,
            "createdAt": self.created_at,
            "updatedAt": self.updated_at,
            "archivedAt": self.archived_at,
        }


def roster(state: AgentState) -> list[responses.Subagent]:
    """List the sub-agents, oldest first."""
    entries, tools = [], {call.agent_id: call.tool for call in state.calls.values()}
    for agent_id, record in state.subagents.items():
        entry: responses.Subagent = {
            "agentId": agent_id,
            "agentType": record.type,
            "startedAt": record.started_at,
        }
        if record.ended_at is not None:
            entry["endedAt"] = record.ended_at
            if record.outcome:
                entry["outcome"] = record.outcome
        elif tool := tools.get(agent_id):
            entry["currentTool"] = tool.name
        if record.description:
            entry["description"] = record.description
        entries.append(entry)
    return entries
