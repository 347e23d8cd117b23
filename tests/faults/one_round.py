"""One round, in namespaces that `__main__` has made: faults beside busy users, then the checks."""

import json
import shutil
import subprocess
import sys
import threading
import time
import traceback
from contextlib import contextmanager
from pathlib import Path
from random import Random

from tests.faults.checks import Checks
from tests.faults.faults import Faults
from tests.faults.user import ENDED, Diary, User
from tests.faults.world import World, live_processes
from tests.harness import eventually

_USERS = 5  # A frozen part holds some of them up.
_TIMEOUT_S = 60  # A message that was cut off is reported after 20 s.


def play(seed, faults, real_share, deck, deduplicates, keep):
    with World(deduplicates=deduplicates) as world:
        threading.excepthook = lambda failure: world.problems.append(_described(failure))
        diary, dealer, problems = Diary(), Faults(world, Random(seed)), world.problems
        users = [User(world, diary, Random(f"{seed} {n}"), real_share) for n in range(_USERS)]
        checks, evidence = Checks(world, diary, dealer.blows), keep and Path(keep, f"seed-{seed}")

        def all_problems():
            eventually(world.client.health)
            world.client.set_repo_config(world.repo, {"test": str(world.programs / "test")})
            for dealt in range(0, faults, len(deck)):
                with _busy(users):
                    eventually(world.agents)
                    dealer.deal(deck[: faults - dealt])
                world.await_server()
                yield from _in_time(checks.status)
            yield from _wind_up(world, users[0], checks)

        for problem in _with_its_failure(all_problems()):
            if not problems and evidence:
                _keep_evidence(world, dealer, diary, evidence)
            problems.append(problem)
        if problems and evidence and not evidence.exists():
            _keep_evidence(world, dealer, diary, evidence)
    counts = {"faults": dealer.counts, "acknowledged": diary.calls, "checked": checks.counts}
    return {"seed": seed, "problems": list(dict.fromkeys(problems)), **counts}


def _with_its_failure(problems):
    try:
        yield from problems
    except Exception:
        yield f"The round broke off:\n{traceback.format_exc()}"


@contextmanager
def _busy(users):
    calm = threading.Event()
    threads = [threading.Thread(target=user.keep_busy, args=[calm]) for user in users]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        calm.set()
        for thread in threads:
            thread.join()


def _wind_up(world, user, checks):
    """Let all work come to its end, put it away, and check everything."""
    yield from _in_time(lambda: _see_to_the_rest(world, user))
    yield from _in_time(checks.status)
    yield from checks.work()
    world.client.pause_backlog()
    for session in world.client.sessions():
        if (outcome := user.archive(session)).fate != "acknowledged":
            yield f"{session['name']} cannot be archived: {outcome}"
    yield from _in_time(checks.orphans, 10)
    for check in (checks.events, checks.messages, checks.commands, checks.work, checks.backlog):
        yield from check()
    yield from checks.landings()
    yield from checks.log()


def _see_to_the_rest(world, user):
    """Do what Shepherd asks of its user, and yield what is still under way."""
    client = world.client
    for request in client.requests():
        user.answer(request, "allow" if request["kind"] == "permission" else "deny")
        yield f"A request stays open: {request['summary']}"
    sessions = {session["id"]: session for session in client.sessions(archived=True)}
    for key, session in sessions.items():
        name, queued = session["name"], session["queuedMessages"]
        notes = (
            [m["note"] for m in client.messages(key) if m["state"] == "queued"] if queued else []
        )
        if session["reason"] in ENDED:
            outcome = user.attempt(client.resume, key)
            yield f"{name} stays {session['reason']}, and a resume is {outcome}."
        elif session["status"] != "running" and any("draft" in (n or "") for n in notes[:1]):
            world.press(session, "C-c")  # Mid-turn, it could make Claude Code repeat a hook.
            time.sleep(1)  # A second one would end the agent.
        if queued or session["status"] == "running":
            yield f"{name} stays {session['reason']}, with messages that wait: {notes}"
    for task in client.tasks():
        session = sessions.get(task["sessionId"])
        stopped = session and session["status"] == "idle" and not session["queuedMessages"]
        if task["state"] == "running" and stopped:
            user.send(session)
        if task["state"] in ("running", "waiting"):
            yield f"Task {task['id']} stays {task['state']}: {session and session['name']}"
    for landing in client.call("GET", "/api/landings"):
        if landing["state"] in ("queued", "testing", "waiting"):
            yield f"Landing {landing['id']} stays {landing['state']}: {landing['note']}"


def _in_time(check, timeout_s=_TIMEOUT_S):
    """Wait for a check to pass, and longer while it finds new things: a queue may be long."""
    began = time.monotonic()
    deadline, limit = began + timeout_s, began + 4 * timeout_s
    seen = set()
    while (problems := list(check())) and time.monotonic() < min(deadline, limit):
        if not seen.issuperset(problems):
            seen.update(problems)
            deadline = time.monotonic() + timeout_s
        time.sleep(0.3)
    return problems


def _keep_evidence(world, dealer, diary, folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    subprocess.run(["cp", "-R", f"{world.folder}/.", folder], check=False, capture_output=True)
    processes = [(process.pid, process.info) for process in live_processes()]
    lists = {"faults": dealer.blows, "refusals": diary.refusals, "processes": processes}
    for name, lines in lists.items():
        (folder / f"{name}.txt").write_text("\n".join(map(str, lines)))
    (folder / "screens.txt").write_text(world.diagnosis())


def _described(failure):
    return "".join(traceback.format_exception(failure.exc_value))


if __name__ == "__main__":
    print(json.dumps(play(**json.loads(sys.argv[1]))))
