from pathlib import Path

import psutil
import pytest

from shepherd.client import ApiError
from shepherd.demo.scripted_model import bash, script
from tests.harness import PYTHON, eventually, gate, git_hook
from tests.shipyard import LINES, write

# What it prints on a failure holds the script with which the agent then mends it.
FIX = script(
    bash("git add -A; git commit -qm Use; git merge -q main; sed -i s/greet/hello/ use.py")
)
CHECK = f"for f in *.py; do {PYTHON} -B $f 2>e ||  {{ tail -1 e; cat fix.txt; exit 3; }}; done"


def test_changes_that_pass_alone_and_fail_together_land_only_after_a_fix(shepherd, yard):
    files = {"lib.py": "def greet(): pass\n", "fix.txt": FIX}
    yard.commit(files | {".shepherd.toml": f"test = '{CHECK}'\n"})
    shepherd.allow_all_commands()
    renamer = shepherd.start(bash("sed -i s/greet/hello/ lib.py"), name="renamer")
    user = shepherd.start(bash("echo 'from lib import greet' > use.py"), name="user")
    for session in (renamer, user):
        shepherd.reaches(session, "done/finished")

    assert "waits for your consent" in shepherd.cli("land", "renamer", code=1)
    consent = shepherd.request_of(renamer)
    assert CHECK in consent["input"]["text"]
    yard.client.answer(consent["id"], "allow")
    yard.reaches(yard.client.landings()[0], "landed")
    first_landed = yard.git("rev-parse", "main")

    told = shepherd.cli("land", "user", code=1)
    assert "failed with exit code 3" in told
    assert "cannot import name 'greet'" in told
    second = yard.reaches(yard.client.landings()[1], "landed", round=1)
    assert "cannot import name 'greet'" in shepherd.prompts(user)[1]
    assert yard.git("rev-parse", "main", "main^") == f"{second['commit']}\n{first_landed}"
    assert (yard.repo / "use.py").read_text() == "from lib import hello\n"
    assert yard.git("status", "--porcelain") == ""
    assert yard.git("log", "-1", "--format=%an: %s") == "Shepherd demo: Use"
    assert "already has all the work" in shepherd.cli("land", "user", code=1)
    assert shepherd.cli("landings").count("Landed on main") == 2
    assert yard.leftovers() == []


def test_the_users_own_edits_survive_and_hold_a_landing_that_they_overlap(shepherd, yard):
    yard.commit({"app.py": LINES, "other.txt": "other\n"})
    yard.git("config", "merge.autoStash", "true")
    session = shepherd.start()
    write(session, {"app.py": LINES + "one\n"})
    write(yard.repo, {"other.txt": "edited\n", "untracked.txt": "mine\n"})
    assert "nothing was tested" in yard.land(session)["note"]
    assert yard.git("status", "--porcelain") == " M other.txt\n?? untracked.txt"

    # The same lines again, which a squash has left with no common history.
    write(session, {"app.py": LINES + "two\n", "untracked.txt": "the agent's\n"})
    write(yard.repo, {"app.py": "my line\n" + LINES + "one\n"})
    assert [f["additions"] for f in yard.client.diff(session["id"])["files"]] == [1, 1]
    waiting = yard.land(session, "waiting", method="merge", message="Second")
    assert waiting["files"] == ["app.py", "untracked.txt"]
    assert "commit, stash or undo" in waiting["note"]
    assert yard.client.land(session["id"])["id"] == waiting["id"]
    yard.client.archive(session["id"])
    shepherd.crash()
    shepherd.serve()
    assert (yard.repo / "untracked.txt").read_text() == "mine\n"

    write(yard.repo, {"untracked.txt": None})
    yard.commit({"app.py": "my line\n" + LINES + "one\n"})
    yard.reaches(waiting, "landed")
    assert (yard.repo / "app.py").read_text() == "my line\n" + LINES + "two\n"
    assert yard.git("status", "--porcelain") == " M other.txt"
    assert len(yard.git("log", "-1", "--format=%p").split()) == 2
    assert yard.git("log", "-1", "--format=%s") == "Second"
    assert yard.git("stash", "list") == ""


