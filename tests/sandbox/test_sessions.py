"""All that works for a trusted session works in a sandbox, and nothing is silently given up."""

import json
import os
import shutil
from pathlib import Path

import httpx
import psutil
import pytest
from websockets.sync.client import connect

from shepherd import ApiError
from shepherd.demo.scripted_model import ask, bash, question, script, subagent
from tests.harness import PYTHON, eventually
from tests.sessions.test_conversations import PIXEL
from tests.sessions.test_sessions import refused


@pytest.mark.extended(unless=["autonomous"])
def test_a_whole_life_in_a_sandbox(stage, profile):
    shepherd = stage.serve(SHEPHERD_TRASH_DAYS="0")
    shepherd.git(shepherd.repo, "tag", "--annotate", "--message", "One", "v1")
    steps = [subagent("Look", bash("ls")), ask(question("Which?", {"A": "a", "B": "b"}))]
    session = shepherd.start_in(profile, *steps, name="boxed")
    workspace, base = Path(session["worktreePath"]), f"/api/sessions/{session['id']}"
    request = shepherd.request_of(session)
    shepherd.crash()
    shepherd.serve()
    shepherd.client.answer(request["id"], option="B")
    done = shepherd.reaches(session, "done/finished")
    assert (done["sandboxProfile"], done["statusSource"]) == (profile, "hook")
    assert len(shepherd.client.subagents()[session["id"]]) == 1
    assert profile in shepherd.cli("ls")

    commit = "echo more >> README.md; git commit -qam Edit; touch untracked; "
    looked = shepherd.run_in(
        session, commit + "git log --format=%an:%s main..; git diff --stat main; git describe main"
    )
    assert "Shepherd demo:Edit\n README.md | 1 +" in looked
    assert looked.endswith("v1\n")
    assert sorted(os.listdir(workspace)) == [".git", ".gitignore", "README.md", "untracked"]  # noqa: PTH208
    assert bool(shepherd.events(session, "PermissionRequest")[1:]) == (profile == "standard")

    image = shepherd.http("POST", f"{base}/images", content=PIXEL).json()["id"]
    shepherd.client.call(
        "POST", f"{base}/reply", {"text": script({"sleep": 600}), "images": [image]}
    )
    eventually(lambda: shepherd.model_heard("image/png"))
    url = f"ws{shepherd.client.url[4:]}/pty/{session['id']}?cols=70&rows=30"
    with connect(
        url, additional_headers=shepherd.client.headers, proxy=None, max_queue=None
    ) as pty:
        eventually(lambda: "\n" + "─" * 70 + "\n❯" in shepherd.screen(session))
        pty.send(b"\x03")
        shepherd.reaches(session, "idle/interrupted")

    shepherd.client.archive(session["id"])
    assert shepherd.git(shepherd.repo, "log", "-1", "--format=%s", "shepherd/boxed") == "Edit"
    assert "Removed 1." in shepherd.cli("gc", "--yes")
    shepherd.client.restore(session["id"])
    assert shepherd.reaches(session, "idle/ready")["claudeSessionId"] == done["claudeSessionId"]
    assert shepherd.run_in(session, "git status -sb") == "## shepherd/boxed\n?? untracked\n"

    shepherd.deliver(session, "/exit")
    assert shepherd.reaches(session, "done/exited")["exitCode"] == 0
    shepherd.client.resume(session["id"])
    shepherd.reaches(session, "idle/ready")
    said = [item["text"] for item in shepherd.client.conversation(session["id"])["items"]]
    assert any("git status -sb" in text for text in said)


def test_polling_and_a_long_prompt_work_in_a_sandbox(stage, profile):
    shepherd = stage.serve(SHEPHERD_HOOKS_INGEST="0")
    session = shepherd.start_in(profile, prompt="Many words. " * 20_000 + "Quince.")
    assert shepherd.reaches(session, "done/finished")["statusSource"] == "poll"
    assert shepherd.model_heard("Quince.")
    shepherd.deliver(session, "Thanks.")


def test_the_clone_outlasts_a_gc_after_its_base_is_deleted(shepherd):
    git, repo = shepherd.git, shepherd.repo
    git(repo, "switch", "--quiet", "-c", "doomed")
    (repo / "only-here").write_text("precious")
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "-m", "Only on this branch")
    git(repo, "tag", odd_tag := os.fsdecode(b"caf\xe9"), "main")
    session = shepherd.start_in("autonomous")
    git(repo, "switch", "--quiet", "main")
    git(repo, "branch", "-D", "doomed", session["branch"])
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "--quiet", "--prune=now")

    check = "git fsck --no-progress --no-dangling; git show HEAD:only-here"  # Snapshots dangle.
    assert shepherd.run_in(session, check) == "precious"
    assert git(session["worktreePath"], "rev-parse", odd_tag) == git(repo, "rev-parse", "main")


