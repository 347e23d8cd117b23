from tests.harness import eventually
from tests.shipyard import Shipyard, write


def test_one_yes_answers_the_agents_that_ask_exactly_the_same(shepherd):
    repo = shepherd.make_repo("tool", {".shepherd.toml": 'setup = "true"\ntest = "true"'})
    yard = Shipyard(shepherd, repo)
    first, second, refused = (shepherd.start(repo=repo) for _ in range(3))
    yard.commit({".shepherd.toml": 'setup = "false"\ntest = "true"'})
    changed = shepherd.start(repo=repo)
    yard.git("reset", "--quiet", "--hard", "HEAD~")
    elsewhere = shepherd.start(repo=shepherd.make_repo("other", {}))

    def asks(*sessions):
        return [shepherd.request_of(session)["summary"].split()[0] for session in sessions]

    def answer(session, **how):
        shepherd.client.answer(shepherd.request_of(session)["id"], **how)

    answer(refused, option=2)
    assert asks(first, second) == ["Allow", "Allow"]
    answer(first, option=1)
    assert asks(first, second, refused, changed, elsewhere) == [*["Trust"] * 3, "Allow", "Trust"]

    answer(refused, option="No, exit")
    assert asks(first, second) == ["Trust", "Trust"]
    answer(first, decision="allow")
    assert {r["sessionId"] for r in shepherd.client.requests()} == {changed["id"], elsewhere["id"]}

    for session in (first, second):
        shepherd.reaches(session, "idle/ready")
        write(session, {session["name"]: "Made\n"})
    landings = [yard.land(session, "waiting") for session in (first, second)]
    answer(first, decision="allow")
    eventually(lambda: [yard.landing(each)["state"] for each in landings], ["landed", "landed"])
