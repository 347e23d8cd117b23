"""A real Shepherd in a scratch folder, and the helpers that tests drive it with."""

import fcntl
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import httpx
import psutil

from shepherd.demo import pinned_claude
from shepherd.demo.scripted_model import bash, script
from shepherd.demo.stage import Stage
from shepherd.providers.claude.command import TESTED_VERSION
from shepherd.providers.codex import command as codex
from shepherd.providers.opencode import command as opencode
from shepherd.providers.terminal.presets import GEMINI_TESTED_VERSION
from shepherd.sidecar.run_folder import RunFolder
from shepherd.system.tmux import Tmux
from tests import forks

ROOT = Path(__file__).parent.parent
PYTHON = Path(sys.executable).resolve()  # It is there in a sandbox too.
ANYTHING = object()
QUICK_RUN = "PYTEST_QUICK_RUN"  # The environment variable that `pytest --quick` sets.
EXTENDED_RUN = "PYTEST_EXTENDED_RUN"  # The same for `pytest --extended`.
# `scripts/test-claude` names another release of Claude Code in this variable.
CHOSEN_RELEASE = os.environ.get("PYTEST_CLAUDE_RELEASE")
OLDER_RELEASE = "2.1.212"  # The main job is tested on this one too.
AGENT_PACKAGES = {
    "codex": ("@openai/codex", codex.TESTED_VERSION),
    "opencode": ("opencode-ai", opencode.TESTED_VERSION),
    "gemini": ("@google/gemini-cli", GEMINI_TESTED_VERSION),
}


def refuse_in_quick_run(program):
    """Fail a test that `scripts/check` selected by mistake, before it downloads anything."""
    if os.environ.get(QUICK_RUN):
        raise RuntimeError(
            f"This test needs {program}, which `scripts/check` does not install. "
            "Mark it with `@pytest.mark.slow`, so that only `scripts/test` runs it."
        )


def claude(release=None):
    refuse_in_quick_run("Claude Code")
    release = release or CHOSEN_RELEASE or TESTED_VERSION
    return pinned_claude.install(ROOT / ".tools" / f"claude-code-{release}", release)


def ccusage():
    return _npm_program("ccusage", "ccusage", "20.0.24")


def vitest():
    return _npm_program("vitest", "vitest", "2.1.9")


def agent_cli(name):
    """Return the pinned CLI of a provider other than Claude Code, as npm installs it."""
    return _npm_program(name, *AGENT_PACKAGES[name])


def _npm_program(name, package, version):
    refuse_in_quick_run(name)
    folder = ROOT / ".tools" / f"{name}-{version}"
    if not (program := folder / "node_modules/.bin" / name).exists():
        install = ["npm", "install", "--silent", "--prefix", folder, f"{package}@{version}"]
        subprocess.run(install, check=True)
    return program


def conda_program(name, version):
    """Return a program from conda-forge, which is installed the first time."""
    refuse_in_quick_run(name)
    folder = ROOT / ".tools" / f"{name}-{version}"
    program = folder / "bin" / name
    folder.parent.mkdir(exist_ok=True)
    with (folder.parent / f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # It cannot be built aside and moved: it holds its path.
        if not program.exists():
            create = [_conda(name), "create", "-q", "-y", "-p", folder, "--override-channels"]
            shutil.rmtree(folder, ignore_errors=True)
            try:
                subprocess.run([*create, "-c", "conda-forge", f"{name}={version}"], check=True)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
    return program


def _conda(wanted):
    for name in ("micromamba", "mamba", "conda"):
        if shutil.which(name):
            return name
    if not shutil.which("brew"):
        raise RuntimeError(
            f"The tests take {wanted} from conda-forge. "
            "Install micromamba, mamba or conda, put it on PATH, and run this again."
        )
    subprocess.run(["brew", "install", "micromamba"], check=True)
    return "micromamba"


def eventually(probe, equals=ANYTHING, timeout_s=150):
    """Poll until the probe is true or gives the value, and fail with the last that it gave."""
    deadline, pause_s = time.monotonic() + timeout_s, 0.02
    while True:
        value = probe()
        if value if equals is ANYTHING else value == equals:
            return value
        if time.monotonic() > deadline:
            wanted = "something true" if equals is ANYTHING else repr(equals)
            raise AssertionError(f"waited for {wanted}, last saw {value!r}")
        time.sleep(pause_s)
        pause_s = min(pause_s * 1.5, 0.2)


def spare_port():
    """Return a free port from this worker's own range, which is below the ephemeral ports."""
    first = 20_000 + 100 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:])
    for port in random.sample(range(first, first + 100), 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise RuntimeError(f"No port from {first} on is free.")


def files_holding(folder, text):
    """List the files that contain the text. Files may be added or deleted during the search."""
    search = ["grep", "-rlsF", "-D", "skip", "-e", text, folder]
    return subprocess.run(search, capture_output=True, text=True, check=False).stdout.splitlines()


def command_lines():
    return [" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"])]