def test_the_users_tools_and_instructions_work_and_the_rest_of_home_stays_hidden(stage):
    home, real = Path(stage.env["HOME"]), stage.env["SHEPHERD_CLAUDE"]
    files = {
        ".local/share/claude/versions/1": f'#!/bin/sh\nexec "{real}" "$@"\n',
        "opt/node-22/bin/node": "#!/bin/sh\ncat $(dirname $(readlink -f $0))/../lib/version\n",
        "opt/node-22/lib/version": "my node\n",
        ".cargo/bin/cargo": "#!/bin/sh\necho my cargo\n",
        ".cargo/credentials.toml": "hidden",
        ".local/share/keyrings/login": "hidden",
        ".claude/CLAUDE.md": "Always mention damsons.",
        ".claude/.credentials.json": "{}",
        "dotfiles/jam/SKILL.md": "---\nname: jam\ndescription: Makes greengage jam.\n---\nBoil.",
        "data/shared.txt": "a setting's mount\n",
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
        (home / name).chmod(0o755)
    for link, target in {
        ".local/bin/claude": "../share/claude/versions/1",
        ".local/bin/node": home / "opt/node-22/bin/node",
        ".claude/skills/jam": home / "dotfiles/jam",
    }.items():
        (home / link).parent.mkdir(exist_ok=True)
        (home / link).symlink_to(target)
    shepherd = stage.serve(
        PATH=f"{home}/.local/bin:{home}/.cargo/bin:{home}:{stage.env['PATH']}",
        SHEPHERD_CLAUDE="claude",
        SHEPHERD_SANDBOX_MOUNTS=f"{real},~/data",
        SHEPHERD_SANDBOX_ENV="PASSED,SET=two",
        PASSED="one",
        WITHHELD="hidden",
    )
    session = shepherd.start_in("autonomous")

    printed = shepherd.run_in(
        session,
        f"node; cargo; cat {home}/data/*; echo $PASSED $SET $WITHHELD; cd {home}; "
        "for f in .cargo/bin/cargo .claude/CLAUDE.md data/new; "
        "do touch $f 2>/dev/null && echo $f; done; "
        "grep -rl hidden .; ls -A .claude",
    )

    assert printed == "my node\nmy cargo\na setting's mount\none two\nCLAUDE.md\nskills\n"
    assert shepherd.model_heard("Always mention damsons.")
    assert shepherd.model_heard("Makes greengage jam.")


@pytest.mark.parametrize(
    ("variable", "header", "sent"),
    [
        ("ANTHROPIC_AUTH_TOKEN", "authorization", "Bearer real"),
        ("CLAUDE_CODE_OAUTH_TOKEN", "authorization", "Bearer real"),
        ("ANTHROPIC_API_KEY", "x-api-key", "real"),
    ],
)
def test_each_kind_of_key_is_swapped_in_for_the_models_routes_only(stage, variable, header, sent):
    del stage.env["ANTHROPIC_API_KEY"]
    shepherd = stage.without_titles().serve(**{variable: "real"})
    session = shepherd.start_in("standard", prompt="Say hello.")
    shepherd.reaches(session, "done/finished")
    assert {request["headers"].get(header) for request in shepherd.model.requests} == {sent}
    assert not any("placeholder" in str(request["headers"]) for request in shepherd.model.requests)

    inside = psutil.Process(shepherd.processes(session).child_pid).environ()
    with httpx.Client(base_url=inside["ANTHROPIC_BASE_URL"], trust_env=False) as sidecar:
        signed = {"x-api-key": inside[variable]}
        assert sidecar.post("/v1/messages", json={}, headers=signed).status_code == 200
        shepherd.model.requests.clear()
        assert sidecar.post("/v1/messages", json={}).status_code == 401
        for target in (
            "/v1/files",
            "/v1/models/../../v1/files",
            "/v1/messages/batches",
            shepherd.model.url,
        ):
            tried = sidecar.get("/", headers=signed, extensions={"target": target.encode()})
            assert tried.status_code == 404
    assert not shepherd.model.requests


def test_a_start_that_cannot_have_its_profile_is_refused(stage):
    tools = stage.folder / "bin"
    tools.mkdir()
    for name in ("git", "tmux"):
        (tools / name).symlink_to(shutil.which(name))
    key, path = stage.env.pop("ANTHROPIC_API_KEY"), stage.env["PATH"]
    shepherd = stage.serve(PATH=str(tools), SHEPHERD_SANDBOX_DEFAULT_PROFILE="standard")
    assert "apt install bubblewrap" in refused(shepherd, 403)

    (tools / "bwrap").write_text(
        "#!/bin/sh\necho setting up uid map: Permission denied >&2; exit 1\n"
    )
    (tools / "bwrap").chmod(0o755)
    assert "user namespaces" in refused(shepherd, 403, sandboxProfile="autonomous").lower()

    (tools / "bwrap").unlink()
    (tools / "bwrap").symlink_to(shutil.which("bwrap"))
    assert "claude setup-token" in refused(shepherd, 403)

    shepherd.crash()
    shepherd.serve(PATH=path, ANTHROPIC_API_KEY=key, COPY=key, SHEPHERD_SANDBOX_ENV="COPY")
    assert "COPY holds the model key" in refused(shepherd, 403)


def test_another_clis_key_can_be_passed_in_for_the_repos_own_code(stage):
    shepherd = stage.serve(OPENAI_API_KEY="for-the-app", SHEPHERD_SANDBOX_ENV="OPENAI_API_KEY")

    session = shepherd.start_in("autonomous")

    assert shepherd.client.exec(session["id"], "echo $OPENAI_API_KEY")["output"] == "for-the-app\n"


def test_no_auth_refuses_standard_even_on_a_resume(shepherd):
    session = shepherd.start_in("standard")
    shepherd.client.archive(session["id"])
    shepherd.crash()
    shepherd.serve("--no-auth")

    for start in (
        lambda: shepherd.start_in("standard"),
        lambda: shepherd.client.restore(session["id"]),
    ):
        with pytest.raises(ApiError, match="--no-auth") as caught:
            start()
        assert caught.value.status == 403
    confined = shepherd.start_in("autonomous", prompt="Say hello.")
    assert shepherd.reaches(confined, "done/finished")["statusSource"] == "hook"


def test_a_repo_may_tighten_but_must_ask_to_loosen(stage):
    shepherd = stage.serve(SHEPHERD_SANDBOX_DEFAULT_PROFILE="standard")
    setup = f'setup = "echo $HOME > home.log; touch {stage.folder}/on-the-host"\n'
    tight = shepherd.trusted_repo(
        "tight", {".shepherd.toml": setup + 'sandbox_profile = "autonomous"'}
    )
    loose = shepherd.trusted_repo(
        "loose", {".shepherd.toml": setup + 'sandbox_profile = "trusted"'}
    )

    session = shepherd.start_in(None, repo=tight)
    assert shepherd.reaches(session, "idle/ready")["sandboxProfile"] == "autonomous"
    assert session["id"] in Path(session["worktreePath"], "home.log").read_text()
    Path(session["worktreePath"], ".shepherd.toml").write_text('sandbox_profile = "trusted"')
    shepherd.client.archive(session["id"])
    assert shepherd.client.restore(session["id"])["sandboxProfile"] == "autonomous"

    declined = shepherd.start_in(None, repo=loose)
    shepherd.client.answer(shepherd.request_of(declined)["id"], "deny")
    assert shepherd.reaches(declined, "idle/ready")["sandboxProfile"] == "standard"
    assert not (stage.folder / "on-the-host").exists()

    agreed = shepherd.start_in(None, repo=loose)
    assert "looser than your default" in shepherd.request_of(agreed)["input"]["text"]
    shepherd.client.answer(shepherd.request_of(agreed)["id"], "allow")
    assert shepherd.reaches(agreed, "idle/ready")["sandboxProfile"] == "trusted"
    assert (stage.folder / "on-the-host").exists()
    assert shepherd.start_in(None, repo=loose)["sandboxProfile"] == "trusted"

    shepherd.cli("repo-config", "sandbox_profile=autonomous", cwd=loose)
    assert "(autonomous)" in shepherd.cli("new", cwd=loose)
    assert "(standard)" in shepherd.cli("new", "--profile", "standard", cwd=loose)


def test_ctrl_c_ends_a_set_up_command_and_not_the_sandbox_around_it(shepherd):
    setup = "trap 'echo tidied up; exit 7' INT; echo waiting; while :; do sleep 0.1; done"
    shepherd.client.set_repo_config(shepherd.repo, {"setup": setup})
    session = shepherd.start_in("standard")
    shepherd.shows(session, "\nwaiting")

    shepherd.press(session, "C-c")

    assert shepherd.reaches(session, "done/exited")["exitCode"] == 7


def test_memory_and_processes_are_capped_or_doctor_says_that_they_are_not(stage):
    shepherd = stage.serve(SHEPHERD_SANDBOX_MEMORY_MB="900", SHEPHERD_SANDBOX_MAX_PROCESSES="150")
    (caps,) = (f for f in json.loads(shepherd.cli("doctor", "--json")) if f["check"] == "caps")
    session = shepherd.start_in("autonomous")
    Path(session["worktreePath"], "greed.py").write_text(
        "import subprocess, sys\n"
        "children = []\n"
        "try:\n"
        "    while len(children) < 200: children.append(subprocess.Popen(['sleep', '60']))\n"
        "except BlockingIOError: print('processes')\n"
        "for child in children: child.kill(); child.wait()\n"
        'hog = \'open("/proc/self/oom_score_adj", "w").write("1000"); b"x" * 1_200_000_000\'\n'
        "if subprocess.call([sys.executable, '-c', hog]): print('memory')\n"
    )

    capped = shepherd.run_in(session, f"{PYTHON} greed.py").split()

    without_cgroups = ["processes"] if os.geteuid() else []
    assert capped == (["processes", "memory"] if caps["result"] == "ok" else without_cgroups)
