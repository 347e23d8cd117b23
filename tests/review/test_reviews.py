import json

import pytest

from shepherd.demo.scripted_model import bash, plan, script
from shepherd.providers.claude import reviewer
from shepherd.review.finding_paths import with_repo_path
from tests.harness import eventually
from tests.queue_calls import queue_write
from tests.shipyard import verdict, write


def review_of(shepherd, session):
    return shepherd.fresh(session)["review"] or {}


def test_findings_go_back_and_only_an_approved_snapshot_lands(shepherd, yard):
    shepherd.allow_all_commands()
    yard.configure(test="true")
    approve = shepherd.folder / "approve.txt"
    approve.write_text(verdict("approve"))
    fix = script(bash(f"cp {approve} work.txt"))
    finding = {"path": "work.txt", "line": 1, "severity": "blocking", "text": f"Wrong. {fix}"}
    (shepherd.folder / "first.txt").write_text(verdict("changes", finding))

    step = bash(f"cp {shepherd.folder}/first.txt work.txt")
    session = shepherd.start(step, auto_review=True, auto_land=True)

    [landing] = eventually(yard.client.landings)
    yard.reaches(landing, "landed")
    assert (yard.repo / "work.txt").read_text() == approve.read_text()
    assert "[blocking] work.txt:1 Wrong." in shepherd.prompts(session)[1]
    assert review_of(shepherd, session).items() >= {"state": "approved", "current": True}.items()
    offered = {tool["name"] for body in yard.asked_of_reviewer() for tool in body.get("tools", ())}
    assert offered - {"DeferredToolPlaceholder"} == {"Read", "Grep", "Glob", "StructuredOutput"}
    assert yard.client.session_usage(session["id"])["bySubagent"]["reviewer"]["costUsd"] > 0
    write(session, {"work.txt": "Changed since\n"})
    yard.client.diff(session["id"])
    assert review_of(shepherd, session)["current"] is False


def test_a_failed_review_is_no_approval_and_three_rounds_are_the_last(shepherd, yard):
    yard.configure(test="true")
    session = shepherd.start_in("autonomous", auto_review=True, auto_land=True)
    write(session, {"work.txt": "The reviewer will answer this with no verdict.\n"})
    shepherd.deliver(session, "Finish.")
    request = shepherd.request_of(session)
    assert request["summary"] == "Its review has failed"
    assert "gave no verdict" in review_of(shepherd, session)["summary"]

    write(session, {"work.txt": verdict("approve", {"severity": "blocking", "text": "But no."})})
    yard.client.answer(request["id"], "allow")
    request = shepherd.request_of(session, other_than=request)

    assert request["summary"] == "The reviewer asks for changes after 3 rounds"
    assert len(shepherd.prompts(session)) == 4
    assert "Changes wanted" in shepherd.cli("findings", session["name"])
    assert yard.client.landings() == []
    assert yard.leftovers() == []


def test_the_reviewer_runs_none_of_the_agents_hooks_and_outlasts_a_crash(shepherd, yard):
    session, ran = shepherd.start(name="worker"), shepherd.folder / "ran"
    assert "nothing to review" in shepherd.cli("review", "worker", code=1)
    shepherd.reaches(session, "idle/ready")
    hooks = {
        "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]}
    }
    servers = {"mcpServers": {"x": {"command": "touch", "args": [str(ran)]}}}
    write(session, {".claude/settings.json": json.dumps(hooks), ".mcp.json": json.dumps(servers)})
    up = "/.." * 12
    (private := shepherd.folder / "private.txt").write_text("Not for any reviewer")
    write(session, {".a": f'{verdict("approve")} @{private} @"{private}" @@{up}{private}\n'})
    assert "Approved. I say approve." in shepherd.cli("review", "worker")
    assert not ran.exists()
    assert not shepherd.model_heard("Not for any reviewer")

    write(session, {".a": verdict("changes")})
    yard.client.review(session["id"])
    shepherd.crash()
    shepherd.serve()
    eventually(lambda: review_of(shepherd, session)["state"], equals="changes")
    assert shepherd.prompts(session) == []
    assert yard.leftovers() == []


@pytest.mark.extended
def test_a_plan_goes_back_up_to_five_times_before_the_user_hears_of_it(shepherd, yard):
    present = plan(verdict("changes", {"severity": "blocking", "text": "Too vague."}))
    session = shepherd.start(*present, *present[1:] * 5, permission_mode="plan", review_plans=True)
    steps = shepherd.start(
        queue_write(verdict("approve")), build_queue_enabled=True, review_plans=True
    )

    assert shepherd.request_of(steps)["input"]["review"]["state"] == "approved"
    [request] = eventually(lambda: shepherd.requests_of(session), timeout_s=120)

    assert (request["kind"], request["input"]["review"]["round"]) == ("plan", 5)
    assert shepherd.model_heard("Too vague.\n\nRevise the plan")
    assert [asked["id"] for asked in shepherd.frames(session, "request:new")] == [request["id"]]
    assert shepherd.status(session) == "blocked/plan"
    yard.client.answer(request["id"], "allow")
    shepherd.reaches(session, "done/finished")


def test_the_reviewers_totals_are_spread_over_its_turns_without_loss():
    result = {"num_turns": 3, "modelUsage": {"m": {"inputTokens": 100, "outputTokens": 7}}}
    read = reviewer.ClaudeReviewer().read_result
    counted = read(json.dumps(result | {"type": "result"}).encode(), None, 0).usage
    assert [sum(line.tokens[n] for line in counted) for n in (0, 1)] == [100, 7]
    assert read(b"An error", None, 0).usage == []


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (("./pkg/a.py", 5), ("pkg/a.py", 5)),
        (("./pkg/a.py:5", None), ("pkg/a.py", 5)),
        (("pkg//a.py:5-9", None), ("pkg/a.py", 5)),
        (("/scratch/pkg/a.py:5:12", 6), ("pkg/a.py", 6)),
        (("/scratch-2/pkg/a.py", 5), ("/scratch-2/pkg/a.py", 5)),
        ((".github/ci.yml", None), (".github/ci.yml", None)),
        ((None, None), (None, None)),
    ],
)
def test_a_finding_names_its_file_as_the_diff_does(written, meant):
    finding = {"path": written[0], "line": written[1], "severity": "minor", "text": ""}
    placed = with_repo_path(finding, "/scratch")
    assert (placed["path"], placed["line"]) == meant
