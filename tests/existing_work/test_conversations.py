import json

import pytest

from shepherd.demo.scripted_model import script
from shepherd.providers.claude.transcript_files import project_name
from tests.cli.terminal import at_a_terminal
from tests.existing_work.earlier import changed, state_of, talk_in, write_tool
from tests.harness import eventually


def add_thinking(transcript, text):
    """Put a block of thinking in place of the last answer, since the scripted model has none."""
    entries = [json.loads(line) for line in transcript.read_text().splitlines()]
    number = max(n for n, entry in enumerate(entries) if entry["type"] == "assistant")
    answer, block = entries[number], {"type": "thinking", "thinking": text, "signature": "signed"}
    thought = answer | {"uuid": answer["uuid"][::-1]}
    thought["message"] = answer["message"] | {"content": [block]}
    entries[number : number + 1] = [thought, answer | {"parentUuid": thought["uuid"]}]
    transcript.write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
@pytest.mark.extended(unless=["autonomous"])
def test_a_conversation_goes_on_in_the_workspace(shepherd, yard, profile):
    earlier = talk_in(shepherd, yard.repo, write_tool(yard.repo / "draft.txt", "Draft\n"))
    [original] = shepherd.claude_config.glob(f"projects/*/{earlier}.jsonl")
    add_thinking(original, f"I have written {yard.repo}/draft.txt")
    before = state_of(yard), original.read_bytes()
    prompt = f"Go on. {script({'say': 'Finished.'})}"

    session = shepherd.start_in(profile, prompt=prompt, conversation_id=earlier[:8])
    session = shepherd.reaches(session, "done/finished")

    assert session["claudeSessionId"] != earlier == session["startedFrom"]["conversationId"]
    assert changed(yard, session) == ["draft.txt"]
    bodies = [r["body"] for r in list(shepherd.model.requests) if "Go on." in json.dumps(r["body"])]
    messages = max((body["messages"] for body in bodies), key=len)
    assert f"{session['worktreePath']}/draft.txt" in json.dumps(messages)
    assert f"{yard.repo}/draft.txt" not in json.dumps(messages)
    assert all(message["content"] for message in messages)
    eventually(lambda: yard.client.session_usage(session["id"])["messageCount"], equals=1)

    yard.client.archive(session["id"])
    yard.client.restore(session["id"])
    assert shepherd.reaches(session, "idle/ready")["claudeSessionId"] == session["claudeSessionId"]
    assert shepherd.prompts(session) == [prompt]
    assert (state_of(yard), original.read_bytes()) == before


def test_the_user_chooses_among_the_conversations_of_the_repo_and_the_shell(shepherd, yard):
    app = f"{'long-' * 40}/🐑/app"  # Claude Code shortens the name of such a project.
    yard.commit({f"{app}/main.py": ""})
    elsewhere = {"CLAUDE_CONFIG_DIR": str(shepherd.folder / "other-config")}
    assert "no earlier conversation" in shepherd.cli("new", "--continue", code=1)
    first = talk_in(shepherd, yard.repo / app, words="Fix the \x1b[31mcart.")
    second = talk_in(shepherd, yard.repo, words="Add coupons.")
    talk_in(shepherd, shepherd.make_repo("repo-two", {}))
    other = talk_in(shepherd, yard.repo, **elsewhere)

    listed = shepherd.http("GET", "/api/repos/conversations", params={"repo": yard.repo}).json()
    assert [(each["id"], each["folder"], each["branch"]) for each in listed] == [
        (second, str(yard.repo), "main"),
        (first, str(yard.repo / app), "main"),
    ]
    assert listed[0]["title"].startswith("Add coupons.")
    said = shepherd.cli("new", "--continue", code=1, env=elsewhere)
    assert (other[:8] in said, first[:8] in said, "--conversation ID" in said) == (
        True,
        False,
        True,
    )
    assert "has no conversation" in shepherd.cli("new", "--conversation", other, code=1)

    with at_a_terminal(shepherd, "new", "--continue") as (terminal, process):
        terminal.shows("Which one")
        assert "\x1b[31m" not in terminal.shown
        terminal.type("2\n")
        assert process.wait(60) == 0
    [session] = yard.client.sessions()
    assert (session["startedFrom"]["conversationId"], session["subfolder"]) == (first, app)
    shepherd.shows(shepherd.reaches(session, "idle/ready"), "cart.")
    assert (shepherd.claude_config / "projects" / project_name(yard.repo / app)).is_dir()
    assert [c["id"] for c in yard.client.earlier_conversations(yard.repo)] == [second, first]
