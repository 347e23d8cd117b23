"""A rule never allows more than it says."""

import os

import pytest

from shepherd.domain import rule_matching, rule_offers, rule_patterns
from shepherd.domain.actions import Action
from shepherd.domain.errors import BadInput
from shepherd.domain.rule_offers import PastAnswer
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import AgentState, OpenRequest
from shepherd.sessions.requests.presentation import request_response


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A workspace that is itself reached through a symlink, and has some of its own."""
    top = tmp_path_factory.mktemp("rules")
    (top / "real/src/deep").mkdir(parents=True)
    (top / "work").symlink_to("real")
    (top / "real/out").symlink_to(top)
    (top / "real/src/deep/away").symlink_to("/etc")
    (top / "real/src/alias.py").symlink_to("../secret.txt")
    return str(top / "work")


def action(asked, root="/work"):
    tool, _, subject = asked.partition(": ")
    if tool not in ("edit", "write", "read", "webfetch", "tool"):
        return Action(tool="bash", root=root, folder=root, command=asked.replace("ROOT", root))
    if tool == "tool":
        return Action(tool=subject, root=root, folder=root)
    paths = tuple(subject.replace("ROOT", root).split(", "))
    return Action(
        tool=tool, root=root, folder=root, paths=paths * (tool != "webfetch"), url=subject
    )


def decide(check, texts, asked, root):
    patterns, wanted = [*map(rule_patterns.parse, texts.split(" + "))], action(asked, root)
    real = {p: os.path.realpath(p) for p in rule_matching.paths_to_resolve(patterns, wanted)}
    return bool(check(patterns, wanted, real.__getitem__))


ALLOWED_AND_NOT = {
    "Bash(pytest *)": (
        ["pytest", "pytest -k 'a; b' x", "pytest a && pytest b", "pytest ROOT/a src/../x"],
        [
            "pytest; rm -rf x", "pytest $(rm x)", "pytest `rm x`", "pytest > x", "pytest 2>&1",
            "VAR=1 pytest", "pytest &", "pytest\nrm x", "pytest | sh", "pytestx", "./pytest",
            "pytest ../other", "pytest --rootdir=../other", "pytest -c../x", "pytest /etc",
            "pytest out/x", "pytest src/deep/away/../x", "pytest *.py", "pytest $X", "pytest 'open",
            "(pytest)", "pytest .claude/x", "pytest ~", "pytest " + "a" * 5_000, "",
        ],
    ),
    "Bash(npm run test:*) + Bash(tail *)": (
        ["npm run test -- -u | tail -5"], ["npm run build", "npm 'run test'"]
    ),
    "Bash(pytest * 2>&1)": (["pytest -q 2>&1", "pytest"], ["pytest 2>&1 >x", "pytest >/dev/null"]),
    "Bash(git * main)": (["git log main"], ["git main", "git log main x"]),
    r"Bash(echo '\*')": (["echo '*'"], ["echo a", "echo *"]),
    "Bash(cd *) + Bash(cat *)": (
        ["cd src && cat x", "cd ROOT; cat x"],
        ["cd; cat x", "cd - && cat x", "cd out && cat x", "cd src/deep && cat away/passwd"],
    ),
    "Bash(cat /var/log/*)": (["cat /var/log/x"], ["cat /var/log/../x", "cat /var/log/x /etc"]),
    "Bash(cat ../notes) + Bash(cat out/x)": (["cat ../notes"], ["cat out/x"]),
    "Bash": (["anything at all"], ["printf -v 'a[$(rm x)]' 1", "a > b", "edit: x"]),
    "Edit(src/**)": (
        ["edit: src/a.py", "write: ROOT/src/new/b.py", "edit: src/a, src/b"],
        [
            "edit: lib/src/a.py", "edit: src/../a.py", "edit: src/alias.py", "edit: src/a, b",
            "edit: src/deep/away/x", "edit: src/.claude/settings.json", "read: src/a.py",
        ],
    ),
    "Edit(src/*)": (["edit: src/a.py"], ["edit: src/deep/a.py"]),
    "Edit": (["edit: a"], ["edit: ../a", "edit: /a", "edit: .git", "edit: .GIT/a", "edit: ~/a"]),
    "Edit(.claude/**)": (["edit: .claude/a.md"], ["edit: .git/a"]),
    "Write(*.md)": (["write: docs/a.md"], ["edit: docs/a.md"]),
    "Read(//usr/**)": (["read: /usr/a"], ["read: /usr/../a", "read: usr/a"]),
    "WebFetch(domain:example.com)": (
        ["webfetch: https://Example.com/a", "webfetch: http://example.com:8080"],
        [
            "webfetch: https://example.com.test", "webfetch: https://example.com@other.test",
            "webfetch: https://other.test\\@example.com", "webfetch: https://a.example.com",
        ],
    ),
    "mcp__docs + mcp__git__log": (
        ["tool: mcp__docs__find", "tool: mcp__git__log"],
        ["tool: mcp__docs2__find", "tool: mcp__git__push"],
    ),
}  # fmt: skip


@pytest.mark.parametrize("patterns", ALLOWED_AND_NOT)
def test_a_rule_allows_what_it_says_and_no_more(root, patterns):
    allowed, others = ALLOWED_AND_NOT[patterns]
    asked = [*allowed, *others]

    assert [a for a in asked if decide(rule_matching.allowing, patterns, a, root)] == allowed


def test_a_rule_denies_a_command_wherever_it_appears(root):
    denied = [
        "git push", "ls && git push origin", "echo $(git push)", "X=1 git 'push' > log",
        "/usr/bin/git push", "timeout 5 git push", "if true; then git push; fi",
    ]  # fmt: skip
    asked = [*denied, "git pull", "echo git push"]

    assert [
        a for a in asked if decide(rule_matching.denying, "Bash(git push *)", a, root)
    ] == denied
    assert decide(rule_matching.denying, "Edit(secret.txt)", "edit: a, src/alias.py", root)
    for asked, is_named in (("cp a src/alias.py", True), ("cp a b", False)):
        assert decide(rule_matching.names_denied_file, "Edit(secret.txt)", asked, root) == is_named


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("pytest *", "as in `Bash(pytest *)`"),
        ("Bash(pytest", "is not a pattern"),
        ("Bsh(ls)", "Did you mean `Bash`?"),
        ("Edti", "Did you mean `Edit`?"),
        ("Bash()", "write `Bash` alone"),
        ("Bash(a && b)", "a rule for each part"),
        ("Bash(echo $HOME)", "Leave out variables"),
        ("Bash(ls \ue000)", "visible characters"),
        ("Edit(../x)", "without `..`"),
        ("WebFetch(https://example.com)", "domain:example.com"),
        ("ExitPlanMode", "only permission requests"),
    ],
)
def test_a_pattern_that_is_not_valid_says_how_to_write_it(text, remedy):
    with pytest.raises(BadInput) as refusal:
        rule_patterns.parse(text)
    assert remedy in str(refusal.value)


OFFERS = {
    "pytest -q tests": "Bash(pytest *)",
    "npm run test -- -u 2>&1 | tail -5": "Bash(npm run test * 2>&1) + Bash(tail *)",
    "uv run python -m pytest -q": "Bash(uv run python -m pytest *)",
    "git status -s": "Bash(git status *)",
    "git -C src push": "Bash(git -C src push)",
    "git push origin": "Bash(git push origin)",
    "rm -rf 'a*'": r"Bash(rm -rf 'a\*')",
    "npx bash -c x": "Bash(npx bash -c x)",
    "python3 x.py": "Bash(python3 x.py)",
    "make": "Bash(make)",
    "make deploy-prod": "Bash(make deploy-prod)",
    "kubectl delete pod x": "Bash(kubectl delete pod x)",
    "gh pr view 1; gh pr merge 1": "Bash(gh pr view *) + Bash(gh pr merge 1)",
    "pytest > x": "",
    "cat /etc/passwd": "",
    "edit: src/a/b.py, [x] y.md": r"Edit(src/**) + Edit(/\[x\]\ y.md)",
    "edit: .github/workflows/ci.yml": "",
    "read: /etc/hosts": "Read(//etc/hosts)",
    "webfetch: https://example.com/a": "WebFetch(domain:example.com)",
}


def test_always_allow_offers_a_narrow_pattern():
    assert {asked: " + ".join(rule_offers.offered(action(asked))) for asked in OFFERS} == OFFERS


def test_a_suggestion_has_its_record_and_never_covers_a_denied_request():
    allowed = [f"{start} {n}" for start in ("pytest", "git add", "ruff") for n in range(4)]
    answers = [PastAnswer(action(asked), True, "s") for asked in [*allowed, "ls", "ls a"]]
    answers.append(PastAnswer(action("git add .env"), False, "s"))
    existing = [rule_patterns.parse("Bash(ruff *)")], []

    assert rule_offers.suggestions(answers, lambda _: existing, lambda _: "/repo") == [
        {
            "patterns": ["Bash(pytest *)"],
            "repoPath": "/repo",
            "matched": 4,
            "total": 15,
            "summary": "It would have answered 4 of your last 15, none of which you denied.",
        }
    ]


def test_a_call_that_grants_more_than_a_pattern_can_say_is_offered_no_rule():
    def offer(provider, tool, given, **more):
        state = AgentState(request_prefix="s")
        session = SessionRecord(id="s", name="s", state=state, created_at=0, updated_at=0)
        session.agent_provider, session.external_folder = provider, "/work"
        request = OpenRequest(
            kind="permission", origin="hook", created_at=0, summary="", tool_name=tool, **more
        )
        return request_response(session, request, given)["rulePatterns"]

    ls, change = {"command": "ls"}, {"path": "src/a.py", "diff": ""}
    assert offer("claude", "Bash", ls | {"timeout": 5}) == offer("codex", "shell", ls) != []
    assert offer("codex", "apply_patch", {"changes": [change]}) == ["Edit(src/**)"]
    assert offer("codex", "docs.find", {}) == ["mcp__docs__find"]
    assert [
        *offer("claude", "Bash", ls, in_plan_mode=True),
        *offer("claude", "Bash", ls, folder="/elsewhere"),
        *offer("claude", "Bash", ls | {"dangerouslyDisableSandbox": True}),
        *offer("codex", "shell", ls | {"additionalPermissions": {"network": True}}),
        *offer("opencode", "bash", ls | {"cwd": ".."}),
        *offer("codex", "apply_patch", {"changes": [change | {"action": "delete"}]}),
        *offer("codex", "apply_patch", {"changes": [change | {"movedTo": "src/b.py"}]}),
    ] == []
