"""The work that a user has done before they turn to Shepherd."""

import json
import subprocess

from shepherd.demo.scripted_model import script


def write_tool(path, content):
    return {"tool": "Write", "input": {"file_path": str(path), "content": content}}


def talk_in(stage, folder, *steps, words="Earlier work.", **env):
    """Have a conversation with a Claude Code that Shepherd does not run, and return its id."""
    flags = ("--print", "--output-format=json", "--permission-mode=acceptEdits")
    argv = [stage.env["SHEPHERD_CLAUDE"], *flags, "--", f"{words} {script(*steps)}"]
    printed = subprocess.check_output(
        argv, env=stage.env | env, cwd=folder, stdin=subprocess.DEVNULL
    )
    return json.loads(printed)["session_id"]


def state_of(yard):
    """Return all of a checkout that a start must leave as it is."""
    files = (p for p in yard.repo.rglob("*") if p.is_file() and ".git" not in p.parts)
    contents = {path: path.read_bytes() for path in (*files, yard.repo / ".git/index")}
    return contents, yard.git("stash", "list"), yard.git("rev-parse", "HEAD")


def changed(yard, session):
    return sorted(file["path"] for file in yard.client.diff(session["id"])["files"])
