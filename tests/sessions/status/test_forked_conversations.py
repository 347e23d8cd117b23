"""The Left key moves a conversation to a new process, under a new id."""

import pytest

from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually, gate


def press_left_and_return(shepherd, session):
    shepherd.move_to_the_background(session)
    (fork,) = eventually(lambda: [e for e in shepherd.events(session) if e.get("source") == "fork"])
    return fork["sessionId"]


def test_a_sandboxed_agent_stays_in_its_conversation_on_the_left_key(shepherd):
    session = shepherd.start_in("autonomous", {"say": "Hello."})
    first = shepherd.reaches(session, "done/finished")["claudeSessionId"]

    shepherd.press(session, "Left")
    shepherd.deliver(session, script({"say": "Still here."}))

    assert shepherd.reaches(session, "done/finished")["claudeSessionId"] == first


def test_after_the_left_key_status_halt_and_restore_follow_the_new_conversation(shepherd):
    shepherd.allow_all_commands()
    session = shepherd.start({"say": "The first word is quince."})
    shepherd.reaches(session, "done/finished")

    fork = press_left_and_return(shepherd, session)
    assert shepherd.status(session) == "done/finished"

    shepherd.deliver(session, f"The second word is medlar. {script(bash(gate('never')))}")
    eventually(lambda: shepherd.fresh(session)["activity"], equals=f"Bash: {gate('never')}")
    shepherd.crash()
    shepherd.serve()
    assert shepherd.status(session) == "running/working"
    assert shepherd.fresh(session)["claudeSessionId"] == fork
    assert shepherd.client.halt() == 1
    shepherd.reaches(session, "idle/interrupted")
    shepherd.deliver(session, "Go on.")
    shepherd.reaches(session, "done/finished")

    shepherd.client.archive(session["id"])
    shepherd.client.restore(session["id"])
    shepherd.model.requests.clear()
    shepherd.deliver(session, "Which words?")
    assert shepherd.reaches(session, "done/finished")["claudeSessionId"] == fork
    assert shepherd.model_heard("quince")
    assert shepherd.model_heard("medlar")


@pytest.mark.extended
def test_a_second_agent_that_moves_is_followed_without_its_hooks(shepherd):
    """Its job is started by the first agent's daemon, and so has the first agent's token."""
    shepherd.allow_all_commands()
    first, second = (shepherd.start({"say": "Hello."}) for _ in range(2))
    shepherd.reaches(first, "done/finished")
    shepherd.reaches(second, "done/finished")
    press_left_and_return(shepherd, first)
    shepherd.move_to_the_background(second)
    shepherd.shows(second, "● Hello.")

    shepherd.deliver(second, script(bash(shepherd.gate_by_path("go")), {"say": "Moved."}))
    shepherd.reaches(second, "running/working")
    shepherd.open_gate("go")

    done = shepherd.reaches(second, "done/finished")
    assert done["claudeSessionId"] != second["claudeSessionId"]
    assert done["activity"] == "Moved."
    assert "Status comes from polling" in done["statusNote"]
    assert shepherd.fresh(first)["activity"] == "Hello."


@pytest.mark.extended
def test_a_conversation_that_moved_and_took_no_prompt_is_restored_whole(shepherd):
    session = shepherd.start({"say": "The word is quince."})
    shepherd.reaches(session, "done/finished")
    press_left_and_return(shepherd, session)

    shepherd.client.archive(session["id"])
    shepherd.client.restore(session["id"])
    shepherd.model.requests.clear()
    shepherd.deliver(session, "Which word?")

    shepherd.reaches(session, "done/finished")
    assert shepherd.model_heard("quince")
