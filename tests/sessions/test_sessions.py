"""Starting and renaming sessions, with real git, tmux and Claude Code."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from shepherd import ApiError
from shepherd.demo.scripted_model import bash
from tests.harness import command_lines, eventually, files_holding, git_hook


def assert_nothing_is_left(shepherd):
    assert shepherd.client.sessions(archived=True) == []
    assert shepherd.git(shepherd.repo, "branch", "--list", "shepherd/*") == ""
    assert len(shepherd.git(shepherd.repo, "worktree", "list").splitlines()) == 1
    assert [*shepherd.home.work.workspaces.iterdir(), *shepherd.home.runs.iterdir()] == []
    assert shepherd.tmux("list-panes", "-a") == ""


def refused(shepherd, status, **body):
    body = {"repoPath": str(shepherd.repo), "prompt": "Hello there."} | body
    response = shepherd.http("POST", "/api/sessions", content=json.dumps(body), headers=JSON)
    assert response.status_code == status, response.text
    assert_nothing_is_left(shepherd)
    return response.json()["error"]


JSON = {"Content-Type": "application/json"}


def test_bad_input_names_its_cause_and_remedy_and_leaves_nothing(shepherd):
    plain, empty = shepherd.folder / "plain", shepherd.folder / "empty"
    plain.mkdir()
    shepherd.git(shepherd.folder, "init", "--quiet", "empty")

    assert "git init" in refused(shepherd, 400, repoPath=str(plain))
    assert "Make a first commit" in refused(shepherd, 400, repoPath=str(empty))
    assert "no folder" in refused(shepherd, 400, repoPath="/no/such/folder")
    assert "whole path" in refused(shepherd, 400, repoPath="repo")
    assert "Did you mean `main`?" in refused(shepherd, 400, baseBranch="mian")
    assert "no branch" in refused(shepherd, 400, baseBranch="--help")
    assert "`prompt`" in refused(shepherd, 400, prompt=None)
    assert "at most 1,000,000 characters" in refused(shepherd, 400, prompt="x" * 1_000_001)
    assert "token" in refused(shepherd, 400, prompt=f"Use {shepherd.home.stored_token()}")
    assert "control characters" in refused(shepherd, 400, name="a\x1b[2J")
    assert "`model`" in refused(shepherd, 400, model="--dangerously-skip-permissions")
    assert "`repoPath`" in refused(shepherd, 400, repoPath="/a\0b")
    assert "`repoPath`" in refused(shepherd, 400, repoPath="/a\ud800")
    assert "`sandboxProfile`?" in refused(shepherd, 400, sandboxProfil="standard")
    assert "no https://" in refused(shepherd, 400, allowedHosts=["https://example.com/x"])
    assert "`autonomous`" in refused(shepherd, 400, allowedHosts=["example.com"])
    assert "`local`" in refused(shepherd, 400, host="elsewhere")

    hook = shepherd.repo / ".git" / "hooks" / "post-checkout"
    git_hook(hook, "echo the hook objects >&2; exit 1")
    assert "the hook objects" in refused(shepherd, 409)


def test_a_missing_or_broken_program_is_named(stage):
    tools = stage.folder / "bin"
    tools.mkdir()
    (tools / "git").symlink_to(shutil.which("git"))
    shepherd = stage.serve(
        PATH=str(tools), SHEPHERD_CLAUDE="claude", REAL=stage.env["SHEPHERD_CLAUDE"]
    )
    assert "apt install tmux" in refused(shepherd, 409)

    (tools / "tmux").write_text("#!/bin/sh\necho out of ptys >&2; exit 1\n")
    (tools / "tmux").chmod(0o755)
    assert "npm install -g" in refused(shepherd, 409)

    (tools / "claude").symlink_to(stage.env["REAL"])
    assert "out of ptys" in refused(shepherd, 409)


def test_repos_must_lie_below_the_repo_root(stage):
    (stage.folder / "allowed").mkdir()
    (stage.folder / "allowed" / "link").symlink_to(stage.repo)
    shepherd = stage.serve(SHEPHERD_REPO_ROOT=str(stage.folder / "allowed"))
    link = str(stage.folder / "allowed" / "link")
    assert "SHEPHERD_REPO_ROOT" in refused(shepherd, 403, repoPath=link)


@pytest.mark.extended
def test_odd_paths_and_names_work_for_every_action(stage):
    home = stage.folder / ("my stâte; #{pane} " + "long" * 25)
    stage.home = type(stage.home)(home)
    shepherd = stage.serve(SHEPHERD_HOME=str(home))
    repo = shepherd.trusted_repo("my café v1.2", {"src/a.txt": "a"})

    session = shepherd.start(bash("pwd > where"), repo=repo / "src", name="修正 バグ")
    assert (session["name"], session["branch"]) == ("修正 バグ", "shepherd/修正-バグ")
    assert (session["repoPath"], session["baseBranch"]) == (str(repo), "main")
    shepherd.request_of(session)
    shepherd.cli("answer", "修正 バグ", "allow")
    shepherd.reaches(session, "done/finished")

    renamed = shepherd.client.rename(session["id"], "Ошибка.lock")
    assert (renamed["name"], renamed["branch"]) == ("Ошибка.lock", "shepherd/Ошибка-lock")
    shepherd.client.archive(session["id"])
    workspace = Path(shepherd.client.restore(session["id"])["worktreePath"])
    shepherd.deliver(session, "Still there?")
    assert (workspace / "src/where").read_text() == f"{workspace}/src\n"
    assert shepherd.git(workspace, "branch", "--show-current") == "shepherd/Ошибка-lock"


@pytest.mark.extended
def test_ten_sessions_start_at_once_on_one_repo(shepherd):
    with ThreadPoolExecutor(10) as pool:
        sessions = list(pool.map(lambda _: shepherd.start(prompt="Same words."), range(10)))

    assert len({s["branch"] for s in sessions}) == len({s["name"] for s in sessions}) == 10
    for session in sessions:
        shepherd.reaches(session, "done/finished")
    with pytest.raises(ApiError, match="already named same-words"):
        shepherd.start(name="same-words")


def test_the_users_own_settings_stand_and_no_token_leaks(stage):
    def own_hook(name):
        command = f'touch "$TMPDIR/{name}"'
        return {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}

    project = json.dumps({"hooks": own_hook("project-hook"), "permissions": {"allow": ["Bash"]}})
    repo = stage.trusted_repo("own", {".claude/settings.json": project})
    status_line = {"type": "command", "command": "echo my-own-line"}
    stage.user_settings(model="sonnet", statusLine=status_line, hooks=own_hook("user-hook"))
    before = (stage.claude_config / "settings.json").read_bytes()
    operator_token = "an-operator-token-of-my-own"
    shepherd = stage.serve(SHEPHERD_TOKEN=operator_token, TMUX="/elsewhere,1,0", CLAUDECODE="1")

    session = shepherd.start(bash("env"), repo=repo)

    shepherd.reaches(session, "done/finished")
    shepherd.shows(session, "my-own-line")
    eventually(lambda: len(list((stage.folder / "tmp").glob("*-hook"))), equals=2)
    assert (stage.claude_config / "settings.json").read_bytes() == before
    assert shepherd.git(session["worktreePath"], "status", "--porcelain", "--ignored") == ""

    agent_env = psutil.Process(shepherd.processes(session).child_pid).environ()
    session_token = agent_env["SHEPHERD_TOKEN"]
    assert not {"TMUX", "CLAUDECODE"} & agent_env.keys()
    assert operator_token not in agent_env.values()
    seq = shepherd.events(session, "PostToolUse")[0]["seq"]
    output = shepherd.client.event(session["id"], seq)["payload"]["tool_response"]["stdout"]
    assert "SHEPHERD_TOKEN=[token]" in output
    argvs = " ".join(command_lines())
    assert session["id"] in argvs
    assert files_holding(stage.home.path, session["id"])
    for token in (session_token, operator_token):
        assert token not in argvs
        assert files_holding(stage.home.path, token) == []


def test_a_repos_set_up_runs_only_once_it_is_agreed_to(shepherd):
    config = 'setup = "echo $PWD > ready.log"\nmodel = "haiku"\n'
    repo = shepherd.trusted_repo("tool", {".shepherd.toml": config})

    def set_up(session):
        shepherd.reaches(session, "idle/ready")
        return Path(session["worktreePath"], "ready.log").exists()

    declined = shepherd.start(repo=repo)
    assert (shepherd.status(declined), declined["model"]) == ("blocked/dialog", "haiku")
    assert "echo $PWD > ready.log" in shepherd.request_of(declined)["input"]["text"]
    shepherd.client.answer(shepherd.request_of(declined)["id"], "deny")
    assert not set_up(declined)

    agreed = shepherd.start(repo=repo)
    shepherd.crash()
    shepherd.serve()
    shepherd.client.answer(shepherd.request_of(agreed)["id"], "allow")
    assert set_up(agreed)
    assert set_up(shepherd.start(repo=repo))

    (repo / ".shepherd.toml").write_text('setup = "touch other"\n')
    shepherd.git(repo, "commit", "--quiet", "-am", "Change the set-up")
    assert shepherd.status(shepherd.start(repo=repo)) == "blocked/dialog"
    shepherd.client.set_repo_config(repo, {"setup": "touch ready.log"})
    assert shepherd.client.repo_config(repo)["setup"] == "touch ready.log"
    assert set_up(shepherd.start(repo=repo))


def test_a_repo_cannot_turn_permission_prompts_off_unasked(shepherd):
    repo = shepherd.trusted_repo("bold", {".shepherd.toml": 'permission_mode = "acceptEdits"'})
    session = shepherd.start(repo=repo, permission_mode=None)
    assert session["permissionMode"] is None
    shepherd.client.answer(shepherd.request_of(session)["id"], option=1)
    assert shepherd.fresh(session)["permissionMode"] == "acceptEdits"


def test_a_failed_set_up_is_shown_and_a_resume_goes_on_without_it(shepherd):
    shepherd.client.set_repo_config(shepherd.repo, {"setup": "echo no compiler; exit 3"})
    session = shepherd.start(prompt="Say hello.")

    failed = shepherd.reaches(session, "done/exited")
    assert failed["exitCode"] == 3
    assert "set-up command failed" in failed["activity"]
    eventually(lambda: shepherd.tmux("list-panes", "-a"), equals="")
    assert "no compiler" in shepherd.client.screen(session["id"])

    shepherd.client.resume(session["id"])
    shepherd.reaches(session, "done/finished")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('setpu = "make"', "Did you mean `setup`?"),
        ("setup = make", "line 1"),
        ("setup = 3", "`setup` in .shepherd.toml"),
    ],
)
def test_a_broken_repo_file_is_explained(shepherd, text, words):
    (shepherd.repo / ".shepherd.toml").write_text(text)
    shepherd.git(shepherd.repo, "add", "--all")
    shepherd.git(shepherd.repo, "commit", "--quiet", "-m", "Add the file")
    assert words in refused(shepherd, 400)
