"""Fuzzes a scratch server: `python -m tests.fuzz.api [flags for schemathesis]`.

Generated input names hosts, paths and commands. So all of it runs in a sandbox with no network and
one writable folder, and the agent is a script that ends at once.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from shepherd.providers.claude.command import TESTED_VERSION
from tests.fuzz import odd_values
from tests.harness import ROOT, Shepherd

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "ignored_auth",
    "errors_say_why",
)
_QUICK = "--start-nothing"  # New sessions are refused once they have been checked.
_INSIDE = "FUZZ_IS_CONFINED"


def run_confined(*flags, **options):
    with tempfile.TemporaryDirectory(prefix="shepherd-fuzz-") as scratch:
        sandbox = ["bwrap", "--unshare-net", "--unshare-pid", "--die-with-parent"]
        sandbox += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/run"]
        sandbox += ["--bind", scratch, scratch]
        env = {"PATH": os.environ["PATH"], "HOME": scratch, "TMPDIR": scratch, _INSIDE: "1"}
        argv = [*sandbox, sys.executable, "-m", "tests.fuzz.api", *flags]
        return subprocess.run(argv, env=env, cwd=ROOT, check=False, **options)


def _fuzz(flags):
    with Shepherd() as stage:
        (agent := stage.folder / "agent").write_text(f"#!/bin/sh\necho {TESTED_VERSION}\n")
        agent.chmod(0o700)
        stage.serve(SHEPHERD_CLAUDE=str(agent), SHEPHERD_REPO_ROOT=str(stage.folder))
        argv = [Path(sys.executable).with_name("schemathesis"), "run", "--no-color"]
        argv += [f"{stage.client.url}/api/openapi.json", "--checks", ",".join(CHECKS)]
        argv += ["--header", f"Authorization: Bearer {stage.home.stored_token()}"]
        argv += ["--suppress-health-check", "all", "--warnings", "off", *flags]
        env = {"SCHEMATHESIS_HOOKS": "tests.fuzz.api_hooks", "PYTHONPATH": str(ROOT)}
        real = _real_values(stage)
        if _QUICK in flags:
            argv.remove(_QUICK)
            agent.unlink()
        env |= {"REAL_VALUES": json.dumps(real), "PYTHONHASHSEED": "0"}
        failures = odd_values.try_all(stage, real)
        done = subprocess.run(argv, env=os.environ | env, cwd=stage.folder, check=False)
        stage.cli("stop")
        stage.serve()  # All that it has stored must load again.
        log = stage.home.log_file.read_text()
        print(log if "Traceback" in log else "The log holds no traceback.")
        return int(bool(failures or done.returncode or "Traceback" in log))


def _real_values(stage):
    client = stage.client
    worker, spare = stage.start(), stage.start()
    Path(worker["worktreePath"], "README.md").write_text("Changed\n")
    external = client.create_external_session()
    stage.post_hook(external, "PermissionRequest", tool_name="Bash", tool_input={"command": "ls"})
    client.write_queue(worker["id"], [{"id": "step", "title": "Step"}])
    client.pause_backlog()
    return {
        "sessions": [worker["id"], worker["id"], external["id"], spare["id"]],
        "backlog": [client.add_task(stage.repo, "Task")["id"]],
        "requests": [request["id"] for request in client.requests()],
        "landings": [client.call("POST", f"/api/sessions/{worker['id']}/land")["id"]],
        "repo": str(stage.repo),
        "other repo": str(stage.make_repo("other", {})),
    }


if __name__ == "__main__":
    arguments = sys.argv[1:]
    sys.exit(_fuzz(arguments) if _INSIDE in os.environ else run_confined(*arguments).returncode)
