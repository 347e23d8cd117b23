"""A request about a session's work is open for exactly as long as its cause exists."""

import pytest

from shepherd.client import ApiError
from shepherd.demo.scripted_model import bash, script
from tests.harness import eventually
from tests.shipyard import write


def topics(shepherd, session):
    return sorted(request["input"]["topic"] for request in shepherd.requests_of(session))


def closes(shepherd, session, request):
    """The request goes, and its button no longer does anything."""
    eventually(lambda: request not in shepherd.requests_of(session), timeout_s=30)
    with pytest.raises(ApiError) as refused:
        shepherd.client.answer(request["id"], "allow")
    assert refused.value.status == 409


def test_the_reviewers_request_closes_when_the_work_lands(shepherd, yard):
    session = shepherd.start()
    write(session, {"work.txt": "The reviewer will answer this with no verdict.\n"})
    yard.client.review(session["id"], send_back=True)
    request = shepherd.request_of(session)

    yard.land(session)

    closes(shepherd, session, request)


def test_a_failed_landings_request_closes_when_its_cause_is_mended(shepherd, yard):
    shepherd.allow_all_commands()
    session = shepherd.start()
    write(session, {"README.md": "The agent's\n", "bad.txt": "bad\n"})
    yard.configure(test="! test -e bad.txt")

    def fails(state):
        yard.land(session, state, send_back=False)
        return shepherd.request_of(session)

    yard.commit({"README.md": "The user's\n"})
    request = fails("conflict")
    yard.commit({"README.md": "Hello\n"})  # The conflict has gone.
    closes(shepherd, session, request)

    request = fails("failed")
    shepherd.deliver(session, script(bash("rm bad.txt")))  # The agent has fixed it.
    closes(shepherd, session, request)

    yard.configure(test="false")
    request = fails("failed")
    yard.commit({"unrelated.txt": "This changes nothing for it.\n"})
    shepherd.deliver(session, "What went wrong?")
    shepherd.crash()
    shepherd.serve()
    assert shepherd.requests_of(session) == [request]
    shepherd.crash()
    yard.commit({"README.md": "The agent's\n"})  # The user has landed it by hand.
    shepherd.serve()
    closes(shepherd, session, request)


def test_an_answer_that_comes_before_the_change_is_noticed_does_nothing(shepherd, yard):
    session = shepherd.start()
    write(session, {"work.txt": "work\n"})
    yard.configure(test="false")
    yard.land(session, "failed", send_back=False)
    request = shepherd.request_of(session)
    shepherd.deliver(session, "A turn with no tool call, after which no snapshot is taken.")
    shepherd.reaches(session, "done/finished")
    write(session, {"work.txt": "other work\n"})

    with pytest.raises(ApiError, match=r"no longer applies|answered or gone"):
        yard.client.answer(request["id"], "allow", message="And hurry.")

    assert len(yard.client.messages(session["id"])) == 1
    assert shepherd.requests_of(session) == []


def test_an_error_on_the_way_to_an_automatic_landing_closes_when_the_user_lands(shepherd, yard):
    shepherd.allow_all_commands()
    yard.configure(test="true")
    session = shepherd.start(bash("touch work.txt; git branch -m main trunk"), auto_land=True)
    request = shepherd.request_of(session)
    assert request["summary"] == "Its work could not go on"
    yard.git("branch", "--move", "trunk", "main")

    yard.land(session)

    closes(shepherd, session, request)


def test_a_landing_that_waits_for_the_users_checkout_needs_the_user(shepherd, yard):
    session = shepherd.start(name="worker")
    write(session, {"README.md": "The agent's\n"})
    write(yard.repo, {"README.md": "Not committed\n"})
    landing = yard.land(session, "waiting")

    assert topics(shepherd, session) == ["waiting landing"]
    request = shepherd.request_of(session)
    assert "uncommitted changes to README.md" in request["input"]["text"]
    assert "needs you" in shepherd.cli("ls")
    yard.client.answer(request["id"], option="Check again")
    request = shepherd.request_of(session, other_than=request)
    yard.client.answer(request["id"], option="Cancel the landing")
    yard.reaches(landing, "failed", note="It was cancelled.")
    assert topics(shepherd, session) == []

    assert "It stays in the queue" in shepherd.cli("land", "worker", code=1)
    yard.client.archive(session["id"])
    assert topics(shepherd, session) == ["waiting landing"]
    assert "worker" in shepherd.cli("requests")

    # It fails after the archive, which the user must hear of too.
    yard.commit({"README.md": "The user's\n"})
    eventually(lambda: topics(shepherd, session), equals=["landing"])
    yard.commit({"README.md": "Hello\n"})
    eventually(lambda: topics(shepherd, session), equals=[])
