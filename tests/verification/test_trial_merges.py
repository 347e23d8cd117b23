import json

from shepherd.demo.scripted_model import bash
from tests.harness import PYTHON, eventually
from tests.shipyard import write

IMPORT_ALL = (
    "import glob, sys; sys.tracebacklimit = 0; [__import__(f[:-3]) for f in glob.glob('*.py')]"
)


def test_a_rename_and_a_new_call_are_named_among_eight_harmless_sessions(shepherd, yard):
    yard.commit({"lib.py": "def greet(): pass\n"})
    shepherd.allow_all_commands()
    runs = yard.count_runs(f'{PYTHON} -BS -c "{IMPORT_ALL}"')
    commands = {f"harmless-{n}": f"echo 'x = {n}' > module{n}.py" for n in range(8)}
    steps = list(commands.items())
    steps.insert(2, ("renamer", "sed -i s/greet/hello/ lib.py"))
    steps.insert(7, ("caller", "echo 'from lib import greet' > use.py"))
    sessions = {name: shepherd.start(bash(command), name=name) for name, command in steps}
    eventually(lambda: all(s["changeSummary"] for s in yard.client.sessions()))
    assert runs() == 0

    yard.client.update_repo_config(yard.repo, {"trialMerges": True})
    eventually(lambda: [t["state"] for t in yard.client.trial_merges()], equals=["failed"])

    renamer, caller = sessions["renamer"], sessions["caller"]
    [collision] = yard.client.collisions()
    assert collision["kind"] == "tests"
    assert set(collision["sessionIds"]) == {renamer["id"], caller["id"]}
    marked = {s["name"]: s["failsWith"] for s in yard.client.sessions() if s["failsWith"]}
    assert marked == {"renamer": [caller["id"]], "caller": [renamer["id"]]}
    assert "cannot import name 'greet'" in shepherd.cli("collisions", "--output")
    assert shepherd.cli("land", "renamer", "caller", "--dry-run").count("Together with") == 2
    assert yard.client.landings() == []

    shepherd.cli("collisions", "--tell", "caller")
    assert "cannot import name 'greet'" in shepherd.prompts(caller)[-1]
    write(caller, {"use.py": "import lib\n"})
    yard.client.snapshot(caller["id"])

    def passed():
        trials = yard.client.trial_merges()
        return [(t["state"], len(t["sessionIds"])) for t in trials] == [("passed", 10)]

    eventually(passed)
    assert yard.client.collisions() == []

    # The trial merge has tested exactly these files, so the batch needs no run.
    before = runs()
    landed = json.loads(shepherd.cli("land", "--all", "--json"))
    assert [landing["state"] for landing in landed] == ["landed"] * 10
    assert yard.git("rev-list", "--count", "main") == "12"
    assert runs() == before
    eventually(yard.client.trial_merges, equals=[])
