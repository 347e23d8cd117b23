"""An answer that loses has no effect, and whoever gave it is told what was decided."""

import json
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from websockets.sync.client import connect

from shepherd.demo.scripted_model import ask, bash
from shepherd.sidecar import wire
from shepherd.system.clock import now_ms
from tests.harness import eventually
from tests.sessions.requests.test_requests import DATABASE, refusal


def test_a_late_answer_is_told_what_was_decided_even_after_a_restart(shepherd):
    session = shepherd.start(bash("touch one"), bash("touch two"), ask(DATABASE))
    allowed = shepherd.request_of(session)
    shepherd.client.answer(allowed["id"], "allow")
    denied = shepherd.request_of(session, other_than=allowed)
    shepherd.client.answer(denied["id"], "deny", message="Not that one.")
    question = shepherd.request_of(session, other_than=denied)
    shepherd.client.answer(question["id"], option=2)
    shepherd.crash()
    shepherd.serve()

    assert "already allowed," in refusal(shepherd.client.answer, allowed["id"], "deny")[1]
    assert "already denied (Not that one.)" in shepherd.cli("answer", denied["id"], "y", code=1)
    assert 'answered with "Postgres"' in shepherd.cli("answer", question["id"], "1", code=1)


def test_of_answers_that_arrive_together_one_wins_and_only_its_message_is_sent(shepherd):
    session = shepherd.start(bash("touch x"))
    shepherd.client.write_queue(session["id"], [{"title": "Plan"}])
    eventually(lambda: len(shepherd.requests_of(session)), equals=2)
    [steps] = [request for request in shepherd.requests_of(session) if request["kind"] == "queue"]

    def deny(number):
        body = {"decision": "deny", "message": f"Reason {number}"}
        return shepherd.http("POST", f"/api/requests/{steps['id']}/answer", json=body)

    with ThreadPoolExecutor() as pool:
        responses = list(pool.map(deny, range(4)))

    [winner] = [number for number, response in enumerate(responses) if response.is_success]
    losers = [response.text for response in responses if response.status_code == 409]
    assert [f"already denied (Reason {winner})" in text for text in losers] == [True] * 3
    [message] = shepherd.client.messages(session["id"])
    assert message["text"].endswith(f"Reason {winner}")


class StandInSidecar:
    """Plays a sidecar, so that a test chooses how each held hook ends, and when."""

    def __init__(self, session, socket):
        self.session, self._socket, self._seq = session, socket, 0
        socket.send(msgspec.json.encode(wire.Hello(wire.LINK_VERSION, 1, [])).decode())

    def asks(self):
        call = {"tool_name": "Bash", "tool_input": {"command": "rm -rf *"}}
        hook = {"session_id": "conversation", "hook_event_name": "PermissionRequest", **call}
        return self._record(wire.Kind.HELD_HOOK, hook)

    def ends(self, hold, how):
        return self._record(wire.Kind.HOLD_END, wire.HoldEnd(hold, how))

    def send(self, *records):
        self._socket.send(b"".join(records))

    def hears(self, hold, behavior):
        while True:
            order = json.loads(self._socket.recv(60))
            if order.get("hold") == hold and f'"{behavior}"' in json.dumps(order["response"]):
                return

    def _record(self, kind, body):
        self._seq += 1
        return wire.Record(self._seq, now_ms(), kind, msgspec.json.encode(body)).encode()


@pytest.fixture
def sidecar(shepherd):
    session = shepherd.client.create_external_session()
    url = f"ws{shepherd.client.url[4:]}/api/sessions/{session['id']}/link"
    with connect(url, additional_headers=shepherd.client.headers, proxy=None) as socket:
        stand_in = StandInSidecar(session, socket)
        stand_in.send(stand_in.asks())
        yield stand_in


def test_allow_and_remember_that_loses_to_the_terminal_is_not_remembered(shepherd, sidecar):
    first = shepherd.request_of(sidecar.session)
    with ThreadPoolExecutor() as pool:
        late = pool.submit(refusal, shepherd.client.answer, first["id"], remember=True)
        sidecar.hears(1, "allow")
        sidecar.send(sidecar.ends(1, "dropped"))  # The person at the terminal said no.
        assert late.result()[0] == 409

    sidecar.send(sidecar.asks())

    eventually(lambda: len(shepherd.events(sidecar.session, "PermissionRequest")), equals=2)
    assert len(shepherd.requests_of(sidecar.session)) == 1


def test_a_winning_answer_is_remembered_for_a_call_in_the_same_batch(shepherd, sidecar):
    first = shepherd.request_of(sidecar.session)
    with ThreadPoolExecutor() as pool:
        answered = pool.submit(shepherd.client.answer, first["id"], remember=True)
        sidecar.hears(1, "allow")
        sidecar.send(sidecar.ends(1, "answered"), sidecar.asks())
        answered.result()

    assert shepherd.requests_of(sidecar.session) == []
    sidecar.hears(3, "allow")


def test_an_answer_that_follows_an_unconfirmed_one_does_not_claim_to_have_won(shepherd, sidecar):
    request = shepherd.request_of(sidecar.session)
    assert "not confirmed" in refusal(shepherd.client.answer, request["id"], "allow")[1]

    with ThreadPoolExecutor() as pool:
        denial = pool.submit(refusal, shepherd.client.answer, request["id"], "deny")
        sidecar.hears(1, "allow")
        sidecar.hears(1, "deny")
        sidecar.send(sidecar.ends(1, "answered"))
        assert "may have been allowed" in denial.result()[1]
