"""Two projects, each with a shell of its own, share one server."""

import json
import subprocess
import tarfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from shepherd.client import ApiError, Client
from shepherd.demo.scripted_model import bash, script
from shepherd.system import variables
from tests.harness import eventually, files_holding

pytestmark = pytest.mark.unforked

OF_A = {"DATABASE_URL": "secret-of-a", "GIT_AUTHOR_EMAIL": "a@example.invalid", "ONLY_A": "1"}
OF_B = {"DATABASE_URL": "secret-of-b", "GIT_AUTHOR_EMAIL": "b@example.invalid"}
PRINT_VARIABLES = f"Go. {script(bash('env > env.log; touch work.txt'))}"


@pytest.fixture
def other(stage):
    """Project B. A command in project A, which is the stage's repo, has started the server."""
    stage.allow_all_commands()
    (stage.repo / ".venv/bin").mkdir(parents=True)
    stage.cli("ls", env=OF_A | {"PATH": f"{stage.repo}/.venv/bin:{stage.env['PATH']}"})
    stage.client = Client(home=stage.home.path)
    return stage.trusted_repo("other", {".gitignore": "*.log\n"})


def new(stage, *args, **how):
    printed = stage.cli("new", PRINT_VARIABLES, "--permission-mode=manual", "--json", *args, **how)
    return json.loads(printed)


def variables_of(stage, session):
    stage.reaches(session, "done/finished")
    return Path(session["worktreePath"], "env.log").read_bytes()


@contextmanager
def ssh_agent(stage, name, key):
    env = {"SSH_AUTH_SOCK": str(stage.folder / name)}
    with subprocess.Popen(
        ["ssh-agent", "-D", "-a", env["SSH_AUTH_SOCK"]], stdout=subprocess.DEVNULL, env=stage.env
    ) as agent:
        try:
            eventually(Path(env["SSH_AUTH_SOCK"]).exists)
            subprocess.run(["ssh-add", "-q", key], env=stage.env | env, check=True)
            yield env
        finally:
            agent.terminate()


def test_an_agent_gets_the_shell_of_its_own_project_and_no_other(stage, other):
    odd = {"NOT_UTF8": "caf\udce9", "GIT_DIR": str(other / ".git")}
    own = new(stage, cwd=other, env=OF_B | odd)
    from_a = new(stage, "--repo", other, env=OF_A)
    from_dashboard = stage.start(prompt=PRINT_VARIABLES, repo=other)
    add = ("backlog", "add", "--one", PRINT_VARIABLES, "--permission-mode=manual", "--json")
    [task] = json.loads(stage.cli(*add, cwd=other, env=OF_B))
    of_task = eventually(lambda: [s for s in stage.client.sessions() if s["taskId"] == task["id"]])

    for session in (own, from_a, from_dashboard, *of_task):
        seen = variables_of(stage, session)
        assert (b"DATABASE_URL=secret-of-b" in seen) == (session in (own, *of_task))
        for unwanted in (b"secret-of-a", b"ONLY_A", b"/.venv/bin", b"GIT_DIR"):
            assert unwanted not in seen
    assert b"NOT_UTF8=caf" in variables_of(stage, own)

    holders = [Path(path) for path in files_holding(stage.home.path, "secret-of-b")]
    holders = [path for path in holders if path.name != "env.log"]
    assert {(p.parent.name, p.stat().st_mode & 0o777) for p in holders} == {("environments", 0o600)}
    stage.cli("backup", stage.folder / "backup.tar.gz")
    with tarfile.open(stage.folder / "backup.tar.gz") as backup:
        assert not any(b"secret-of-b" in backup.extractfile(member).read() for member in backup)


@pytest.mark.extended
def test_a_landing_has_its_projects_author_and_tests_and_the_newest_ssh_agent(stage, other):
    key = stage.folder / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    public = key.with_suffix(".pub").read_text().strip()
    for name, value in (("gpg.format", "ssh"), ("user.signingKey", f"key::{public}")):
        stage.git(other, "config", name, value)
    stage.git(other, "config", "commit.gpgsign", "true")
    stage.client.set_repo_config(other, {"test": 'test "$DATABASE_URL" = secret-of-b'})
    (stage.folder / "psutil.py").write_text("raise SystemExit('the project has its own')")
    with ssh_agent(stage, "first", key) as login:
        session = new(stage, cwd=other, env=OF_B | login)
        stage.reaches(session, "done/finished")
    stage.client.set_environment(session["id"], {"PYTHONPATH": str(stage.folder)}, merge=True)
    stage.cli("stop")

    with ssh_agent(stage, "second", key) as login:
        stage.cli("resume", session["name"], cwd=other, code=1)  # A shell without B's variables.
        stage.cli("land", session["name"], env=OF_A | login)

    assert stage.git(other, "log", "-1", "--format=%ae") == "b@example.invalid"
    assert "BEGIN SSH SIGNATURE" in stage.git(other, "cat-file", "commit", "main")


@pytest.mark.extended
def test_a_resume_takes_the_new_shell_and_keeps_the_conversation(stage, other):
    session = new(stage, cwd=other, env=OF_B)
    conversation = stage.reaches(session, "done/finished")["claudeSessionId"]
    stage.cli("archive", session["name"])

    changed = {"DATABASE_URL": "changed", "CLAUDE_CONFIG_DIR": str(stage.folder / "elsewhere")}
    stage.cli("restore", session["name"], cwd=other, env=changed)

    assert (
        stage.run_in(session, "echo $DATABASE_URL $GIT_AUTHOR_EMAIL")
        == "changed b@example.invalid\n"
    )
    assert stage.fresh(session)["claudeSessionId"] == conversation


@pytest.mark.extended
def test_a_server_started_on_purpose_supplies_only_what_claude_needs(stage):
    shell = {k: v for k, v in stage.env.items() if not k.startswith("ANTHROPIC_")} | OF_B
    stage.allow_all_commands()
    stage.serve(**OF_A)

    keyless = stage.start(prompt=PRINT_VARIABLES, env=shell)
    foreign = stage.start(prompt=PRINT_VARIABLES, env=shell | {"HOME": str(stage.folder)})

    assert b"ONLY_A" not in variables_of(stage, keyless)
    assert b"secret-of-b" not in variables_of(stage, foreign)
    for wrong in ({"A=B": "1"}, {"A": "\0"}, {"A": "\ud800"}, {"A": "x" * 1_000_001}):
        with pytest.raises(ApiError, match="variable"):
            stage.start(env=wrong)


def test_a_projects_folder_stays_on_the_servers_path_only_for_a_needed_program(
    tmp_path, monkeypatch
):
    project, tools = tmp_path / "project", tmp_path / "project/node_modules/.bin"
    for folder in (tmp_path / ".git", project / ".git", tools):
        folder.mkdir(parents=True)
    (tools / "claude").touch(0o755)
    entries = [project / "bin", tools, tmp_path / "venv/bin", "relative", tmp_path / "bin"]
    env = {"HOME": str(tmp_path), "PATH": ":".join(map(str, entries))}

    monkeypatch.chdir(tools)
    kept = variables.without_project(env | {"VIRTUAL_ENV": str(tmp_path / "venv")}, (), ["claude"])

    assert kept == env | {"PATH": f"{tools}:{tmp_path / 'bin'}"}
    monkeypatch.chdir(tmp_path)
    assert variables.project_of(env) is None