def gate(name):
    """Return a command that runs until `Shepherd.open_gate` is called."""
    return f'until [ -e "$TMPDIR/{name}" ]; do sleep 0.2; done'


def git_hook(path, command):
    path.write_text(f"#!/bin/sh\n{command}\n")
    path.chmod(0o755)


class Shepherd(Stage):
    may_fork = False  # Whether the server and commands skip their imports: see `forks`.

    def __init__(self, release=None):
        program = claude(release)
        super().__init__(program, prefix="shepherd-test-")
        if program.suffix == ".js":
            self.env["PATH"] += os.pathsep + str(Path(shutil.which("node")).parent)
        self.client = None
        self.repo = self.trusted_repo("repo", {"README.md": "Hello\n", ".gitignore": "*.log\n"})

    def trusted_repo(self, name, files):
        repo = self.make_repo(name, files)
        self.trust(repo)
        return repo

    def user_settings(self, **settings):
        (self.claude_config / "settings.json").write_text(json.dumps(settings))

    def keybindings(self, **contexts):
        blocks = [{"context": name, "bindings": keys} for name, keys in contexts.items()]
        (self.claude_config / "keybindings.json").write_text(json.dumps({"bindings": blocks}))

    def allow_all_commands(self):
        self.user_settings(permissions={"allow": ["Bash"]})

    def as_a_subscriber(self):
        """Only a subscription has limit windows."""
        del self.env["ANTHROPIC_API_KEY"]
        self.env["CLAUDE_CODE_OAUTH_TOKEN"] = "dummy"
        return self.without_titles()  # An answer with no limit headers wipes the limits.

    def without_titles(self):
        """Leave out the request for a title, which races with the agent's first one."""
        self.env["CLAUDE_CODE_DISABLE_TERMINAL_TITLE"] = "1"
        return self

    def gate_by_path(self, name):
        """Like `gate`, for a command that may not have this stage's TMPDIR."""
        return gate(name).replace("$TMPDIR", self.env["TMPDIR"])

    def open_gate(self, name):
        (self.folder / "tmp" / name).touch()

    # The server

    def serve(self, *flags, **env):
        self.env |= env
        if self.client:
            self.client.close()
        self.client = self.start_server(*flags)
        return self

    def _forks(self, env):
        return self.may_fork and forks.can_stand_in(env, Tmux.environment()["LANG"])

    def _spawn(self, args, output):
        if self.server_prefix or not self._forks(self.env):
            return super()._spawn(args, output)
        with Path(os.devnull).open() as nothing:
            return forks.Fork(
                args, env=self.env, cwd=Path.cwd(), stdin=nothing, stdout=output, stderr=output
            )

    def crash(self, how=signal.SIGKILL):
        self.server.send_signal(how)
        return self.server.wait()

    def http(self, method, path, *, token=ANYTHING, ingress=False, headers=None, **more):
        address = self.home.address()
        if token is ANYTHING:
            token = self.env.get("SHEPHERD_TOKEN") or self.home.stored_token()
        signed = {} if token is None else {"Authorization": f"Bearer {token}".strip()}
        url = (address.ingress_url if ingress else address.url) + path
        with httpx.Client(verify=False, trust_env=False, timeout=60) as client:
            return client.request(method, url, headers=signed | (headers or {}), **more)

    def post_hook(self, session, event, **fields):
        body = {"session_id": "conversation", "hook_event_name": event, **fields}
        response = self.http("POST", f"/api/sessions/{session['id']}/hooks", json=body)
        assert response.status_code == 202, response.text

    def cli(self, *args, cwd=None, stdin="", code=0, env=None):
        env, args = self.env | (env or {}), [str(arg) for arg in args]
        with TemporaryFile("w+") as given, TemporaryFile("w+") as out, TemporaryFile("w+") as err:
            given.write(stdin)
            given.seek(0)
            how = {"env": env, "cwd": cwd or self.repo, "stdout": out, "stderr": err}
            if self._forks(env):
                process = forks.Fork(args, stdin=given, **how)
            else:
                argv = [sys.executable, "-m", "shepherd", *args]
                process = subprocess.Popen(argv, stdin=given, **how)
            try:
                process.wait()
            finally:
                process.kill()
            out.seek(0)
            err.seek(0)
            printed, complaints = out.read(), err.read()
        assert process.returncode == code, printed + complaints
        assert "Traceback" not in complaints
        return printed if code == 0 else printed + complaints

    # Sessions

    def start(self, *steps, prompt=None, repo=None, permission_mode="manual", **options):
        prompt = (f"Go. {script(*steps)}" if steps else "") if prompt is None else prompt
        return self.client.create_session(
            repo or self.repo, prompt, permission_mode=permission_mode, **options
        )

    def start_in(self, profile, *steps, **options):
        mode = "manual" if profile == "trusted" else None
        return self.start(*steps, sandbox_profile=profile, permission_mode=mode, **options)

    def fresh(self, session):
        return self.client.session(session["id"])

    def status(self, session):
        return "{status}/{reason}".format(**self.fresh(session))

    def reaches(self, session, status):
        eventually(lambda: self.status(session), equals=status)
        return self.fresh(session)

    def requests_of(self, session):
        return [r for r in self.client.requests() if r["sessionId"] == session["id"]]

    def request_of(self, session, other_than=None):
        def others():
            return [r for r in self.requests_of(session) if r["id"] != (other_than or {}).get("id")]

        return eventually(others)[0]

    def events(self, session, name=None):
        return [e for e in self.client.timeline(session["id"]) if name in (None, e["event"])]

    def prompts(self, session):
        submitted = self.events(session, "UserPromptSubmit")
        return [self.client.event(session["id"], e["seq"])["payload"]["prompt"] for e in submitted]

    def message(self, session, message_id):
        return next(m for m in self.client.messages(session["id"]) if m["id"] == message_id)

    def deliver(self, session, text):
        message_id = self.client.send(session["id"], text)
        eventually(lambda: self.message(session, message_id)["state"], equals="delivered")

    def run_in(self, session, command):
        """Have the agent run a command, allowing it if it asks, and return all that it printed."""
        output = Path(
            session["worktreePath"], session.get("subfolder") or "", f"{uuid.uuid4().hex}.log"
        )
        whole = f"({command}) > {output.name} 2>&1; echo END >> {output.name}"
        self.deliver(session, script(bash(whole)))

        def has_ended():
            for request in self.requests_of(session):
                if request["kind"] == "permission":
                    self.client.answer(request["id"], "allow")
            return output.exists() and output.read_text().endswith("END\n")

        eventually(has_ended)
        self.reaches(session, "done/finished")
        printed = output.read_text().removesuffix("END\n")
        output.unlink()
        return printed

    def frames(self, session, name):
        """Return the data of the session's frames of one kind, from the start of the stream."""
        last, found = self.client.call("GET", "/api/stream")["seq"], []
        with self.client.events(after=0) as stream:
            while stream.seq < last:
                frame = stream.next(30)
                if frame["event"] == name and session["id"] in frame["data"].values():
                    found.append(frame["data"])
        return found

    def model_heard(self, text):
        quoted = json.dumps(text)[1:-1]
        return any(quoted in json.dumps(request["body"]) for request in list(self.model.requests))

    # The terminal and the processes, reached without the server

    def tmux(self, *args):
        argv = Tmux(self.home.path).argv(*args)
        done = subprocess.run(
            argv, cwd=self.home.path, env=self.env, capture_output=True, text=True, check=False
        )
        return done.stdout

    def press(self, session, *keys):
        self.tmux("send-keys", "-t", f"={session['id']}:", *keys)

    def screen(self, session):
        return self.tmux("capture-pane", "-p", "-t", f"={session['id']}:")

    def shows(self, session, text):
        try:
            eventually(lambda: text in self.screen(session))
        except AssertionError:
            raise AssertionError(f"{text!r} is not on:\n{self.screen(session)}") from None

    def choose_in_terminal(self, session, digit):
        """Press a digit in a permission dialog, which ignores keys just after it is drawn."""
        self.shows(session, "Do you want to")
        self.press_until_gone(session, digit, "❯ 1. Yes")

    def move_to_the_background(self, session):
        """Press Left, and then Esc, which Claude Code ignores until its new process has started."""
        self.press(session, "Left")
        self.shows(session, "moved to the background")
        self.press_until_gone(session, "Escape", "moved to the background")

    def press_until_gone(self, session, key, text):
        def taken():
            if text not in self.screen(session):
                return True
            self.press(session, key)
            try:
                return eventually(lambda: text not in self.screen(session), timeout_s=5)
            except AssertionError:
                return False

        eventually(taken)

    def processes(self, session):
        return eventually(RunFolder(self.home.runs / session["id"]).processes)

    def own_processes(self):
        """Return the live processes that have this stage's folder in their environment."""
        found = []
        for process in psutil.process_iter():
            try:
                if process.environ().get("HOME") == self.env["HOME"]:
                    found.append(process)
            except psutil.Error:
                continue
        return found

    def diagnosis(self):
        names = self.tmux("list-sessions", "-F", "#{session_name}").split() if self.server else []
        screens = [self.screen({"id": name}).rstrip() for name in names]
        log = self.home.log_file.read_text() if self.home.log_file.exists() else ""
        return "\n".join([*screens, log])


if __name__ == "__main__":
    claude()
    claude(OLDER_RELEASE)
    ccusage()
    vitest()
    for provider in AGENT_PACKAGES:
        agent_cli(provider)
    conda_program("gitea", "1.25.5")
    conda_program("nomad", "1.11.3")
