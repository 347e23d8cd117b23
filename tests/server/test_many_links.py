import json
from contextlib import ExitStack

import msgspec
from websockets.sync.client import connect

from shepherd.sidecar import wire


def test_many_links_have_each_event_stored_once_and_confirmed(shepherd):
    def record(seq, kind=wire.Kind.HOOK):
        body = {"session_id": "c", "hook_event_name": f"Event{seq}", "code": 0}
        return wire.Record(seq, 1, kind, json.dumps(body).encode()).encode()

    def confirmed(link, seq):
        while json.loads(link.recv(60)).get("seq") != seq:
            pass

    ingress = shepherd.home.address().ingress_url.replace("http", "ws")
    sessions = [shepherd.client.create_external_session() for _ in range(301)]
    with ExitStack() as stack:
        links = []
        for session in sessions:
            headers = {"Authorization": f"Bearer {session['token']}"}
            url = f"{ingress}/api/sessions/{session['id']}/link"
            links.append(stack.enter_context(connect(url, additional_headers=headers, proxy=None)))
            links[-1].send(msgspec.json.encode(wire.Hello(wire.LINK_VERSION, 1, [])).decode())
            confirmed(links[-1], 0)
        for link in links:
            for seq in (1, 2, 2):
                link.send(record(seq))
        links[0].send(record(3, wire.Kind.EXIT))
        confirmed(links[0], 3)
        for link in links[1:]:
            confirmed(link, 2)
    for session in sessions[::50]:
        assert [event["event"] for event in shepherd.events(session)] == ["Event1", "Event2"]