def test_a_conflict_goes_back_three_times_and_then_to_the_user(shepherd, yard):
    session = shepherd.start()
    write(session, {"README.md": "The agent's\n"})
    head = yard.client.diff(session["id"])["head"]
    write(session, {"README.md": "The agent's own\n"})
    with pytest.raises(ApiError, match="is no longer") as refused:
        yard.client.land(session["id"], head=head)
    assert refused.value.status == 409
    yard.commit({"README.md": "The user's\n"})

    landing = yard.client.land(session["id"])
    request = shepherd.request_of(session)

    assert request["summary"] == "It did not land on main after 3 rounds with its agent"
    yard.reaches(landing, "conflict", files=["README.md"], round=3, withAgent=False)
    assert ["conflicts with main in README.md" in p for p in shepherd.prompts(session)] == [
        True
    ] * 3
    assert (yard.repo / "README.md").read_text() == "The user's\n"
    write(session, {"README.md": "The user's\n", "agreed.txt": "yes\n"})
    yard.client.answer(request["id"], "allow")
    yard.reaches(landing, "landed")


def test_a_rewritten_base_a_refusing_remote_and_a_submodule_each_say_why(shepherd, yard):
    yard.commit({"secret.txt": "dropped later\n"})
    session = shepherd.start()
    yard.commit({"work.txt": "work\n"}, "Do the work\n\nAnd say why.", folder=session)
    yard.git("reset", "--quiet", "--hard", "main^")
    yard.commit({"instead.txt": "new\n"})
    diff = yard.client.diff(session["id"])
    assert [file["path"] for file in diff["files"]] == ["work.txt"]
    assert "rewritten" in diff["note"]

    remote = shepherd.folder / "remote.git"
    yard.git("init", "--quiet", "--bare", str(remote))
    yard.git("remote", "add", "origin", str(remote))
    git_hook(remote / "hooks/pre-receive", "echo Not on a Friday; exit 1")
    yard.configure(landPush=True)
    yard.git("switch", "--quiet", "--detach")
    before = yard.git("rev-parse", "main")
    failed = yard.land(session, "failed", method="merge")
    assert "Not on a Friday" in failed["note"]
    assert yard.git("rev-parse", "main") == before

    write(remote, {"hooks/pre-receive": None})
    yard.client.answer(shepherd.request_of(session)["id"], "allow")
    landed = yard.reaches(failed, "landed")
    assert shepherd.git(remote, "rev-parse", "main") == landed["commit"]
    assert yard.git("log", "main", "--format=%s", "--", "secret.txt") == ""
    assert yard.git("log", "-1", "main", "--format=%B").startswith("Do the work\n\nAnd say why.\n")

    folder = Path(session["worktreePath"])
    inner = shepherd.make_repo("inner", {"a": "a\n"})
    shepherd.git(folder, "-c", "protocol.file.allow=always", "submodule", "-q", "add", str(inner))
    assert [f["submodule"] for f in yard.client.diff(session["id"])["files"]] == [False, True]
    assert "moves the submodule inner" in yard.land(session, "failed")["note"]
    yard.git("branch", "--move", "main", "trunk")
    with pytest.raises(ApiError, match="no branch main to land on"):
        yard.client.land(session["id"])


def test_a_test_that_hangs_is_cancelled_or_is_cut_off_leaves_nothing_and_lands_once(shepherd, yard):
    pids = shepherd.folder / "pids"
    yard.configure(
        test=f"(setsid sleep 600 & echo $! >> {pids}); echo started; {gate('pass')}", testTimeoutS=2
    )
    session = shepherd.start()
    write(session, {"work.txt": "work\n"})

    def runs():
        return [int(pid) for pid in pids.read_text().split()] if pids.exists() else []

    def all_ended():
        states = {
            process.pid: process.info["status"] for process in psutil.process_iter(["status"])
        }
        alive = {states.get(pid) for pid in runs()} - {None, psutil.STATUS_ZOMBIE}
        return not alive and not yard.leftovers()

    hung = yard.land(session, "failed", send_back=False)
    assert "was ended after 2 s" in hung["note"]
    eventually(all_ended)

    yard.configure(test=f"(setsid sleep 600 & echo $! >> {pids}); {gate('pass')}")
    earlier = len(runs())
    yard.land(session, "testing")
    eventually(lambda: len(runs()), equals=earlier + 1)
    assert "Cancelled" in shepherd.cli("land", session["name"], "--cancel")
    eventually(all_ended)

    landing = yard.land(session, "testing")
    eventually(lambda: len(runs()), equals=earlier + 2)
    shepherd.crash()
    shepherd.serve()
    eventually(lambda: len(runs()), equals=earlier + 3)
    yard.commit({"meanwhile.txt": "so it is tested again\n"})
    # The server dies the moment that the branch has moved, before it can note that.
    tool = shepherd.folder / "smudge"
    tool.write_text(f'#!/bin/sh\n[ "$PWD" = {yard.repo} ] && kill -9 {shepherd.server.pid}\ncat\n')
    tool.chmod(0o755)
    write(yard.repo, {".git/info/attributes": "work.txt filter=end\n"})
    yard.git("config", "filter.end.smudge", str(tool))
    shepherd.open_gate("pass")
    shepherd.server.wait()
    yard.git("config", "--unset", "filter.end.smudge")
    shepherd.serve()

    yard.reaches(landing, "landed")
    assert len(runs()) == earlier + 4
    assert yard.git("log", "--format=%h", "--", "work.txt").count("\n") == 0
    assert (yard.repo / "work.txt").read_text() == "work\n"
    eventually(all_ended)


