"""Run by `test_cluster`, inside the lab's namespaces. They share one cluster and one server."""

import asyncio
import json
import os
import pty
import ssl
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import httpx
import msgspec
import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from shepherd.cluster import node_wire as wire
from shepherd.demo.scripted_model import bash, script, subagent
from shepherd.demo.stage import DUMMY_KEY
from shepherd.providers import registry
from shepherd.system import certificates
from tests.checkpoints import turns
from tests.cluster.lab import SHEPHERD_IP, Lab
from tests.existing_work.earlier import changed, talk_in, write_tool
from tests.forges.github_server import GitHub
from tests.harness import PYTHON, Shepherd, command_lines, eventually, files_holding
from tests.previews.test_proxy import APP, assert_the_preview_works
from tests.providers.conformance.kits import ADAPTED
from tests.sandbox.test_network import FETCH
from tests.sessions.test_conversations import PIXEL
from tests.shipyard import LINES, Shipyard, write
from tests.warm_workspaces.test_warm_starts import SETUP
from tests.workspace_commands.test_commands import assert_output_is_streamed, type_into_shell

FORGE_TOKEN = "a-forge-token-that-no-node-may-get"
WAIT = "until [ -e go.log ]; do sleep 0.2; done; rm go.log"
ON_NODES = [name for name in ADAPTED if registry.named(name).nodes]


@pytest.fixture(scope="module")
def the_lab():
    with GitHub() as github, Shepherd() as shepherd:
        for kit in ADAPTED.values():
            kit.configure(shepherd)
        lab = Lab(shepherd)
        lab.github = github
        shepherd.env |= {"SHEPHERD_GITHUB_URL": github.url, "SHEPHERD_GITHUB_TOKEN": github.token}
        shepherd.serve(SHEPHERD_GITEA_TOKEN=FORGE_TOKEN, SHEPHERD_MAX_AGENTS="1")
        yield lab


@pytest.fixture
def lab(the_lab):
    the_lab.wait_for_nodes()
    yield the_lab
    shepherd = the_lab.shepherd
    print(diagnosis := the_lab.diagnosis(), *shepherd.client.sessions(), sep="\n")
    assert "Traceback" not in diagnosis
    for session in shepherd.client.sessions():
        shepherd.client.archive(session["id"])
    eventually(lambda: the_lab.call("GET", "/jobs") + the_lab.call("GET", "/vars"), equals=[])
    assert [folder for node in the_lab.nodes.values() for folder in node.workspaces()] == []


@pytest.fixture
def shepherd(lab):
    return lab.shepherd


def start(shepherd, *steps, profile="autonomous", **options):
    return shepherd.start_in(profile, *steps, host="nomad", **options)


def at_work(shepherd, session, count=1):
    """Wait until it is in its nth `WAIT`, with its earlier work on the server."""

    def waits():
        return sum(WAIT in e["summary"] for e in shepherd.events(session, "PreToolUse"))

    eventually(waits, equals=count)
    eventually(lambda: shepherd.fresh(session)["changedFiles"])
    eventually(lambda: shepherd.client.conversation(session["id"])["items"])
    return shepherd.fresh(session)


def files_of(shepherd, session, **which):
    return sorted(file["path"] for file in shepherd.client.diff(session["id"], **which)["files"])


def note_says(shepherd, session, words):
    eventually(lambda: words in (shepherd.fresh(session)["statusNote"] or ""))


def assert_each_event_came_once(shepherd, session):
    events = shepherd.events(session)
    calls = Counter((e["event"], e["toolUseId"]) for e in events if "toolUseId" in e)
    assert set(calls.values()) == {1}
    assert len([p for p in shepherd.prompts(session) if p.startswith("Go.")]) == 1
    return events


