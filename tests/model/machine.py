"""A model of what agents and their user may do to one repo, and of what must hold throughout.

A rule that has nothing to act on does nothing. Preconditions would make Hypothesis's choices depend
on the server's timing, so that a seed would no longer fix them.
"""

import sys
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from shepherd.client import ApiError
from tests.harness import eventually
from tests.model.world import SHARED, Workspace, pieces

_MAX_AGENTS = 3
_COMMIT = "git add -A; git commit -qm Work"
# Each turn does one of these, and then writes a new piece of work.
AGENT_ACTIONS = {
    "only write": "",
    "commit": _COMMIT,
    "break the test": "touch bad.txt",
    "edit the shared file": f"echo $piece > {SHARED}",
    "stash": "git stash -qu",
    "commit on a side branch": f"git switch -qc side-$piece; {_COMMIT}; git switch -q $own",
    "commit and switch to another branch": f"{_COMMIT}; git switch -q $other",
    "detach": "git switch -q --detach",
    "return to its own branch": f"{_COMMIT}; git switch -q $own",
    "merge main": f"{_COMMIT}; git merge -q --no-edit main || git merge --abort",
}
WHICH = st.integers(0, 5)
PROFILES = st.sampled_from(["trusted", "autonomous", "standard"])
ACTIONS = st.sampled_from(list(AGENT_ACTIONS))


@dataclass
class Agent:
    session: dict
    workspace: Workspace  # As the agent last left it.
    archived: bool = False
    written: set = field(default_factory=set)
    in_refs: set = field(default_factory=set)  # What its commits and stashes held at the archive.
    had: dict = field(default_factory=lambda: defaultdict(set))  # Its files so far, by branch.
    asked: set = field(default_factory=set)  # What the user has asked to land from it.
    at_checkpoints: dict = field(default_factory=dict)  # Its workspace at the end of each turn.

    @property
    def id(self):
        return self.session["id"]

    @property
    def is_on_own_branch(self):
        return self.workspace.branch == self.session["branch"]


