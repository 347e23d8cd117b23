"""`shepherd mcp`, as the official SDK's client uses it."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters


def test_an_mcp_client_adds_tasks_and_sees_the_fleet_under_its_token(shepherd):
    client, other = shepherd.client, shepherd.make_repo("other", {"README.md": "Hi\n"})
    client.pause_backlog()
    for name, repo in (("own", shepherd.repo), ("hidden", other)):
        session = client.create_external_session(name, repo_path=repo)
        shepherd.post_hook(session, "UserPromptSubmit", prompt="Feed the walrus")
    token = client.create_token("mcp", "submit", repo_paths=[shepherd.repo])["token"]
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "shepherd", "mcp"],
        env=shepherd.env | {"SHEPHERD_TOKEN": token},
        cwd=shepherd.repo,
    )

    async def use():
        async with Client(server) as mcp:

            async def call(name, **arguments):
                result = await mcp.call_tool(name, arguments)
                return (
                    result.content[0].text
                    if result.is_error
                    else json.loads(result.content[0].text)
                )

            first = await call("task_add", prompt="First")
            second = await call("task_add", prompt="Second", after=[first["taskId"][:8]])
            assert await call("task_list") == [first, second]
            assert second["after"] == [first["taskId"]]
            assert (await call("task_result", taskId=first["taskId"]))["state"] == "waiting"
            assert "has no agent" in await call("task_message", taskId=first["taskId"], text="Go")
            assert "only for" in await call("task_add", prompt="Go", repoPath=str(other))
            assert [agent["name"] for agent in await call("fleet_status")] == ["own"]
            (hit,) = await call("search", query="walrus")
            assert hit.pop("snippet").startswith("<untrusted-")
            assert "walrus" not in str(hit)

    asyncio.run(use())
    assert "needs a scoped token" in shepherd.cli("mcp", code=1)
