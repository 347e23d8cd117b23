"""The search for collisions on real repos, with git's own merges of every pair as the oracle."""

import asyncio
import subprocess
from itertools import combinations

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from shepherd.domain.session import SessionRecord, Snapshot, Workspace
from shepherd.domain.state import AgentState
from shepherd.git import merging
from shepherd.review.collision_search import CollisionSearch
from shepherd.system import processes


def lines(path, **edits):
    return "".join(f"{edits.get(f'at{n}', f'{path} has the line {n}')}\n" for n in range(12))


class Repo:
    def __init__(self, path, files):
        self.path, self.sessions = path, {}
        self.git("init", "--template=", "--initial-branch=main")
        self.first = self.commit("main", files)
        self.search = CollisionSearch(path, "main")

    def git(self, *args, stdin="", check=True):
        argv = ["git", "-C", self.path, *args]
        how = {"text": True, "errors": "surrogateescape", "capture_output": True}
        return subprocess.run(argv, input=stdin, check=check, **how).stdout.strip()

    def commit(self, branch, files, parent=None):
        changes = (
            f"D {path}\n" if text is None else f"M 644 inline {path}\ndata {len(text)}\n{text}\n"
            for path, text in files.items()
        )
        head = f"commit refs/heads/{branch}\nmark :1\ncommitter t <t@example.invalid> 1 +0000\n"
        head += f"data {len(branch)}\n{branch}\n" + (f"from {parent}\n" if parent else "")
        return self.git("fast-import", "--force", stdin=f"{head}{''.join(changes)}get-mark :1\n")

    def advance(self, files):
        return self.commit("main", files, "main^0")

    def work(self, name, files, parent=None):
        commit = self.commit(name, files, parent or self.first)
        place = {"repo_path": str(self.path), "path": "", "branch": name}
        self.sessions[name] = SessionRecord(
            id=name,
            name=name,
            state=AgentState(request_prefix=name),
            created_at=0,
            updated_at=0,
            workspace=Workspace(base_branch="main", base_commit=self.first, **place),
            snapshot=Snapshot(commit=commit, head=commit, head_branch=name, index_tree=""),
        )
        return commit

    def conflicts(self):
        asyncio.run(self.search.update(list(self.sessions.values())))
        return sorted(self.search.between_sessions)

    def merges_cleanly(self, one, other):
        return self.git("merge-tree", "--stdin", stdin=f"{one} {other}\n").startswith("1")


@pytest.fixture
def work_done(monkeypatch):
    """Counts the programs that are run and the merges that are tried, from here on."""
    counts, run, merge_all = {"calls": 0, "merges": 0}, processes.run, merging.merge_all

    def counted_run(*args, **how):
        counts["calls"] += 1
        return run(*args, **how)

    def counted_merge(repo, pairs, *args, **how):
        counts["merges"] += len(pairs)
        return merge_all(repo, pairs, *args, **how)

    def during(action):
        counts.update(calls=0, merges=0)
        action()
        return dict(counts)

    monkeypatch.setattr(processes, "run", counted_run)
    monkeypatch.setattr(merging, "merge_all", counted_merge)
    return during


BASE = {path: lines(path) for path in ("a/x", "a/y", "b/c/z", "top")}


@st.composite
def edits(draw, paths=tuple(BASE)):
    path, kind = draw(st.sampled_from(paths)), draw(st.integers(0, 9))
    new_path = draw(st.sampled_from(["a/new", "b/c/new", "moved/x", "top/in", "b", "new"]))
    places = st.sampled_from(["at0", "at1", "at2", "at5", "at11"])
    changed = draw(st.dictionaries(places, st.sampled_from(["p", "q", "p\nq"]), max_size=2))
    if kind == 9:
        return {path: None}
    if kind == 8:
        return {path: None, new_path: lines(path, **changed)}
    if kind == 7:
        return {new_path: draw(st.sampled_from(["mine", "yours"]))}
    return {path: lines(path, **changed)}


WORK = st.lists(edits(), min_size=1, max_size=3).map(
    lambda some: {path: text for edit in some for path, text in edit.items()}
)


