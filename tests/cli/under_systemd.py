"""The service under a real systemd user manager, in namespaces and a control group of its own.

That takes root, so the suite leaves it out: `scripts/test tests/cli/under_systemd.py`.
"""

import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from shepherd.client import Client
from shepherd.demo.stage import DUMMY_KEY
from shepherd.home import Home
from tests.harness import eventually

# A user manager runs only where /run says that systemd has booted the machine.
MANAGER = """
echo $$ > "$1/cgroup.procs"
exec unshare --mount --cgroup sh -ec '
    mount -t tmpfs none /run; mkdir -p /run/systemd/system
    mount -t cgroup2 none /sys/fs/cgroup
    exec /lib/systemd/systemd --user --unit=basic.target'
"""


@pytest.fixture
def systemctl(stage):
    (runtime := stage.folder / "run").mkdir(mode=0o700)
    stage.env["XDG_RUNTIME_DIR"] = str(runtime)
    env = {name: stage.env[name] for name in ("HOME", "XDG_RUNTIME_DIR")}
    env |= {"PATH": "/usr/bin:/bin"}
    groups = next(p.mountpoint for p in psutil.disk_partitions(all=True) if p.fstype == "cgroup2")
    (group := Path(groups, stage.folder.name)).mkdir()
    manager = subprocess.Popen(["sh", "-ec", MANAGER, "sh", group], env=env)

    def run(*args):
        argv = ["systemctl", "--user", *args]
        return subprocess.run(argv, env=env, capture_output=True, text=True, check=False).stdout

    try:
        eventually(lambda: run("is-active", "basic.target"), equals="active\n", timeout_s=20)
        yield run
    finally:
        stage.end_agents()
        manager.terminate()
        manager.wait(30)
        for folder, _, _ in os.walk(group, topdown=False):
            eventually(Path(folder, "cgroup.procs").read_text, equals="")
            Path(folder).rmdir()


def test_agents_outlive_a_restart_a_crash_and_a_stop_of_the_service(stage, systemctl):
    stage.home = Home(stage.folder / 'state of "100%" $HOME')
    stage.env["SHEPHERD_HOME"] = str(stage.home.path)
    stage.cli("ls")
    by_command = stage.home.address().pid

    stage.cli("service", "install")

    (file,) = Path(stage.env["HOME"], ".config/systemd/user").glob("*.service")
    unit = file.name

    def serving():
        pid = int(systemctl("show", "--value", "--property=MainPID", unit))
        return pid if (address := stage.home.address()) and address.pid == pid else None

    assert serving() not in (None, by_command)
    assert systemctl("is-enabled", unit) == "enabled\n"
    assert DUMMY_KEY not in systemctl("show", unit)
    stage.client = Client(home=stage.home.path)
    session = stage.start({"say": "Hello"})
    stage.reaches(session, "done/finished")
    agent = stage.processes(session)
    assert unit in Path(f"/proc/{agent.child_pid}/cgroup").read_text()

    for disturb in (
        lambda: systemctl("restart", unit),
        lambda: os.kill(serving(), signal.SIGKILL),
        lambda: stage.cli("service", "install"),
        lambda: (stage.cli("backup", "../b"), stage.cli("recover", "../b", "--yes")),
    ):
        before = serving()
        disturb()
        eventually(lambda before=before: serving() not in (None, before))
        stage.deliver(session, "Still there?")
        stage.reaches(session, "done/finished")

    assert "Stopped" in stage.cli("stop")
    assert systemctl("is-active", unit) == "inactive\n"
    stage.home.config_file.write_text("trash_days = -1")
    assert "`trash_days`" in stage.cli("ls", code=1)
    stage.home.config_file.unlink()
    assert session["name"] in stage.cli("ls")
    assert serving()

    stage.cli("service", "uninstall")
    assert (file.exists(), stage.home.address()) == (False, None)
    assert systemctl("list-unit-files", "--no-legend", unit) == ""
    assert "done/finished" in stage.cli("ls")
    assert stage.processes(session) == agent