@pytest.mark.parametrize("provider", ON_NODES)
@pytest.mark.extended
def test_another_provider_works_on_a_node_and_resumes_on_the_other(lab, shepherd, provider):
    steps = bash("touch first.txt"), {"say": "The first turn."}
    session = start(shepherd, *steps, profile="trusted", agent_provider=provider)
    shepherd.client.answer(shepherd.request_of(session)["id"], "allow")
    session = shepherd.reaches(session, "done/finished")
    first, key = lab.nodes[session["node"]], ADAPTED[provider].key
    assert key in json.dumps(shepherd.model.requests[-1]["headers"])
    assert files_holding(first.folder, key) == []
    assert shepherd.client.session_usage(session["id"])["total"] > 0

    shepherd.client.archive(session["id"])
    first.drain(on=True)
    shepherd.client.restore(session["id"])
    again = shepherd.reaches(session, "idle/ready")
    first.drain(on=False)
    assert again["node"] != session["node"]
    assert again["conversationId"] == session["conversationId"]
    shepherd.model.requests.clear()
    shepherd.deliver(session, script(bash("touch second.txt")))
    shepherd.client.answer(shepherd.request_of(session)["id"], "allow")
    shepherd.reaches(session, "done/finished")
    assert shepherd.model_heard("The first turn.")
    assert files_of(shepherd, session) == ["first.txt", "second.txt"]

    confined = start(shepherd, bash("env > env.txt"), agent_provider=provider)
    shepherd.reaches(confined, "done/finished")
    (seen,) = shepherd.client.diff(confined["id"])["files"]
    assert "HOME=" in seen["patch"]
    assert key not in seen["patch"]


@pytest.mark.extended
def test_on_a_node_rules_see_its_symlinks_and_a_lead_adds_tasks(lab, shepherd):
    client = shepherd.client
    rules = [client.add_rule("allow", text)["id"] for text in ("Bash(ln *)", "Bash(touch *)")]
    rules.append(client.add_rule("allow", "Bash(ln -s /tmp out)")["id"])
    part = {"tool": "mcp__shepherd__task_add", "input": {"prompt": "Say that you are done."}}
    steps = bash("ln -s /tmp out"), bash("touch inside"), part, bash("touch out/escaped")
    lead = start(shepherd, *steps, profile="trusted", can_delegate=True)

    request = shepherd.request_of(lead)
    assert request["input"]["command"] == "touch out/escaped"
    assert len(shepherd.events(lead, "Rule")) == 2
    client.answer(request["id"], "deny")
    eventually(lambda: shepherd.model_heard("No other task is under way"))
    (task,) = (task for task in client.tasks() if task["leadId"] == lead["id"])
    assert (task["state"], client.session(task["sessionId"])["host"]) == ("done", "nomad")
    assert "runs on a node" in shepherd.cli("sleep", lead["name"], code=1)
    for rule_id in rules:
        client.remove_rule(rule_id)


def test_a_session_is_rewound_and_forked_on_another_node(lab, shepherd):
    session, listed = turns.three_turns(shepherd, "autonomous", host="nomad")
    shepherd.client.archive(session["id"])
    lab.nodes[session["node"]].drain(on=True)
    shepherd.client.restore(session["id"])
    shepherd.reaches(session, "idle/ready")
    turns.assert_it_goes_back_and_forward(shepherd, session, listed)
    turns.assert_it_forks(shepherd, session, listed)
    lab.nodes[session["node"]].drain(on=False)


@pytest.mark.extended
def test_the_doctor_checks_each_node(lab, shepherd):
    findings = json.loads(shepherd.cli("doctor", "--host", "nomad", "--json"))
    assert {finding["result"] for finding in findings} == {"ok"}
    checked = {(finding["host"], finding["check"]) for finding in findings}
    assert checked >= {(n, c) for n in lab.nodes for c in ("claude", "hooks", "sandbox", "ingress")}
    assert [(h["name"], h["ready"]) for h in shepherd.client.hosts()] == [
        (name, True) for name in ("local", *lab.nodes)
    ]
    with pytest.raises(httpx.ConnectError, match="CERTIFICATE"):
        httpx.get(f"https://{SHEPHERD_IP}:7331/api/sessions", trust_env=False)
    operator = shepherd.client.headers
    seen = httpx.get(f"https://{SHEPHERD_IP}:7331/api/sessions", headers=operator, verify=False)
    assert seen.status_code == 404

    shepherd.crash()
    shepherd.serve(SHEPHERD_NOMAD_COMMAND="/nowhere/shepherd")
    assert "node2: `shepherd node check` did not run" in shepherd.cli(
        "doctor", "--host", "nomad", code=1
    )
    assert "/nowhere/shepherd" in shepherd.reaches(start(shepherd), "done/lost")["statusNote"]
    shepherd.crash()
    shepherd.serve(SHEPHERD_NOMAD_COMMAND="")


