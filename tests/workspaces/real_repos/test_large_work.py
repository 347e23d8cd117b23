"""What is too large for a snapshot is named, does not land, and is neither lost nor stored."""

import os
import random
from pathlib import Path

import pytest

from tests.shipyard import write
from tests.workspaces.real_repos.kinds import RealRepo


def object_bytes(repo):
    return sum(path.stat().st_size for path in (repo.repo / ".git/objects").rglob("*"))


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
@pytest.mark.extended(unless=["autonomous"])
def test_files_past_the_limits_stay_out_and_block_a_landing(shepherd, profile):
    repo = RealRepo(shepherd)
    session = shepherd.start_in(profile)
    folder = Path(session["worktreePath"])
    write(session, {"app/work.txt": "work", "huge.iso": "", "app/cache/a/first": ""})
    os.truncate(folder / "huge.iso", 2 * 2**30)
    for number in range(20_000):
        os.link(folder / "app/cache/a/first", folder / f"app/cache/{number}")

    diff = repo.client.diff(session["id"])

    assert [file["path"] for file in diff["files"]] == ["app/work.txt"]
    for text in (diff["note"], repo.refusal(session), shepherd.cli("archive", session["name"])):
        assert "huge.iso (2,048 MB), app/cache/ (20,001 files, 0 MB)" in text
    assert object_bytes(repo) < 2**20
    assert "huge.iso" in shepherd.client.cleanup_preview()["keep"][0]["reason"]

    shepherd.client.restore(session["id"])
    write(session, {".gitignore": "*.iso\ncache/\n"})
    repo.land(session)
    assert (folder / "huge.iso").stat().st_size == 2 * 2**30


@pytest.mark.parametrize("profile", ["trusted", "autonomous"])
@pytest.mark.extended(unless=["trusted"])
def test_discarding_a_session_frees_its_objects_and_no_others(shepherd, profile):
    repo, noise = RealRepo(shepherd), random.Random(1)
    shared, own, overwritten = (noise.randbytes(2 * 2**20) for _ in range(3))
    write(repo.repo, {"README.md": "A stash that the user has dropped"})
    dropped = repo.git("stash", "create")
    other, session = shepherd.start(), shepherd.start_in(profile)
    for whose, files in ((other, {"a": shared}), (session, {"a": shared, "b": overwritten})):
        write(whose, files)
        shepherd.client.snapshot(whose["id"])
    write(session, {"b": own})
    shepherd.client.archive(session["id"])
    assert object_bytes(repo) > 6 * 2**20

    shepherd.cli("gc", "--yes", "--discard", session["id"])

    assert 2 * 2**20 < object_bytes(repo) < 3 * 2**20
    assert "dropped" in repo.git("show", f"{dropped}:README.md")
    repo.git("fsck", "--no-dangling")
