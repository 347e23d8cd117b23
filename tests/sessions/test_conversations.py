"""The conversation as text, and images in messages, with the real CLI."""

import base64

from shepherd.demo.scripted_model import bash, script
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


def test_an_image_reaches_the_model_with_its_message(shepherd):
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