def test_a_sandboxed_session_goes_from_its_start_to_a_landing(lab, shepherd):
    yard = Shipyard(shepherd)
    yard.commit({"app.py": LINES, ".gitignore": "*.log\n.env\n", ".worktreeinclude": ".env\n"})
    write(yard.repo, {".env": "included\n"})
    yard.git("tag", "--annotate", "--message", "One", "v1")
    yard.configure(test="grep -q included out.txt")
    probe = f"(cat .env; git describe; env; ls {yard.repo}) > out.txt 2>&1; sed -i 1s/.*/A/ app.py"
    session = start(shepherd, bash(probe), subagent("Look", bash("ls")), profile="standard")

    shepherd.client.answer(shepherd.request_of(session)["id"], "allow")
    session = shepherd.reaches(session, "done/finished")
    assert session["node"] in lab.nodes
    assert session["statusSource"] == "hook"
    assert len(shepherd.client.subagents()[session["id"]]) == 1
    eventually(lambda: shepherd.client.session_usage(session["id"])["bySubagent"])
    out = {f["path"]: f["patch"] for f in shepherd.client.diff(session["id"])["files"]}["out.txt"]
    assert "+included\n+v1\n" in out
    assert "No such file" in out
    assert "NOMAD" not in out
    assert_no_secret_leaks(lab, session, out)
    assert_the_terminal_works(shepherd, session)
    assert f"[on {session['node']}]" in shepherd.cli("ls")
    route = f"/api/sessions/{session['id']}"
    image = shepherd.http("POST", f"{route}/images", content=PIXEL).json()["id"]
    shepherd.client.call("POST", f"{route}/reply", {"text": "See this", "images": [image]})
    eventually(lambda: shepherd.model_heard("image/png"))

    # It conflicts, and the agent can merge only if the base's new commit has reached its node.
    yard.commit({"app.py": LINES.replace("line 1\n", "B\n")})
    eventually(lambda: shepherd.fresh(session)["collidesIn"], equals=["app.py"])
    shepherd.client.tell_of_collisions(session["id"])
    merge = f"git commit -qam Mine; git merge -q -X ours {yard.git('rev-parse', 'main')}"
    shepherd.deliver(session, script(bash(merge)))
    shepherd.client.answer(shepherd.request_of(session)["id"], "allow")
    shepherd.reaches(session, "done/finished")
    assert yard.verify(session)["summary"].endswith("With this change, the tests pass.")
    assert "fails at turn 1" in shepherd.cli("bisect", session["id"], "! test -e out.txt")
    yard.land(session)
    assert (yard.repo / "app.py").read_text().startswith("A\n")

    shepherd.client.archive(session["id"])
    assert session["claudeSessionId"] in shepherd.client.screen(session["id"])  # Its last words.
    shepherd.client.restore(session["id"])
    restored = shepherd.reaches(session, "idle/ready")
    assert restored["claudeSessionId"] == session["claudeSessionId"]
    assert Path(restored["worktreePath"], "out.txt").exists()


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
@pytest.mark.extended
def test_a_workspace_on_a_node_can_be_entered_run_and_previewed(lab, shepherd, profile):
    yard = Shipyard(
        shepherd, shepherd.trusted_repo(f"app-{profile}", {"app.py": APP, "fetch.py": FETCH})
    )
    yard.configure(run=f"{PYTHON} app.py $PORT remote", teardown="echo Gone; exit 4")
    session = shepherd.reaches(start(shepherd, profile=profile, repo=yard.repo), "idle/ready")

    ran = shepherd.client.exec(session["id"], "pwd; echo $SHEPHERD_WORKSPACE_PORT")
    assert ran == {"exitCode": 0, "output": "{worktreePath}\n{port}\n".format(**session)}
    type_into_shell(shepherd, session, "echo $((6 * 7)) $(ls)", "42 app.py")
    assert_output_is_streamed(shepherd, session)
    shepherd.client.start_service(session["id"])
    assert_the_preview_works(shepherd, session, "remote")
    assert "POST /" in shepherd.client.service_log(session["id"])
    if profile == "autonomous":
        port = lab.github.server_port
        type_into_shell(shepherd, session, f"{PYTHON} fetch.py plain 127.0.0.1:{port}", "403\r")
        assert shepherd.request_of(session)["input"] == {"host": "127.0.0.1", "port": port}

    shepherd.client.archive(session["id"])
    assert "exit code 4. Its last output was: Gone" in shepherd.fresh(session)["statusNote"]
    eventually(lambda: [line for line in command_lines() if line.endswith(" remote")], equals=[])


