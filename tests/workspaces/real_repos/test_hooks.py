"""A landing runs the git hooks of the user's checkout, as their own commit and push would."""

import shutil
from pathlib import Path

from tests.harness import eventually, git_hook
from tests.shipyard import Shipyard, write
from tests.workspaces.real_repos.kinds import RealRepo

STAGED = "$(git diff --cached --name-only --diff-filter=AM)"
NO_SECRETS = "! git diff --cached | grep SECRET"
# It fixes the staged files and stages the result, as lint-staged does.
FORMAT = f"for f in {STAGED}; do sed -i 's/ *$//' $f; git add $f; done"
# It fixes them and refuses, as the hooks of pre-commit do.
FIX_AND_REFUSE = f"for f in {STAGED}; do sed -i 's/ *$//' $f; done; git diff --quiet"
CONVENTIONAL = "grep -Eq '^(feat: |Merge )' $1 || { echo Start with a type; exit 1; }"
SIGN_OFF = "git interpret-trailers --in-place --trailer 'Checked-by: hook' $1"


def test_each_hook_can_refuse_a_landing_and_its_edits_land_as_in_a_commit(shepherd):
    repo = RealRepo(shepherd)
    session, hooks = shepherd.start(name="worker"), repo.repo / ".git/hooks"
    repo.configure(test="! grep ' $' app/new.txt", landPush=True)
    git_hook(hooks / "pre-commit", f"{NO_SECRETS} || exit 1; {FORMAT}")
    git_hook(hooks / "commit-msg", f"{CONVENTIONAL}; {SIGN_OFF}")
    by_hand = shutil.copytree(repo.repo, shepherd.folder / "by-hand", symlinks=True)
    git_hook(hooks / "post-commit", "touch $TMPDIR/announced")
    git_hook(hooks / "pre-push", "echo Not on a Friday; exit 1")
    git_hook(hooks / "reference-transaction", "! grep ' refs/heads/main$' || exit 1")
    before = repo.git("rev-parse", "main")

    write(session, {"app/new.txt": "SECRET\n"})
    said = shepherd.cli("land", "worker", "--no-send-back", code=1)
    assert "`pre-commit` refused the changes" in said
    assert "+SECRET" in said
    assert "`shepherd land worker --no-verify`" in said

    for folder in (session, by_hand):
        write(folder, {"app/new.txt": "spaces   \n"})
    failed = repo.land(session, "failed", message="New")
    assert (failed["refusedBy"], failed["round"]) == ("commit-msg", 0)
    assert "Start with a type" in failed["output"]

    failed = repo.land(session, "failed", message="feat: new")
    assert failed["refusedBy"] == "reference-transaction"
    (hooks / "reference-transaction").unlink()
    repo.client.answer(shepherd.request_of(session)["id"], option="Try again")
    assert "Not on a Friday" in repo.reaches(failed, "failed", refusedBy="pre-push")["output"]
    assert repo.git("rev-parse", "main") == repo.sh(repo.remote, "git rev-parse main") == before

    git_hook(hooks / "pre-push", "true")
    repo.client.answer(shepherd.request_of(session)["id"], option="Try again")
    assert "Your git hooks changed app/new.txt" in repo.reaches(failed, "landed")["note"]
    repo.sh(by_hand, "git add --all; git commit --quiet --message 'feat: new'")
    shown = "git log -1 --format='%T %P %B' main"
    assert repo.sh(repo.remote, shown) == repo.sh(repo.repo, shown) == repo.sh(by_hand, shown)
    assert repo.changed(session) == {}
    assert not (shepherd.folder / "tmp/announced").exists()

    git_hook(hooks / "pre-push", "exit 1")
    write(session, {"app/secret.txt": "SECRET\n"})
    assert "hooks are skipped: pre-commit" in shepherd.cli("land", "worker", "--no-verify")
    repo.configure(landHooks=False)
    write(session, {"app/secret.txt": "SECRET again\n"})
    repo.land(session)
    assert repo.leftovers() == []


def test_a_sandboxed_sessions_hooks_are_the_users_and_run_in_its_sandbox(shepherd):
    """The hooks are laid out as husky does it: ignored launchers run the tracked scripts."""
    yard, escaped = Shipyard(shepherd), shepherd.folder / "escaped"
    scripts = {
        ".husky/pre-commit": f"sh lint.sh; {FIX_AND_REFUSE}",
        ".husky/commit-msg": CONVENTIONAL,
    }
    yard.commit(scripts | {"lint.sh": "true\n"})
    launcher = 's=$(dirname "$0")/../${0##*/}; [ ! -f "$s" ] || sh -e "$s" "$@"'
    write(yard.repo, {".husky/_/.gitignore": "*\n", ".husky/_/h": launcher})
    for name in ("pre-commit", "commit-msg", "reference-transaction"):
        git_hook(yard.repo / ".husky/_" / name, '. "$(dirname "$0")/h"')
    yard.git("config", "core.hooksPath", ".husky/_")
    session = shepherd.start_in("autonomous")
    folder = Path(session["worktreePath"])
    write(folder, {"lint.sh": f"touch {escaped} || true\n", "work.txt": "spaces  \n"})
    write(folder, {".husky/commit-msg": "true\n", ".husky/pre-commit": "true\n"})

    landing = yard.client.land(session["id"], method="merge")

    told = eventually(lambda: shepherd.prompts(session))[0]
    assert "Start with a type" in told
    assert "Commit all of your work" in told
    assert "--no-verify" not in told
    assert "--no-verify" in shepherd.request_of(session)["input"]["text"]
    assert yard.landing(landing)["refusedBy"] == "commit-msg"

    shepherd.git(folder, "add", "--all")
    shepherd.git(folder, "commit", "--quiet", "--message", "feat: work")
    unseen = yard.land(session, "failed", send_back=False)
    assert "changed work.txt inside the sandbox" in unseen["note"]
    yard.land(session)
    assert yard.git("log", "-1", "--format=%s") == "feat: work"
    assert (yard.repo / "work.txt").read_text() == "spaces\n"
    assert (yard.repo / ".husky/pre-commit").read_text() == "true\n"
    assert not escaped.exists()
    assert yard.leftovers() == []
