"""The last release is upgraded to this checkout while its agents run."""

import subprocess
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from shepherd.demo.scripted_model import bash, script
from tests.harness import ROOT, Shepherd, eventually, spare_port
from tests.queue_calls import queue_write
from tests.upgrade.release import Environment, release
from tests.usage.test_usage import limit_headers
from tests.web.browser import button, card, chromium, new_page, sign_in


class InstalledShepherd(Shepherd):
    """A stage whose server and commands are those installed in an environment of its own."""

    def __init__(self):
        super().__init__()
        self.installed = Environment(self.folder / "venv")
        self.env["SHEPHERD_PORT"] = str(spare_port())  # A browser knows the dashboard by its port.

    def _spawn(self, args, output):
        return subprocess.Popen(
            [self.installed.shepherd, *args],
            env=self.env, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
            start_new_session=True,
        )  # fmt: skip

    def attempt(self, *args, installed=None):
        argv = [(installed or self.installed).shepherd, *args]
        return subprocess.run(
            argv, env=self.env, cwd=self.repo, stdin=subprocess.DEVNULL, capture_output=True,
            text=True, check=False,
        )  # fmt: skip

    def command(self, *args, installed=None):
        done = self.attempt(*args, installed=installed)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def new(self, name, profile, *steps, flags=()):
        mode = ("--permission-mode", "manual") if profile == "trusted" else ()
        self.command("new", "--name", name, "-p", profile, *mode, *flags, f"Go. {script(*steps)}")
        return self.client.find(name)


@pytest.fixture
def shepherd():
    with InstalledShepherd() as stage:
        stage.installed.install(release().wheel, release().constraints)
        yield stage.as_a_subscriber()
        diagnosis = stage.diagnosis()
        print(diagnosis)  # Shown when the test has failed.
    eventually(stage.own_processes, equals=[], timeout_s=20)
    assert "Traceback" not in diagnosis


@pytest.fixture
def browser():
    with chromium() as launched:
        yield launched


@pytest.mark.timeout(900)
def test_agents_requests_archives_the_backlog_and_a_browser_outlast_an_upgrade(shepherd, browser):
    own_line = shepherd.folder / "status-line.txt"
    own_line.write_text("before-the-upgrade")
    shepherd.user_settings(
        statusLine={"type": "command", "command": f"cat {own_line}"},
    )
    shepherd.serve()
    agents = leave_work_in_progress(shepherd)
    page = sign_in(new_page(browser, shepherd.client), shepherd.client)
    expect(card(page, "standard")).to_be_visible()
    before, processes = stored_state(shepherd), processes_of(shepherd, agents)

    upgrade(shepherd)

    assert_all_kept(before, stored_state(shepherd))
    assert processes_of(shepherd, agents) == processes
    check_browser(shepherd, page)
    check_requests(shepherd, agents)
    own_line.write_text("after-the-upgrade")
    check_status_line_and_session_start(shepherd, agents)
    check_landing(shepherd, agents)
    assert processes_of(shepherd, agents) == processes
    check_archive(shepherd, agents)
    check_backlog(shepherd)


def leave_work_in_progress(shepherd):
    """Return the agents that are still running, by name."""
    shepherd.command("repo-config", "test=test -f README.md")
    until_told = "until [ -e go.log ]; do sleep 0.2; done; touch autonomous.txt"
    agents = {
        "trusted": shepherd.new("trusted", "trusted", bash("touch trusted.txt")),
        "standard": shepherd.new("standard", "standard", bash("touch standard.txt")),
        "autonomous": shepherd.new("autonomous", "autonomous", bash(until_told)),
        "steps": shepherd.new("steps", "trusted", queue_write("Build"), flags=["--build-queue"]),
    }
    shelved = shepherd.new("shelved", "autonomous", bash("echo kept > shelved.txt"))
    shepherd.reaches(shelved, "done/finished")
    shepherd.command("archive", "shelved")
    for name in ("trusted", "standard"):
        shepherd.reaches(agents[name], "blocked/permission")
    assert shepherd.request_of(agents["steps"])["kind"] == "queue"
    eventually(lambda: shepherd.events(agents["steps"], "Stop"))
    eventually(lambda: shepherd.events(agents["autonomous"], "PreToolUse"))
    shepherd.command("send", "trusted", "Queued before the upgrade")
    shepherd.command("backlog", "pause")
    tasks = [f"- [ ] Task {n}. {script(bash(f'echo {n} > task-{n}.txt'))}" for n in (1, 2)]
    shepherd.command("backlog", "add", "-p", "autonomous", "--in-order", "\n".join(tasks))
    return agents


def upgrade(shepherd):
    """Install over the running server, then restart it, as the manual says."""
    shepherd.installed.install(ROOT, ROOT / "constraints.txt")
    for source in (ROOT / "src/shepherd").rglob("*.py"):
        copy = shepherd.installed.package / source.relative_to(ROOT / "src/shepherd")
        assert copy.read_bytes() == source.read_bytes()
    assert "autonomous" in shepherd.command("ls", "--json")
    too_early = shepherd.attempt("ls").stderr
    assert "Run `shepherd stop` to finish the upgrade" in too_early
    assert "Traceback" not in too_early
    shepherd.command("stop")
    shepherd.server.wait()
    shepherd.serve()
    assert shepherd.attempt("ls").stderr == ""