@pytest.mark.extended
def test_a_nodes_work_goes_through_the_repos_filters_and_keeps_its_stash(shepherd):
    yard = Shipyard(shepherd, shepherd.trusted_repo("filtered", {"app/README.md": "Hello\n"}))
    yard.git("config", "filter.rot.clean", "tr A-Za-z N-ZA-Mn-za-m")
    yard.git("config", "filter.rot.smudge", "tr A-Za-z N-ZA-Mn-za-m")
    yard.commit({".gitattributes": "*.rot filter=rot\n", ".gitignore": "*.log\n"})
    work = "echo aside > README.md; git stash -q; echo clear > a.rot"
    # It takes over a conversation, with the file that this has left uncommitted.
    earlier = talk_in(shepherd, yard.repo / "app", write_tool(yard.repo / "app/mine.rot", "mine\n"))
    session = start(shepherd, bash(work), repo=yard.repo, conversation_id=earlier)
    session = shepherd.reaches(session, "done/finished")
    assert shepherd.model_heard(f"{session['worktreePath']}/app/mine.rot")
    yard.land(session)
    assert yard.git("cat-file", "blob", "main:app/mine.rot") == "zvar"
    assert yard.git("cat-file", "blob", "main:app/a.rot") == "pyrne"

    shepherd.client.archive(session["id"])
    shepherd.client.restore(session["id"])
    restored = shepherd.reaches(session, "idle/ready")
    assert restored["claudeSessionId"] == session["claudeSessionId"]
    assert shepherd.run_in(restored, "git stash pop -q; cat README.md a.rot") == "aside\nclear\n"


@pytest.mark.extended
def test_nodes_continue_a_remote_branch_and_a_forks_pull_request(lab, shepherd):
    github = lab.github
    yard = Shipyard(shepherd, shepherd.trusted_repo("shared", {"README.md": "Hello\n"}))
    yard.git("push", "--quiet", str(github.bare), "main")
    yard.git("remote", "add", "origin", f"{github.url}/acme/shop.git")
    github.add_pull("coupons", {"a.py": "a\n"})
    forked = github.add_pull("main", {"b.py": "b\n"}, from_fork=True)
    yard.commit({"later.py": "later\n"})

    sessions = {
        name: start(shepherd, bash(f"cp {name}.py {name}2.py"), repo=yard.repo, **source)
        for name, source in (("a", {"from_branch": "coupons"}), ("b", {"from_pr": forked}))
    }
    for name, session in sessions.items():
        shepherd.reaches(session, "done/finished")
        assert changed(yard, session) == [f"{name}.py", f"{name}2.py"]
        yard.land(session)
        assert (yard.repo / f"{name}2.py").read_text() == f"{name}\n"
    assert (yard.repo / "later.py").exists()


