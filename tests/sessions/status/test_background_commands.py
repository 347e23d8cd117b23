"""Commands that an agent leaves running."""

import json

import pytest

from shepherd import ApiError
from shepherd.demo.scripted_model import bash, script
from tests.harness import PYTHON, eventually
from tests.sessions.status.test_status import statuses

SERVER = f"{PYTHON} -m http.server 0 --bind 127.0.0.1"


def in_background(command):
    return bash(command, run_in_background=True)


def listed(shepherd, session):
    return [command["command"] for command in shepherd.fresh(session)["backgroundCommands"]]


def running(shepherd, *words):
    """Return the command lines of this stage's processes that end in these words."""
    lines = (process.as_dict(["cmdline"])["cmdline"] or [] for process in shepherd.own_processes())
    return [line for line in lines if tuple(line[-len(words) :]) == words]


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
@pytest.mark.extended(unless=["trusted"])
def test_an_agent_that_leaves_a_dev_server_running_finishes_and_lands(stage, profile):
    shepherd = stage.serve(SHEPHERD_BACKGROUND_QUIET_AFTER_S="3600")
    shepherd.allow_all_commands()
    shepherd.client.set_repo_config(shepherd.repo, {"test": "true"})
    steps = bash("echo a > a.txt"), in_background(SERVER), {"say": "It is up."}
    session = shepherd.start_in(profile, *steps, auto_land=True)

    done = shepherd.reaches(session, "done/finished")
    (command,) = done["backgroundCommands"]
    assert (command["command"], done["activity"]) == (SERVER, "It is up.")
    assert "[1 background command]" in shepherd.cli("ls")
    assert command["id"] in shepherd.cli("background", session["id"])
    eventually(lambda: [each["state"] for each in shepherd.client.landings()], equals=["landed"])
    assert (shepherd.repo / "a.txt").read_text() == "a\n"

    shepherd.deliver(session, script({"say": "Still up."}))
    eventually(lambda: statuses(shepherd, session).count("done/finished"), equals=2)
    assert statuses(shepherd, session).count("running/background") == 1

    assert "has no background commands" in shepherd.cli(
        "background", session["id"], "--stop", command["id"]
    )
    eventually(lambda: shepherd.model_heard("Do not start it again"))
    shepherd.reaches(session, "done/finished")
    eventually(lambda: "1 shell" not in shepherd.screen(session).rstrip().splitlines()[-1])
    assert listed(shepherd, session) == []


@pytest.mark.parametrize("hooks", ["1", "0"])
@pytest.mark.extended(unless=["1"])
def test_a_command_keeps_its_agent_running_until_it_stops_printing(stage, hooks):
    shepherd = stage.serve(SHEPHERD_BACKGROUND_QUIET_AFTER_S="3", SHEPHERD_HOOKS_INGEST=hooks)
    shepherd.allow_all_commands()
    build = 'until [ -e "$TMPDIR/built" ]; do echo \'a "b"\'; sleep 0.2; done; sleep 600'
    building = shepherd.start(in_background(build))
    shepherd.reaches(building, "running/background")

    silent = shepherd.start(in_background("sleep 600"))  # It starts later, and serves as a clock.
    shepherd.reaches(silent, "done/finished")

    assert "done/finished" not in statuses(shepherd, building)
    shepherd.open_gate("built")
    shepherd.reaches(building, "done/finished")
    assert listed(shepherd, building) == [build]


@pytest.mark.extended
def test_stopping_one_command_leaves_the_others_running(shepherd):
    shepherd.user_settings(permissions={"allow": ["Bash", "Monitor"]})
    stubborn = "trap '' TERM; sleep 601"
    monitor = {"command": "sleep 602", "description": "Watch", "timeout_ms": 600_000}
    steps = in_background(stubborn), {"tool": "Monitor", "input": monitor}
    session = shepherd.start(*steps, in_background("sleep 603"))
    eventually(lambda: listed(shepherd, session), equals=[stubborn, "sleep 602", "sleep 603"])
    eventually(lambda: all(running(shepherd, "sleep", n) for n in ("601", "602", "603")))
    first, second, third = shepherd.fresh(session)["backgroundCommands"]

    printed = shepherd.cli(
        "background", session["id"], "--stop", first["id"], "--stop", second["id"], "--json"
    )

    assert json.loads(printed) == [third]
    eventually(lambda: running(shepherd, "sleep", "601") + running(shepherd, "sleep", "602"), [])
    assert running(shepherd, "sleep", "603")
    with pytest.raises(ApiError, match="has no background command") as refused:
        shepherd.client.stop_background_command(session["id"], first["id"])
    assert refused.value.status == 404
    shepherd.client.archive(session["id"])
    assert listed(shepherd, session) == []


def test_a_command_that_the_agent_stops_itself_is_not_waited_for(stage):
    shepherd = stage.serve(SHEPHERD_BACKGROUND_QUIET_AFTER_S="3600")
    shepherd.allow_all_commands()
    session = shepherd.start(in_background("sleep 600"))
    (command,) = shepherd.reaches(session, "running/background")["backgroundCommands"]

    shepherd.deliver(session, script({"tool": "TaskStop", "input": {"task_id": command["id"]}}))

    assert shepherd.reaches(session, "done/finished")["backgroundCommands"] == []
    assert statuses(shepherd, session).count("running/background") == 1
