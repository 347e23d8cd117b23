"""Orders of events that the real CLI cannot be made to produce on demand."""

import copy

from hypothesis import given
from hypothesis import strategies as st

from shepherd.domain import observations as seen
from shepherd.domain.reducer import advance
from shepherd.domain.state import AgentState, AnnounceRequest, CloseRequest, ReleaseHold

BASH = seen.ToolUse(name="Bash", summary="Bash: x", digest="x")
DIALOG = seen.Dialog(kind="permission", title="Bash", options=("Yes", "No"), content="╌x╌")


class Agent:
    def __init__(self, *, launched=True):
        self.state, self.now, self.effects = AgentState(request_prefix="r"), 1_000_000, []
        if launched:
            self.see(seen.Launched, claude_session_id="c", with_prompt=True)
            self.hook(seen.PromptSubmitted, prompt_id="p")
            self.poll("working")

    def see(self, kind, /, **fields):
        self.now += 10
        self.state, effects = advance(self.state, kind(at=self.now, **fields))
        self.effects += effects
        return "/".join(self.state.status)

    def hook(self, kind, /, **fields):
        return self.see(kind, **{"claude_session_id": "c"} | fields)

    def ask(self, **fields):
        usual = {"kind": "permission", "tool": BASH, "input": {}, "needle": "╌x╌", "hold": 1}
        return self.hook(seen.PermissionRequested, **usual | fields)

    def poll(self, view, *, for_ms=0, since=None, screen=None):
        report = seen.StatusReport(view=view, since=self.now + 1 if since is None else since)
        self.see(seen.Polled, report=report, screen=screen)
        self.now += for_ms
        return self.see(seen.Polled, report=report, screen=screen)


def test_a_result_that_arrives_after_its_turn_ended_does_not_restart_it():
    agent = Agent()
    agent.hook(seen.ToolStarted, call_id="1", tool=BASH)
    agent.hook(seen.TurnEnded, ending="finished")

    assert agent.hook(seen.ToolEnded, call_id="1", tool_name="Bash") == "done/finished"
    assert agent.hook(seen.ToolStarted, call_id="1", tool=BASH) == "done/finished"
    assert agent.hook(seen.ToolStarted, call_id="2", tool=BASH) == "running/working"


def test_a_repeated_request_is_listed_once():
    agent = Agent()
    agent.ask()
    agent.ask(hold=2)
    assert [request.hold for request in agent.state.requests] == [2]


def test_a_request_outlasts_a_dialog_that_is_slow_to_be_drawn():
    agent = Agent()
    agent.ask()
    assert agent.poll("working", since=0, for_ms=20_000) == "blocked/permission"


def test_an_answered_dialog_that_is_slow_to_go_is_no_new_request():
    agent, screen = Agent(), seen.Screen(dialog=DIALOG)
    agent.ask()
    agent.see(seen.HoldEnded, hold=1, how="answered")
    drawn_at = agent.now + 1  # It is drawn even though the answer has come first.

    assert agent.poll("dialog", since=drawn_at, screen=screen, for_ms=2_000) == "running/working"
    assert agent.poll("dialog", since=drawn_at, screen=screen, for_ms=2_000) == "blocked/permission"


def test_a_dialog_that_is_reported_before_it_is_drawn_is_listed_once():
    agent = Agent(launched=False)
    agent.see(seen.Launched, claude_session_id="c", with_prompt=True)
    agent.poll("dialog", since=1, screen=seen.Screen(busy=True), for_ms=2_000)

    assert agent.poll("dialog", since=1, screen=seen.Screen(dialog=DIALOG)) == "blocked/permission"
    assert [type(effect) for effect in agent.effects] == [AnnounceRequest]


def test_a_dialog_keeps_its_request_when_the_status_file_is_found_late():
    agent, screen = Agent(launched=False), seen.Screen(dialog=DIALOG)
    agent.see(seen.Launched, claude_session_id="c", with_prompt=True)
    for _ in range(100):
        agent.see(seen.Polled, report=None, screen=screen)
    (request,) = agent.state.requests

    agent.poll("dialog", since=request.created_at - 500, screen=screen, for_ms=1_000)
    assert agent.state.requests == [request]
    agent.poll("dialog", since=agent.now, screen=screen, for_ms=1_000)  # Another, just like it.
    assert [later.id != request.id for later in agent.state.requests] == [True]


