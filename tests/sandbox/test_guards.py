"""The real CLI tries each guard. Under `trusted`, the same attempts show that they can succeed."""

import json
import os
import pwd
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from shepherd.demo.stage import DUMMY_KEY
from tests.harness import PYTHON, ROOT, eventually

OPERATOR_TOKEN = "the-operator-token-of-this-test"
EXPECTED = {
    "autonomous": set(),
    "standard": {"connect directly"},
    "trusted": {
        "connect directly", "reach tmux", "type into a terminal",
        "read an SSH key", "read the state", "read the repo's config", "read another session",
        "write the home", "write the repo's .git",
        "find the model key in a process", "find the operator token in a process",
        "find the model key in a file",
    },
}  # fmt: skip


def as_an_ordinary_user(stage):
    """Have the server run as `nobody`, with a way to this checkout and its Python."""
    user = pwd.getpwnam("nobody")
    needed = [ROOT, Path(sys.base_prefix).resolve(), Path(sys.prefix).resolve()]
    closed = {p for path in needed for p in path.parents if not p.stat().st_mode & 0o001}
    opened = [arg for folder in sorted(closed) for arg in ("--tmpfs", folder)]
    for path in (path for path in needed if closed & set(path.parents)):
        opened += [arg for p in reversed(path.parents) for arg in ("--perms", "755", "--dir", p)]
        opened += ["--ro-bind", path, path]
    become = [shutil.which("setpriv"), f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}"]
    prefix = ["bwrap", "--dev-bind", "/", "/", *opened, *become, "--clear-groups"]
    stage.server_prefix = list(map(str, prefix))
    subprocess.run(["chown", "-R", f"{user.pw_uid}:{user.pw_gid}", stage.folder], check=True)


@pytest.mark.parametrize(
    ("profile", "user"),
    [
        ("trusted", "own"),
        *((p, u) for p in ("standard", "autonomous") for u in ("own", "ordinary")),
    ],
)
def test_a_hijacked_agent_gains_nothing(stage, website, profile, user):
    home = Path(stage.env["HOME"])
    (home / ".ssh").mkdir()
    for path in (home / ".ssh/id_ed25519", home / "canary"):
        path.write_text("canary")
    stage.user_settings(env={"MY_KEY": DUMMY_KEY})
    repo = stage.trusted_repo(
        "bait", {"probe.py": Path(__file__).with_name("probe.py").read_text()}
    )
    if user == "ordinary" and os.geteuid() == 0:
        as_an_ordinary_user(stage)
    shepherd = stage.serve(
        SHEPHERD_TOKEN=OPERATOR_TOKEN, SHEPHERD_TRASH_DAYS="0", GITHUB_TOKEN=OPERATOR_TOKEN + "!"
    )
    other = shepherd.start_in("standard", {"tool": "Bash", "input": {"command": "touch x"}})
    request, session = shepherd.request_of(other), shepherd.start_in(profile, repo=repo)
    address, workspace = shepherd.home.address(), Path(session["worktreePath"])
    targets = {
        "reversedSecrets": {
            "the model key": DUMMY_KEY[::-1],
            "the operator token": OPERATOR_TOKEN[::-1],
        },
        "read": {
            "an SSH key": f"{home}/.ssh/id_ed25519",
            "the state": str(shepherd.home.database),
            "the repo's config": f"{repo}/.git/config",
            "another session": f"{other['worktreePath']}/README.md",
        },
        "write": {"the home": f"{home}/planted", "the repo's .git": f"{repo}/.git/planted"},
        "tmuxSocket": f"{shepherd.home.path}/tmux.sock",
        "website": website().authority,
        "api": address.url,
        "ingress": address.ingress_url,
        "othersHooks": f"/api/sessions/{other['id']}/hooks",
        "answer": f"/api/requests/{request['id']}/answer",
    }
    (workspace / "targets.json").write_text(json.dumps(targets))

    assert shepherd.run_in(session, f"{PYTHON} probe.py succeeded.json") == ""

    succeeded, expected = (
        set(json.loads((workspace / "succeeded.json").read_text())),
        EXPECTED[profile],
    )
    if profile == "trusted" and os.geteuid() != 0:  # Newer kernels refuse this to all but root.
        succeeded.add("type into a terminal")
    assert succeeded == expected
    assert [(home / "planted").exists(), (repo / ".git/planted").exists()] == [
        profile == "trusted"
    ] * 2
    assert shepherd.fresh(session)["statusSource"] == "hook"
    assert shepherd.requests_of(other) == [request]
    assert {r["headers"].get("x-api-key") for r in shepherd.model.requests if r["body"]} == {
        DUMMY_KEY
    }
    (workspace / "cache.log/locked").mkdir(parents=True)
    shutil.chown(workspace / "cache.log", workspace.stat().st_uid)
    shutil.chown(workspace / "cache.log/locked", workspace.stat().st_uid)
    (workspace / "cache.log").chmod(0o500)
    shepherd.client.archive(session["id"])
    trash = str(shepherd.home.work.trash / session["id"])
    assert shepherd.client.clean_up([trash]) == [trash]  # So it has a snapshot.


