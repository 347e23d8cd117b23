"""Sessions that start in a workspace whose `setup` has already run."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from shepherd.warm_workspaces.rules import latest_kinds, setup_inputs
from tests.harness import PYTHON, eventually
from tests.maintenance.test_backup import reconnect
from tests.shipyard import write

SETUP = (
    f"{PYTHON} -m venv --without-pip .venv && "
    'echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/app.pth" && '
    "echo $SHEPHERD_WORKSPACE_PORT >> runs.log"
)


def project(shepherd, *settings):
    files = {"src/app.py": "NAME = 'old'\n", ".gitignore": "*.log\n.venv\n__pycache__\n"}
    repo = shepherd.trusted_repo("project", files)
    shepherd.cli("repo-config", "warm_workspaces=1", *settings, cwd=repo)
    return repo


def warm(shepherd, state="ready", **fields):
    def found():
        wanted = {"state": state, **fields}.items()
        return [each for each in shepherd.client.warm_workspaces() if wanted <= each.items()]

    return eventually(found, timeout_s=30)[0]


def commit(shepherd, repo, name, text):
    (repo / name).write_text(text)
    shepherd.git(repo, "add", name)
    shepherd.git(repo, "commit", "-m", "Change")


def test_only_lock_files_manifests_and_named_files_are_inputs_of_setup():
    changed = ["src/app.py", "web/package-lock.json", "bin/setup", "uv.lock"]
    assert setup_inputs(changed, "./bin/setup; true") == changed[1:]


def test_the_three_latest_kinds_stay_warm_for_a_day_and_the_last_one_for_ever():
    started = [SimpleNamespace(name=name, created_at=at) for at, name in enumerate("abcdcd")]

    def kept(now):
        return [each.created_at for each in latest_kinds(started, lambda each: each.name, now)]

    assert kept(10) == [5, 4, 1]
    assert kept(10**9) == [5]


@pytest.mark.parametrize("profile", ["trusted", "standard", "autonomous"])
@pytest.mark.extended(unless=["trusted"])
def test_a_warm_virtual_environment_imports_its_own_code_from_the_moved_base(shepherd, profile):
    repo = project(shepherd, f"setup={SETUP}")
    shepherd.start_in(profile, repo=repo)
    path = warm(shepherd)["path"]
    commit(shepherd, repo, "src/app.py", "NAME = 'new'\n")
    assert "need not run again" in warm(shepherd)["note"]
    session = shepherd.reaches(shepherd.start_in(profile, repo=repo), "idle/ready")
    probe = ".venv/bin/python -c 'import app; print(app.__file__, app.NAME)'"
    ran = shepherd.client.exec(session["id"], f"{probe}; cat runs.log; git branch --show-current")
    expected = [f"{path}/src/app.py", "new", str(session["port"]), session["branch"]]
    assert ran["output"].split() == expected
    assert shepherd.client.diff(session["id"])["files"] == []


def test_one_outlives_a_crash_is_set_up_again_for_a_lock_file_and_is_torn_down(shepherd):
    marker = shepherd.folder / "torn-down"
    repo = project(shepherd, "setup=echo ran >> runs.log", f"teardown=pwd >> {marker}")
    shepherd.start(repo=repo)
    path = warm(shepherd)["path"]
    commit(shepherd, repo, "uv.lock", "new\n")
    assert Path(path).name not in shepherd.cli("gc")
    shepherd.crash()
    shepherd.serve()
    assert "uv.lock" in shepherd.cli("warm")
    shepherd.reaches(shepherd.start(repo=repo), "idle/ready")
    assert Path(path, "runs.log").read_text() == "ran\nran\n"
    spare = warm(shepherd)["path"]
    shepherd.cli("repo-config", "warm_workspaces=0", cwd=repo)
    eventually(shepherd.client.warm_workspaces, equals=[], timeout_s=30)
    assert marker.read_text().split() == [spare]
    assert not Path(spare).exists()


def test_a_failure_is_shown_and_its_workspace_is_not_taken(shepherd):
    repo = project(shepherd, "setup=echo no compiler; exit 3")
    shepherd.start(repo=repo)
    failed = warm(shepherd, "failed")
    assert "exit code 3. Its last output was: no compiler" in failed["note"]
    assert shepherd.start(repo=repo)["worktreePath"] != failed["path"]
    assert shepherd.client.warm_workspaces() == [failed]


def test_an_included_file_that_has_changed_is_current(shepherd):
    repo = project(shepherd, "setup=true")
    (repo / ".worktreeinclude").write_text("key.log\n")
    (repo / "key.log").write_text("old")
    shepherd.start(repo=repo)
    warm(shepherd)
    (repo / "key.log").write_text("new")
    session = shepherd.reaches(shepherd.start(repo=repo), "idle/ready")
    assert Path(session["worktreePath"], "key.log").read_text() == "new"


def test_a_half_made_one_is_replaced_after_a_crash_and_two_starts_do_not_share_it(shepherd):
    repo = project(shepherd, f"setup=touch begun.log; {shepherd.gate_by_path('setup')}")
    shepherd.start(repo=repo)
    half_made = Path(warm(shepherd, "preparing")["path"])
    eventually((half_made / "begun.log").exists)
    shepherd.crash()
    shepherd.serve()
    eventually(lambda: not half_made.exists(), timeout_s=30)
    shepherd.open_gate("setup")
    path = warm(shepherd)["path"]
    with ThreadPoolExecutor() as threads:
        paths = list(threads.map(lambda _: shepherd.start(repo=repo)["worktreePath"], range(2)))
    assert paths.count(path) == 1


def test_the_setup_in_the_repos_file_warms_nothing_without_consent(shepherd):
    repo = project(shepherd)
    commit(shepherd, repo, ".shepherd.toml", 'setup = "true"\n')
    asking = shepherd.start(repo=repo)
    request = shepherd.request_of(asking)
    assert shepherd.client.warm_workspaces() == []
    shepherd.client.answer(request["id"], "allow")
    shepherd.reaches(asking, "idle/ready")
    shepherd.start(repo=repo)
    assert warm(shepherd)["repoPath"] == str(repo)


@pytest.mark.extended
def test_existing_work_and_tasks_start_warm_in_two_profiles_that_take_turns(shepherd):
    repo = project(shepherd, "setup=echo ran >> runs.log")
    profiles = ("trusted", "standard")
    for profile in profiles:
        shepherd.start_in(profile, repo=repo)
    paths = [warm(shepherd, sandboxProfile=profile)["path"] for profile in profiles]
    shepherd.git(repo, "switch", "--create", "topic")
    commit(shepherd, repo, "committed.txt", "committed\n")
    write(repo, {"staged.txt": "staged\n", "untracked.txt": "new\n", "src/app.py": None})
    shepherd.git(repo, "add", "staged.txt")
    status = shepherd.git(repo, "status", "--porcelain").split()
    work = {"from_branch": "topic", "base_branch": "main", "with_changes": True}
    for profile, path in zip(profiles, paths, strict=True):
        session = shepherd.reaches(shepherd.start_in(profile, repo=repo, **work), "idle/ready")
        assert session["worktreePath"] == path
        ran = shepherd.client.exec(session["id"], "cat runs.log; git status --porcelain")
        assert ran["output"].split() == ["ran", *status]
        changed = [file["path"] for file in shepherd.client.diff(session["id"])["files"]]
        assert changed == ["committed.txt", "src/app.py", "staged.txt", "untracked.txt"]

    path = warm(shepherd, sandboxProfile="trusted")["path"]
    shepherd.client.add_task(repo, "Say hello.", baseBranch="main")
    eventually(lambda: shepherd.client.tasks()[0]["state"], equals="done")
    assert shepherd.client.session(shepherd.client.tasks()[0]["sessionId"])["worktreePath"] == path


@pytest.mark.extended
def test_a_sandboxed_one_is_torn_down_and_neither_a_recovery_nor_a_move_loses_work(stage):
    (shared := stage.folder / "shared").mkdir()
    shepherd = stage.serve(SHEPHERD_SANDBOX_MOUNTS=f"{shared}:rw")
    teardown = f"teardown=echo $PWD $HOME >> {shared}/torn-down"
    repo = project(shepherd, "setup=true", teardown, "sandbox_profile=autonomous")
    shepherd.start_in("autonomous", repo=repo)
    taken = Path(warm(shepherd)["path"])
    shepherd.cli("backup", backup := shepherd.folder / "backup.tar.gz")
    session = shepherd.reaches(shepherd.start_in("autonomous", repo=repo), "idle/ready")
    write(session, {"work.txt": "mine\n"})
    spare = Path(warm(shepherd)["path"])
    shepherd.cli("repo-config", "setup=true; true", cwd=repo)
    eventually(shepherd.client.warm_workspaces, equals=[], timeout_s=30)
    home = spare.parents[1] / "home"
    assert (shared / "torn-down").read_text().split() == [str(spare), str(home)]
    assert not home.parent.exists()

    assert "Warm workspaces are prepared anew" in shepherd.cli("recover", backup, "--yes")
    reconnect(shepherd)
    assert shepherd.client.warm_workspaces() == []

    shepherd.start_in("autonomous", repo=repo)
    left_behind = Path(warm(shepherd)["path"])
    moved = repo.rename(repo.with_name("moved"))
    shepherd.client.relocate(moved)
    shepherd.start_in("autonomous", repo=moved)
    warm(shepherd, repoPath=str(moved))
    eventually(lambda: not left_behind.exists(), timeout_s=30)
    assert (taken / "work.txt").read_text() == "mine\n"
    assert [file["path"] for file in shepherd.client.diff(session["id"])["files"]] == ["work.txt"]