def test_a_start_that_stays_on_an_unknown_screen_needs_the_user():
    agent = Agent(launched=False)
    agent.see(seen.Launched, claude_session_id="c", with_prompt=True)

    def shows(screen, for_ms, **more):
        agent.see(seen.Polled, screen=screen, **more)
        agent.now += for_ms
        return agent.see(seen.Polled, screen=screen, **more)

    output = seen.Screen(message="Compiling", progress=1)
    assert shows(output, 300_000, setting_up=True) == "running/starting"
    assert shows(output, 300_000, setting_up=True) == "blocked/stalled"
    assert shows(output, 10_000) == "running/starting"
    assert shows(seen.Screen(dialog=DIALOG), 300_000) == "blocked/permission"
    assert shows(seen.Screen(message="Your PIN:", progress=2), 15_000) == "blocked/stalled"
    assert shows(seen.Screen(message="Your PIN:", progress=2), 0) == "blocked/stalled"
    assert agent.state.activity.endswith("It shows: Your PIN:")
    assert shows(seen.Screen(), 30_000) == "running/starting"
    assert shows(seen.Screen(), 30_000) == "blocked/stalled"
    assert (shows(seen.Screen(draft=""), 0), agent.state.activity) == ("running/starting", None)


def test_a_hidden_request_outlasts_the_main_agents_dialog():
    agent = Agent()
    agent.ask(agent_id="a", agent_type="t", needle="╌y╌", hold=1)
    agent.ask(hold=2)
    agent.poll("dialog", screen=seen.Screen(dialog=DIALOG))

    agent.poll("working", for_ms=5_000)

    assert [request.agent_id for request in agent.state.requests] == ["a"]


def test_a_status_file_that_lags_does_not_overrule_a_hook():
    agent = Agent()
    agent.hook(seen.TurnEnded, ending="finished")
    assert agent.poll("working", since=0, for_ms=2_000) == "done/finished"
    assert agent.poll("working", since=0, for_ms=2_000) == "running/working"
    assert agent.state.source == "poll"


def test_a_slow_start_of_a_turn_is_not_taken_for_its_end():
    agent = Agent()
    spinning = seen.Screen(draft="", busy=True, ending="finished")
    assert agent.poll("idle", screen=spinning, for_ms=20_000) == "running/working"
    assert agent.poll("idle", screen=seen.Screen(draft=""), for_ms=2_000) == "running/working"


def test_a_task_that_ends_mid_turn_leaves_one_finish():
    agent = Agent()
    agent.hook(seen.ToolEnded, call_id="1", tool_name="Agent", started_task="a")

    assert agent.hook(seen.TurnEnded, ending="finished") == "running/background"
    assert agent.hook(seen.PromptSubmitted, ended_tasks=("a",)) == "running/working"
    assert agent.hook(seen.TurnEnded, ending="finished") == "done/finished"


def test_a_prompt_queued_mid_turn_starts_the_next_turn():
    agent = Agent()
    agent.hook(seen.PromptSubmitted, prompt_id="p")
    assert agent.hook(seen.TurnEnded, ending="finished") == "running/working"
    assert agent.hook(seen.TurnEnded, ending="finished") == "done/finished"


def test_a_subagent_that_dies_silently_does_not_stay_live():
    for end in (
        lambda agent: agent.hook(seen.TurnEnded, ending="finished"),
        lambda agent: agent.hook(seen.TurnEnded, ending="interrupted"),
        lambda agent: agent.poll("idle", for_ms=3_000),
        lambda agent: agent.see(seen.ProcessEnded, how="lost"),
    ):
        agent = Agent()
        agent.hook(seen.SubagentStarted, agent_id="a", agent_type="t")
        agent.ask(agent_id="a")
        end(agent)
        assert (agent.state.live_subagents, agent.state.requests) == ([], [])


def test_the_roster_takes_repeats_reversals_and_compaction():
    agent = Agent()
    for kind in (seen.SubagentEnded, seen.SubagentStarted, seen.SubagentEnded):
        agent.hook(kind, agent_id="a", agent_type="t")
    agent.hook(seen.SubagentEnded, agent_id="compaction", agent_type="")
    assert (list(agent.state.subagents), agent.state.live_subagents) == (["a"], [])


