"""Rewinds and forks with the real Claude Code. The conformance stories cover the other CLIs."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from shepherd.client import ApiError
from shepherd.demo.scripted_model import bash, script
from tests.checkpoints.turns import (
    finish,
    next_request,
    prompt,
    take_turn,
    three_turns,
    turns_in,
)
from tests.harness import eventually, files_holding, gate
from tests.providers.conformance.kits import KITS
from tests.providers.terminal.test_custom_agent import CONFIG

WITH_GIT = (
    "echo 1 > a.txt; git add a.txt; git commit -qm One",
    "echo 2 > b.txt; git add b.txt; echo more >> b.txt; echo 2 > new.txt",
    "git add -A; git commit -qm Three; git rm -q a.txt; echo 3 > out.log",
)


def state_of(stage, session):
    folder = Path(session["worktreePath"])
    asked = (("log", "--format=%s %D"), ("status", "--porcelain"), ("diff",), ("diff", "--cached"))
    return [stage.git(folder, *args) for args in asked]


def refusal(call, *args, **options):
    with pytest.raises(ApiError) as refused:
        call(*args, **options)
    return str(refused.value)


@pytest.mark.parametrize("profile", ["trusted", "standard"])
def test_the_index_the_commits_and_the_users_edits_go_back_and_forward(stage, profile):
    stage.allow_all_commands()
    client = stage.serve().client
    session = stage.start_in(profile, prompt=prompt("one", WITH_GIT[0]))
    finish(stage, session)
    take_turn(stage, session, prompt("two", WITH_GIT[1]))
    after_two, folder = state_of(stage, session), Path(session["worktreePath"])
    listed = take_turn(stage, session, prompt("three", WITH_GIT[2]))
    assert listed[2]["changes"]["paths"] == ["b.txt", "new.txt"]
    assert stage.cli("diff", session["name"], "--turn", "3", "--stat").split()[:2] == ["D", "a.txt"]
    (folder / "mine.txt").write_text("By hand\n")
    with_edits = state_of(stage, session)

    said = stage.cli("rewind", session["name"], "2")
    assert "kept as checkpoint c4" in said
    assert "Did turn-three" in said  # The next prompt.
    assert state_of(stage, session) == after_two
    assert (folder / "out.log").exists()
    assert stage.git(stage.repo, "log", "-1", "--format=%s", session["branch"]).strip() == "One"
    marks = [(c["kind"], c["onCurrentLine"]) for c in client.checkpoints(session["id"])]
    assert marks[2:] == [("turn", True), ("turn", False), ("edits", False)]
    assert "3 (rewound)" in stage.cli("checkpoints", session["name"])

    stage.git(stage.repo, "reflog", "expire", "--expire=now", "--all")
    stage.git(stage.repo, "gc", "--quiet", "--prune=now")
    client.rewind(session["id"], "c4", only="files")
    assert state_of(stage, session) == with_edits
    assert turns_in(next_request(stage, session)) == ["one", "two"]

    # The start has no conversation, and the first prompt must not run again.
    assert client.rewind(session["id"], 0, only="conversation")["nextPrompt"] == listed[1]["prompt"]
    assert turns_in(next_request(stage, session)) == []
    assert state_of(stage, session) == with_edits
    last = client.checkpoints(session["id"])[-1]
    assert (last["turn"], last["changes"]["files"]) == (1, 0)


def test_a_rewind_crosses_a_clear_and_a_compaction_but_no_unknown_transcript(stage):
    stage.allow_all_commands()
    client = stage.serve().client
    session, listed = three_turns(stage)
    stage.deliver(session, "/compact")
    stage.shows(session, "Compacted")
    assert turns_in(next_request(stage, session)) != ["one", "two", "three"]
    compacted = client.checkpoints(session["id"])[-1]
    assert compacted["turn"] == 4
    stage.deliver(session, "/clear")
    eventually(lambda: stage.fresh(session)["conversationId"] != session["conversationId"])
    cost = eventually(lambda: client.session_usage(session["id"])["total"])

    client.rewind(session["id"], 3)
    heard = next_request(stage, session)
    assert turns_in(heard) == ["one", "two", "three"]
    assert "A scripted conversation." not in heard
    client.rewind(session["id"], compacted["id"])
    assert "A scripted conversation." in next_request(stage, session)
    eventually(lambda: client.session_usage(session["id"])["total"], equals=cost + 2 * 180)

    (original,) = stage.claude_config.glob(f"projects/*/{session['conversationId']}.jsonl")
    original.write_text(json.dumps({"type": "user", "v2": {"text": "Go"}}) + "\n")
    before = stage.fresh(session)
    assert "form that Shepherd does not know" in refusal(client.rewind, session["id"], 2)
    original.unlink()
    assert "no longer has" in refusal(client.rewind, session["id"], listed[1]["id"])
    assert "no checkpoint or turn `9`" in refusal(client.rewind, session["id"], 9)
    assert "`only`" in refusal(client.rewind, session["id"], 1, only="all")
    assert stage.fresh(session)["statusSince"] == before["statusSince"]
    notes = client.fork(session["id"], 2)["startedFrom"]["notes"]
    assert "only the earlier prompts" in notes[0]


def test_nothing_that_has_landed_is_rewound_and_a_fork_lands_only_when_asked(stage):
    stage.allow_all_commands()
    client = stage.serve().client
    tests = stage.gate_by_path("tests")
    client.set_repo_config(stage.repo, {"test": tests})
    session = stage.start(prompt=prompt("one", "echo 1 > a.txt"), auto_land=True)
    eventually(lambda: [each["state"] for each in client.landings()], equals=["testing"])
    assert "being landed" in refusal(client.rewind, session["id"], 0)
    stage.open_gate("tests")
    eventually(lambda: [each["state"] for each in client.landings()], equals=["landed"])
    assert "has landed on main" in refusal(client.rewind, session["id"], 0)

    stage.deliver(session, script(bash(f"echo 2 > b.txt; {gate('never')}")))
    eventually(Path(session["worktreePath"], "b.txt").exists)
    assert "shepherd interrupt" in refusal(client.rewind, session["id"], 1)
    said = stage.cli("fork", session["name"], "--name", "other", prompt("two", "echo 3 > a.txt"))
    assert "as it is now" in said
    fork = client.find("other")
    assert fork["forkedFrom"] == {"sessionId": session["id"], "checkpoint": None, "turn": 1}
    finish(stage, fork)
    assert Path(session["worktreePath"], "a.txt").read_text() == "1\n"

    client.interrupt(session["id"])
    client.rewind(session["id"], 1)
    stage.reaches(session, "idle/ready")
    assert client.diff(session["id"])["files"] == []
    assert len(client.landings()) == 1
    client.land(fork["id"])
    eventually(lambda: [each["state"] for each in client.landings()], equals=["landed"] * 2)
    assert [(stage.repo / name).read_text() for name in ("a.txt", "b.txt")] == ["3\n", "2\n"]
    eventually(lambda: client.session_usage(fork["id"])["messageCount"], equals=2)

    # The agent pushes a commit by itself.
    stage.git(stage.folder, "init", "--quiet", "--bare", "remote")
    stage.git(stage.repo, "remote", "add", "origin", str(stage.folder / "remote"))
    take_turn(stage, fork, prompt("three", "git commit -qm Mine --allow-empty; git push origin @"))
    assert "has been pushed" in refusal(client.rewind, fork["id"], 1)


def test_a_turn_without_a_server_is_missing_and_another_provider_can_take_over(stage):
    stage.allow_all_commands()
    KITS["codex"].configure(stage)
    stage.home.path.mkdir(mode=0o700, exist_ok=True)
    stage.home.config_file.write_text(CONFIG)
    stage.serve()
    session = stage.start(prompt=prompt("one", f"{gate('go')}; echo 1 > a.txt"))
    stage.reaches(session, "running/working")
    stage.crash()
    stage.open_gate("go")
    stage.shows(session, "● Did turn-one")
    eventually(lambda: "esc to interrupt" not in stage.screen(session))
    client = stage.serve().client
    first = finish(stage, session)[1]
    assert (first["snapshot"], "server was down" in first["missing"]) == (None, True)
    assert "are missing" in refusal(client.rewind, session["id"], 1)
    take_turn(stage, session, script({"say": f"Did turn-two in {session['worktreePath']}/a.txt"}))

    go_on = f"Go on. {script({'say': 'I took over.'})}"
    stage.model.requests.clear()
    fork = client.fork(session["id"], prompt=go_on, agent_provider="codex")
    assert "an account of the conversation" in fork["startedFrom"]["notes"][0]
    assert finish(stage, fork)[1]["prompt"] == go_on
    assert stage.model_heard("Agent: Did turn-two in ./a.txt")
    assert Path(fork["worktreePath"], "a.txt").read_text() == "1\n"

    other = stage.start(prompt="First", agent_provider="mine", permission_mode=None)
    assert finish(stage, other)[1]["changes"]["paths"] == ["heard.txt"]
    assert "keeps its conversation" in refusal(client.rewind, other["id"], 0, only="conversation")
    rewound = client.rewind(other["id"], 0)
    assert (rewound["nextPrompt"], rewound["reason"]) == ("First", "ready")
    assert "Only the files went back" in rewound["notes"][0]
    assert not Path(other["worktreePath"], "heard.txt").exists()


def test_a_rewind_is_whole_after_a_crash_at_any_step_or_a_failure(stage):
    """A wrapper of git stops at a chosen command, so that the server can be killed just there."""
    programs, trap = stage.folder / "programs", stage.folder / "trap"
    programs.mkdir()
    (programs / "git").write_text(f"""#!/bin/sh
