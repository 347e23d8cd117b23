"""A snapshot may be skipped only if git would have made the same one."""

import asyncio
import mmap
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from shepherd.demo.scripted_model import bash, script
from shepherd.git import git, snapshot_inputs, snapshot_script, snapshots
from shepherd.system import folder_watches
from shepherd.system.folder_watches import CannotWatch, FolderWatches, JustChanged, Watch
from shepherd.workspaces import change_watches
from shepherd.workspaces.change_watches import ChangeWatches
from tests.checkpoints.turns import finish, take_turn
from tests.harness import eventually, gate

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has inotify.")

SET_UP = """
git init -q --template= -b main repo; cd repo; mkdir -p .git/info src/deep vendor
echo a > a; echo b > src/deep/b; echo kept > vendor/kept; echo kept > kept.log
printf '*.log\\nnode_modules/\\nvendor/\\n' > .gitignore
git add -f .; git commit -qm First; git commit -qm Second --allow-empty
git worktree add -q -b work ../work; cd ../work
mkdir -p node_modules/x empty logs venv/lib; echo '*' > venv/.gitignore
touch node_modules/x/y logs/run.log venv/lib/z; printf 'new\\r\\n' > new
"""
INCLUDE = "touch ~/more; git config --global include.path ~/more"
OWN_EXCLUDES = "touch ~/skip; git config core.excludesFile '~/skip'"
# What is done before the watch begins, and what changes the snapshot afterwards.
CHANGES = {
    "edit": ("", "echo more >> src/deep/b"),
    "edit with the old time": ("", "cp -p new ~/was; echo NEW. > new; touch -r ~/was new"),
    "new file": ("", "touch empty/file"),
    "new folders": ("", "mkdir -p one/two; touch one/two/file"),
    "removal": ("", "rm a"),
    "moved in": ("", "touch ~/file; mv ~/file src"),
    "moved out": ("", "mv src/deep ~"),
    "mode": ("", "chmod +x a"),
    "link": ("", "ln -s a link"),
    "tracked file that a pattern matches": ("", "echo more >> kept.log"),
    "tracked file in an ignored folder": ("", "echo more >> vendor/kept"),
    "file beside only ignored ones": ("", "touch logs/notes"),
    "file in place of an ignored folder": ("", "rm -r node_modules; touch node_modules"),
    "folder in place of an ignored file": (
        "echo '!*.log/' >> .gitignore",
        "rm logs/run.log; mkdir logs/run.log; touch logs/run.log/file",
    ),
    "ignored .gitignore": ("", ": > venv/.gitignore"),
    "ignored .gitattributes": (
        "echo .gitattributes >> .gitignore; touch .gitattributes",
        "echo '* text' > .gitattributes",
    ),
    "index": ("", "git add -f node_modules"),
    "commit": ("", "git commit -qm Third --allow-empty"),
    "other branch": ("", "git branch other; git symbolic-ref HEAD refs/heads/other"),
    "branch moved from outside": ("", "git -C ../repo update-ref refs/heads/work main~"),
    "packed branch moved": (
        "git pack-refs --all",
        "git -C ../repo update-ref refs/heads/work main~; git pack-refs --all",
    ),
    "bisection": ("", "git bisect start"),
    "the repo's excludes": ("", "echo new > ../repo/.git/info/exclude"),
    "the repo's attributes": ("", "echo '* text' > ../repo/.git/info/attributes"),
    "the repo's settings": ("", "git config core.autocrlf input"),
    "the user's first settings": ("", "git config --global core.autocrlf input"),
    "included settings": (INCLUDE, "git config -f ~/more core.autocrlf input"),
    "the user's excludes": ("", "mkdir -p ~/.config/git; echo new > ~/.config/git/ignore"),
    "excludes that a setting names": (OWN_EXCLUDES, "echo new > ~/skip"),
}