def stored_state(shepherd):
    client = shepherd.client
    sessions = client.sessions(archived=True)
    lasting = ("id", "name", "prompt", "sandboxProfile", "branch", "worktreePath", "archivedAt")
    return {
        "sessions": [{key: s[key] for key in (*lasting, "claudeSessionId")} for s in sessions],
        "first events": [shepherd.events(session)[:3] for session in sessions],
        "messages": [client.messages(session["id"]) for session in sessions],
        "requests": [{k: r[k] for k in ("id", "kind", "input")} for r in client.requests()],
        "tasks": client.tasks(),
        "paused": client.backlog_status()["paused"],
        "settings": client.repo_config(shepherd.repo),
        "devices": [device["id"] for device in client.devices()],
    }


def assert_all_kept(old, new, where="state"):
    """The new version may add fields, and nothing else."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_all_kept(value, new[key], f"{where}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for number, pair in enumerate(zip(old, new, strict=True)):
            assert_all_kept(*pair, f"{where}[{number}]")
    else:
        assert new == old, where


def processes_of(shepherd, agents):
    return {name: shepherd.processes(session).child_pid for name, session in agents.items()}


def check_browser(shepherd, page):
    """The open tab goes on as it is. A reload binds its cookie, with no new sign-in."""
    shepherd.client.create_external_session("seen-live")
    expect(page.get_by_role("link", name="seen-live")).to_be_visible()
    (cookie,) = page.context.cookies()
    alone = {"Cookie": f"{cookie['name']}={cookie['value']}"}
    assert shepherd.http("GET", "/api/sessions", token=None, headers=alone).status_code == 200

    page.reload()

    button(card(page, "standard"), "Allow").click()
    assert shepherd.http("GET", "/api/sessions", token=None, headers=alone).status_code == 401


def check_requests(shepherd, agents):
    released_cli = release().installed  # As on another machine, which has not been upgraded.
    shepherd.command("answer", "trusted", "allow", installed=released_cli)
    assert "shelved" in shepherd.command("ls", "--all", installed=released_cli)
    Path(agents["autonomous"]["worktreePath"], "go.log").touch()
    shepherd.client.answer(shepherd.request_of(agents["steps"])["id"], "allow")

    eventually(lambda: shepherd.model_heard("Queued before the upgrade"))
    for session in agents.values():
        wait_until_finished(shepherd, session)
    shepherd.run_in(agents["steps"], "touch steps.txt")  # Its sidecar has heard of the approval.
    for name, session in agents.items():
        assert Path(session["worktreePath"], f"{name}.txt").exists()


def wait_until_finished(shepherd, session):
    def state():
        now = shepherd.fresh(session)
        return now["status"], now["reason"], now["statusSource"], now["queuedMessages"]

    eventually(state, equals=("done", "finished", "hook", 0))


def check_status_line_and_session_start(shepherd, agents):
    """Both run a script of the installed package, by the path that it had in the release."""
    reset = int(time.time()) + 3_600
    for percent, name in enumerate(("trusted", "standard", "autonomous"), 10):
        session = agents[name]
        shepherd.deliver(session, "/clear")
        started = eventually(lambda s=session: shepherd.events(s, "SessionStart")[1:])
        assert [event["source"] for event in started] == ["clear"]
        assert shepherd.reaches(session, "idle/ready")["claudeSessionId"] == started[0]["sessionId"]

        used = limit_headers(
            status="allowed", **{"5h_utilization": percent / 100, "5h_reset": reset}
        )
        shepherd.deliver(session, script({"say": "Hi.", "headers": used}))
        window = {"usedPct": percent, "resetsAt": reset * 1000}
        eventually(lambda: shepherd.client.usage()["limits"]["fiveHour"], equals=window)
        wait_until_finished(shepherd, session)
    shepherd.shows(agents["trusted"], "after-the-upgrade")


def check_landing(shepherd, agents):
    for name in ("trusted", "standard", "autonomous"):
        files = shepherd.client.diff(agents[name]["id"])["files"]
        assert [file["path"] for file in files] == [f"{name}.txt"]
        shepherd.command("land", name)
        assert (shepherd.repo / f"{name}.txt").exists()


def check_archive(shepherd, agents):
    for session in agents.values():
        shepherd.client.archive(session["id"])
    shepherd.command("restore", "shelved")
    shelved = shepherd.client.find("shelved")
    assert Path(shelved["worktreePath"], "shelved.txt").read_text() == "kept\n"
    shepherd.shows(shelved, "echo kept")  # Its conversation has come back too.


def check_backlog(shepherd):
    shepherd.command("backlog", "resume")
    eventually(lambda: [t["state"] for t in shepherd.client.tasks()], ["done"] * 2, timeout_s=120)
    last = shepherd.client.session(shepherd.client.tasks()[-1]["sessionId"])
    assert sorted(p.name for p in Path(last["worktreePath"]).glob("task-*")) == [
        "task-1.txt",
        "task-2.txt",
    ]
