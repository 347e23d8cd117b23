"""The words that the shipping tests add to the harness's."""

import json
from pathlib import Path

from shepherd.demo.scripted_model import script
from tests.harness import eventually

LINES = "".join(f"line {number}\n" for number in range(1, 41))


def write(folder, files):
    root = Path(folder["worktreePath"] if isinstance(folder, dict) else folder)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            (root / name).unlink()
        else:
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)


def verdict(decision, *findings):
    """Return text that, first in a diff or a plan, has the scripted reviewer give this verdict."""
    answer = {"verdict": decision, "summary": f"I say {decision}.", "findings": list(findings)}
    return script({"tool": "StructuredOutput", "input": answer})


class Shipyard:
    def __init__(self, shepherd, repo=None):
        self.shepherd, self.repo = shepherd, repo or shepherd.repo

    @property
    def client(self):
        return self.shepherd.client

    def git(self, *args):
        return self.shepherd.git(self.repo, *args)

    def commit(self, files, message="Change the base", folder=None):
        folder = Path(folder["worktreePath"]) if folder else self.repo
        write(folder, files)
        self.shepherd.git(folder, "add", "--", *files)
        self.shepherd.git(folder, "commit", "--quiet", "--message", message)

    def configure(self, **values):
        self.client.set_repo_config(self.repo, values)

    def landing(self, landing):
        return self.client.landing(landing["id"])

    def reaches(self, landing, state, **fields):
        wanted = {"state": state, **fields}
        seen = []

        def fits():
            seen[:] = [self.landing(landing)]
            return wanted.items() <= seen[0].items()

        try:
            eventually(fits)
        except AssertionError:
            raise AssertionError(f"waited for {wanted}, last saw {seen}") from None
        return seen[0]

    def land(self, session, state="landed", **options):
        return self.reaches(self.client.land(session["id"], **options), state)

    def verdict(self, session):
        """Wait until the session's work as it is now has a verdict or an error, and return that."""
        head = self.client.snapshot(session["id"])["snapshot"]

        def ended():
            found = self.shepherd.fresh(session)["verification"]
            is_its = found and found["outdatedBy"] != "work" and found["head"] == head
            return is_its and found["state"] in ("done", "error") and found

        return eventually(ended)

    def verify(self, session, **options):
        self.client.verify(session["id"], **options)
        return self.verdict(session)

    def start_with(self, name, files, profile="trusted", **options):
        """Start an agent with no prompt, and put work into its workspace."""
        session = self.shepherd.start_in(profile, name=name, repo=self.repo, **options)
        write(session, files)
        return self.client.snapshot(session["id"])

    def count_runs(self, command):
        """Set the repo's `test`, and return a function that says how often it has run."""
        log = self.shepherd.folder / "test-runs"
        log.touch()
        self.client.update_repo_config(self.repo, {"test": f"echo >> {log}; {command}"})
        return lambda: log.stat().st_size

    def leftovers(self):
        home = self.shepherd.home
        folders = [
            p for d in (home.runs, home.work.workspaces, home.work.sandboxes) for p in d.iterdir()
        ]
        names = [*map(str, folders), self.git("worktree", "list"), self.git("for-each-ref")]
        return [name for name in names if "scratch-" in name]

    def asked_of_reviewer(self):
        bodies = (json.dumps(request["body"]) for request in list(self.shepherd.model.requests))
        return [json.loads(body) for body in bodies if "Review another agent" in body]