@pytest.mark.extended
def test_a_node_keeps_warm_workspaces_that_hold_nothing_of_an_earlier_session(lab, shepherd):
    node, other = lab.nodes.values()
    files = {"src/app.py": "NAME = 'old'\n", ".gitignore": "*.log\n.venv\n.env\n__pycache__\n"}
    yard = Shipyard(shepherd, shepherd.trusted_repo("warm", files | {".worktreeinclude": ".env"}))
    write(yard.repo, {".env": "included\n"})
    # Only a spare has a detached HEAD, and its `setup` hangs once the base has `hang.txt`.
    hang = "if [ -e hang.* ] && ! git symbolic-ref -q HEAD; then touch hung.log; sleep 601; fi"
    providers = ["claude", *ON_NODES]
    yard.configure(setup=f"{SETUP} && cp .env ~/tool && {hang}", warm_workspaces=len(providers))

    def begin(*steps, **options):
        on_node = [f"node.unique.name = {node.name}"]
        return start(shepherd, *steps, repo=yard.repo, **{"constraints": on_node} | options)

    first = begin(bash("echo mine | tee .env ~/tool .venv/mine src/app.py"))
    assert "no warm workspace" in shepherd.reaches(first, "done/finished")["warmNote"]
    eventually(lambda: list(node.spares().values()), equals=["ready"] * len(providers))
    shepherd.client.archive(first["id"])
    prepared = set(node.spares())

    yard.commit({"src/app.py": "NAME = 'new'\n", "hang.txt": ""})
    other.drain(on=True)
    sessions = [begin({"say": f"I am {p}."}, agent_provider=p, constraints=[]) for p in providers]
    sessions = [shepherd.reaches(session, "done/finished") for session in sessions]
    other.drain(on=False)
    assert {Path(session["worktreePath"]).parents[1] for session in sessions} == prepared
    probe = ".venv/bin/python -c 'import app; print(app.__file__, app.NAME)'; cat .venv/mine 2>&-"
    for session in sessions:
        assert "setup did not have to run" in shepherd.cli("show", session["id"])
        ran = shepherd.client.exec(session["id"], f"{probe}; cat runs.log .env ~/tool; touch new")
        own_code = f"{session['worktreePath']}/src/app.py"
        assert ran["output"].split() == [own_code, "new", str(session["port"]), *["included"] * 2]

    # The jobs are killed while they prepare the next spares, and the sessions move on.
    eventually(
        lambda: [spare for spare in node.spares() if (spare / "work/warm/hung.log").exists()]
    )
    for job in lab.processes_of_jobs():
        job.kill()
    for session in sessions:
        shepherd.reaches(session, "done/lost")
    eventually(node.workspaces, equals=[])
    node.drain(on=True)
    for session in sessions:
        shepherd.client.resume(session["id"])
    for session, provider in zip(sessions, providers, strict=True):
        assert shepherd.reaches(session, "idle/ready")["node"] == other.name
        shepherd.model.requests.clear()
        shepherd.deliver(session, script({"say": "Still here."}))
        shepherd.reaches(session, "done/finished")
        assert shepherd.model_heard(f"I am {provider}.")
        assert files_of(shepherd, session) == ["new"]
        shepherd.client.archive(session["id"])
    node.drain(on=False)
    half_made = set(node.spares())
    assert set(node.spares().values()) == {"unfinished"}

    yard.git("rm", "--quiet", "hang.txt")
    yard.git("commit", "--quiet", "--message", "Go on")
    assert "started cold" in shepherd.reaches(begin(), "idle/ready")["warmNote"]
    eventually(lambda: list(node.spares().values()), equals=["ready"] * len(providers))
    assert half_made.isdisjoint(node.spares())
    assert "sleep 601" not in command_lines()

    yard.configure(warm_workspaces=0)
    assert shepherd.reaches(begin(), "idle/ready")["warmNote"] is None
    eventually(node.spares, equals={})


def assert_no_secret_leaks(lab, session, agents_view):
    shepherd = lab.shepherd
    [job] = lab.call("GET", "/jobs")
    key = lab.call("GET", f"/var/nomad/jobs/{job['ID']}")["Items"]["key"]
    servers_own = [shepherd.home.stored_token(), FORGE_TOKEN, shepherd.env["NOMAD_TOKEN"]]
    logs = [*lab.folder.glob("*/nomad.log"), *lab.folder.glob("node*/nomad/alloc/*/alloc/logs/*.0")]
    public = [json.dumps(lab.call("GET", f"/job/{job['ID']}")), agents_view]
    public += [log.read_text() for log in logs]
    assert len(logs) > 3
    assert [s for s in (*servers_own, DUMMY_KEY, key) if any(s in text for text in public)] == []
    search = ["grep", "-rlF", "-D", "skip", *(f"-e{s}" for s in (*servers_own, DUMMY_KEY))]
    assert subprocess.run([*search, lab.nodes[session["node"]].folder], check=False).returncode == 1

    # A second process with the job's key, such as one that Nomad has started, is sent away.
    url = f"wss://{SHEPHERD_IP}:7331/api/sessions/{session['id']}/node"
    tls = certificates.pinned_client_context(certificates.pin(shepherd.home.ingress_key_file))

    async def greet(headers, trusted=tls):  # The threaded client can lose its request under TLS.
        async with connect(url, ssl=trusted, additional_headers=headers, open_timeout=60) as socket:
            hello = wire.Hello(1, "second", "n", "0" * 36, False, False)
            await socket.send(msgspec.msgpack.encode(hello))
            await socket.recv()

    with pytest.raises(ConnectionClosed, match="has run before"):
        asyncio.run(greet({"Authorization": f"Bearer {key}"}))
    with pytest.raises(InvalidStatus, match="401"):
        asyncio.run(greet(shepherd.client.headers))
    other = certificates.pinned_client_context(certificates.pin(lab.folder / "other.pem"))
    with pytest.raises(ssl.SSLCertVerificationError):
        asyncio.run(greet({}, other))