if [ -s {trap} ] && echo "$*" | grep -qf {trap} && mv {trap} {trap}.sprung 2>/dev/null; then
    echo $PPID > {trap}.parent
    until [ -s {trap}.then ]; do sleep 0.05; done
    then=$(cat {trap}.then); rm {trap}.then; eval "$then"
fi
exec {shutil.which("git")} "$@"
""")
    (programs / "git").chmod(0o755)
    stage.allow_all_commands()
    stage.serve(PATH=f"{programs}:{stage.env['PATH']}")
    session = stage.start(prompt=prompt("one", WITH_GIT[0]))
    finish(stage, session)
    states = {1: state_of(stage, session)}
    take_turn(stage, session, prompt("two", "echo 2 > b.txt; git add -A; git commit -qm Two"))
    states[2] = state_of(stage, session)

    def rewind_until(turn, command):
        trap.write_text(command)
        trap.with_suffix(".parent").unlink(missing_ok=True)
        pending = pool.submit(stage.client.rewind, session["id"], turn)
        eventually(trap.with_suffix(".parent").exists)
        return pending

    def assert_at(turn):
        stage.reaches(session, "idle/ready")
        assert state_of(stage, session) == states[turn]
        assert turns_in(str(stage.client.conversation(session["id"]))) == ["one", "two"][:turn]

    with ThreadPoolExecutor(1) as pool:
        for turn, command, then in (
            (1, "read-tree --dry-run", "kill -9 $PPID; exit 1"),  # Before any file has changed.
            (2, "update-ref -m shepherd", "kill -9 $PPID; exit 1"),  # Only HEAD is still to move.
            (1, "read-tree -m", "true"),  # The script outlives the server.
        ):
            pending = rewind_until(turn, command)
            stage.crash()
            assert pending.exception()
            trap.with_suffix(".then").write_text(then)
            stage.serve()
            assert_at(turn)

        pending = rewind_until(2, "update-ref -m shepherd")
        trap.with_suffix(".then").write_text("echo No space left >&2; exit 1")
        assert "No space left" in str(pending.exception())
        assert_at(1)


@pytest.mark.extended
def test_lfs_content_goes_back_and_a_rewind_says_which_has_been_pruned(stage):
    stage.git(stage.repo, "lfs", "install")
    stage.git(stage.repo, "lfs", "track", "*.bin")
    stage.git(stage.repo, "add", ".gitattributes")
    stage.git(stage.repo, "commit", "-qm", "Track binaries")
    work = "echo A > a.bin; git add a.bin; git commit -qm A; echo B > a.bin"
    session = stage.serve().start(prompt=prompt("one", work), name="binary")
    finish(stage, session)
    folder = Path(session["worktreePath"])

    stage.client.rewind(session["id"], 0)
    stage.reaches(session, "idle/ready")
    [first] = files_holding(stage.repo / ".git/lfs/objects", "A")
    Path(first).unlink()
    said = stage.cli("rewind", "binary", "1")

    assert (folder / "a.bin").read_text() == "B\n"
    assert "lacks the Git LFS content of a version of a.bin" in said
