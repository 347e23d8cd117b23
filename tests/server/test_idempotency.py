"""A request that is sent again with its `Idempotency-Key` takes effect once."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from shepherd import ApiError, ShepherdError
from tests.harness import eventually, files_holding, git_hook
from tests.shipyard import Shipyard, verdict, write


def post(shepherd, path, body, key="key"):
    return shepherd.http("POST", path, json=body, headers={"Idempotency-Key": key})


def restart(shepherd, sql=None):
    shepherd.crash()
    if sql:
        with closing(sqlite3.connect(shepherd.home.database)) as db, db:
            db.execute(sql)
    shepherd.serve()


def as_if_it_died_before_answering(shepherd):
    """Leave the database as it is between a request's own commit and that of its answer."""
    unanswered = "CAST(json_remove(CAST(record AS TEXT), '$.answer') AS BLOB)"
    restart(shepherd, f"UPDATE idempotency_keys SET record = {unanswered}")


def test_a_repeat_gets_the_first_answer_and_creates_nothing(shepherd):
    yard, repo = Shipyard(shepherd), str(shepherd.repo)
    shepherd.client.pause_backlog()
    agent = shepherd.reaches(shepherd.start(), "idle/ready")
    finding = {"severity": "blocking", "text": "Wrong."}
    write(agent, {"README.md": verdict("changes", finding)})
    yard.commit({"README.md": "Changed on the base\n"})
    shepherd.client.snapshot(agent["id"])
    shepherd.client.review(agent["id"])
    eventually(lambda: shepherd.fresh(agent)["review"]["findings"])
    eventually(shepherd.client.collisions)
    path = f"/api/sessions/{agent['id']}"
    requests = [
        ("/api/sessions", {"repoPath": repo, "prompt": ""}),
        ("/api/sessions", {"external": True}),
        ("/api/backlog", {"repoPath": repo, "prompt": "One"}),
        (
            "/api/backlog/checklist",
            {"repoPath": repo, "text": "- [x] Done\n- [ ] Two\n- [ ] Three"},
        ),
        ("/api/broadcast", {"text": "To all", "ids": [agent["id"], "gone"]}),
        (f"{path}/reply", {"text": "Hello"}),
        (f"{path}/comments", {"text": "A comment"}),
        (f"{path}/collisions/tell", None),
        (f"{path}/review/send", None),
    ]

    def send_all():
        answers = [post(shepherd, *request, f"key {n}") for n, request in enumerate(requests)]
        assert [answer.text for answer in answers if not answer.is_success] == []
        return answers

    def counts():
        client = shepherd.client
        return len(client.sessions()), len(client.tasks()), len(client.messages(agent["id"]))

    def lasting_parts(answer):
        fields = answer.json()
        kept = {name: fields.get(name) for name in ("id", "messageId", "token", "settings")}
        kept |= {name: fields.get(name) for name in ("skipped", "total", "offline")}
        if kept["settings"]:  # It names the ingress port, which has changed.
            kept["settings"] = list(kept["settings"]["hooks"])
        return answer.status_code, list(fields), kept, [t["id"] for t in fields.get("tasks", ())]

    first, again = send_all(), send_all()
    assert counts() == (3, 3, 5)
    restart(shepherd)
    after_restart = send_all()
    as_if_it_died_before_answering(shepherd)
    rebuilt = send_all()

    assert counts() == (3, 3, 5)
    for repeats in (again, after_restart):
        assert [(r.status_code, r.json()) for r in repeats] == [
            (r.status_code, r.json()) for r in first
        ]
    assert list(map(lasting_parts, rebuilt)) == list(map(lasting_parts, first))
    assert {r.headers.get("Idempotent-Replayed") for r in first} == {None}
    assert {r.headers.get("Idempotent-Replayed") for r in again + rebuilt} == {"true"}
    assert files_holding(shepherd.home.path, first[1].json()["token"]) == []


def test_repeats_that_arrive_during_a_start_wait_for_it(shepherd):
    body = {"repoPath": str(shepherd.repo), "prompt": ""}

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: post(shepherd, "/api/sessions", body), range(8)))

    (session,) = shepherd.client.sessions()
    assert {(answer.status_code, answer.json()["id"]) for answer in answers} == {
        (201, session["id"])
    }


def test_a_start_that_a_crash_cut_short_is_made_once_by_its_repeat(shepherd):
    began = shepherd.folder / "began"
    hook = shepherd.repo / ".git/hooks/post-checkout"
    git_hook(hook, f"touch {began}; {shepherd.gate_by_path('go')}")
    body = {"repoPath": str(shepherd.repo), "prompt": "", "name": "once"}
    with ThreadPoolExecutor(1) as pool:
        lost = pool.submit(post, shepherd, "/api/sessions", body)
        eventually(began.exists)
        shepherd.crash()
        assert isinstance(lost.exception(), httpx.TransportError)
    shepherd.open_gate("go")
    shepherd.serve()

    answers = [post(shepherd, "/api/sessions", body) for _ in range(2)]

    (session,) = shepherd.client.sessions(archived=True)
    assert [answer.json().get("id") for answer in answers] == [session["id"]] * 2
    shepherd.reaches(session, "idle/ready")


def test_a_key_is_refused_for_another_request_until_a_day_has_passed(shepherd):
    body = {"external": True, "name": "first"}
    first = post(shepherd, "/api/sessions", body).json()

    for path, other in (("/api/sessions", body | {"name": "second"}), ("/api/backlog", body)):
        refusal = post(shepherd, path, other)
        assert refusal.status_code == 422
        assert "Idempotency-Key" in refusal.json()["error"]
    respelt = json.dumps(dict(reversed(body.items())), indent=2)
    headers = {"Idempotency-Key": "key", "Content-Type": "application/json"}
    assert shepherd.http("POST", "/api/sessions", content=respelt, headers=headers).json() == first

    restart(shepherd, "UPDATE idempotency_keys SET received_at = received_at - 86400001")
    assert post(shepherd, "/api/sessions", body | {"name": "second"}).status_code == 201


def test_a_refused_request_can_be_tried_again_with_its_key(shepherd):
    client = shepherd.client
    in_the_way = client.create_external_session("taken")
    with pytest.raises(ApiError, match="already named"):
        client.create_external_session("taken", idempotency_key="key")
    client.archive(in_the_way["id"])

    made = [client.create_external_session("taken", idempotency_key="key") for _ in range(2)]

    assert made[0] == made[1]
    client.archive(made[0]["id"])
    with pytest.raises(ApiError, match="its token has ended"):
        client.create_external_session("taken", idempotency_key="key")


@pytest.mark.parametrize("key", ["", "x" * 256, "clé", "two\nlines"])
def test_an_unusable_key_is_refused_before_anything_is_made(shepherd, key):
    with pytest.raises(ShepherdError, match="printable ASCII"):
        shepherd.client.create_external_session(idempotency_key=key)

    assert shepherd.client.sessions() == []
