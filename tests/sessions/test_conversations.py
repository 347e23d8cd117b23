"""The conversation as text, and images in messages, with the real CLI."""

import base64
import json
import uuid
from io import BytesIO

from shepherd.demo.scripted_model import bash, script
from shepherd.providers.claude.conversation import image_at
from tests.harness import eventually, gate

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def said(page):
    return [(item["role"], item["text"]) for item in page["items"]]


def test_the_conversation_reads_as_it_happened(shepherd):
    shepherd.allow_all_commands()
    prompt = f"Look. {script({'say': 'On it.'} | bash(gate('go')), {'say': '**All** done.'})}"
    session = shepherd.start(prompt=prompt)
    eventually(lambda: shepherd.events(session, "PreToolUse"))
    shepherd.deliver(session, "And hurry.")
    shepherd.open_gate("go")

    eventually(
        lambda: said(shepherd.client.conversation(session["id"])),
        equals=[
            ("user", prompt),
            ("assistant", "On it."),
            ("tool", f"Bash: {gate('go')}"),
            ("user", "And hurry."),
            ("assistant", "**All** done."),
        ],
    )
    end = shepherd.client.conversation(session["id"])["end"]
    shepherd.deliver(session, "a\nb\nc\nd")
    path = f"/api/sessions/{session['id']}/conversation"
    eventually(
        lambda: said(shepherd.client.call("GET", path, after=end)),
        equals=[("user", "a\nb\nc\nd"), ("assistant", "done")],
    )


def test_an_image_reaches_the_model_and_can_be_read_back_after_a_clear(shepherd):
    session = shepherd.start()
    base = f"/api/sessions/{session['id']}"
    assert "PNG, JPEG" in shepherd.http("POST", f"{base}/images", content=b"<svg/>").json()["error"]
    outside = {"text": "x", "images": ["../../../token"]}
    assert shepherd.http("POST", f"{base}/reply", json=outside).status_code == 400

    for text, count in (("What is this?", 2), ("", 1)):
        ids = [
            shepherd.http("POST", f"{base}/images", content=PIXEL).json()["id"]
            for _ in range(count)
        ]
        sent = shepherd.client.call("POST", f"{base}/reply", {"text": text, "images": ids})
        eventually(lambda m=sent["messageId"]: shepherd.message(session, m)["state"], "delivered")
        shepherd.reaches(session, "done/finished")

    assert shepherd.model_heard("What is this?")
    assert shepherd.model_heard("image/png")
    assert [prompt.count("[Image #") for prompt in shepherd.prompts(session)] == [2, 1]

    shepherd.deliver(session, "/clear")
    after_clear = eventually(
        lambda: (page := shepherd.client.conversation(session["id"]))["previousId"] and page
    )
    first = {"conversation": after_clear["previousId"]}
    page = shepherd.client.call("GET", f"{base}/conversation", **first)
    images = [item["images"] for item in page["items"] if item["role"] == "user"]
    assert (list(map(len, images)), page["previousId"]) == ([2, 1], None)

    def get(path, **query):
        return shepherd.http("GET", f"{base}/{path}", params=query)

    for image in (get(f"conversation/images/{images[0][1]}", **first), get(f"images/{ids[0]}")):
        assert (image.content, image.headers["content-type"]) == (PIXEL, "image/png")
    for image_id in ("0.0", "x", "-1.0", f"{10**30}.1"):
        assert get(f"conversation/images/{image_id}", **first).status_code == 404
    assert get("conversation", conversation=str(uuid.uuid4())).status_code == 404


def test_only_plain_images_are_read_from_a_transcript():
    def transcript(media_type):
        source = {"media_type": media_type, "data": base64.b64encode(PIXEL).decode()}
        entry = {"type": "user", "message": {"content": [{"type": "image", "source": source}]}}
        return BytesIO(json.dumps(entry).encode() + b"\n")

    assert image_at(transcript("image/png"), "0.0") == (PIXEL, "image/png")
    for forged in ("image/svg+xml", "text/html", ["image/png"]):
        assert image_at(transcript(forged), "0.0") is None