class Shipping(RuleBasedStateMachine):
    def __init__(self, world, counts):
        super().__init__()
        self.world, self.stage, self.client = world, world.stage, world.stage.client
        self.counts, self.agents, self.removed = counts, [], []
        self.repo = self.stage.trusted_repo(world.name("repo"), {SHARED: "First\n"})
        self.client.set_repo_config(self.repo, {"test": world.test_command})
        self.users_own = set()  # The pieces that the user has committed on main.
        self.uncommitted = {}  # The user's edits in their checkout.
        self.on_main, self.may_delete = set(), set()
        self.undone_pieces, self.undone_landings, self.seen_requests = set(), set(), set()
        self._git("switch", "--quiet", "--create", "wip")
        self._commit_a_piece()
        self._git("switch", "--quiet", "main")
        self._note_users_repo()

    # Agents

    @initialize(profile=PROFILES, auto_land=st.booleans(), action=ACTIONS)
    def first_agent(self, profile, auto_land, action):
        self.start_agent(profile, auto_land, action)

    @rule(profile=PROFILES, auto_land=st.booleans(), action=ACTIONS)
    def start_agent(self, profile, auto_land, action):
        if len(self.agents) < _MAX_AGENTS:
            options = {"name": self.world.name("agent"), "model": "stand-in", "repo": self.repo}
            options |= {"auto_land": auto_land, "base_branch": "main"}
            session = self.stage.reaches(self.stage.start_in(profile, **options), "idle/ready")
            self.agents.append(agent := Agent(session, self.world.workspace(session)))
            self.counts[f"{profile} agents"] += 1
            self._note_checkpoint(agent)
            self._prompt(agent, action)

    @rule(which=WHICH, action=ACTIONS)
    def new_prompt(self, which, action):
        if agent := self._pick(which, lambda agent: not agent.archived):
            self._prompt(agent, action)

    @rule(which=WHICH, action=ACTIONS, then_land=st.booleans())
    def send_back_a_failed_test(self, which, action, then_land):
        """Chance alone would seldom get an agent this far."""
        if agent := self._pick(which, lambda agent: not agent.archived):
            self._prompt(agent, "break the test")
            self._land(agent, "squash", send_back=True, confirm=True)
            self._settle()
            if then_land:
                self._let_answer(agent)
            elif action != "only write":
                self._prompt(agent, action)

    @rule(which=WHICH)
    def agent_answers(self, which):
        if agent := self._pick(which, lambda agent: self.world.is_answering(agent.session)):
            self._let_answer(agent)

    # The user, through Shepherd

    @rule(
        which=WHICH,
        method=st.sampled_from(["squash", "merge"]),
        send_back=st.booleans(),
        confirm=st.booleans(),
    )
    def land(self, which, method, send_back, confirm):
        if agent := self._pick(which):
            self._land(agent, method, send_back=send_back, confirm=confirm)

    @rule(which=WHICH, yes=st.booleans())
    def answer_a_request(self, which, yes):
        if requests := self._requests():
            request = requests[which % len(requests)]
            agent = next(agent for agent in self.agents if agent.id == request["sessionId"])
            if yes and (agent.is_on_own_branch or request["input"]["topic"] == "branch"):
                self._ask_to_land(agent)
            if self._unless_refused(self.client.answer, request["id"], option=1 if yes else 2):
                self.counts["answers"] += 1

    @rule(which=WHICH, clean_up=st.booleans())
    def archive(self, which, clean_up):
        if agent := self._pick(which, lambda agent: not agent.archived):
            folder, commits = agent.session["worktreePath"], agent.workspace.refs.values()
            agent.in_refs = self.world.pieces_in_history(folder, "HEAD", *commits)
            self.client.archive(agent.id)
            self.world.forget_answer(agent.session)
            agent.archived = True
            self.counts["archives"] += 1
            if clean_up:
                self.clean_up()

    @rule(which=WHICH)
    def restore(self, which):
        if agent := self._pick(which, lambda agent: agent.archived):
            self._restore(agent)

    @rule(which=WHICH, to=WHICH, only=st.sampled_from([None, None, "files", "conversation"]))
    def rewind(self, which, to, only):
        if not (agent := self._pick(which, lambda a: a.at_checkpoints and not a.archived)):
            return
        checkpoint, wanted = _pick_checkpoint(agent, to)
        landings = len(self._landings())
        if not self._unless_refused(self.client.rewind, agent.id, checkpoint, only=only):
            self.counts["rewinds refused"] += 1
            return
        self.stage.reaches(agent.session, "idle/ready")
        if only != "conversation":
            agent.workspace = self.world.workspace(agent.session)
            assert agent.workspace.branch in (wanted.branch, "HEAD")
            assert _work_in(agent.workspace) == _work_in(wanted)
            if agent.is_on_own_branch and agent.session["sandboxProfile"] == "trusted":
                self.refs[f"refs/heads/{agent.workspace.branch}"] = wanted.head
        assert len(self._landings()) == landings, "A rewind has started a landing."
        self.counts["rewinds"] += 1

    @rule(which=WHICH, at=WHICH)
    def fork(self, which, at):
        parent = self._pick(which, lambda agent: agent.at_checkpoints)
        if parent is None or len(self.agents) > _MAX_AGENTS:
            return
        (checkpoint, wanted), name = _pick_checkpoint(parent, at), self.world.name("agent")
        if self._unless_refused(self.client.fork, parent.id, checkpoint, name=name):
            session = self.stage.reaches(self.client.find(name), "idle/ready")
            self.agents.append(fork := Agent(session, self.world.workspace(session)))
            assert _work_in(fork.workspace) == _work_in(wanted)
            fork.written = parent.written & set(wanted.files)
            fork.had[session["branch"]] = set().union(*parent.had.values())
            self.refs[f"refs/heads/{session['branch']}"] = wanted.head
            self.counts["forks"] += 1

    @rule(which=WHICH, action=ACTIONS, at=WHICH)
    def take_a_wrong_turn(self, which, action, at):
        """Chance alone would seldom rewind an agent that has turns to lose."""
        self.new_prompt(which, action)
        self.everything_holds()
        self.fork(which, at)
        self.rewind(which, at, None)

    @rule()
    def clean_up(self):
        self.client.clean_up([item["path"] for item in self.client.cleanup_preview()["remove"]])
        left = {session["id"] for session in self.client.sessions(archived=True)}
        for agent in [agent for agent in self.agents if agent.id not in left]:
            self.agents.remove(agent)
            self.removed.append(agent)
            self.counts["sessions removed"] += 1
            on_main = self.world.pieces_in(self.repo, "main") | self.may_delete
            unlanded = agent.written.intersection(agent.workspace.files) - on_main
            assert not unlanded, f"Clean-up removed a session whose {unlanded} main lacks."
            kept = self.world.pieces_in_history(self.repo, *self.world.refs(self.repo).values())
            lost = (agent.written & agent.in_refs) - kept
            assert not lost, f"Clean-up removed the only commits or stashes with {lost}."

    # The user, with git

    @rule(shared=st.booleans())
    def user_commits(self, shared):
        if shared:
            (self.repo / SHARED).write_text(self.world.name("line"))
        self._commit_a_piece()
        self._note_users_repo()

    @rule(shared=st.booleans())
    def user_edits(self, shared):
        name = SHARED if shared else self.world.name("note")
        self.uncommitted[name] = self.world.name("line")
        (self.repo / name).write_text(self.uncommitted[name])

    @rule()
    def user_stashes(self):
        eventually(lambda: self._git("stash", "--include-untracked") is not None)
        self.uncommitted = {}
        self._note_users_repo()

    @rule()
    def user_switches_branch(self):
        self._git("switch", "wip" if self.world.branch(self.repo) == "main" else "main")
        self._note_users_repo()

    @rule(how=st.sampled_from(["reset", "revert", "amend"]))
    def user_rewrites_the_last_landing(self, how):
        tip, before = self._git("rev-parse", "main"), self.world.pieces_in(self.repo, "main")
        landings = [each for each in self._landings() if each["commit"] == tip]
        if not any(map(_changed_the_base, landings)) or self.world.branch(self.repo) != "main":
            return
        command = {
            "reset": ("reset", "--keep", "HEAD~1"),
            "revert": ("revert", "--no-edit", "--mainline=1", "HEAD"),
            "amend": ("commit", "--amend", "--message", self.world.name("message")),
        }[how]
        after = before if how == "amend" else self.world.pieces_in(self.repo, "main^")
        if self._git(*command) is None:  # The user's own edits are in the way.
            return
        self.counts[how] += 1
        if how != "amend":
            self.undone_landings |= {landing["id"] for landing in landings}
            self.undone_pieces |= before - after
            self.on_main = after
            for agent in (*self.agents, *self.removed):
                agent.asked -= (before - after) & self._written_by_agents()
        self._note_users_repo()

    # What must hold after every step

    @invariant()
    def everything_holds(self):
        self._settle()
        self._no_work_disappears()
        for agent in self.agents:
            self._note_checkpoint(agent)
        self._only_the_base_and_our_refs_move()
        self._only_what_was_asked_for_lands()
        _until_it_passes(self._landings_tell_the_truth)
        _until_it_passes(self._no_request_outlives_its_cause)

    def _no_work_disappears(self):
        for agent in self.agents:
            if not agent.archived:
                assert self.world.workspace(agent.session) == agent.workspace
        assert {
            name: (self.repo / name).read_text() for name in self.uncommitted
        } == self.uncommitted
        changed = {line[3:] for line in self._git("status", "--porcelain").splitlines()}
        assert changed == set(self.uncommitted)

    def _only_the_base_and_our_refs_move(self):
        now, then = self.world.refs(self.repo), dict(self.refs)
        assert self._git("merge-base", "--is-ancestor", then["refs/heads/main"], "main") is not None
        ours = ["main"]  # A sandboxed session's branch follows its clone's.
        everyone = (agent.session for agent in (*self.agents, *self.removed))
        ours += [each["branch"] for each in everyone if each["sandboxProfile"] != "trusted"]
        for refs in (now, then):
            for branch in ours:
                refs.pop(f"refs/heads/{branch}", None)
        assert (now, self.world.branch(self.repo)) == (then, self.branch)

    def _only_what_was_asked_for_lands(self):
        on_main = self.world.pieces_in(self.repo, "main")
        asked = self.users_own.union(*(agent.asked for agent in (*self.agents, *self.removed)))
        unasked, deleted = on_main - self.on_main - asked, self.on_main - on_main - self.may_delete
        assert not unasked, f"Nobody asked to land {unasked}."
        assert not deleted, f"A landing has deleted {deleted} from main."
        assert self._git("cat-file", "-e", "main:bad.txt") is None, "main fails its test."
        self.counts["pieces landed"] += len(on_main - self.on_main - self.users_own)
        self.on_main = on_main

    def _landings_tell_the_truth(self):
        for landing in filter(_changed_the_base, self._landings()):
            was_undone = landing["id"] in self.undone_landings
            if landing["state"] == "undone":
                assert was_undone, f"Nobody has undone {landing}."
            elif landing["state"] == "landed":
                commit = landing["commit"]
                is_on_main = self._git("merge-base", "--is-ancestor", commit, "main") is not None
                assert is_on_main, f"main lacks the commit of {landing}."
                added = self.world.pieces_in(self.repo, commit)
                added -= self.world.pieces_in(self.repo, f"{commit}^")
                missing = added - self.on_main - self.may_delete
                assert not (was_undone and missing), f"main lacks {missing} of {landing}."

    def _no_request_outlives_its_cause(self):
        requests, latest = self._requests(), self._latest_landings()
        for agent in self.agents:
            topics = [r["input"]["topic"] for r in requests if r["sessionId"] == agent.id]
            landing = latest.get(agent.id, {"state": None})
            assert set(topics) <= {"landing", "waiting landing", "branch"}, requests
            assert ("waiting landing" in topics) == (landing["state"] == "waiting"), landing
            assert "branch" not in topics or not agent.is_on_own_branch
            if "landing" in topics:
                assert landing["state"] in ("conflict", "failed"), landing
                assert not landing["withAgent"]
                about = self.world.pieces_in(self.repo, landing["head"])
                assert about == pieces(agent.workspace.files), "The request is about older work."
        open_now = {request["id"] for request in requests}
        for closed in self.seen_requests - open_now:
            assert not self._unless_refused(self.client.answer, closed, "allow")
            self.counts["stale answers refused"] += 1
        self.seen_requests = open_now

    def teardown(self):
        try:
            if sys.exception() is None:  # Whatever is still archived must come back whole too.
                for agent in (agent for agent in self.agents if agent.archived):
                    self._restore(agent)
        finally:
            for landing in self._landings():
                self._unless_refused(self.client.cancel_landing, landing["id"])
            for agent in self.agents:
                self.client.archive(agent.id)
            self.client.clean_up([], discard=[agent.id for agent in self.agents])

    # Steps that several rules share

    def _prompt(self, agent, action):
        session, piece, began_at = agent.session, self.world.name("work"), time.time() * 1000
        other = "wip" if session["sandboxProfile"] == "trusted" else "main"
        commands = f"own={session['branch']} other={other} piece={piece}\n{AGENT_ACTIONS[action]}"
        prompts = len(self.stage.events(session, "UserPromptSubmit"))
        self.client.send(agent.id, self.world.prompt_to_run(f"{commands}\necho $piece > $piece"))
        eventually(lambda: len(self.stage.events(session, "UserPromptSubmit")) > prompts)
        if self.world.is_answering(session):  # Its answer is now mixed up with the new task.
            agent.written.add(fix := self.world.name("work"))
            self.world.let_answer(session, fix)
            self.counts["prompts during a send-back"] += 1
        self._has_written(agent, piece)
        self.counts["prompts"] += 1
        if session["autoLand"]:
            if agent.is_on_own_branch:
                self._ask_to_land(agent, but_not=self.undone_pieces)
            eventually(lambda: self._has_reacted(agent, began_at))

    def _let_answer(self, agent):
        if self.world.is_answering(agent.session):
            self.world.let_answer(agent.session, piece := self.world.name("work"))
            self._has_written(agent, piece)
            landing = self._latest_landings()[agent.id]
            if not landing["note"] or "cancelled" not in landing["note"]:
                agent.asked.add(piece)
            self.counts["send-backs answered"] += 1

    def _has_written(self, agent, piece):
        path = Path(agent.session["worktreePath"], piece)
        eventually(lambda: path.exists() and path.read_text())
        agent.written.add(piece)
        agent.workspace = self.world.workspace(agent.session)
        agent.had[agent.workspace.branch] |= pieces(agent.workspace.files)
        self._note_users_repo()  # A trusted agent's branches and stashes are in there.

    def _note_checkpoint(self, agent):
        if not (agent.archived or self.world.is_answering(agent.session)):
            current = next(c for c in self.client.checkpoints(agent.id) if c["isCurrent"])
            agent.at_checkpoints.setdefault(current["id"], agent.workspace)

    def _has_reacted(self, agent, since):
        news = [*self._landings(), *self._requests()]
        return any(each["sessionId"] == agent.id and each["createdAt"] >= since for each in news)

    def _land(self, agent, method, *, send_back, confirm):
        body = {"method": method, "sendBack": send_back}
        if confirm and not agent.is_on_own_branch:
            body["fromBranch"] = agent.workspace.branch
        if confirm or agent.is_on_own_branch:
            self._ask_to_land(agent)
        if self._unless_refused(self.client.call, "POST", f"/api/sessions/{agent.id}/land", body):
            self.counts["landings asked for"] += 1

    def _ask_to_land(self, agent, but_not=frozenset()):
        files = pieces(agent.workspace.files)
        agent.asked |= files - but_not
        self.may_delete |= agent.had[agent.workspace.branch] - files  # The agent has removed them.

    def _restore(self, agent):
        self.client.restore(agent.id)
        self.stage.reaches(agent.session, "idle/ready")
        restored, agent.archived = self.world.workspace(agent.session), False
        if (agent.workspace.branch, restored.branch) == ("wip", "HEAD"):  # The user has used it.
            agent.workspace = agent.workspace._replace(branch="HEAD")
        assert restored == agent.workspace
        self.counts["restores"] += 1

    def _settle(self):
        """Wait until nothing more happens unless an agent or the user does something."""

        def what_goes_on():
            latest, found = self._latest_landings(), []
            is_in_the_way = SHARED in self.uncommitted and self.world.branch(self.repo) == "main"
            for agent in self.agents:
                session, landing = self.stage.fresh(agent.session), latest.get(agent.id)
                is_answering = self.world.is_answering(session)
                if session["queuedMessages"] or (
                    session["status"] == "running" and not is_answering
                ):
                    found.append(session)
                if landing and (
                    landing["state"] in ("queued", "testing")
                    or (landing["state"] == "waiting" and not is_in_the_way)
                    or (landing["withAgent"] and not is_answering)
                ):
                    found.append(landing)
            return found

        eventually(what_goes_on, equals=[])

    def _pick(self, which, fits=lambda _: True):
        fitting = list(filter(fits, self.agents))
        return fitting[which % len(fitting)] if fitting else None

    def _git(self, *args):
        return self.world.git(self.repo, *args)

    def _commit_a_piece(self):
        (self.repo / (piece := self.world.name("work"))).write_text(piece)
        if self.world.branch(self.repo) == "main":
            self.users_own.add(piece)
        eventually(lambda: self._git("add", piece) is not None)
        eventually(lambda: self._git("commit", "--message", piece, piece, SHARED) is not None)
        self.uncommitted.pop(SHARED, None)

    def _note_users_repo(self):
        self.refs, self.branch = self.world.refs(self.repo), self.world.branch(self.repo)

    def _written_by_agents(self):
        return set().union(*(agent.written for agent in (*self.agents, *self.removed)))

    def _landings(self):
        return [each for each in self.client.landings() if each["repoPath"] == str(self.repo)]

    def _latest_landings(self):
        return {landing["sessionId"]: landing for landing in self._landings()}

    def _requests(self):
        ours = {agent.id for agent in self.agents}
        return [request for request in self.client.requests() if request["sessionId"] in ours]

    def _unless_refused(self, call, *args, **options):
        """Make a call, and say whether the server took it."""
        try:
            call(*args, **options)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            return False
        return True


def _pick_checkpoint(agent, which):
    return list(agent.at_checkpoints.items())[which % len(agent.at_checkpoints)]


def _work_in(workspace):
    return workspace.files, workspace.head, workspace.status


def _changed_the_base(landing):
    return "already had all" not in (landing["note"] or "")


def _until_it_passes(check):
    """Shepherd learns of the user's git commands a moment later."""

    def complaint():
        try:
            check()
        except AssertionError as error:
            return error
        return None

    eventually(complaint, equals=None, timeout_s=30)
