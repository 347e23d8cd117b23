"""All that can be checked with no service manager. `under_systemd.py` has the rest."""

import plistlib
import shlex
import subprocess

import pytest

from shepherd.cli.background import keep_variables
from shepherd.cli.service import variables_to_keep
from shepherd.demo.stage import DUMMY_KEY
from shepherd.system.service_managers import Launchd
from tests.harness import eventually

pytestmark = pytest.mark.unforked


@pytest.mark.extended
def test_the_units_command_serves_with_the_kept_variables_and_prints_no_secret(stage):
    unit = stage.cli("service", "install", "--print")
    lines = [line.split("=", 1) for line in unit.splitlines() if "=" in line]
    env = dict(shlex.split(value)[0].split("=", 1) for key, value in lines if key == "Environment")
    assert dict(lines)["KillMode"] == "process"
    assert DUMMY_KEY not in unit
    stage.home.create()
    keep_variables(stage.home, stage.env | {"SHEPHERD_TOKEN": "kept-for-the-service"})

    argv = shlex.split(dict(lines)["ExecStart"])
    stage.server = subprocess.Popen(
        argv, env=env | {"HOME": stage.env["HOME"]}, stdout=subprocess.PIPE, text=True
    )

    eventually(stage.home.address)
    assert stage.http("GET", "/api/sessions", token="kept-for-the-service").status_code == 200
    assert "already runs" in stage.cli("serve", "--service")
    assert "Stopped" in stage.cli("stop")
    assert "code=" not in stage.server.communicate()[0]
    assert stage.server.returncode == 0  # Anything else would have it started again.

    assert "shepherd service uninstall" in stage.cli("ls", code=1)
    assert "Removed" in stage.cli("service", "uninstall")
    assert "not installed" in stage.cli("service", "install", code=1)
    assert "No service" in stage.cli("service", "uninstall")


def test_a_service_keeps_what_pushing_and_signing_need_and_nothing_of_a_project():
    names = ("GH_ENTERPRISE_TOKEN", "SSH_AUTH_SOCK", "GNUPGHOME", "all_proxy", "GIT_SSL_CAINFO")
    needed = dict.fromkeys((*names, "ASKED_FOR"), "value")
    others = dict.fromkeys(("DATABASE_URL", "GIT_DIR", "GIT_AUTHOR_EMAIL", "GH_REPO"), "value")

    assert variables_to_keep(needed | others, ["ASKED_FOR"]) == needed
    of_launchd = {"SSH_AUTH_SOCK": "/private/tmp/com.apple.launchd.x1/Listeners"}
    assert variables_to_keep(of_launchd, []) == {}


def test_the_launchd_agent_comes_back_after_a_crash_and_leaves_its_children_running():
    argv = ["/a <b> & c/python", "serve"]

    job = plistlib.loads(Launchd("shepherd").definition(argv, {"A": "b"}).encode())

    assert (job["ProgramArguments"], job["EnvironmentVariables"]) == (argv, {"A": "b"})
    assert (job["KeepAlive"], job["AbandonProcessGroup"]) == ({"SuccessfulExit": False}, True)
