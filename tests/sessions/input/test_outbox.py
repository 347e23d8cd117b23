"""Messages, interrupts and prompts, to the real CLI."""

import re
from pathlib import Path

import pytest

from shepherd.demo.scripted_model import ask, bash, question, subagent
from tests.harness import eventually, gate


def unwrapped(prompt):
    return re.sub(r"</?pasted_content[^>]*>", "", prompt).strip()


@pytest.mark.extended
def test_five_starting_agents_each_get_their_own_long_message_once(shepherd):
    sent = []
    for number in range(5):
        session = shepherd.start()
        text = "\n".join(f"Agent {number}, line {line}: " + "ü" * 60 for line in range(100))
        sent.append((session, text, shepherd.client.send(session["id"], text)))

    for session, text, message_id in sent:
        shepherd.reaches(session, "done/finished")
        assert shepherd.message(session, message_id)["state"] == "delivered"
        assert list(map(unwrapped, shepherd.prompts(session))) == [text]


def test_a_message_waits_for_a_persons_draft(shepherd):
    session = shepherd.start()
    shepherd.shows(session, "for shortcuts")
    shepherd.press(session, "-l", "half a sent")
    shepherd.shows(session, "half a sent")

    assert "Queued. Waits for the draft" in shepherd.cli("send", session["name"], "From the CLI")
    assert "1 message waiting" in shepherd.cli("ls")
    assert shepherd.prompts(session) == []

    shepherd.press(session, "-l", "ence")
    shepherd.shows(session, "half a sentence")
    shepherd.press(session, "Enter")
    eventually(lambda: shepherd.prompts(session), equals=["half a sentence", "From the CLI"])


@pytest.mark.parametrize(
    "step",
    [bash("touch never"), ask(question("Which?", {"A": "a", "B": "b"}))],
    ids=["tool", "ask"],
)
def test_a_message_never_answers_a_dialog(shepherd, step):
    session = shepherd.start(step)
    request = shepherd.request_of(session)

    message_id = shepherd.client.send(session["id"], "1 more thing")
    assert "open request" in shepherd.message(session, message_id)["note"]
    shepherd.crash()
    shepherd.serve()
    shepherd.client.answer(request["id"], "deny")

    eventually(lambda: shepherd.message(session, message_id)["state"], equals="delivered")
    shepherd.reaches(session, "done/finished")
    assert shepherd.prompts(session)[1:] == ["1 more thing"]
    assert shepherd.events(session, "PostToolUse") == []


def test_text_never_acts_as_keys_or_as_a_command(shepherd):
    session = shepherd.start()
    arrives_as = {
        "!touch ran": "!touch ran",
        "one\x1b[201~\r!touch ran\r": "one\\x1b[201~\n!touch ran",
        "stop \x03\x04\x15 that": "stop \\x03\\x04\\x15 that",
        "ends in a backslash\\": "ends in a backslash\\",
        "exit": "exit.",
        "look at @READ": "look at @READ",
        "well done :smile": "well done :smile",
        "/etc/hosts is wrong": "/etc/hosts is wrong",
        "Enter; C-c $(touch ran) '\"": "Enter; C-c $(touch ran) '\"",
        "日本語 and العربية and 🐑 " * 20: ("日本語 and العربية and 🐑 " * 20).strip(),
    }

    for text in arrives_as:
        shepherd.deliver(session, text)

    assert list(map(unwrapped, shepherd.prompts(session))) == list(arrives_as.values())
    assert not Path(session["worktreePath"], "ran").exists()


def test_a_message_sent_mid_turn_is_confirmed_at_once(shepherd):
    shepherd.allow_all_commands()
    session = shepherd.start(bash(gate("go")))
    eventually(lambda: shepherd.events(session, "PreToolUse"))

    shepherd.deliver(session, "Mind the gooseberries.")

    assert shepherd.status(session) == "running/working"
    shepherd.open_gate("go")
    shepherd.reaches(session, "done/finished")
    assert shepherd.model_heard("Mind the gooseberries.")


def test_a_message_that_is_typed_but_never_taken_fails_visibly(stage):
    deaf = stage.folder / "claude"  # It draws the input box, and reads nothing.
    deaf.write_text(
        '#!/bin/sh\n[ "$1" = --version ] && echo 2.1.358 && exit\n'
        "stty -echo; printf '──────────\\n❯\\302\\240\\n──────────\\n'; exec sleep 600\n"
    )
    deaf.chmod(0o755)
    shepherd = stage.serve(SHEPHERD_CLAUDE=str(deaf))
    session = shepherd.start()

    message_id = shepherd.client.send(session["id"], "Hello?")

    eventually(lambda: shepherd.message(session, message_id)["state"], equals="failed")
    assert "did not confirm" in shepherd.message(session, message_id)["note"]


@pytest.mark.parametrize(
    "prompt",
    [
        "update",
        "-fix 'it' \"now\" $(touch ran) `touch ran` ; Привет 世界\n\tand more",
        "--version",
        "".join(f"line {n}\twith a tab, $(touch ran) and é\n" for n in range(5000)) + "The end",
    ],
    ids=["sub-command", "quotes", "flag", "200 KB"],
)
def test_a_prompt_arrives_whole(shepherd, prompt):
    session = shepherd.start(prompt=prompt)
    shepherd.reaches(session, "done/finished")
    assert shepherd.prompts(session) == [prompt]
    assert not Path(session["worktreePath"], "ran").exists()


def test_an_interrupt_before_any_output_leaves_the_way_clear_for_a_message(shepherd):
    session = shepherd.start({"sleep": 600})
    eventually(lambda: shepherd.model_heard("sleep"))

    shepherd.client.interrupt(session["id"])
    assert shepherd.status(session) == "idle/interrupted"
    shepherd.deliver(session, "Do this instead.")

    assert shepherd.prompts(session)[-1] == "Do this instead."


def test_broadcast_counts_and_halt_stops_only_what_runs(shepherd):
    working, asking = shepherd.start(bash("sleep 600")), shepherd.start(bash("touch x"))
    delegating = shepherd.start(subagent("Wait", {"sleep": 600}), {"say": "It is on."})
    external = shepherd.client.create_external_session()
    eventually(lambda: shepherd.events(working, "PreToolUse"))
    shepherd.reaches(asking, "blocked/permission")
    shepherd.reaches(delegating, "running/background")

    assert shepherd.client.halt() == 2

    shepherd.reaches(working, "idle/interrupted")
    eventually(lambda: shepherd.fresh(delegating)["status"] in ("idle", "done"))
    assert shepherd.fresh(delegating)["liveSubagents"] == 0
    assert shepherd.status(asking) == "blocked/permission"

    counts = shepherd.client.broadcast(
        "Lunch.", [s["id"] for s in (working, asking, external)] + ["x"]
    )
    assert (counts["delivered"] + counts["queued"], counts["offline"], counts["total"]) == (2, 2, 4)
    eventually(lambda: shepherd.prompts(working)[-1], equals="Lunch.")
    assert shepherd.fresh(asking)["queuedMessages"] == 1
