"""What a rewind does to files that no snapshot holds, and what it refuses to copy or follow."""

import json
import os
import subprocess
import sys

import pytest

from shepherd.domain.rewinds import ConversationSource
from shepherd.domain.turns import Position
from shepherd.git import rewind_script, snapshot_script
from shepherd.providers import copying, registry
from shepherd.system.folders import Folder

THREAD = "01a2b610-f6e7-70c3-85ba-9c3dfcbc2bed"


class Repo:
    def __init__(self, folder):
        self.folder = folder
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder.parent)}
        folder.mkdir()
        self.sh("git init -qb own; git config user.name A; git config user.email a@example.org")
        self.sh("mkdir in out; echo 1 | tee in/a out/b; git add .; git commit -qm First")

    def sh(self, command):
        return subprocess.check_output(
            command, shell=True, cwd=self.folder, env=self.env, text=True
        )

    def snapshot(self):
        folder = snapshot_script.Folder(str(self.folder), self.env)
        taken = snapshot_script.take(folder, base="", leave_out=[], max_bytes=None, final=False)
        return taken["commit"]

    def rewind(self, target, present=None):
        head, index = self.sh(f"git rev-parse {target}^1 {target}^2^{{tree}}").split()
        order = {"present": present or self.snapshot(), "target": target, "index_tree": index}
        order |= {"head": head, "branch": "own", "keep": []}
        how = {"cwd": self.folder, "env": self.env, "capture_output": True, "text": True}
        argv = [sys.executable, rewind_script.__file__]
        return subprocess.run(argv, input=json.dumps(order), check=False, **how)


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


def test_an_ignored_file_is_neither_overwritten_nor_turned_into_work(repo):
    repo.sh("echo old > .env; echo file > build")
    before = repo.snapshot()
    repo.sh("printf '.env\\nbuild\\ndeps\\n' > .gitignore; echo secret > .env; rm build")
    repo.sh("mkdir build deps; echo 1 > build/out; echo 2 > deps/lib")
    after = repo.snapshot()

    assert repo.rewind(before).stdout == "3\n"
    assert repo.snapshot() == before
    assert repo.sh(f"cat {rewind_script.ASIDE}/*/.env") == "secret\n"

    assert repo.rewind(after).stdout == "0\n"
    assert repo.snapshot() == after
    assert repo.sh("cat .env build/out deps/lib").split() == ["secret", "1", "2"]
    assert not (repo.folder / rewind_script.ASIDE).exists()


def test_an_edit_that_is_newer_than_the_snapshot_stops_the_rewind(repo):
    before = repo.snapshot()
    repo.sh("echo 2 > in/a; echo 2 > new")
    present = repo.snapshot()
    repo.sh("echo by hand > in/a")
    assert repo.rewind(before, present).returncode == rewind_script.UNTOUCHED
    assert repo.sh("cat in/a new") == "by hand\n2\n"


def test_a_sparse_checkout_stays_sparse(repo):
    repo.sh("git sparse-checkout set in")
    before = repo.snapshot()
    repo.sh("git sparse-checkout disable; echo 2 | tee in/a out/b out/c; git add .")
    repo.sh("git commit -qm Second; git sparse-checkout set in")
    after = repo.snapshot()
    for target in (before, after):
        assert repo.rewind(target).returncode == 0
        assert (repo.snapshot(), repo.sh("ls; git status --porcelain")) == (target, "in\n")


def source_in(config, subfolder):
    return ConversationSource(
        position=Position(conversation_id=THREAD, until=2**50, event=0),
        config=str(config),
        subfolder=subfolder,
        sandboxed=True,
        is_private=True,
        is_own=False,
        workspaces=("/old",),
    )


def test_a_sandboxed_agents_links_are_not_followed(tmp_path):
    config, users = tmp_path / "config", tmp_path / "users"
    (config / "projects/own").mkdir(parents=True)
    users.mkdir()
    line = {"type": "user", "uuid": "u", "parentUuid": None, "message": {"content": "Private"}}
    line["timestamp"] = "2026-01-01T00:00:00Z"
    (users / "private.jsonl").write_bytes(copying.as_line(line))
    transcript = config / f"projects/own/{THREAD}.jsonl"
    transcript.symlink_to(users / "private.jsonl")
    copies, source = registry.named("claude").copies, source_in(config, "projects/own")
    with pytest.raises(copying.CannotCopy, match="no longer has"):
        copies.check(source)

    transcript.unlink()
    transcript.write_bytes(copying.as_line(line))
    (config / "projects/link").symlink_to(users)
    with pytest.raises(NotADirectoryError):
        copies.write(source, Folder(config, True, "projects/link"), "new", "/new")
    assert [path.name for path in users.iterdir()] == ["private.jsonl"]


@pytest.mark.parametrize(
    "first",
    [
        {"type": "session_meta", "payload": {"id": THREAD, "history_base": {"thread_id": "other"}}},
        {"type": "header", "payload": {"id": THREAD}},
        ["no", "object"],
    ],
)
def test_a_thread_of_codex_in_an_unknown_form_is_not_copied(tmp_path, first):
    turn = {"type": "event_msg", "payload": {"type": "task_started"}, "timestamp": "2026-01-01"}
    name = f"2026/01/01/rollout-2026-01-01T00-00-00-{THREAD}.jsonl"
    copying.write(Folder(tmp_path, subfolder="sessions"), name, map(copying.as_line, [first, turn]))
    with pytest.raises(copying.CannotCopy, match="does not know"):
        registry.named("codex").copies.check(source_in(tmp_path, "sessions"))
