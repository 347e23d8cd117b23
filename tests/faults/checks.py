"""What must hold after any faults. Each check yields what is wrong, in words."""

import re
import subprocess
from collections import Counter
from pathlib import Path

from tests import forks
from tests.faults.user import ENDED
from tests.faults.world import NOTED_HOOKS, STAND_IN, USERS_EDITS, live_processes

_STATUSES = {"busy": ["running"], "waiting": ["blocked"], "idle": ["idle", "done"]}
_HOOK_TIMEOUT_S = 6


class Checks:
    def __init__(self, world, diary, blows):
        self._world, self._diary, self._blows, self._client = world, diary, blows, world.client
        self.counts = Counter()

    def status(self):
        """Each status is that of the process that really runs, and none runs unknown or twice."""
        world, agents = self._world, self._world.agents()
        sessions = {session["id"]: session for session in self._client.sessions()}
        asking = {r["sessionId"] for r in self._client.requests() if r["kind"] == "permission"}
        for key, count in Counter(agent.session_id for agent in agents).items():
            if count > 1 or key not in sessions:
                yield f"{count} agents run for {key}, which is listed: {key in sessions}."
        running = {agent.session_id: agent for agent in agents}
        for key, session in sessions.items():
            said = f"{session['status']}/{session['reason']}"
            truth = world.own_status(session, running[key]) if key in running else "gone"
            fits = session["status"] in _STATUSES.get(truth, ()) and session["reason"] not in ENDED
            if said == "blocked/dialog":  # A question of Shepherd's own, as about a landing.
                fits = truth != "starting"
            if not (fits or (truth == "gone" and session["reason"] in ENDED)):
                yield f"{session['name']} is listed as {said}, but its agent is {truth}."
            elif (key in asking) != (truth == "waiting"):
                yield f"The agent of {session['name']} is {truth}, but asks: {key in asking}."

    def events(self):
        """Every acknowledged event is stored once and in order, and no other is made up."""
        for session in self._client.sessions(archived=True):
            name, real = session["name"], session["model"] != STAND_IN
            self.counts[f"{'real' if real else session['sandboxProfile']} sessions"] += 1
            events, ledger = list(self._client.timeline(session["id"])), self._world.ledger(session)
            if [event["seq"] for event in events] != list(range(1, len(events) + 1)):
                yield f"The events of {name} are not numbered one by one."
            hooks = [e["payload"] for e in events if not real or e["event"] in NOTED_HOOKS]
            stored = [_identity(hook) for hook in hooks]
            sent = {_identity(e["hook"]): e for e in ledger if e["what"] == "sent"}
            heard = {e["number"] for e in ledger if e["what"] == "acknowledged"}
            if real:  # It does not say, but only a fault can keep a hook from its answer.
                heard = {key for key, e in sent.items() if not self._disturbed(session, e["at"])}
            self.counts["real agents' events" if real else "stand-ins' events"] += len(stored)
            for key, count in Counter(stored).items():
                if count > 1:
                    yield f"Event {key} of {name} is stored {count} times."
                elif not real and key not in sent:
                    yield f"Event {key} of {name} is stored, but was never sent."
            for key in heard - set(stored):
                if self._had_nowhere_to_go(session, sent[key]["at"]):
                    self.counts["events lost with a sidecar on a full disk"] += 1
                else:
                    hook, at = sent[key]["hook"]["hook_event_name"], sent[key]["at"]
                    yield f"Event {key} of {name} ({hook}, {at:.2f}) was acknowledged, and is lost."
            # These are sent beside the others, so they have no place among them.
            aside = ("PermissionRequest", "SessionEnd", "UserPromptSubmit" if real else "")
            ordered = {
                k for k in heard & set(stored) if sent[k]["hook"]["hook_event_name"] not in aside
            }
            if [k for k in dict.fromkeys(stored) if k in ordered] != [
                k for k in sent if k in ordered
            ]:
                yield f"The events of {name} are out of order."

    def messages(self):
        """No message is typed twice, and each is either taken or reported as failed."""
        listed = {}
        for session in self._client.sessions(archived=True):
            ledger = self._world.ledger(session)
            hooks = [entry["hook"] for entry in ledger if entry["what"] == "sent"]
            hooks += [event["payload"] for event in self._client.timeline(session["id"])]
            taken = " ".join({_identity(h): h["prompt"] for h in hooks if "prompt" in h}.values())
            typed = " ".join(entry["text"] for entry in ledger if entry["what"] == "typed")
            for message in self._client.messages(session["id"]):
                word, state = message["text"].split()[0], message["state"]
                archived = "archived" in (message["note"] or "")
                self.counts[f"messages {'ended by an archive' if archived else state}"] += 1
                if state == "queued" or (state == "failed" and not message["note"]):
                    yield f"Message {word} is {state}, with the note {message['note']}."
                if word not in self._diary.messages:  # It is a landing's.
                    continue
                if word in listed or max(typed.count(word), taken.count(word)) > 1:
                    yield f"Message {word} to {session['name']} was listed or typed twice."
                if state == "delivered" and word not in taken:
                    yield f"Message {word} is listed as delivered, but was never taken."
                listed[word] = state
        for word, outcome in self._diary.messages.items():
            if outcome.fate == ("refused" if word in listed else "acknowledged"):
                yield f"Message {word} was {outcome.fate}, and is {listed.get(word, 'gone')}."

    def commands(self):
        """No command runs twice, or without the user's leave."""
        for session in self._client.sessions(archived=True):
            ran = Counter(e["token"] for e in self._world.ledger(session) if e["what"] == "ran")
            for token, count in ran.items():
                answers = self._diary.answers.get(token, [])
                if count > 1:
                    yield f"{token} ran {count} times in {session['name']}."
                if token.startswith("ask") and "allow" not in dict(answers):
                    yield f"{token} ran in {session['name']}, though the answers were {answers}."

    def work(self):
        """Every file that an agent wrote is in its workspace, its snapshot or the trash.

        A rewind may have left it only in a checkpoint.
        """
        world = self._world
        for session in self._client.sessions(archived=True):
            folder, snapshot = Path(session["worktreePath"]), session["snapshot"]
            is_stale = "Only an earlier snapshot" in (session["statusNote"] or "")
            if session["archivedAt"] and snapshot and not is_stale:
                kept = self._files_in(snapshot)
            else:
                folder = (
                    world.home.work.trash / session["id"] / "files"
                    if session["archivedAt"]
                    else folder
                )
                kept = {path.name for path in folder.glob("*.work") if path.stat().st_size}
            if session["id"] in self._diary.rewound:
                for checkpoint in self._client.checkpoints(session["id"]):
                    kept |= (
                        self._files_in(checkpoint["snapshot"]) if checkpoint["snapshot"] else set()
                    )
            written = {f"{e['token']}.work" for e in world.ledger(session) if e["what"] == "wrote"}
            self.counts["files written"] += len(written) if session["archivedAt"] else 0
            if written - kept:
                yield f"{session['name']} ({session['status']}) has lost {sorted(written - kept)}."

    def backlog(self):
        """All that was acknowledged exists, and a task has a second session only by a retry."""
        sessions, tasks = self._client.sessions(archived=True), self._client.tasks()
        known = {thing["id"] for thing in (*sessions, *tasks, *self._landings())}
        for key in set(self._diary.made) - known:
            yield f"{key} was acknowledged, and is gone."
        for task in tasks:
            self.counts[f"tasks {task['state']}"] += 1
            count = sum(session["taskId"] == task["id"] for session in sessions)
            if count > 1 + self._diary.retries[task["id"]] or (
                task["state"] == "done" and not count
            ):
                yield f"Task {task['id']} is {task['state']}, after {count} sessions."
            if task["state"] in ("failed", "held") and not task["note"]:
                yield f"Task {task['id']} is {task['state']}, and does not say why."

    def landings(self):
        """Each has happened once or not at all, and the user's own work is untouched."""
        world, repo = self._world, self._world.repo
        *on_main, first = world.git(repo, "rev-list", "--first-parent", "main").split()
        landed = [landing for landing in self._landings() if landing["state"] == "landed"]
        self.counts["landings landed"] += len(landed)
        for commit in set(on_main) - {landing["commit"] for landing in landed}:
            yield f"main has {commit}, which is no landing's that has landed."
        for landing in landed:
            if landing["commit"] not in (*on_main, first):
                yield f"Landing {landing['id']} has landed, but main lacks its commit."
            elif missing := self._files_in(landing["head"]) - self._files_in(landing["commit"]):
                yield f"Landing {landing['id']} has landed without {sorted(missing)}."
        if any(name.startswith("bad-") for name in self._files_in("main")):
            yield "main fails its tests."
        changes = world.git(repo, "status", "--porcelain").splitlines()
        untouched = all((repo / name).read_text() == text for name, text in USERS_EDITS.items())
        if not untouched or {line[3:] for line in changes} != set(USERS_EDITS):
            yield f"The user's checkout has changed: {changes}"
        checked = subprocess.run(["git", "-C", repo, "fsck"], env=world.env, capture_output=True)
        if checked.returncode or (locks := list((repo / ".git").rglob("*.lock"))):
            yield f"The repo is damaged: {checked.stderr.decode() if checked.returncode else locks}"

    def orphans(self):
        """Once all is archived, no process, pane, worktree or scratch checkout is left."""
        world = self._world
        for process in live_processes():
            argv = " ".join(process.info["cmdline"] or ())
            if process.pid != world.server.pid and forks.__file__ not in argv:
                yield f"A process is left: {argv[:200]}"
        for pane in world.tmux("list-panes", "-a", "-F", "#{session_name}").split():
            yield f"A pane is left: {pane}"
        for worktree in world.git(world.repo, "worktree", "list").splitlines()[1:]:
            yield f"A worktree is left: {worktree}"
        checkouts = [path.parent for path in world.home.path.rglob("README.md")]
        for folder in {*world.home.work.workspaces.iterdir(), *checkouts}:
            if not folder.is_relative_to(world.home.work.trash):
                yield f"A checkout is left: {folder}"

    def log(self):
        """No fault has taken the server by surprise."""
        for name in ("server.log", "server.out"):
            text = (self._world.folder / name).read_text()
            self.counts["commits that failed"] += text.count("Could not write to the database")
            for found in re.finditer(r"(?m)^( *)Traceback.*\n(?:\1 .*\n)*((?:\1 .*\n){2}.*)", text):
                yield f"{name} has a traceback, which ends:\n{found[2]}"

    def _landings(self):
        return self._client.call("GET", "/api/landings")

    def _files_in(self, commit):
        listed = self._world.git(self._world.repo, "ls-tree", "--long", commit).splitlines()
        return {name for *_, size, name in map(str.split, listed) if size != "0"}

    def _disturbed(self, session, at):
        spells = [(b.began, b.ended) for b in self._blows if session["id"] in b.session_ids]
        spells += self._diary.archived[session["id"]]
        return any(began - 1 <= at <= ended + _HOOK_TIMEOUT_S for began, ended in spells)

    def _had_nowhere_to_go(self, session, at):
        """Say whether its sidecar was killed while a full disk kept the event in memory."""
        kills = [
            b for b in self._blows if b.fault == "kill sidecar" and session["id"] in b.session_ids
        ]
        return any(
            start - _HOOK_TIMEOUT_S <= at <= end and at <= kill.ended and kill.began <= end + 2
            for start, end in self._world.full_spells
            for kill in kills
        )


def _identity(hook):
    """The stand-in numbers its hooks. The real one's are told apart by what they are about."""
    about = hook.get("tool_use_id") or (hook.get("prompt_id"), hook.get("prompt"))
    return hook.get("number") or f"{hook['hook_event_name']} {about}"
