"""Sessions that start in a workspace whose `setup` has already run."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from shepherd.warm_workspaces.rules import setup_inputs
from tests.harness import PYTHON, eventually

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


def warm(shepherd, state="ready"):
    listed = shepherd.client.warm_workspaces
    return eventually(lambda: [each for each in listed() if each["state"] == state], timeout_s=30)[
        0
    ]


def commit(shepherd, repo, name, text):
    (repo / name).write_text(text)
    shepherd.git(repo, "add", name)
    shepherd.git(repo, "commit", "-m", "Change")


def test_only_lock_files_manifests_and_named_files_are_inputs_of_setup():
    changed = ["src/app.py", "web/package-lock.json", "bin/setup", "uv.lock"]
    assert setup_inputs(changed, "./bin/setup; true") == changed[1:]


@pytest.mark.parametrize("profile", ["trusted", "standard", "autonomous"])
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
