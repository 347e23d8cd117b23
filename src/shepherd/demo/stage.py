"""A whole Shepherd in a scratch folder, whose agents talk to the scripted model.

Its environment is built from nothing, so it cannot reach the user's settings, keys or account.
"""

import json
import os
import shutil
import site
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import IO, Self

from shepherd.client import Client
from shepherd.demo.scripted_model import ScriptedModel
from shepherd.domain.errors import ToolFailed
from shepherd.home import Home
from shepherd.providers import registry as providers
from shepherd.sidecar.run_folder import RunFolder
from shepherd.system import process_tree
from shepherd.system.tmux import Tmux

DUMMY_KEY = "sk-ant-dummy-key-for-the-scripted-model"
_START_TIMEOUT_S = 60


class Stage:
    def __init__(self, claude: Path, prefix: str = "shepherd-demo-") -> None:
        tools = [Path(Tmux.executable()).parent, Path(shutil.which("git") or "/usr/bin/git").parent]
        self.folder = Path(tempfile.mkdtemp(prefix=prefix)).resolve()
        self.home = Home(self.folder / "state")
        self.claude_config = self.folder / "home" / ".claude"
        self.claude_config.mkdir(parents=True)
        (self.folder / "tmp").mkdir()
        self.model = ScriptedModel()
        self.server: subprocess.Popen[bytes] | None = None
        self.server_prefix: list[str] = []  # A command to run the server under.
        self.env = {
            "PATH": os.pathsep.join(dict.fromkeys([*map(str, tools), "/usr/bin", "/bin"])),
            "LANG": Tmux.environment()["LANG"],
            "HOME": str(self.claude_config.parent),
            "TMPDIR": str(self.folder / "tmp"),
            "CLAUDE_CONFIG_DIR": str(self.claude_config),
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "ANTHROPIC_BASE_URL": self.model.url,
            **providers.default().conventions.offline_variables,
            "SHEPHERD_HOME": str(self.home.path),
            "SHEPHERD_PORT": "0",
            "SHEPHERD_CLAUDE": str(claude),
        }
        if Path(__file__).is_relative_to(site.getusersitepackages()):  # `pip install --user`
            self.env["PYTHONUSERBASE"] = site.getuserbase()
        identity = "[user]\nname = Shepherd demo\nemail = demo@example.invalid\n"
        (self.claude_config.parent / ".gitconfig").write_text(identity)
        self.trust()

    def __enter__(self) -> Self:
        threading.Thread(target=self.model.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.server:
            self.server.kill()
            self.server.wait()
        if address := self.home.address():  # A server that a CLI command started automatically.
            process_tree.end(address.pid, 0)
        self.end_agents()
        self.model.shutdown()
        self.model.server_close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def trust(self, *repos: Path) -> None:
        """Answer Claude Code's first-run questions. Trusting a repo covers its worktrees."""
        path = self.claude_config / ".claude.json"
        config = json.loads(path.read_bytes()) if path.exists() else {"projects": {}}
        config["hasCompletedOnboarding"] = True
        config["customApiKeyResponses"] = {"approved": [DUMMY_KEY[-20:]], "rejected": []}
        config["projects"] |= {str(repo): {"hasTrustDialogAccepted": True} for repo in repos}
        path.write_text(json.dumps(config))

    def git(self, repo: Path, *args: str) -> str:
        argv = ["git", "-C", str(repo), *args]
        return subprocess.check_output(argv, env=self.env, text=True).rstrip("\n")

    def make_repo(self, name: str, files: dict[str, str]) -> Path:
        """Make a repo with one commit on `main`."""
        repo = self.folder / name
        repo.mkdir()
        for path, text in files.items():
            (repo / path).parent.mkdir(parents=True, exist_ok=True)
            (repo / path).write_text(text, "utf-8")
        self.git(repo, "init", "--quiet", "--initial-branch=main")
        self.git(repo, "add", "--all")
        self.git(repo, "commit", "--quiet", "--allow-empty", "--message", "First commit")
        return repo

    def start_server(self, *flags: str) -> Client:
        output = self.folder / "server.out"
        with output.open("wb") as file:
            self.server = self._spawn(["serve", *flags], file)
        deadline = time.monotonic() + _START_TIMEOUT_S
        while (address := self.home.address()) is None:
            if self.server.poll() is not None or time.monotonic() > deadline:
                raise ToolFailed(f"The server did not start: {output.read_text('utf-8')}")
            time.sleep(0.02)
        token = self.env.get("SHEPHERD_TOKEN") or self.home.stored_token()
        return Client(address.url, token, home=self.home.path)

    def _spawn(self, args: list[str], output: IO[bytes]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [*self.server_prefix, sys.executable, "-P", "-m", "shepherd", *args],
            env=self.env, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
            start_new_session=True,
        )  # fmt: skip

    def end_agents(self) -> None:
        """Stop this stage's own tmux server with everything in it, and any watched agent."""
        if not self.home.path.is_dir():
            return
        argv = Tmux(self.home.path).argv("display-message", "-p", "#{pid}")
        asked = subprocess.run(
            argv, cwd=self.home.path, env=self.env, capture_output=True, check=False
        )
        if asked.stdout.strip().isdigit():
            process_tree.end(int(asked.stdout), 2)
        for folder in map(RunFolder, self.home.runs.glob("*")):
            if folder.sidecar_is_alive() and (processes := folder.processes()):
                process_tree.end(processes.sidecar_pid, 0)
