"""Nothing that the last release offered to programs has gone."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.formats.breaking import breaking_changes
from tests.harness import ROOT
from tests.upgrade.release import release, require_in_history

pytestmark = pytest.mark.timeout(900)  # The first run builds the release.


def surface(python, *classes, env=None):
    script = [python, "-P", Path(__file__).with_name("surface.py"), *classes]
    return json.loads(subprocess.check_output(script, env={"PATH": os.defpath} | (env or {})))


@pytest.fixture(scope="module")
def released():
    return surface(release().installed.python)


def breaks(old, new):
    found = [f"{offer} is gone" for offer in sorted({*old["offers"]} - {*new["offers"]})]
    for name, demanded in old["demands"].items():
        more = (demand for demand in new["demands"].get(name, ()) if demand not in demanded)
        found += [f"{name} now needs {demand}" for demand in more]
    found += [f"{p} is gone" for p in old["scripts"] if not Path(new["package"], p).is_file()]
    return found + breaking_changes(old["openapi"], new["openapi"])


def test_every_released_name_argument_command_flag_route_and_setting_is_still_there(released):
    current = surface(sys.executable, *released["classes"])

    assert current["package"] != released["package"]
    assert breaks(released, current) == []


# A file of the release, text in it, what replaces the text, and the complaint that must follow.
DAMAGE = [
    ("__init__.py", ', "build_hooks_fragment"]', "]", "shepherd.build_hooks_fragment is gone"),
    ("client/api.py", "def halt(", "def stop_all(", "shepherd.Client.halt is gone"),
    ("client/api.py", "prefer_archived", "archived", "Client.find(prefer_archived=) is gone"),
    ("client/api.py", "text: str, session_ids", "_: str, text: str, session_ids", "position 1 is"),
    ("client/api.py", "archived: bool = False) -> list", "archived: bool) -> list", "now needs"),
    ("client/stream.py", "self.seq = after", "self.at = after", "EventStream.seq is gone"),
    (
        "client/errors.py",
        "Unreachable(ShepherdError)",
        "Unreachable(OSError)",
        "is a ShepherdError",
    ),
    ("domain/shapes.py", "    lastSeenAt: int\n", "", "shapes.Device['lastSeenAt'] is gone"),
    ("cli/devices.py", "def pair(", "def link(", "shepherd pair is gone"),
    ("cli/devices.py", '"--print"', '"--show"', "shepherd open --print is gone"),
    ("cli/hosts.py", '"run", "fetch"', '"run"', "shepherd node argument 1 fetch is gone"),
    ("api/session_routes.py", '"/halt"', '"/stop"', "POST /api/halt is gone"),
    ("api/live_routes.py", '"/events"', '"/stream"', "WS /events is gone"),
    ("services/bodies.py", "    images: list[Line]", "    files: list[Line]", "images is gone"),
    ("settings.py", "trash_days:", "bin_days:", "setting SHEPHERD_TRASH_DAYS is gone"),
    ("services/bodies.py", "    land_push: bool", "    push: bool", "repo key land_push is gone"),
    ("sidecar/wire.py", 'tag="stored"', 'tag="saved"', "wire message stored is gone"),
]
DELETED = {
    "claude/relay.py": "claude/relay.py is gone",
    "tools/enter_sandbox.sh": "tools/enter_sandbox.sh is gone",
    "sidecar/__main__.py": "python -m shepherd.sidecar is gone",
}


def test_each_kind_of_loss_is_noticed(released, tmp_path):
    installed = release().installed
    package = shutil.copytree(installed.package, tmp_path / "shepherd")
    for file, text, replacement, _ in DAMAGE:
        (package / file).write_text((package / file).read_text().replace(text, replacement))
    for file in DELETED:
        (package / file).unlink()

    damaged = surface(installed.python, *released["classes"], env={"PYTHONPATH": str(tmp_path)})

    found = "\n".join(breaks(released, damaged))
    complaints = [*(complaint for *_, complaint in DAMAGE), *DELETED.values()]
    assert [complaint for complaint in complaints if complaint not in found] == []
    assert breaks(released, released) == []


def test_a_shallow_clone_is_told_how_to_get_the_release(tmp_path):
    subprocess.run(
        ["git", "clone", "-q", "--bare", "--depth=1", ROOT.as_uri(), tmp_path], check=True
    )

    with pytest.raises(RuntimeError, match="git fetch --unshallow"):
        require_in_history(tmp_path)