def assert_the_terminal_works(shepherd, session):
    ours, theirs = pty.openpty()
    argv = [sys.executable, "-m", "shepherd", "attach", session["name"]]
    attached = subprocess.Popen(argv, env=shepherd.env, stdin=theirs, stdout=theirs)
    os.set_blocking(ours, False)
    shown = bytearray()

    def shows(text):
        with suppress(BlockingIOError):
            shown.extend(os.read(ours, 65_536))
        return text in shown

    eventually(lambda: shows(b"Ctrl-Q detaches"))
    os.write(ours, b"Typed afar")
    eventually(lambda: shows(b"afar") and "Typed afar" in shepherd.client.screen(session["id"]))
    os.write(ours, b"\r")
    eventually(lambda: shows(b"") and "Typed afar" in shepherd.prompts(session))
    os.write(ours, b"\x11")
    eventually(lambda: shows(b"Detached"))
    assert attached.wait() == 0


def test_an_agent_works_on_through_a_restart_of_the_server_and_a_partition(lab, shepherd):
    shepherd.allow_all_commands()
    steps = (bash("touch one"), bash(WAIT), bash("touch two"), bash(WAIT), bash("touch three"))
    session = at_work(shepherd, start(shepherd, *steps, profile="trusted"))
    node, folder = lab.nodes[session["node"]], Path(session["worktreePath"])

    shepherd.crash()
    (folder / "go.log").touch()
    eventually((folder / "two").exists)
    shepherd.serve()
    at_work(shepherd, session, 2)

    node.cut_off(only_from_shepherd=True)
    (folder / "go.log").touch()
    eventually((folder / "three").exists)
    note_says(shepherd, session, "out of reach")
    message = shepherd.client.send(session["id"], "Sent during the partition")
    assert shepherd.message(session, message)["note"] == "Waits for its node."
    assert "three" not in files_of(shepherd, session)
    assert shepherd.status(session) == "running/working"
    node.reconnect()

    eventually(lambda: shepherd.message(session, message)["state"], equals="delivered")
    assert shepherd.reaches(session, "done/finished")["statusNote"] is None
    assert files_of(shepherd, session) == ["one", "three", "two"]
    events = assert_each_event_came_once(shepherd, session)
    assert sum(event["event"] == "PostToolUse" for event in events) == len(steps)


@pytest.mark.extended
def test_a_silent_nodes_sessions_are_lost_and_only_one_agent_of_each_goes_on(lab, shepherd):
    steps = (bash("touch before"), bash(WAIT), bash("touch apart"), bash(WAIT))
    on_one = {"constraints": ["meta.number >= 1"]}
    lab.nodes["node2"].drain(on=True)
    moved, stays = [at_work(shepherd, s) for s in [start(shepherd, *steps, **on_one) for _ in "ab"]]
    lab.nodes["node2"].drain(on=False)

    lab.nodes["node1"].cut_off()
    for session in (moved, stays):
        Path(session["worktreePath"], "go.log").touch()
    for session in (moved, stays):
        assert "gone silent" in shepherd.reaches(session, "done/lost")["statusNote"]
        eventually(Path(session["worktreePath"], "apart").exists)
    assert files_of(shepherd, moved) == ["before"]
    shepherd.client.resume(moved["id"])
    shepherd.deliver(moved, script(bash("touch after")))
    resumed = shepherd.reaches(moved, "done/finished")
    assert (resumed["node"], resumed["claudeSessionId"]) == ("node2", moved["claudeSessionId"])
    assert "touch before" in json.dumps(shepherd.model.requests[-1]["body"])
    lab.nodes["node1"].reconnect()

    shepherd.reaches(stays, "running/working")
    assert files_of(shepherd, stays) == ["apart", "before"]
    [left] = eventually(lambda: shepherd.fresh(moved)["leftBehind"], timeout_s=120)
    assert files_of(shepherd, moved, head=left) == ["apart", "before"]
    assert files_of(shepherd, moved) == ["after", "before"]
    assert shepherd.status(moved) == "done/finished"
    shepherd.git(shepherd.repo, "cat-file", "-e", f"{moved['branch']}-on-node1:apart")
    eventually(lambda: [f.name for f in lab.nodes["node1"].workspaces()], equals=[stays["id"]])
    for session in (moved, stays):
        assert "touch apart" in json.dumps(assert_each_event_came_once(shepherd, session))


