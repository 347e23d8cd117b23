"""A finished agent is ended and woken, and a script sees no difference."""

import psutil
import pytest
from websockets.sync.client import connect

from shepherd.client import ApiError
from shepherd.demo.scripted_model import bash, script
from shepherd.domain import observations as seen
from shepherd.domain.reducer import advance
from shepherd.domain.state import AgentState
from tests.harness import eventually, gate
from tests.shipyard import write

STAYS = ("status", "reason", "statusSince", "statusNote", "activity", "conversationId")


def what_stays(session):
    return {key: session[key] for key in (*STAYS, "hasTerminal")}


def sleeps(shepherd, session):
    """Its screen may lag behind its status."""

    def tried():
        try:
            return shepherd.client.sleep(session["id"])["asleep"]
        except ApiError as refusal:
            return str(refusal)

    eventually(tried, equals=True)


def refuses(shepherd, session, why):
    def refusal():
        with pytest.raises(ApiError, match="cannot sleep") as refused:
            shepherd.client.sleep(session["id"])
        return why in str(refused.value)

    eventually(refusal)


def test_a_sleeping_agent_has_no_process_and_wakes_as_it_was(stage):
    shepherd = stage.serve(SHEPHERD_SLEEP_AFTER_S="0")
    session = shepherd.start(bash("touch made"), {"say": "The first answer."}, name="sleeper")
    refuses(shepherd, session, "not finished")
    shepherd.client.answer(shepherd.request_of(session)["id"], permission_mode="acceptEdits")
    before = what_stays(shepherd.reaches(session, "done/finished"))
    changes = len(shepherd.frames(session, "session:status"))
    shepherd.press(session, "x")
    shepherd.shows(session, "❯\xa0x")
    refuses(shepherd, session, "has a draft")
    shepherd.press(session, "BSpace")
    sidecar = psutil.Process(shepherd.processes(session).sidecar_pid)
    processes = [sidecar, *sidecar.children(recursive=True)]

    sleeps(shepherd, session)

    eventually(lambda: [p for p in processes if p.is_running() and p.status() != "zombie"], [])
    shepherd.crash()
    shepherd.serve(SHEPHERD_SLEEP_AFTER_S="1")
    assert what_stays(shepherd.fresh(session)) == before
    assert "The first answer." in shepherd.cli("screen", "sleeper")
    assert "[asleep]" in shepherd.cli("ls")
    shepherd.client.interrupt(session["id"])
    by_script = {"SHEPHERD_TOKEN": shepherd.client.create_token("ci", "submit")["token"]}
    assert "may do more than" in shepherd.cli("send", "sleeper", "Edit", env=by_script, code=1)

    url = f"{shepherd.client.url.replace('http', 'ws')}/pty/{session['id']}"
    with connect(url, additional_headers=shepherd.client.headers, proxy=None, max_queue=None):
        shepherd.shows(session, "accept edits on")
        refuses(shepherd, session, "its terminal is open")
        assert what_stays(shepherd.fresh(session)) == before
    eventually(lambda: shepherd.fresh(session)["asleep"])
    assert len(shepherd.frames(session, "session:status")) == changes
    assert len(shepherd.client.checkpoints(session["id"])) == 2

    shepherd.model.requests.clear()
    shepherd.client.send(session["id"], script({"say": "The second answer."}))
    woken = shepherd.client.wait(session["id"], "finished")
    assert (woken["activity"], woken["reason"]) == ("The second answer.", "finished")
    assert woken["conversationId"] == before["conversationId"]
    assert shepherd.model_heard("The first answer.")

    eventually(lambda: shepherd.fresh(session)["asleep"])
    shepherd.client.rewind(session["id"], 1)
    assert not shepherd.reaches(session, "idle/ready")["asleep"]


def test_an_agent_with_work_of_its_own_stays_awake(shepherd):
    session = shepherd.start_in("autonomous", bash("nohup sleep 600 >/dev/null 2>&1 &"))
    shepherd.reaches(session, "done/finished")
    refuses(shepherd, session, "left a process running")

    timer = {"tool": "CronCreate", "input": {"cron": "0 0 1 1 *", "prompt": "Look again"}}
    shepherd.run_in(session, "kill $(grep -lx sleep /proc/*/comm | cut -d/ -f3)")
    sleeps(shepherd, session)
    shepherd.deliver(session, script(timer))
    refuses(shepherd, session, "scheduled a prompt")


@pytest.mark.extended
def test_a_send_back_wakes_an_agent_and_a_landing_does_not(yard):
    shepherd = yard.shepherd
    session = shepherd.reaches(shepherd.start({"say": "Done."}), "done/finished")
    write(session, {"work.txt": "Work\n"})
    yard.configure(test="echo The walrus is missing; test ! -e work.txt")
    sleeps(shepherd, session)

    landing = shepherd.client.land(session["id"], send_back=True)

    eventually(lambda: shepherd.model_heard("The walrus is missing"))
    shepherd.client.answer(shepherd.request_of(session)["id"], "deny")
    assert yard.landing(landing)["state"] == "failed"
    yard.configure(test="true")
    sleeps(shepherd, session)
    yard.land(session)
    assert shepherd.fresh(session)["asleep"]


@pytest.mark.extended
def test_a_sleep_that_a_crash_cuts_short_is_finished_by_the_next_server(stage):
    ending = f"touch $TMPDIR/ending; {gate('ended')}"
    stage.user_settings(hooks={"SessionEnd": [{"hooks": [{"type": "command", "command": ending}]}]})
    shepherd = stage.serve(SHEPHERD_SLEEP_AFTER_S="1")
    session = shepherd.start({"say": "Done."})
    eventually((shepherd.folder / "tmp/ending").exists)
    shepherd.crash()
    shepherd.open_gate("ended")

    shepherd.serve()

    eventually(lambda: shepherd.fresh(session)["asleep"])
    assert shepherd.status(session) == "done/finished"
    shepherd.deliver(session, "Go on")


@pytest.mark.extended
def test_an_agent_that_cannot_wake_is_lost_and_keeps_its_message(shepherd):
    session = shepherd.reaches(shepherd.start({"say": "Done."}), "done/finished")
    sleeps(shepherd, session)
    for transcript in shepherd.claude_config.glob("projects/*/*.jsonl"):
        transcript.unlink()

    message_id = shepherd.client.send(session["id"], "Go on")

    assert "could not be woken" in shepherd.reaches(session, "done/lost")["statusNote"]
    assert shepherd.message(session, message_id)["state"] == "queued"


def test_a_turn_that_begins_as_the_agent_is_ended_is_not_hidden():
    state = AgentState(request_prefix="s", phase="finished", claude_session_id="c", asleep=True)
    ended = seen.ProcessEnded(at=2, how="lost")

    assert advance(state, ended)[0] == state
    state, _ = advance(state, seen.PromptSubmitted(1, "c"))
    assert advance(state, ended)[0].status == ("done", "lost")
