"""The repo's git filters apply to whatever lands or is pushed, or else the landing is refused."""

import pytest

from tests.shipyard import write
from tests.workspaces.real_repos.kinds import LFS_POINTER, SECRET, GitCrypt, Lfs, RealRepo, Signed

ROT13 = "tr A-Za-z N-ZA-Mn-za-m"


def history_of(repo, *refs):
    """Return every version of every file that these refs lead to, as git stores it."""
    objects = f"git rev-list --objects --no-object-names {' '.join(refs)}"
    return repo.sh(repo.repo, f"{objects} | git cat-file --batch")


def test_a_sandboxed_agents_secret_is_encrypted_in_each_commit_that_leaves_its_clone(shepherd):
    repo = GitCrypt(shepherd)
    session = shepherd.start_in("autonomous")
    assert shepherd.run_in(session, "grep -rl KEY=old .; find . -name git-crypt") == ""
    shepherd.run_in(
        session,
        f"echo {SECRET}-first > secrets/new.env; git add .; git commit -qm One; "
        f"mkdir vault; echo '* filter=git-crypt' > vault/.gitattributes; echo {SECRET} > vault/a; "
        f"git add vault; git commit -qm Two; git rm -qr vault; git commit -qm Three; "
        f"echo {SECRET} > secrets/new.env; cp README.md secrets/copy.env",
    )

    repo.land(session, method="merge")

    assert SECRET not in history_of(repo, "main", session["branch"])
    assert repo.git("log", "--format=%s", "main^2^", "^origin/main") == "Three\nTwo\nOne"
    assert (repo.repo / "secrets/new.env").read_text() == f"{SECRET}\n"
    assert "GITCRYPT" in repo.sh(repo.repo, "git cat-file blob main:secrets/copy.env")
    repo.through_the_snapshot(session)
    assert repo.sh(session, "cat secrets/new.env") == SECRET
    assert repo.changed(session) == {}


def test_an_edit_of_ciphertext_does_not_land(shepherd):
    repo = GitCrypt(shepherd)
    session = shepherd.start_in("autonomous")
    repo.sh(session, "echo MORE=1 >> secrets/old.env")

    assert "edited secrets/old.env in the form in which git" in repo.refusal(session)

    write(session, {"secrets/old.env": "KEY=whole\n"})
    repo.land(session)
    assert (repo.repo / "secrets/old.env").read_text() == "KEY=whole\n"


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
def test_a_secret_does_not_land_in_a_locked_repo(shepherd, profile):
    repo = GitCrypt(shepherd)
    repo.sh(repo.repo, "git-crypt lock")
    session = shepherd.start_in(profile)
    write(session, {"secrets/new.env": SECRET})

    assert "git-crypt unlock" in repo.refusal(session)
    assert SECRET not in history_of(repo, "--branches")


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
def test_a_filter_that_fails_stops_the_landing_even_if_git_would_go_on(shepherd, profile):
    repo = RealRepo(shepherd)
    repo.commit({".gitattributes": "*.rot filter=rot\n", "rot.sh": "exit 1"})
    repo.sh(
        repo.repo,
        f"git config filter.rot.clean 'sh rot.sh'; git config filter.rot.smudge '{ROT13}'",
    )
    session = shepherd.start_in(profile)
    write(session, {"app/a.rot": "clear\n"})
    assert "The git filter `" in repo.refusal(session)

    # The user's copy of the script runs on a sandboxed agent's files, and never the agent's.
    escaped = shepherd.folder / "escaped"
    repo.commit({"rot.sh": ROT13})
    write(session, {"rot.sh": ROT13 if profile == "trusted" else f"touch {escaped}"})
    repo.changed(session)
    write(session, {"rot.sh": ROT13})
    repo.land(session)

    assert repo.git("cat-file", "blob", "main:app/a.rot") == "pyrne"
    assert not escaped.exists()


def test_a_file_that_the_base_has_begun_to_encrypt_does_not_land_in_clear_text(shepherd):
    repo = GitCrypt(shepherd)
    session = shepherd.start()
    write(session, {"app/late.key": SECRET})
    repo.commit({"app/.gitattributes": "*.key filter=git-crypt\n"})

    assert "app/late.key has not been through the git filter" in repo.refusal(session)

    repo.sh(session, "git add .; git commit -qm Key; git merge -q --no-edit main")
    repo.sh(session, "git add --renormalize .")
    assert "Have the agent squash them" in repo.refusal(session, method="merge")
    repo.land(session)
    assert SECRET not in history_of(repo, "main")


def test_a_sandboxed_agents_lfs_content_outlasts_its_clone_and_cannot_spoil_the_users(shepherd):
    repo = Lfs(shepherd)
    session = shepherd.start_in("autonomous")
    printed = shepherd.run_in(
        session,
        "echo stashed > data/model.bin; git stash -q; head -1 data/model.bin; "
        "echo changed > data/moved.bin; echo a > a.txt",
    )
    assert printed == "weights\n"

    repo.through_the_snapshot(session)
    repo.land(session)

    assert shepherd.run_in(session, "git stash pop -q; cat data/*.bin") == "stashed\nchanged\n"
    assert repo.git("cat-file", "blob", "main:data/moved.bin").startswith(LFS_POINTER)
    assert (repo.repo / "data/moved.bin").read_text() == "changed\n"
    shepherd.run_in(
        session, f"find .git/lfs {repo.repo}/.git/lfs -type f -exec truncate -s 0 {{}} +"
    )
    assert "OK" in repo.git("lfs", "fsck")


def test_a_pointer_without_its_content_does_not_land(shepherd):
    repo = Lfs(shepherd)
    session = shepherd.start()
    write(
        session,
        {"data/new.bin": f"{LFS_POINTER}.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 5\n"},
    )

    assert "data/new.bin is a Git LFS pointer whose content" in repo.refusal(session)


def test_unsigned_commits_are_not_merged_into_a_repo_that_signs(shepherd):
    repo = Signed(shepherd)
    session = shepherd.start_in("autonomous")
    shepherd.run_in(session, "touch a; git add a; git commit -qm Unsigned")

    assert "shepherd land --squash" in repo.refusal(session, method="merge")

    # A signature by a key of the agent's own does not count.
    repo.sh(shepherd.folder, "ssh-keygen -q -t ed25519 -N '' -f other-key")
    repo.sh(session, f"git -c user.signingKey={shepherd.folder}/other-key commit -q --amend -m Own")
    assert "that you have not signed" in repo.refusal(session, method="merge")
    repo.git("config", "user.signingKey", "missing-key")
    assert "could not make a signed one" in repo.refusal(session, method="squash")
    repo.git("config", "--unset", "user.signingKey")

    repo.land(session, method="squash")
    assert repo.git("log", "--format=%G?", "origin/main..main") == "G"


@pytest.mark.parametrize(("kind", "path"), [(GitCrypt, "secrets/old.env"), (Lfs, "data/model.bin")])
def test_a_file_that_a_clone_moves_out_of_its_filter_does_not_land_in_stored_form(
    shepherd, kind, path
):
    repo = kind(shepherd)
    session = shepherd.start_in("autonomous")
    stored = f"git cat-file blob HEAD:{path} > elsewhere.txt; git rm -q {path}"
    shepherd.run_in(session, stored)
    assert f"moved {path} to elsewhere.txt, where the git filter" in repo.refusal(session)
