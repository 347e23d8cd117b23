"""Work that went back to its agent is taken again only after the turn that answers the message."""

import pytest

from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually, gate
from tests.shipyard import verdict, write

UNRELATED = script(bash("rm -f bad.txt; touch unrelated.txt"))


def failing_test(shepherd, yard, *answer, first="true"):
    """Have the test fail on bad.txt, printing the steps with which the agent then answers."""
    (steps := shepherd.folder / "answer").write_text(script(*answer))
    yard.configure(test=f"{first}; cat {steps}; ! test -e bad.txt")
    shepherd.allow_all_commands()


def has_done_the_unrelated_task(shepherd, session):
    def changed():
        return [file["path"] for file in shepherd.client.diff(session["id"])["files"]]

    eventually(lambda: "unrelated.txt" in changed() or (shepherd.repo / "unrelated.txt").exists())
    shepherd.reaches(session, "done/finished")


def test_land_says_that_the_work_went_back_and_what_happens_next(shepherd, yard):
    session = shepherd.start(name="worker")
    write(session, {"README.md": "The agent's\n"})
    yard.commit({"README.md": "The user's\n"})

    said = shepherd.cli("land", "worker", code=1)

    assert "It conflicts with main in README.md. It is sent back to the agent (round 1" in said
    assert "lands on main by itself" in said
    assert "`shepherd land worker --cancel`" in said
    shepherd.request_of(session)
    failures = [f for f in shepherd.frames(session, "landing:update") if f["state"] == "conflict"]
    assert [frame["withAgent"] for frame in failures] == [True, True, True, False]
    assert "will not until you" in shepherd.cli("land", "worker", "--no-send-back", code=1)


def test_a_landing_is_tried_after_its_answer_although_the_reviewer_objects(shepherd, yard):
    failing_test(shepherd, yard, bash("rm bad.txt"))
    session = shepherd.start(auto_review=True)
    objection = verdict("changes", {"severity": "blocking", "text": "No."})
    write(session, {"a.txt": objection, "bad.txt": "bad\n"})

    landing = yard.client.land(session["id"])

    yard.reaches(landing, "landed", round=1)
    eventually(lambda: shepherd.fresh(session)["review"])
    eventually(lambda: shepherd.fresh(session)["review"]["state"], equals="changes")
    eventually(lambda: shepherd.requests_of(session), equals=[])


def test_a_fix_that_loses_the_reviewers_approval_ends_the_landing(shepherd, yard):
    (objection := shepherd.folder / "objection").write_text(verdict("changes"))
    failing_test(shepherd, yard, bash(f"rm bad.txt; cp {objection} a.txt"))
    session = shepherd.start(auto_review=True, name="worker")
    write(session, {"a.txt": verdict("approve"), "bad.txt": "bad\n"})
    shepherd.cli("review", "worker")

    landing = yard.client.land(session["id"])

    assert "The reviewer asks for changes" in shepherd.request_of(session)["summary"]
    ended = yard.landing(landing)
    assert (ended["state"], ended["withAgent"]) == ("failed", False)
    assert "The reviewer has not approved" in ended["note"]


@pytest.mark.parametrize("way", ["message", "terminal while the server is down"])
def test_a_new_prompt_ends_a_landing_that_is_with_the_agent(shepherd, yard, way):
    failing_test(shepherd, yard, bash(gate("answer")))
    session = shepherd.start()
    write(session, {"bad.txt": "bad\n"})
    landing = yard.client.land(session["id"])
    eventually(lambda: shepherd.events(session, "PreToolUse"))

    if way == "message":
        yard.client.send(session["id"], UNRELATED)
        eventually(lambda: len(shepherd.prompts(session)), equals=2)
        shepherd.open_gate("answer")
    else:
        shepherd.crash()
        shepherd.open_gate("answer")
        shepherd.tmux("send-keys", "-l", "-t", f"={session['id']}:", UNRELATED)
        shepherd.shows(session, "unrelated.txt")
        shepherd.press(session, "Enter")
        eventually(lambda: shepherd.model_heard("touch unrelated.txt"))
        shepherd.serve()
    has_done_the_unrelated_task(shepherd, session)

    ended = yard.reaches(landing, "failed", withAgent=False, round=1)
    assert ended["note"].endswith("has had a new prompt since, so it is not tried again.")
    assert not (yard.repo / "unrelated.txt").exists()


def test_a_landing_does_not_go_back_to_an_agent_that_has_another_task_by_then(shepherd, yard):
    failing_test(shepherd, yard, bash("true"), first=gate("test"))
    session = shepherd.start()
    write(session, {"bad.txt": "bad\n"})
    landing = yard.land(session, "testing")
    shepherd.deliver(session, script(bash(f"{gate('task')}; rm bad.txt; touch unrelated.txt")))

    shepherd.open_gate("test")

    eventually(lambda: yard.landing(landing)["state"] != "testing")
    assert yard.landing(landing)["round"] == 0
    assert "so it was not sent back" in shepherd.request_of(session)["input"]["text"]
    shepherd.open_gate("task")
    eventually(lambda: shepherd.requests_of(session), equals=[])


def test_an_interrupt_ends_it_and_a_note_on_the_card_goes_along_with_it(shepherd, yard):
    failing_test(shepherd, yard, bash(f"{gate('answer')}; rm bad.txt"))
    session = shepherd.start()
    write(session, {"bad.txt": "bad\n", "good.txt": "good\n"})
    landing = yard.client.land(session["id"])
    eventually(lambda: shepherd.events(session, "PreToolUse"))

    yard.client.interrupt(session["id"])

    assert "stopped before" in yard.reaches(landing, "failed", withAgent=False)["note"]
    shepherd.open_gate("answer")
    yard.client.answer(shepherd.request_of(session)["id"], "allow", message="Be careful.")
    yard.reaches(landing, "landed")


def test_cancelling_a_landing_withdraws_the_message_that_waits(shepherd, yard):
    yard.configure(test="! test -e work.txt")
    session = shepherd.start(bash("touch asks"), name="worker")
    shepherd.reaches(session, "blocked/permission")
    write(session, {"work.txt": "work\n"})
    said = shepherd.cli("land", "worker", code=1)

    shepherd.cli("land", "worker", "--cancel")

    assert [message["state"] for message in yard.client.messages(session["id"])] == ["withdrawn"]
    assert "The agent has not had the message yet" in said


def test_a_new_prompt_ends_the_reviewers_rounds(shepherd, yard):
    shepherd.allow_all_commands()
    session = shepherd.start()
    finding = {"severity": "blocking", "text": script(bash(gate("answer")))}
    write(session, {"a.txt": verdict("changes", finding)})
    yard.client.review(session["id"], send_back=True)
    eventually(lambda: shepherd.events(session, "PreToolUse"))

    yard.client.send(session["id"], UNRELATED)
    eventually(lambda: len(shepherd.prompts(session)), equals=2)
    shepherd.open_gate("answer")

    has_done_the_unrelated_task(shepherd, session)
    review = shepherd.fresh(session)["review"]
    assert (review["current"], review["round"]) == (False, 1)
    assert "not reviewed again" in review["note"]