class Worktree:
    def __init__(self, folder):
        self.path, self.watches, self.started = folder / "work", FolderWatches(), []
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            self.env |= {f"GIT_{role}_NAME": "t", f"GIT_{role}_EMAIL": "t"}
        self.run(SET_UP, folder)
        self.folder = snapshot_script.Folder(str(self.path), self.env)

    def run(self, command, folder=None):
        subprocess.run(["sh", "-ec", command], cwd=folder or self.path, env=self.env, check=True)

    def watch(self):
        self.started.append(watch := Watch())
        snapshot_inputs.add_to(self.watches, watch, self.folder, self.env)
        return watch

    def snapshot(self):
        return snapshot_script.take(self.folder, base="", leave_out=[], max_bytes=None, final=False)


@pytest.fixture
def worktree(tmp_path, monkeypatch):
    """Its files count as old at once."""
    monkeypatch.setattr(folder_watches, "_COARSEST_CLOCK_NS", 0)
    yield (made := Worktree(tmp_path))
    for watch in made.started:
        made.watches.close(watch)


def watched_folders(pid="self"):
    count = 0
    for file in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(OSError):
            count += file.read_text().count("inotify wd:")
    return count


@pytest.mark.parametrize("change", CHANGES)
def test_whatever_changes_a_snapshot_ends_its_watch(worktree, change):
    prepare, command = CHANGES[change]
    worktree.run(prepare)
    watch, before = worktree.watch(), worktree.snapshot()
    assert not worktree.watches.has_changed(watch)

    worktree.run(command)

    assert worktree.watches.has_changed(watch)
    assert worktree.snapshot() != before


def test_ignored_files_and_other_sessions_leave_a_watch_alone(worktree):
    worktree.run("mkdir -p node_modules/$(seq -s / 50); ln -s $PWD/node_modules link")
    watch, before = worktree.watch(), worktree.snapshot()
    assert 0 < watched_folders() < 15

    worktree.run("""
        echo more >> logs/run.log; touch node_modules/x/new venv/lib/new; rm -r node_modules
        cat a src/deep/b > /dev/null; git log > /dev/null; git update-ref refs/shepherd/x HEAD
        git -C ../repo commit -qm Third --allow-empty; git worktree add -q ../other
    """)

    assert not worktree.watches.has_changed(watch)
    assert worktree.snapshot() == before
    worktree.watches.close(watch)
    assert watched_folders() == 0


def test_a_write_counts_at_once_while_its_file_is_open(worktree):
    with (worktree.path / "a").open("ab", buffering=0) as file:
        watch = worktree.watch()
        file.write(b"more")
        assert worktree.watches.has_changed(watch)


def test_a_write_to_a_mapped_file_counts_once_it_is_closed(worktree):
    watch = worktree.watch()
    with (worktree.path / "a").open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[:1] = b"A"
    assert worktree.watches.has_changed(watch)


@pytest.mark.parametrize("moved", ["work", "repo", "."])
def test_a_workspace_or_repo_that_has_moved_counts_as_changed(worktree, tmp_path, moved):
    watch = worktree.watch()
    (tmp_path / moved).rename(f"{tmp_path}-moved")
    assert worktree.watches.has_changed(watch)


def test_a_change_that_a_full_queue_has_dropped_still_counts(worktree):
    worktree.run("touch one.log two.log")
    watch = worktree.watch()
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 1):
        os.utime(worktree.path / ("one.log", "two.log")[number % 2])
    worktree.run("echo more >> a")
    assert worktree.watches.has_changed(watch)


@pytest.mark.parametrize("command", [": > .gitignore", "rm .gitignore", "git add -f node_modules"])
def test_rules_that_change_while_a_watch_starts_prevent_it(worktree, monkeypatch, command):
    listed = snapshot_inputs._ignored

    def changed_just_afterwards(folder):
        yield from listed(folder)
        time.sleep(0.02)  # The file system's clock may be a tick behind.
        worktree.run(command)

    monkeypatch.setattr(snapshot_inputs, "_ignored", changed_just_afterwards)
    with pytest.raises(JustChanged):
        worktree.watch()