@pytest.mark.slow
@settings(max_examples=30, phases=[Phase.generate])
@given(st.lists(WORK, min_size=2, max_size=5), WORK, st.lists(edits(), max_size=2))
def test_the_search_finds_what_merging_every_pair_finds(tmp_path_factory, work, later, on_base):
    repo = Repo(tmp_path_factory.mktemp("repo"), BASE)
    for number, files in enumerate(work):
        repo.work(f"s{number}", files)
    repo.conflicts()
    repo.work("s0", later)
    for files in on_base:
        repo.advance(files)
        repo.conflicts()
    found = {pair for ids, _ in repo.conflicts() for pair in combinations(ids, 2)}
    kept = repo.search.trials

    repo.search = CollisionSearch(repo.path, "main")
    repo.conflicts()
    fresh = repo.search.trials

    for name in repo.sessions:
        assert (kept[name].conflicts is None) == repo.merges_cleanly("main", name)
        assert kept[name].changed_files == fresh[name].changed_files
    clean = [name for name in repo.sessions if fresh[name].conflicts is None]
    for a, b in combinations(clean, 2):
        assert ((a, b) not in found) == repo.merges_cleanly(fresh[a].commit, fresh[b].commit), (
            fresh[a].changes,
            fresh[b].changes,
        )


def test_work_grows_in_step_with_the_sessions_and_only_changed_files_are_redone(
    tmp_path, work_done
):
    repo = Repo(tmp_path, BASE)
    names = [f"s{number:02}" for number in range(30)]
    for name in names:
        repo.work(name, {"top": lines("top", at3=name)})

    first = work_done(repo.conflicts)
    assert repo.conflicts() == [(tuple(names), ["top"])]
    assert first["merges"] <= 2 * len(names)
    assert work_done(repo.conflicts) == {"calls": 0, "merges": 0}

    repo.advance({"a/x": None, "unrelated": "new"})
    after_commit = work_done(repo.conflicts)
    assert after_commit["merges"] == 0
    assert after_commit["calls"] < 10

    repo.work("s07", {"top": lines("top", at3="s07"), "other": "new"})
    assert work_done(repo.conflicts)["merges"] == 1  # Onto the base.
    assert repo.conflicts() == [(tuple(names), ["top"])]


def test_many_sessions_are_grouped_by_the_lines_that_they_change(tmp_path):
    repo = Repo(tmp_path, BASE)
    early, late = (tuple(f"{kind}{n}" for n in range(9)) for kind in ("early", "late"))
    for number, name in enumerate(early):  # They make one of two edits.
        repo.work(name, {"top": lines("top", at0="the same import", at3=number % 2)})
    for name in late:
        repo.work(name, {"top": lines("top", at0="the same import", at5=name)})
    repo.work("apart", {"top": lines("top", at0="the same import", at9="mine")})
    repo.work("renames", {"top": None, "elsewhere": BASE["top"]})

    assert repo.conflicts() == [(early, ["top"]), (late, ["top"])]


def test_merge_attributes_binary_files_and_odd_names_are_judged_as_git_does(tmp_path):
    names = ("log", "lock", "image", "caf\udce9 [x]*")
    repo = Repo(tmp_path, {name: lines("file") for name in names} | {"image": "\0"})
    (tmp_path / ".gitattributes").write_text("log merge=union\nlock -merge\n")
    for name, place in (("one", "at1"), ("two", "at9")):
        same_line, own_line = lines("file", at3=name), lines("file", **{place: name})
        repo.work(
            name, dict(zip(names, (same_line, own_line, f"\0{name}", same_line), strict=True))
        )

    assert repo.conflicts() == [(("one", "two"), ["caf\\xe9 [x]*", "image", "lock"])]


def test_a_commit_that_the_user_merges_by_hand_changes_what_the_session_adds(tmp_path):
    repo = Repo(tmp_path, BASE)
    added = repo.work("one", {"draft": "text"})
    repo.work("one", {"draft": None}, parent=added)
    repo.conflicts()
    assert repo.search.trials["one"].changed_files == 0

    repo.git("update-ref", "refs/heads/main", added)
    repo.conflicts()

    assert repo.search.trials["one"].changed_files == 1


def test_a_session_whose_snapshot_is_gone_does_not_hide_the_others(tmp_path):
    repo = Repo(tmp_path, BASE)
    for name in ("gone", "one", "two"):
        repo.work(name, {"top": lines("top", at3=name)})
    repo.sessions["gone"].snapshot = Snapshot(
        commit="1" * 40, head="1" * 40, head_branch=None, index_tree=""
    )

    assert repo.conflicts() == [(("one", "two"), ["top"])]
