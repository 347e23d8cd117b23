"""The commands in the guides work as they are written, at a terminal."""

import json
import os
import pty
import re
import select
import subprocess
import sys
from pathlib import Path

import pytest

from shepherd.demo import scripted_model
from shepherd.demo.scripted_model import bash, script
from shepherd.home import Home
from tests.harness import ROOT, eventually

PROMPT = "Add goodbye(name) to greet.py, with a test"
GOODBYE = '\n\ndef goodbye(name):\n    return f"Goodbye, {name}!"\n'
TEST = '\n    def test_goodbye(self):\n        assert greet.goodbye("Ada") == "Goodbye, Ada!"\n'
STEPS = script(
    bash(f"printf %s '{GOODBYE}' >> greet.py; printf %s '{TEST}' >> test_greet.py"),
    bash(".venv/bin/python -m unittest && touch .venv/used-by-the-agent"),
    {"say": "I added goodbye(name) and its test."},
)
QUESTION_END = "(Enter skips): "
PROGRESS_LINE = re.compile(r"\r\x1b\[K(?:[-|/\\] [^\r]*\r)?")
SILENCE_TIMEOUT_S = 120


def shell_blocks(page):
    """Return the page's shell blocks, listed under the heading that they follow."""
    text = (ROOT / "docs" / page).read_text("utf-8")
    sections = (section.partition("\n") for section in re.split(r"(?m)^##+ ", text))
    blocks = {title: re.findall(r"(?s)```sh\n(.*?)```", body) for title, _, body in sections}
    return {title: found for title, found in blocks.items() if found}


class Reader:
    """Runs shell commands at a terminal, and says yes to whatever they ask."""

    def __init__(self, stage):
        self.env = stage.env
        self.folder = Path(stage.env["HOME"])
        self._last_folder = stage.folder / "last-folder"

    def run(self, *blocks):
        """Return what the commands printed. Each must succeed, and a `cd` lasts."""
        commands = "\n".join([*blocks, f"pwd > '{self._last_folder}'"])
        terminal, device = pty.openpty()
        shell = subprocess.Popen(
            ["bash", "-e", "-o", "pipefail", "-c", commands],
            env=self.env, cwd=self.folder, stdin=device, stdout=device, stderr=device,
        )  # fmt: skip
        os.close(device)
        try:
            printed = self._converse(terminal)
            assert shell.wait(SILENCE_TIMEOUT_S) == 0, printed
        finally:
            shell.kill()
            os.close(terminal)
        print(printed)  # Shown when the test has failed.
        self.folder = Path(self._last_folder.read_text().rstrip("\n"))
        return printed

    def _converse(self, terminal):
        output = b""
        while True:
            assert select.select([terminal], [], [], SILENCE_TIMEOUT_S)[0], output
            try:
                chunk = os.read(terminal, 65_536)
            except OSError:  # How Linux reports that the last program has closed the terminal.
                chunk = b""
            output += chunk
            printed = PROGRESS_LINE.sub("", output.decode(errors="replace"))
            if not chunk:
                return printed
            if printed.endswith(QUESTION_END):
                question = printed.split(QUESTION_END)[-2]
                option = re.search(r"(\d)\. Yes", question)
                os.write(terminal, f"{option[1] if option else 'yes'}\n".encode())


@pytest.fixture
def reader(stage, monkeypatch):
    """A new user: Shepherd is installed, has its default state folder, and has never run."""
    stage.home = Home(Path(stage.env["HOME"], ".local/state/shepherd"))
    stage.env |= {
        "SHEPHERD_HOME": str(stage.home.path),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{stage.env['PATH']}",
        "BROWSER": "true",
        "GIT_PAGER": "cat",
        "NO_COLOR": "1",
    }
    play = scripted_model.next_step

    def play_steps_for_the_prompt(request):
        scripted = json.dumps(f"{PROMPT} {STEPS}")[1:-1]
        return play(json.loads(json.dumps(request).replace(PROMPT, scripted)))

    monkeypatch.setattr(scripted_model, "next_step", play_steps_for_the_prompt)
    return Reader(stage)


@pytest.mark.timeout(600)
@pytest.mark.extended
def test_getting_started_lands_the_work(stage, reader):
    page = shell_blocks("getting-started.md")
    assert page.pop("Install") == ["pipx install .\n"]  # See demo/test_installed.py.
    printed = {}

    for title, blocks in page.items():
        if title == "Answer its requests":
            repeated, asked = blocks.pop(0), []
            while "farewell is done/finished" not in "".join(asked):
                assert len(asked) < 10, asked
                asked.append(reader.run(repeated))
        printed[title] = reader.run(*blocks)

    assert "1. Yes" in printed["Start an agent"]
    assert "python3 -m venv .venv" in printed["Start an agent"]
    assert "Yes, I trust this repository" in asked[0]
    assert "Allowed: " in "".join(asked)
    assert list(stage.home.work.trash.glob("*/files/.venv/used-by-the-agent"))
    assert "I added goodbye(name) and its test." in printed["Review the work"]
    assert "Goodbye, Ada!" in printed["Review the work"]
    assert "1. Yes" in printed["Land it"]
    assert ".venv/bin/python -m unittest" in printed["Land it"]
    assert "Landed on main" in printed["Land it"]
    assert "Ran 2 tests" in printed["Land it"]
    assert "def goodbye" in stage.git(reader.folder, "show", "main:greet.py")
    assert stage.git(reader.folder, "rev-list", "--count", "main") == "2"
    assert stage.git(reader.folder, "status", "--porcelain") == ""
    eventually(stage.own_processes, equals=[])


@pytest.mark.extended
def test_uninstalling_leaves_only_the_work_that_was_kept(stage, reader):
    text = (ROOT / "docs/upgrading.md").read_text("utf-8")
    page = shell_blocks("upgrading.md")
    reader.folder = stage.repo
    reader.run("shepherd new --name unlanded", "shepherd wait unlanded")
    (workspace,) = stage.home.work.workspaces.iterdir()
    (workspace / "draft.txt").write_text("Not committed\n")

    def quoted_command(start):
        return re.search(rf"`({start} [^`]+)`", text)[1]

    archive = quoted_command("shepherd archive").replace("NAME...", "unlanded")
    reader.run(*page["1. Stop the agents"], archive)
    (session,) = json.loads(reader.run(*page["2. Keep the work that you want"]))
    reader.run(
        quoted_command("git branch").replace("NAME", "unlanded").replace("ID", session["id"])
    )
    reader.run(*page["3. Stop the server"])
    eventually(stage.own_processes, equals=[])
    reader.run(*page["4. Delete the state folder"], *page["5. Clean each repo"])

    assert not stage.home.path.exists()
    refs = stage.git(stage.repo, "for-each-ref", "--format=%(refname)").split()
    assert refs == ["refs/heads/kept/unlanded", "refs/heads/main"]
    assert stage.git(stage.repo, "show", "kept/unlanded:draft.txt") == "Not committed"
    assert len(stage.git(stage.repo, "worktree", "list").splitlines()) == 1
