"""What Shepherd says of a message is what became of it, with the real CLI."""

import pytest

from shepherd.client import ApiError
from shepherd.demo.scripted_model import bash
from tests.harness import eventually, gate


def outcome(shepherd, session, message_id):
    eventually(lambda: shepherd.message(session, message_id)["state"] != "queued")
    return shepherd.message(session, message_id)


def exited(shepherd):
    """Return a session that has written a file, and whose agent has then exited."""
    shepherd.allow_all_commands()
    session = shepherd.reaches(shepherd.start(bash("echo a > a.txt"), name="ann"), "done/finished")
    shepherd.deliver(session, "/exit")
    return shepherd.reaches(session, "done/exited")


def test_a_message_that_is_taken_for_an_unknown_command_fails_with_the_remedy(shepherd):
    session = shepherd.start(name="ann")
    shepherd.reaches(session, "idle/ready")

    said = shepherd.cli("send", "ann", "/orders page is broken", code=1)

    assert "has no command /orders" in said
    assert "put a word before the slash" in said
    assert "Did you mean /compact?" in shepherd.cli("send", "ann", "/comapct", code=1)
    folded = shepherd.client.send(session["id"], "/orders has\nfive\nfaults\nin\nall")
    is_delivered = outcome(shepherd, session, folded)["state"] == "delivered"
    shepherd.client.wait(session["id"], timeout_s=60)  # The hook comes before the model is called.
    assert is_delivered == shepherd.model_heard("five\nfaults")
    assert not shepherd.model_heard("page is broken")
    assert shepherd.cli("send", "ann", "The /orders page is broken") == "Delivered.\n"


def test_commands_that_exist_and_paths_are_delivered(stage):
    (stage.claude_config / "commands").mkdir()
    (stage.claude_config / "commands/greet.md").write_text("Say hello to $ARGUMENTS")
    shepherd = stage.serve()
    session = shepherd.start()

    for text in ("/greet the sheep", "/rename ann", "/tmp is full", "/clear", "/help"):
        shepherd.deliver(session, text)
        shepherd.client.wait(session["id"], timeout_s=60)

    assert shepherd.model_heard("Say hello to the sheep")
    assert shepherd.model_heard("/tmp is full")


def test_a_command_sent_mid_turn_stays_queued_until_it_is_looked_up(shepherd):
    shepherd.allow_all_commands()
    session = shepherd.start(bash(gate("go")))
    eventually(lambda: shepherd.events(session, "PreToolUse"))

    command = shepherd.client.send(session["id"], "/orders page is broken")
    shepherd.deliver(session, "This one need not wait for it.")

    assert shepherd.message(session, command)["state"] == "queued"
    assert "when this turn ends" in shepherd.message(session, command)["note"]
    with pytest.raises(ApiError, match="too late to withdraw"):
        shepherd.client.withdraw(session["id"], command)
    shepherd.crash()
    shepherd.serve().open_gate("go")
    assert "has no command /orders" in outcome(shepherd, session, command)["note"]


def test_a_message_that_the_users_hook_blocks_fails_and_holds_up_no_other(shepherd):
    guard = "if grep -q password; then echo 'No secrets' >&2; exit 2; fi"
    hook = {"hooks": [{"type": "command", "command": guard}]}
    shepherd.user_settings(hooks={"UserPromptSubmit": [hook]})
    session = shepherd.start()

    blocked = shepherd.client.send(session["id"], "The password is sheep.")
    after = shepherd.client.send(session["id"], "Go on without it.")

    assert outcome(shepherd, session, blocked)["state"] == "failed"
    assert "No secrets" in shepherd.message(session, blocked)["note"]
    assert outcome(shepherd, session, after)["state"] == "delivered"
    eventually(lambda: shepherd.model_heard("Go on without it."))
    assert not shepherd.model_heard("password is sheep")


def test_comments_for_an_agent_that_has_exited_are_said_to_wait(shepherd):
    session = exited(shepherd)

    said = shepherd.cli("comment", "ann", "a.txt:1 Say more.")

    assert said == "Queued 1 comment for ann. Waits for the session to be resumed.\n"
    shepherd.client.resume(session["id"])
    eventually(lambda: shepherd.model_heard("Say more."))
    assert shepherd.cli("comment", "ann", "a.txt:1 Less.") == "Delivered 1 comment to ann.\n"


def test_a_withdrawn_message_is_never_typed(shepherd):
    session = exited(shepherd)
    client, texts = shepherd.client, ("Not first", "Keep", "Not third", "Not last")
    first, kept, third, _ = (client.send(session["id"], text) for text in texts)

    assert shepherd.cli("withdraw", "ann") == "Withdrew: Not last\n"
    assert third[:8] in shepherd.cli("messages", "ann")
    assert shepherd.cli("withdraw", "ann", third[:8]) == "Withdrew: Not third\n"
    for _ in range(2):  # As from two tabs.
        assert client.withdraw(session["id"], first)["state"] == "withdrawn"
    assert shepherd.fresh(session)["queuedMessages"] == 1
    shepherd.crash()
    client = shepherd.serve().client
    client.resume(session["id"])

    assert outcome(shepherd, session, kept)["state"] == "delivered"
    assert shepherd.prompts(session)[1:] == ["Keep"]
    assert "too late" in shepherd.cli("withdraw", "ann", kept, code=1)
    assert "No message waits" in shepherd.cli("withdraw", "ann", "--all", code=1)
    other = client.create_external_session()
    with pytest.raises(ApiError, match="message not found"):
        client.withdraw(other["id"], first)


def test_a_broadcast_does_not_count_a_refused_message_as_delivered(shepherd):
    session = shepherd.reaches(shepherd.start(), "idle/ready")

    counts = shepherd.client.broadcast("/orders page is broken", [session["id"]])

    assert (counts["delivered"], counts["offline"]) == (0, 0)
    assert counts["failed"] + counts["queued"] == 1


def test_archiving_ends_a_send_back_that_waits_behind_another_message(shepherd, yard):
    session = exited(shepherd)
    shepherd.client.send(session["id"], "Later.")
    yard.configure(test="test ! -e a.txt")
    yard.land(session, "failed")
    shepherd.client.answer(shepherd.request_of(session)["id"], option=1)

    shepherd.client.archive(session["id"])

    states = [message["state"] for message in shepherd.client.messages(session["id"])]
    assert states == ["delivered", "failed", "withdrawn"]
