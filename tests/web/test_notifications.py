"""From the button in Settings to a notification on the screen.

A browser's push service is on the internet, so a loopback receiver stands in for it.
"""

import base64
import json
import os

import http_ece
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from playwright.sync_api import expect

from tests.harness import eventually
from tests.web.browser import asking, button

SHOWN = """async () => {
  const shown = await (await navigator.serviceWorker.ready).getNotifications();
  return shown.map(({ title, body }) => [title, body]);
}"""
# Playwright reports a frame as it is sent. The server has taken it in once it has answered.
COUNT_ANSWERS = """
window.viewed = { said: [], answered: 0 };
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (frame) {
  if (viewed.said.push(JSON.parse(frame).viewing) === 1) {
    this.addEventListener("message", ({ data }) => viewed.answered += data.includes('"pong"'));
  }
  send.call(this, frame);
};
"""


def test_a_push_is_shown_but_not_for_the_agent_being_looked_at(shepherd, visit, receiver):
    key, auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
    point = key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    keys = {"p256dh": point, "auth": auth}
    keys = {name: base64.urlsafe_b64encode(raw).decode() for name, raw in keys.items()}
    subscription = json.dumps({"endpoint": receiver.url, "keys": keys})
    subscribe = (
        f"PushManager.prototype.subscribe = async () => ({{toJSON: () => ({subscription})}});"
    )
    seen = shepherd.client.create_external_session("seen")
    page = visit("/settings", script=subscribe + COUNT_ANSWERS, permissions=["notifications"])
    button(page, "Turn on notifications").click()
    expect(page.get_by_text("gets notifications")).to_be_visible()
    page.get_by_role("link", name="seen").click()
    taken_in = "viewed.answered === viewed.said.length && viewed.said.at(-1)"
    eventually(lambda: page.evaluate(taken_in), equals=seen["id"])

    shepherd.post_hook(seen, "Stop")
    asking(shepherd, "unseen", command="make")

    body = eventually(lambda: receiver.posts)[0][2]
    deliver_push(page, http_ece.decrypt(body, private_key=key, auth_secret=auth).decode())
    eventually(lambda: page.evaluate(SHOWN), equals=[["unseen needs permission", "Bash: make"]])
    assert len(receiver.posts) == 1


def deliver_push(page, data):
    tools, found = page.context.new_cdp_session(page), []
    tools.on("ServiceWorker.workerRegistrationUpdated", lambda e: found.extend(e["registrations"]))
    tools.send("ServiceWorker.enable")
    eventually(lambda: page.title() and found)  # Playwright takes in events only during a call.
    push = {"origin": found[0]["scopeURL"], "registrationId": found[0]["registrationId"]}
    tools.send("ServiceWorker.deliverPushMessage", push | {"data": data})
