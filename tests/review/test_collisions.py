from shepherd.demo.scripted_model import bash
from tests.harness import eventually, gate
from tests.shipyard import LINES, write


def test_agents_on_the_same_lines_are_flagged_while_they_work_and_others_are_not(shepherd, yard):
    yard.commit({"app.py": LINES})
    shepherd.allow_all_commands()

    def edit(line, words):
        return f"sed -i 's/^line {line}$/{words}/' app.py"

    first = shepherd.start(bash(edit(3, "first")), bash(gate("end")), name="first")
    elsewhere = shepherd.start(bash(edit(30, "elsewhere")), bash(gate("end")))
    # No hook tells of this one's change, since its command is still running.
    second = shepherd.start_in("autonomous", bash(f"{edit(3, 'second')}; sleep 100"), name="second")
    everyone = (first, second, elsewhere)

    eventually(lambda: [shepherd.fresh(s)["changedFiles"] for s in everyone], equals=[1, 1, 1])
    pair = {
        "kind": "conflict",
        "sessionIds": sorted([first["id"], second["id"]]),
        "files": ["app.py"],
    }
    assert yard.client.collisions() == [pair]
    assert [shepherd.fresh(s)["collidesIn"] for s in everyone] == [["app.py"], ["app.py"], []]
    assert [shepherd.status(s) for s in everyone] == ["running/working"] * 3

    yard.commit({"app.py": LINES.replace("line 30\n", "the user's\n")})
    alone = {"kind": "conflict", "sessionIds": [elsewhere["id"]], "files": ["app.py"]}
    eventually(lambda: alone in yard.client.collisions())
    assert "its base, main" in shepherd.cli("collisions")
    shepherd.crash()
    shepherd.serve()
    eventually(lambda: len(yard.client.collisions()), equals=2)

    shepherd.cli("collisions", "--tell", "first")
    yard.client.tell_of_collisions(elsewhere["id"])
    eventually(lambda: "same lines as you, in app.py" in "".join(shepherd.prompts(first)))
    merge = f"git merge {yard.git('rev-parse', 'main')}"
    eventually(lambda: merge in "".join(shepherd.prompts(elsewhere)))
    yard.client.archive(second["id"])
    eventually(yard.client.collisions, equals=[alone])
    assert "collides with nothing" in shepherd.cli("collisions", "--tell", "first", code=1)


def test_sessions_on_the_same_line_are_one_collision(shepherd, yard):
    yard.commit({"app.py": LINES})
    everyone = [shepherd.start(name=name) for name in ("ash", "elm", "oak")]
    for session in everyone:
        write(session, {"app.py": LINES.replace("line 3\n", f"{session['name']}\n")})
        yard.client.snapshot(session["id"])

    eventually(lambda: [shepherd.fresh(s)["collidesIn"] for s in everyone], [["app.py"]] * 3)
    group = {
        "kind": "conflict",
        "sessionIds": sorted(s["id"] for s in everyone),
        "files": ["app.py"],
    }
    assert yard.client.collisions() == [group]
    assert all(session["name"] in shepherd.cli("collisions") for session in everyone)
    message_id = yard.client.tell_of_collisions(everyone[0]["id"])
    assert "2 other agents" in shepherd.message(everyone[0], message_id)["text"]

    # git removes the merges that the server remembers, since no ref holds them.
    yard.commit({"app.py": LINES.replace("line 30\n", "the user's\n"), "new": "new\n"})
    write(everyone[0], {"new": "mine\n"})
    yard.client.snapshot(everyone[0]["id"])
    eventually(lambda: len(yard.client.collisions()), equals=2)
    yard.git("prune", "--expire=now")
    write(everyone[0], {"app.py": LINES.replace("line 3\n", "changed again\n"), "new": None})
    yard.client.snapshot(everyone[0]["id"])
    eventually(yard.client.collisions, equals=[group])