def test_a_sandboxed_sessions_tests_run_in_the_sandbox_and_its_hooks_never_run(shepherd, yard):
    escaped = shepherd.folder / "escaped"
    probe = f'touch {escaped}; test -f set-up && test -z "$SHEPHERD_HOME" && sh check.sh'
    yard.commit({".shepherd.toml": f"setup = 'touch set-up'\ntest = '{probe}'\n"})
    yard.commit({".gitignore": "set-up\n"})
    yard.git("config", "core.hooksPath", "hooks")
    session = shepherd.start_in("autonomous")
    hook = f"#!/bin/sh\ntouch {escaped}\n"
    write(session, {"hooks/post-merge": hook, "check.sh": "echo key=$ANTHROPIC_API_KEY\n"})
    write(session, {".shepherd.toml": "test = 'false'\n"})  # Only the base's counts.
    Path(session["worktreePath"], "hooks/post-merge").chmod(0o755)

    landed = yard.land(session)

    assert "shepherd-placeholder" in landed["output"]
    assert not escaped.exists()
    assert yard.leftovers() == []

    fetch = "import urllib.request as web; web.urlopen('http://packages.invalid')"
    yard.configure(test=f'{PYTHON} -c "{fetch}"')
    write(session, {"more.txt": "More\n"})
    assert "A host was refused" in yard.land(session, "failed")["note"]
    asked = [r["input"]["host"] for r in shepherd.requests_of(session) if r["kind"] == "host"]
    assert asked == ["packages.invalid"]


def test_a_retried_landing_does_not_overtake_one_that_is_under_way(shepherd, yard):
    yard.configure(test=f"if [ -e second.txt ]; then {gate('second')}; fi")
    first, second = (shepherd.reaches(shepherd.start(), "idle/ready") for _ in range(2))
    write(first, {"first.txt": "1\n"})
    write(second, {"second.txt": "2\n"})
    write(yard.repo, {"first.txt": "In the way\n"})
    held = yard.land(first, "waiting")
    under_way = yard.land(second, "testing", message="Second")

    write(yard.repo, {"first.txt": None})
    shepherd.client.answer(shepherd.request_of(first)["id"], "allow")
    shepherd.open_gate("second")

    yard.reaches(under_way, "landed")
    yard.reaches(held, "landed")
    assert yard.git("log", "-1", "--format=%s", "main~1") == "Second"


def test_backlog_tasks_land_by_themselves_and_the_next_starts_from_the_result(shepherd, yard):
    shepherd.allow_all_commands()
    add = {"autoLand": True, "permissionMode": "manual"}
    with pytest.raises(ApiError, match="no test command"):
        yard.client.add_task(yard.repo, "Go", **add)
    yard.configure(test="! test -e broken")
    first = yard.client.add_task(yard.repo, script(bash("echo 1 > count")), **add)
    second = script(bash("expr $(cat count) + 1 > next; mv next count"))
    yard.client.add_task(yard.repo, second, after=[first["id"]], **add)
    yard.client.add_task(yard.repo, script(bash("touch broken")), **add)

    eventually(lambda: [t["state"] for t in yard.client.tasks()], equals=["done", "done", "failed"])

    assert (yard.repo / "count").read_text() == "2\n"
    assert not (yard.repo / "broken").exists()
    assert "It did not land" in yard.client.tasks()[2]["note"]