def test_a_nested_runs_request_is_released_not_listed():
    agent = Agent()
    assert agent.ask(claude_session_id="nested", hold=7) == "running/working"
    assert agent.effects == [ReleaseHold(7)]


def test_the_eight_core_hooks_alone_give_a_status():
    agent = Agent(launched=False)
    assert agent.hook(seen.ToolEnded, call_id="1", tool_name="Bash") == "running/working"
    assert agent.hook(seen.InputAwaited, kind="permission") == "blocked/permission"
    assert agent.hook(seen.ToolEnded, call_id="2", tool_name="Bash") == "running/working"
    assert agent.hook(seen.TurnEnded, ending="finished") == "done/finished"
    assert agent.hook(seen.ConversationEnded) == "done/exited"
    assert agent.hook(seen.ConversationStarted, claude_session_id="next") == "idle/ready"


def hooks_of(kind, /, **fields):
    return st.builds(
        kind,
        at=TIMES,
        claude_session_id=st.sampled_from(["c", "c", "c", "nested"]),
        agent_id=st.sampled_from([None, None, "a", "b"]),
        agent_type=st.just("t"),
        **fields,
    )


TIMES, IDS, HOLDS = st.integers(1, 20_000), st.sampled_from("abc"), st.integers(1, 3)
TOOLS = st.builds(seen.ToolUse, name=st.just("Bash"), digest=IDS)
SCREENS = st.none() | st.builds(seen.Screen, draft=st.just(""), dialog=st.none() | st.just(DIALOG))
VIEWS = st.sampled_from(["working", "background", "idle", "dialog"])
REPORTS = st.none() | st.builds(seen.StatusReport, view=VIEWS, since=TIMES)
ENDINGS = st.sampled_from(["finished", "interrupted", "limit", "error"])
OBSERVATIONS = st.one_of(
    hooks_of(seen.ConversationStarted, cleared=st.booleans()),
    hooks_of(seen.ConversationEnded, another_follows=st.booleans()),
    hooks_of(seen.PromptSubmitted, prompt_id=IDS, ended_tasks=st.tuples(IDS) | st.just(())),
    hooks_of(seen.ToolStarted, call_id=IDS, tool=TOOLS),
    hooks_of(seen.ToolEnded, call_id=IDS, tool_name=st.just("Bash"), started_task=st.none() | IDS),
    hooks_of(
        seen.PermissionRequested, kind=st.just("permission"), tool=TOOLS, input=st.just({}),
        needle=st.just("╌x╌"), hold=HOLDS,
    ),
    hooks_of(seen.TurnEnded, ending=ENDINGS, running_tasks=st.tuples(IDS) | st.just(())),
    hooks_of(seen.SubagentStarted),
    hooks_of(seen.SubagentEnded),
    st.builds(seen.Polled, at=TIMES, report=REPORTS, screen=SCREENS, attended=st.booleans()),
    st.builds(seen.HoldEnded, at=TIMES, hold=HOLDS, how=st.sampled_from(["answered", "released"])),
    st.builds(seen.ProcessEnded, at=TIMES, how=st.just("exited")),
    st.builds(seen.Launched, at=TIMES, claude_session_id=st.just("c")),
)  # fmt: skip


@given(st.lists(OBSERVATIONS, min_size=10, max_size=60))
def test_in_any_order_each_request_opens_once_and_closes_once(observations):
    state, announced, still_open = AgentState(request_prefix="r"), set(), set()
    for observation in observations:
        before, untouched = state, copy.deepcopy(state)
        state, effects = advance(state, observation)
        assert before == untouched
        for effect in effects:
            if isinstance(effect, AnnounceRequest):
                assert effect.request.id not in announced
                announced.add(effect.request.id)
                still_open.add(effect.request.id)
            elif isinstance(effect, CloseRequest):
                still_open.remove(effect.request.id)
        assert still_open == {request.id for request in state.requests}
        if state.ended:
            assert (state.status[0], state.live_subagents) == ("done", [])
        if state.status == ("done", "finished"):
            assert state.live_subagents == []
