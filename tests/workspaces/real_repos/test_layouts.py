"""Where a repo keeps its git folder, what its refs are called, and how git is configured."""

import subprocess

import pytest

from shepherd import ApiError
from shepherd.demo.scripted_model import bash
from tests.harness import eventually, git_hook
from tests.shipyard import Shipyard, write

# Each makes the folder `checkout` from the repo `seed`.
LAYOUTS = {
    "submodule": """
        git init -q outer
        git -C outer -c protocol.file.allow=always submodule -q add ../seed inner
        ln -s outer/inner checkout
    """,
    "separate git folder": "git clone -q --shared --separate-git-dir=git-folder seed checkout",
    "worktree of a bare SHA-256 repo": """
        git init -q --object-format=sha256 -b main sha256
        git -C seed fast-export main | git -C sha256 fast-import --quiet
        git clone -q --bare sha256 bare.git
        git -C bare.git worktree add -q ../checkout main
    """,
}
SETTINGS = {
    "color.ui": "always",
    "column.ui": "always",
    "commit.cleanup": "strip",
    "core.hooksPath": "~/hooks",
    "core.splitIndex": "true",
    "diff.external": "false",
    "diff.noprefix": "true",
    "feature.manyFiles": "true",
    "log.showSignature": "true",
    "status.showUntrackedFiles": "no",
}
ODD_BRANCH = 'heads/fé#1;$(x)&"y"'
EDITS = "echo a > a.txt; git add a.txt; git commit -qm Work; echo b >> README.md; echo c > c.txt"


def laid_out(shepherd, layout):
    shepherd.make_repo("seed", {"README.md": "Hello\n"})
    command = ["sh", "-ec", LAYOUTS[layout]]
    subprocess.run(command, cwd=shepherd.folder, env=shepherd.env, check=True)
    return Shipyard(shepherd, (shepherd.folder / "checkout").resolve())


@pytest.mark.parametrize(
    ("layout", "profile"),
    [
        ("submodule", "trusted"),
        ("separate git folder", "autonomous"),
        ("worktree of a bare SHA-256 repo", "trusted"),
        ("worktree of a bare SHA-256 repo", "autonomous"),
    ],
)
@pytest.mark.extended(unless=["submodule-trusted", "separate git folder-autonomous"])
def test_work_lands_whatever_the_layout_the_names_and_the_settings(shepherd, layout, profile):
    yard, home = laid_out(shepherd, layout), shepherd.folder / "home"
    write(home, {"work.config": "[user]\nemail = work@example.invalid\n", "hooks/notes": ""})
    git_hook(home / "hooks/prepare-commit-msg", 'echo "# A hint" >> "$1"')
    included = {f"includeIf.gitdir:{shepherd.folder}/.path": "~/work.config"}
    for key, value in (SETTINGS | included).items():
        yard.git("config", "--global", key, value)
    yard.git("branch", "shepherd")
    yard.git("tag", ODD_BRANCH)
    yard.git("switch", "--quiet", "--create", ODD_BRANCH)
    yard.commit({"later.txt": "The tag lacks this.\n"})
    yard.git("config", "i18n.commitEncoding", "ISO-8859-1")
    yard.configure(test="test -f later.txt")
    shepherd.allow_all_commands()

    session = shepherd.start_in(profile, bash(EDITS), repo=yard.repo, name="job")
    if profile == "trusted":
        shepherd.client.answer(shepherd.request_of(session)["id"], "allow")
    shepherd.reaches(session, "done/finished")
    files = shepherd.client.diff(session["id"])["files"]
    assert {f["path"]: f["additions"] for f in files} == {"README.md": 1, "a.txt": 1, "c.txt": 1}
    yard.land(session, message="Café")

    assert session["branch"] == "shepherd-job"
    assert (yard.repo / "c.txt").read_text() == "c\n"
    assert yard.git("status", "--porcelain", "--untracked-files=all") == ""
    landed = yard.git("log", "-1", "--encoding=UTF-8", "--format=%ae %B")
    assert landed == "work@example.invalid Café"
    if profile == "trusted":
        assert shepherd.start(repo=session["worktreePath"])["repoPath"] == str(yard.repo)


def test_a_main_checkout_that_git_cannot_find_is_named_and_then_updated(shepherd):
    main = laid_out(shepherd, "separate git folder")
    linked = Shipyard(shepherd, shepherd.folder / "linked")
    main.git("worktree", "add", "--quiet", "-b", "feature", linked.repo)
    main.git("branch", "shepherd/job/old")
    first, second = (
        shepherd.start(repo=linked.repo, base_branch="main", name=name) for name in ("job", "other")
    )
    assert first["branch"] == "shepherd/job-2"
    shepherd.request_of(second)
    shepherd.client.answer(shepherd.request_of(first)["id"], "allow")
    eventually(shepherd.client.requests, equals=[])  # One yes trusts the repo for both.
    shepherd.reaches(first, "idle/ready")
    write(first, {"new.txt": "New\n"})

    assert "git config core.worktree" in linked.land(first, "failed")["note"]
    main.git("config", "core.worktree", main.repo)
    linked.land(first)

    assert (main.repo / "new.txt").exists()
    assert main.git("status", "--porcelain") == ""


def test_a_start_that_git_would_spoil_is_refused_with_its_cause(yard):
    git_hook(yard.repo / ".git/hooks/post-checkout", "echo 'No licence' >&2; exit 1")
    with pytest.raises(ApiError, match=r"The git hook `post-checkout` .* No licence"):
        yard.shepherd.start()
    with pytest.raises(ApiError, match="bare repo or a git folder"):
        yard.shepherd.start(repo=yard.repo / ".git")
    yard.git("config", "core.ignoreStat", "true")
    with pytest.raises(ApiError, match=r"git config core\.ignoreStat false"):
        yard.shepherd.start()
    assert yard.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
