import asyncio

import msgspec

from shepherd.domain.launch import LaunchSpec
from shepherd.providers.adapters.protocol import Options
from shepherd.providers.adapters.reports import Report
from shepherd.sidecar.adapter_host import AdapterHost
from shepherd.sidecar.admission import Admission
from shepherd.sidecar.control import ControlEndpoint
from shepherd.sidecar.holds import Holds
from shepherd.sidecar.spool import Spool
from shepherd.sidecar.wire import Kind, read_records


def test_a_request_is_asked_again_in_each_new_conversation_and_answered_once(tmp_path):
    options = Options(
        prompt="", conversation_id=None, was_prompted=False, model=None, effort=None, mode=None,
        args=[],
    )  # fmt: skip
    spec = LaunchSpec(
        session_id="s", run=1, token="t", executable="", args=[], overlay=None, env={}, cwd="/",
        hooks_need_token=True, provider="codex", adapter=msgspec.to_builtins(options),
    )  # fmt: skip
    replies = []

    async def switch_there_and_back():
        holds = Holds(spool := Spool(tmp_path / "spool"))
        host = AdapterHost(spec, {}, spool, holds, Admission(spool), ControlEndpoint(), None)
        number = host.ask(Report("request", conversation="first"), replies.append)
        (original,) = holds.numbers
        for conversation in ("second", "first"):
            host.report(Report("conversation-started", conversation=conversation))
        holds.respond(original, {"allow": False})
        for _ in range(2):  # The server repeats an answer until it is confirmed.
            holds.respond(*holds.numbers, {"allow": True})
        host.close(number, answered=True)
        assert holds.numbers == []

    asyncio.run(switch_there_and_back())
    with (tmp_path / "spool").open("rb") as file:
        held = [record.body for record in read_records(file, 999) if record.kind == Kind.HELD_HOOK]
    asked = [msgspec.json.decode(body, type=Report) for body in held]
    askers = [(report.conversation, report.agent_id) for report in asked]
    assert askers == [("first", ""), ("second", "first"), ("first", "")]
    assert [reply.allow for reply in replies] == [True]
