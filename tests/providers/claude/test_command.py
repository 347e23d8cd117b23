from shepherd.providers.claude.command import invocation


def test_the_users_flags_swallow_neither_the_prompt_nor_our_own():
    args, _ = invocation(
        claude_session_id="id",
        resume=False,
        prompt="Say hello.",
        model=None,
        effort=None,
        permission_mode=None,
        build_queue=False,
        agent_args=["--add-dir", "a", "b"],
    )

    assert args[:4] == ["--add-dir", "a", "b", "--disallowedTools"]
    assert args[-4:] == ["--session-id", "id", "--", "Say hello."]
