"""The demo, from a wheel installed outside the checkout."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.harness import ROOT, claude, command_lines, eventually


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_installed_demo_plays_four_agents_and_cleans_up(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("shepherd_agents-*.whl")
    into_venv = [*pip, "--python", tmp_path / "venv/bin/python", "install", "--no-compile"]
    subprocess.run([*into_venv, "--constraint", ROOT / "constraints.txt", wheel], check=True)
    command, home, scratch = tmp_path / "venv/bin/shepherd", tmp_path / "home", tmp_path / "tmp"
    for folder in (home, scratch):
        folder.mkdir()
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    browser.chmod(0o755)
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(scratch)}
    env |= {"SHEPHERD_CLAUDE": str(claude()), "BROWSER": str(browser), "LANG": "C.UTF-8"}
    output = tmp_path / "output"

    with output.open("w") as file:
        demo = subprocess.Popen(
            [command, "demo"], env=env, cwd=home, stdin=subprocess.DEVNULL, stdout=file, stderr=file
        )
    try:
        state = eventually(lambda: re.search(r"SHEPHERD_HOME='?([^'\n]+)", output.read_text()))[1]
        assert "the model is scripted" in output.read_text()

        def shepherd(*args):
            return subprocess.check_output([command, "--home", state, *args], env=env, cwd=home)

        def reasons():
            return {s["name"]: s["reason"] for s in json.loads(shepherd("ls", "--json"))}

        def come_to(wanted):
            eventually(lambda: reasons().keys(), equals=wanted.keys())
            for name, reason in wanted.items():  # Cheaper than `ls` again and again.
                shepherd("wait", name, "--until", reason, "--timeout", "120")
            eventually(reasons, equals=wanted)

        asking = {"add-tests": "permission", "store-orders": "question"}
        come_to({"explain-prices": "finished", "audit": "finished", **asking})
        assert len(json.loads(shepherd("subagents", "audit", "--json"))) == 3
        shepherd("answer", "add-tests", "allow")
        shepherd("answer", "store-orders", "SQLite")
        come_to(dict.fromkeys(reasons(), "finished"))
        assert list(Path(state).glob("workspaces/add-tests-*/tests/test_prices.py"))
        page = httpx.get((tmp_path / "opened").read_text().strip(), trust_env=False)
        assert (page.status_code, "<script" in page.text) == (200, True)
    finally:
        demo.send_signal(signal.SIGINT)
        code = demo.wait(60)

    assert code == 0, output.read_text()
    assert [*scratch.iterdir(), *home.iterdir()] == []
    assert [argv for argv in command_lines() if str(tmp_path) in argv] == []
