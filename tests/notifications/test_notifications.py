"""Push and webhooks, against a receiver on loopback."""

import base64
import json
import os
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

import http_ece
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from py_vapid import Vapid02
from websockets.sync.client import connect

from shepherd.demo.scripted_model import bash
from shepherd.domain.notices import Notice
from shepherd.notifications import webhook
from shepherd.notifications.web_push import Pusher
from shepherd.store.devices import Subscription
from tests.harness import eventually
from tests.notifications.receiver import receiving, titles


@pytest.fixture
def receiver():
    with receiving() as server:
        yield server


def test_a_real_agent_sends_one_notification_for_each_event(stage, receiver):
    shepherd = stage.serve(SHEPHERD_WEBHOOK_URL=receiver.url)
    session = shepherd.start(bash("touch x"), name="tidy")
    eventually(lambda: titles(receiver), equals=["tidy needs permission"])

    shepherd.crash()
    shepherd.serve()
    shepherd.client.answer(shepherd.request_of(session)["id"])

    eventually(lambda: titles(receiver), equals=["tidy needs permission", "tidy has finished"])
    assert json.loads(receiver.posts[1][2])["url"].endswith(f"/agents/{session['id']}")


def test_the_agent_being_looked_at_sends_none(stage, receiver):
    shepherd = stage.serve(SHEPHERD_WEBHOOK_URL=receiver.url)
    seen, unseen = map(shepherd.client.create_external_session, ("seen", "unseen"))
    url = f"ws{shepherd.client.url[4:]}/events"
    with connect(url, additional_headers=shepherd.client.headers, proxy=None) as page:
        page.send(json.dumps({"viewing": seen["id"]}))
        assert json.loads(page.recv(30))["event"] == "pong"

        for session in (seen, unseen):
            shepherd.post_hook(session, "Stop")

        eventually(lambda: titles(receiver), equals=["unseen has finished"])

    def is_told_of_an_error():
        # The server answers a page's goodbye before it forgets the page, so the first may be lost.
        shepherd.post_hook(seen, "UserPromptSubmit", prompt="Again")
        shepherd.post_hook(seen, "StopFailure")
        with suppress(AssertionError):
            return eventually(lambda: titles(receiver)[1:], timeout_s=3)

    eventually(is_told_of_an_error, timeout_s=30)  # Sooner than the page's word would lapse.
    assert set(titles(receiver)) == {"unseen has finished", "seen stopped at an error"}


def test_ntfy_gets_plain_text_and_a_failure_is_retried(stage, receiver):
    url = f"{receiver.url}/topic?auth=secret"
    shepherd = stage.serve(SHEPHERD_WEBHOOK_URL=url, SHEPHERD_WEBHOOK_FORMAT="ntfy")
    receiver.statuses = [503]

    shepherd.post_hook(
        shepherd.client.create_external_session("é&x=1"),
        "Stop",
        last_assistant_message="Done\r\nX: y",
    )

    eventually(lambda: len(receiver.posts), equals=2)
    path, _, body = receiver.posts[1]
    query = parse_qs(urlsplit(path).query)
    assert (query["auth"], query["title"], body) == (
        ["secret"],
        ["é&x=1 has finished"],
        b"Done X: y",
    )

    receiver.statuses = [403]
    (failure,) = shepherd.client.call("POST", "/api/notifications/test")["failures"]
    assert "403" in failure
    assert "secret" not in failure

    # A push message that cannot be made does not hold the webhook back.
    subscription = {"endpoint": f"{receiver.url}/push", "keys": browser_keys()[2]}
    shepherd.client.call("PUT", "/api/push/subscription", subscription)
    shepherd.home.push_key_file.write_text("Damaged")
    outcome = shepherd.client.call("POST", "/api/notifications/test")
    assert (outcome["sent"], "is damaged" in outcome["failures"][0]) == (1, True)


def test_an_agent_cannot_mention_a_slack_channel():
    notice = Notice(title="a", body="<!channel> & <https://x|y>", tag="t")
    sent = webhook.request("https://hooks.slack.com/services/x", "auto", notice, "link")["json"]
    assert sent["text"] == "a: &lt;!channel&gt; &amp; &lt;https://x|y&gt;\nlink"
    assert sent["mrkdwn"] is False


def browser_keys():
    key, auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
    point = key.public_key().public_bytes(
        serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
    )
    keys = {"p256dh": point, "auth": auth}
    keys = {name: base64.urlsafe_b64encode(v).decode().rstrip("=") for name, v in keys.items()}
    return key, auth, keys


@pytest.mark.parametrize(
    ("host", "contact"),
    [
        ("Box.example.org:8443", "https://box.example.org"),
        *(
            (host, "mailto:shepherd@example.com")
            for host in ("box", "box.local", "localhost", "192.0.2.1", "[2001:db8::1]", "box.")
        ),
    ],
)
def test_a_push_can_be_signed_whatever_the_servers_name(tmp_path, host, contact):
    to = Subscription(endpoint="https://push.invalid/1", **browser_keys()[2])
    pusher = Pusher(tmp_path / "key.pem", f"https://{host}")

    request = pusher.request(to, Notice(title="a", body="b", tag="t"), "/")

    claims = request["headers"]["Authorization"].split(".")[1]
    assert json.loads(base64.urlsafe_b64decode(claims + "=="))["sub"] == contact


def test_a_push_is_signed_and_only_its_browser_can_read_it(shepherd, receiver):
    key, auth, keys = browser_keys()
    for bad in (
        {"endpoint": "file:///x", "keys": keys},
        {"endpoint": receiver.url, "keys": keys | {"p256dh": "AA"}},
    ):
        assert shepherd.http("PUT", "/api/push/subscription", json=bad).status_code == 400
    subscription = {"endpoint": f"{receiver.url}/push", "expirationTime": None, "keys": keys}
    shepherd.client.call("PUT", "/api/push/subscription", subscription)
    public_key = shepherd.client.call("GET", "/api/push/key")["publicKey"]
    shepherd.crash()
    shepherd.serve()
    session = shepherd.client.create_external_session("tidy")

    shepherd.post_hook(
        session, "PermissionRequest", tool_name="Bash", tool_input={"command": "rm x"}
    )

    _, headers, body = eventually(lambda: receiver.posts)[0]
    assert Vapid02.verify(headers["Authorization"])
    assert headers["Authorization"].endswith(f"k={public_key}")
    payload = json.loads(http_ece.decrypt(body, private_key=key, auth_secret=auth))
    assert (payload["title"], payload["body"]) == ("tidy needs permission", "Bash: rm x")

    receiver.statuses = [410]
    assert shepherd.client.call("POST", "/api/notifications/test")["sent"] == 0
    assert shepherd.client.call("POST", "/api/notifications/test") == {"sent": 0, "failures": []}