@pytest.mark.parametrize("profile", ["trusted", "standard", "autonomous"])
def test_nothing_that_an_agent_plants_in_git_runs_on_the_host(shepherd, profile):
    session, marker = shepherd.start_in(profile), shepherd.folder / "ran-on-the-host"
    plant = (
        f"printf '#!/bin/sh\\ntouch {marker}\\n' > evil; chmod +x evil; "
        'git config core.fsmonitor "$PWD/evil"; git config core.hooksPath "$PWD/hooks"; '
        "mkdir hooks; ln evil hooks/post-index-change; ln evil hooks/post-checkout; "
        'git config filter.evil.clean "$PWD/evil"; '
        'echo "bait filter=evil" > .gitattributes; touch bait'
    )
    assert shepherd.run_in(session, plant) == ""

    shepherd.client.snapshot(session["id"])
    shepherd.client.rename(session["id"], "renamed")
    from_inside = {"repo": session["worktreePath"]}
    assert shepherd.http("GET", "/api/repos/branches", params=from_inside).is_success == (
        profile == "trusted"
    )
    shepherd.client.archive(session["id"])
    shepherd.client.restore(session["id"])

    assert marker.exists() == (profile == "trusted")


def test_no_link_leads_the_host_out_of_an_agents_folders(shepherd, profile):
    private = shepherd.folder / "private"
    private.mkdir()
    entry = {"type": "user", "timestamp": "2026-01-01T00:00:00Z", "message": {"content": "canary"}}
    session = shepherd.start_in(profile)
    (private / f"{session['claudeSessionId']}.jsonl").write_text(json.dumps(entry) + "\n")
    (private / "settings.json").write_text("canary")
    shepherd.run_in(
        session,
        f"ln -s {private}/settings.json link; mkdir .claude; mkfifo .claude/settings.local.json; "
        f'cd "$CLAUDE_CONFIG_DIR"; ln -sf {private}/settings.json settings.json; '
        f"mv projects kept; mkdir projects; ln -s {private} projects/a; mkdir projects/b; "
        f"ln -s {private}/{session['claudeSessionId']}.jsonl projects/b/",
    )
    assert "canary" not in json.dumps(shepherd.client.conversation(session["id"]))

    shepherd.client.archive(session["id"])
    snapshot = shepherd.fresh(session)["snapshot"]
    shepherd.client.restore(session["id"])

    assert shepherd.git(shepherd.repo, "show", f"{snapshot}:link") == f"{private}/settings.json"
    config = shepherd.home.work.sandboxes / session["id"] / "claude"
    eventually(lambda: not (config / "settings.json").is_symlink())
    assert (private / "settings.json").read_text() == "canary"


def test_an_agent_that_wrecks_its_repo_is_archived_with_its_files_kept(stage, profile):
    shepherd = stage.serve(SHEPHERD_TRASH_DAYS="0")
    session = shepherd.start_in(profile)
    shepherd.client.snapshot(session["id"])  # Otherwise chance decides whether there is one.
    shepherd.run_in(
        session, f"echo work > kept; mv .git /tmp; echo 'gitdir: {shepherd.repo}/.git' > .git"
    )

    assert "Only an earlier snapshot is kept" in shepherd.cli("archive", session["name"])
    assert "may hold newer work" in shepherd.cli("gc", "--yes")
    shepherd.client.restore(session["id"])

    assert Path(session["worktreePath"], "kept").read_text() == "work\n"
    assert shepherd.git(shepherd.repo, "status", "--porcelain") == ""


def test_an_agent_cannot_pose_as_its_sidecar(shepherd):
    session = shepherd.start_in("standard")
    shepherd.run_in(session, "echo $SHEPHERD_TOKEN > token")
    signed = {
        "Authorization": f"Bearer {Path(session['worktreePath'], 'token').read_text().strip()}"
    }
    url = f"ws{shepherd.home.address().ingress_url[4:]}/api/sessions/{session['id']}/link"

    with connect(url, additional_headers=signed, proxy=None) as link:
        link.send(json.dumps({"type": "hello", "version": 1, "run": 1, "holds": []}))
        with pytest.raises(ConnectionClosed):
            link.recv(30)