@pytest.mark.extended
def test_a_dead_nodes_work_is_fetched_after_its_reboot_and_a_drained_one_hands_over(lab, shepherd):
    session = at_work(shepherd, start(shepherd, bash("touch before"), bash(WAIT)))
    dead = lab.nodes[session["node"]]
    dead.die()
    Path(session["worktreePath"], "last-words").touch()
    shepherd.reaches(session, "done/lost")
    assert not next(h for h in shepherd.client.hosts() if h["name"] == dead.name)["ready"]
    shepherd.client.resume(session["id"])
    shepherd.deliver(session, script(bash(WAIT)))
    session = at_work(shepherd, session, 2)
    dead.boot()
    [left] = eventually(lambda: shepherd.fresh(session)["leftBehind"], timeout_s=120)
    assert files_of(shepherd, session, head=left) == ["before", "last-words"]

    drained = lab.nodes[session["node"]]
    Path(session["worktreePath"], "unseen").touch()
    drained.drain(on=True)
    assert "is being drained" in shepherd.reaches(session, "done/lost")["statusNote"]
    shepherd.client.resume(session["id"])
    resumed = shepherd.reaches(session, "idle/ready")
    assert resumed["node"] == dead.name
    assert Path(resumed["worktreePath"], "unseen").exists()
    assert_each_event_came_once(shepherd, session)
    eventually(lambda: drained.about["Drain"], equals=False)
    drained.drain(on=False)


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
@pytest.mark.extended
def test_an_agent_on_a_node_takes_the_route_in_the_users_settings(shepherd, profile):
    shepherd.model.requests.clear()
    try:
        shepherd.user_settings(env={"ANTHROPIC_AUTH_TOKEN": "gateway-token"})
        session = start(shepherd, {"say": "Hello."}, profile=profile, build_queue_enabled=True)
        shepherd.reaches(session, "done/finished")
    finally:
        shepherd.user_settings()
    calls = [request for request in shepherd.model.requests if request["body"]]
    assert {call["headers"].get("authorization") for call in calls} == {"Bearer gateway-token"}


@pytest.mark.extended
def test_the_backlog_fills_local_slots_first_and_a_session_with_no_room_says_why(lab, shepherd):
    shepherd.allow_all_commands()
    nowhere = start(shepherd, constraints=["meta.gpu = true"])
    note_says(shepherd, nowhere, "`${meta.gpu} = true` rules out 2 nodes")
    add = {"permissionMode": "manual", "repo_path": shepherd.repo}
    first = shepherd.client.add_task(prompt=script(bash(WAIT)), **add)
    second = shepherd.client.add_task(prompt=script(bash("touch afar")), **add)
    eventually(lambda: shepherd.client.task(second["id"])["state"], equals="done")
    here, there = (
        shepherd.client.session(shepherd.client.task(t["id"])["sessionId"]) for t in (first, second)
    )
    assert (here["host"], there["host"]) == ("local", "nomad")

    # The agent of the task that is done has the memory that this one needs.
    large = start(shepherd, memory_mb=8_000, constraints=[f"node.unique.name = {there['node']}"])
    assert shepherd.reaches(large, "idle/ready")["node"] == there["node"]
    assert "has made room" in shepherd.reaches(there, "done/exited")["statusNote"]
    assert any(
        "memory is exhausted on 1 node" in (frame["statusNote"] or "")
        for frame in shepherd.frames(large, "session:updated")
    )
