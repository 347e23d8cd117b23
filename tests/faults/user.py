"""A busy user, who remembers what was asked for and how the server answered."""

import itertools
import math
import re
import time
from collections import Counter, defaultdict
from typing import NamedTuple

from shepherd.client import ApiError, ServerUnreachable
from shepherd.demo.scripted_model import bash, script
from tests.faults.world import STAND_IN

ENDED = ("exited", "lost")
_MAX_SESSIONS, _MAX_OPEN_TASKS = 5, 2


class Outcome(NamedTuple):
    fate: str  # acknowledged, refused or unknown
    answer: object = None


class Diary:
    """Shared by all users of one round."""

    def __init__(self):
        self.numbers = itertools.count(1)
        self.messages = {}  # By the word that starts each.
        self.answers = defaultdict(list)  # By the token of the command that asked.
        self.made = []  # The ids of sessions, tasks and landings that were acknowledged.
        self.refusals = []
        self.retries, self.calls = Counter(), Counter()
        self.to_rewind = None
        self.rewound = set()  # The sessions for which a rewind was asked.
        self.archived = defaultdict(list)  # When each session's agent was being stopped.


class User:
    def __init__(self, world, diary, random, real_share):
        self._world, self._diary, self._random = world, diary, random
        self._real_share, self.client = real_share, world.new_client()

    def keep_busy(self, until):
        doings = [self._start, self._add_task, self._mend_task, self._archive, self._restore]
        doings += [self._rewind, self._rewind, self._fork]
        doings += [self._land, self._resume] * 2 + [self._send, self._answer] * 3
        while not until.wait(self._random.uniform(0.05, 0.35)):
            doing, aim = self._random.choice(doings), self._random.random()
            listed = self.attempt(self.client.sessions, archived=True)
            if listed.fate == "acknowledged":
                doing(listed.answer, aim)

    def attempt(self, call, *args, **options):
        try:
            return Outcome("acknowledged", call(*args, **options))
        except ServerUnreachable:
            return Outcome("unknown")
        except ApiError as error:
            self._diary.refusals.append((time.time(), call.__name__, str(error)))
            if error.status == 500:
                self._world.problems.append(f"{call.__name__}{args} was answered with a 500.")
            return Outcome("unknown" if "stopped in the middle" in str(error) else "refused", error)

    def answer(self, request, decision):
        asked = self._diary.answers[token_in(request["summary"] + str(request["input"]))]
        asked.append((decision, self._do("answers", self.client.answer, request["id"], decision)))

    def _do(self, what, call, *args, **options):
        outcome = self.attempt(call, *args, **options)
        self._diary.calls[what] += outcome.fate == "acknowledged"
        if outcome.fate == "acknowledged" and isinstance(outcome.answer, dict):
            self._diary.made += [outcome.answer["id"]]
        return outcome

    def _prompt(self):
        random, numbers, steps = self._random, self._diary.numbers, []
        for _ in range(random.randint(1, 3)):
            program = "ask" if random.random() < 0.25 else "work"
            token = f"{'bad' if random.random() < 0.02 else program}-{next(numbers)}x"
            steps.append(bash(f"{self._world.programs}/{program} {token}"))
        return f"say-{next(numbers)}x {script(*steps)}"

    def _kind(self):
        """Choose a model and a profile. Only stand-ins keep ledgers inside a sandbox."""
        if self._random.random() < self._real_share:
            return None, "trusted"
        return STAND_IN, self._random.choice(["trusted", "trusted", "standard", "autonomous"])

    def _start(self, sessions, _):
        if sum(not s["archivedAt"] for s in sessions) < _MAX_SESSIONS:
            model, profile = self._kind()
            options = {"model": model, "sandbox_profile": profile, "permission_mode": "manual"}
            options["name"] = f"s{next(self._diary.numbers)}"
            self._do(
                "sessions", self.client.create_session, self._world.repo, self._prompt(), **options
            )

    def _send(self, sessions, aim):
        live = [s for s in sessions if not s["archivedAt"] and s["id"] != self._diary.to_rewind]
        if session := _pick(live, aim, lambda s: s["queuedMessages"] < 2):
            self.send(session)

    def send(self, session):
        text = self._prompt()
        outcome = self._do("messages", self.client.send, session["id"], text)
        self._diary.messages[text.split()[0]] = outcome

    def _answer(self, _, aim):
        if request := _pick(self.attempt(self.client.requests).answer, aim):
            self.answer(request, "allow" if self._random.random() < 0.75 else "deny")

    def _resume(self, sessions, _):
        for session in (s for s in sessions if s["reason"] in ENDED):
            self._do("resumes", self.client.resume, session["id"])

    def _archive(self, sessions, aim):
        live = [s for s in sessions if not s["archivedAt"]]
        if len(live) >= _MAX_SESSIONS and self._random.random() < 0.4:
            self.archive(live[int(aim * aim * len(live))])

    def archive(self, session):
        self._diary.archived[session["id"]].append(spell := [time.time(), math.inf])
        outcome = self._do("archives", self.client.archive, session["id"])
        spell[1] = time.time()
        return outcome

    def _restore(self, sessions, aim):
        if self._random.random() < 0.1 and (
            session := _pick(sessions, aim, lambda s: s["archivedAt"])
        ):
            self._do("restores", self.client.restore, session["id"])

    def _checkpoint(self, session):
        listed = self.attempt(self.client.checkpoints, session["id"]).answer
        return (_pick(listed, self._random.random()) or {"id": 0})["id"]

    def _rewind(self, sessions, aim):
        """The users send a session nothing more until it has come to rest and been rewound."""
        diary = self._diary
        live = [s for s in sessions if not s["archivedAt"]]
        if diary.to_rewind not in [s["id"] for s in live]:
            diary.to_rewind = (_pick(live, aim) or {}).get("id")
        for session in (s for s in live if s["id"] == diary.to_rewind):
            if session["status"] in ("done", "idle") and not session["queuedMessages"]:
                key, checkpoint = session["id"], self._checkpoint(session)
                diary.rewound.add(key)
                diary.archived[key].append(spell := [time.time(), math.inf])
                self._do("rewinds", self.client.rewind, key, checkpoint)
                spell[1], diary.to_rewind = time.time(), None

    def _fork(self, sessions, aim):
        has_room = sum(not s["archivedAt"] for s in sessions) < _MAX_SESSIONS
        if has_room and (session := _pick(sessions, aim)):
            options = {"prompt": self._prompt(), "name": f"s{next(self._diary.numbers)}"}
            self._do("forks", self.client.fork, session["id"], self._checkpoint(session), **options)

    def _land(self, sessions, aim):
        if session := _pick(sessions, aim, lambda s: s["status"] in ("done", "idle")):
            body = {"method": self._random.choice(["squash", "merge"])}
            self._do(
                "landings", self.client.call, "POST", f"/api/sessions/{session['id']}/land", body
            )

    def _add_task(self, _, aim):
        tasks = self._tasks()
        if (
            tasks is not None
            and sum(t["state"] in ("waiting", "running") for t in tasks) < _MAX_OPEN_TASKS
        ):
            model, profile = self._kind()
            fields = {"model": model, "sandboxProfile": profile, "permissionMode": "manual"}
            fields["autoLand"] = self._random.random() < 0.5
            fields["after"] = [task["id"] for task in tasks[-1:] if aim < 0.3]
            self._do("tasks", self.client.add_task, self._world.repo, self._prompt(), **fields)

    def _mend_task(self, _, aim):
        if task := _pick(self._tasks(), aim, lambda task: task["state"] == "failed"):
            outcome = self._do("retries", self.client.retry_task, task["id"])
            self._diary.retries[task["id"]] += outcome.fate != "refused"

    def _tasks(self):
        outcome = self.attempt(self.client.tasks)
        return outcome.answer if outcome.fate == "acknowledged" else None


def token_in(text):
    found = re.search(r"/ask (\w+-\d+x)", text)
    return found and found[1]


def _pick(things, aim, fits=bool):
    fitting = list(filter(fits, things)) if isinstance(things, list) else []
    return fitting[int(aim * len(fitting))] if fitting else None