@pytest.mark.parametrize(
    ("prepare", "limits", "why"),
    [
        ("git init -q src/inner", {}, "another repo"),
        ("git symbolic-ref refs/heads/work refs/heads/main", {}, "alias"),
        ("git config core.excludesFile '~root/skip'", {}, "only git can expand"),
        ("", {"MAX_FOLDERS": 3}, "too many folders"),
        ("", {"_SHARE_OF_LIMIT": 0}, "too many folders"),
        ("", {"_LOCAL_FILE_SYSTEMS": ()}, "file system of the kind"),
        ("", {"_LIMIT_FILE": Path("/proc/none")}, "no inotify"),
        ("", {"_COARSEST_CLOCK_NS": 10**12}, "has just changed"),
    ],
)
def test_no_watch_starts_where_it_could_miss_a_change(worktree, monkeypatch, prepare, limits, why):
    worktree.run(prepare)
    for name, value in limits.items():
        monkeypatch.setattr(folder_watches, name, value)
    with pytest.raises(CannotWatch, match=why):
        worktree.watch()


def test_a_watch_vouches_only_for_a_good_snapshot_that_began_after_it(worktree, monkeypatch):
    monkeypatch.setattr(change_watches, "_RESTART_AFTER_S", 0)
    watches = ChangeWatches(SimpleNamespace(for_git=lambda _: git.running_with(worktree.env)))
    session = SimpleNamespace(id="s", has_clone=False, environment=None, own_workspace=worktree)
    session.services, session.state = [], SimpleNamespace(tasks=(), commands=())
    good = snapshots.of_commit("1" * 40)

    async def is_unchanged_after(snapshot, meanwhile=None):
        async def take():
            await (meanwhile or asyncio.sleep(0))
            return snapshot

        session.snapshot = await watches.note(session, take())
        return watches.is_unchanged(session)

    async def story():
        assert not await is_unchanged_after(good, watches.start(session))
        assert not await is_unchanged_after(replace(good, blocker="A filter failed."))
        assert await is_unchanged_after(good)
        for owner, name in (
            (session, "services"),
            (session.state, "tasks"),
            (session.state, "commands"),
        ):
            setattr(owner, name, [{"state": "running"}])
            assert not watches.is_unchanged(session)
            setattr(owner, name, [])
        session.snapshot = replace(good, stale=True)
        assert not watches.is_unchanged(session)
        assert not await is_unchanged_after(good, asyncio.to_thread(worktree.run, "rm a"))
        assert watched_folders() == 0

        await watches.start(session)
        assert await is_unchanged_after(good)
        session.environment = "that of another shell"
        assert not await is_unchanged_after(good)

        monkeypatch.setattr(change_watches, "_LIFETIME_S", 0)
        await watches.start(session)
        await asyncio.to_thread(eventually, watched_folders, 0)
        assert not await is_unchanged_after(good)

        session.has_clone = True
        await watches.start(session)
        assert watched_folders() == 0

    asyncio.run(story())


def test_turns_that_change_nothing_run_no_git_and_the_next_change_is_kept(stage):
    trace = stage.folder / "trace"
    stage.allow_all_commands()
    client = stage.serve(GIT_TRACE=str(trace)).client
    session = stage.reaches(stage.start(), "idle/ready")
    folder, ready_at = Path(session["worktreePath"]), time.time()
    eventually(lambda: time.time() > ready_at + 1.2)  # A newer workspace cannot be watched.

    def snapshots_taken():
        return trace.read_text().count("git fast-import")

    stage.deliver(session, script(bash(gate("watched"))))
    eventually(lambda: stage.fresh(session)["changedFiles"], equals=0)
    assert watched_folders(stage.server.pid)
    stage.open_gate("watched")
    first = finish(stage, session)[-1]
    second = take_turn(stage, session, script(bash("sleep 0")))[-1]
    assert (second["snapshot"], second["changes"]["files"]) == (first["snapshot"], 0)
    assert snapshots_taken() == 1
    assert client.diff(session["id"])["files"] == []
    assert snapshots_taken() == 2

    stage.deliver(session, script(bash(f"{gate('one')}; echo 1 > one; {gate('two')}")))
    eventually(lambda: len(stage.events(session, "PreToolUse")), equals=3)
    stage.open_gate("one")
    eventually(lambda: stage.fresh(session)["changedFiles"], equals=1)
    (folder / "two").touch()
    stage.open_gate("two")
    assert finish(stage, session)[-1]["changes"]["paths"] == ["one", "two"]
