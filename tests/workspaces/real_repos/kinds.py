"""Repos as people have them: a remote and the user's checkout of it, set up in nine ways."""

import subprocess
from pathlib import Path

from shepherd import ApiError
from tests.shipyard import Shipyard, write

FILES = {
    "README.md": "Hello\n",
    ".gitignore": "*.log\n",
    "app/main.txt": "main\n",
    "app/old.txt": "old\n",
    "lib/util.txt": "util\n",
    "docs/deep/guide.txt": "guide\n",
}
SECRET = "PASSWORD=hunter2"
LFS_POINTER = "version https://git-lfs"


class RealRepo(Shipyard):
    """The plain kind. Each other kind changes how the remote is filled or how it is cloned."""

    clone_options = ()
    edits = "true"  # What the agent does that is particular to this kind.
    test = "true"  # What a landing's test command must find.

    def __init__(self, shepherd):
        self.shepherd, folder = shepherd, shepherd.folder
        self.remote, self.repo = folder / "remote.git", folder / "checkout"
        seed = shepherd.make_repo("seed", FILES)
        self.fill(seed)
        for version in ("second", "third"):  # So that a shallow or partial clone lacks something.
            write(seed, {"app/main.txt": f"{version}\n", "lib/util.txt": f"{version} util\n"})
            self.sh(seed, f"git add --all && git commit --quiet --message {version}")
        self.sh(folder, "git init --quiet --bare --initial-branch=main remote.git")
        self.sh(self.remote, "git config uploadpack.allowFilter true")
        self.sh(seed, f"git remote add origin {self.remote.as_uri()} && git push -q origin main")
        self.clone("checkout", *self.clone_options)
        self.set_up(self.repo)
        shepherd.trust(self.repo)
        shepherd.repo = self.repo

    def fill(self, seed):
        """Add to the first commits."""

    def set_up(self, checkout):
        """Do what the user did after cloning."""

    def unlock(self, checkout):
        """Do what anyone must do to read a clone."""

    def sh(self, folder, command):
        folder = folder["worktreePath"] if isinstance(folder, dict) else folder
        done = subprocess.run(
            ["sh", "-ec", command], cwd=folder, env=self.shepherd.env, capture_output=True
        )
        assert done.returncode == 0, f"{command}: {done.stderr.decode()}"
        return done.stdout.decode(errors="replace").rstrip("\n")

    def clone(self, name, *options):
        folder = self.shepherd.folder / name
        self.sh(folder.parent, f"git clone -q {' '.join(options)} {self.remote.as_uri()} {name}")
        self.unlock(folder)
        return folder

    def changed(self, session):
        return {file["path"]: file["status"] for file in self.client.diff(session["id"])["files"]}

    def refusal(self, session, **options):
        """Have a landing refused, at once or in the queue, and return the reason."""
        before = self.git("rev-parse", "main")
        try:
            why = self.land(session, "failed", **options)["note"]
        except ApiError as error:
            why = str(error)
        assert self.git("rev-parse", "main") == before
        return why

    def through_the_snapshot(self, session):
        """Archive, empty the trash, let git drop what it can, and restore."""
        self.client.archive(session["id"])
        printed = self.shepherd.cli("gc", "--yes")
        assert "Removed 1." in printed, (printed, self.shepherd.fresh(session)["statusNote"])
        self.git("gc", "--quiet", "--prune=now")
        return self.client.restore(session["id"])


class Sparse(RealRepo):
    clone_options = ("--sparse",)

    def set_up(self, checkout):
        self.sh(checkout, "git sparse-checkout set app")


class Partial(Sparse):
    clone_options = ("--sparse", "--filter=blob:none")


class Shallow(RealRepo):
    clone_options = ("--depth=1",)


class Lfs(RealRepo):
    edits = "echo more >> data/model.bin; seq 500 > data/new.bin; mv data/moved.bin data/there.bin"
    test = "grep -q weights data/model.bin && grep -qx 500 data/new.bin"

    def fill(self, seed):
        self.sh(seed, "git lfs install && git lfs track '*.bin'")
        write(seed, {"data/model.bin": "weights\n" * 100, "data/moved.bin": "moved\n"})


class GitCrypt(RealRepo):
    edits = (
        f"echo {SECRET} > secrets/new.env; echo REPLACED=1 > secrets/replaced.env; "
        "mv secrets/moved.env secrets/there.env"
    )

    def fill(self, seed):
        self.sh(seed, f"git-crypt init && git-crypt export-key {self.shepherd.folder}/key")
        write(seed, {".gitattributes": "secrets/** filter=git-crypt diff=git-crypt\n"})
        write(
            seed, {f"secrets/{name}.env": f"KEY={name}\n" for name in ("replaced", "moved", "old")}
        )

    def unlock(self, checkout):
        self.sh(checkout, f"git-crypt unlock {self.shepherd.folder}/key")


class Submodules(RealRepo):
    def fill(self, seed):
        self.sh(seed, "git config --global protocol.file.allow always")
        inner = self.shepherd.make_repo("inner", {"inner.txt": "inner\n"})
        self.sh(seed, f"git submodule --quiet add {inner} vendor/inner")

    def unlock(self, checkout):
        self.sh(checkout, "git submodule --quiet update --init; git config submodule.recurse true")


class Crlf(RealRepo):
    """Its rules are in each place that git reads: the repo, `.git/info` and the user's config."""

    clone_options = ("--config", "core.autocrlf=true")
    edits = "for n in bat sh raw csv md; do printf 'one\\r\\ntwo\\r\\n' >> app/lines.$n; done"

    def fill(self, seed):
        write(seed, {".gitattributes": "*.bat text eol=crlf\n*.sh text eol=lf\n"})
        write(seed, {"app/lines.bat": "echo\r\n", "app/lines.md": "text\n"})

    def unlock(self, checkout):
        write(checkout, {".git/info/attributes": "*.raw -text\n"})
        write(Path(self.shepherd.env["HOME"]), {".config/git/attributes": "*.csv -text\n"})


class Signed(RealRepo):
    def fill(self, seed):
        self.sh(self.shepherd.folder, "ssh-keygen -q -t ed25519 -N '' -f signing-key")
        key = self.shepherd.folder / "signing-key"
        write(
            key.parent, {"signers": f"demo@example.invalid {key.with_suffix('.pub').read_text()}"}
        )
        for setting in (
            "commit.gpgSign true",
            "gpg.format ssh",
            f"user.signingKey {key}",
            f"gpg.ssh.allowedSignersFile {key.parent}/signers",
        ):
            self.sh(seed, f"git config --global {setting}")


KINDS = {
    "plain": RealRepo,
    "sparse": Sparse,
    "partial": Partial,
    "shallow": Shallow,
    "lfs": Lfs,
    "git-crypt": GitCrypt,
    "submodules": Submodules,
    "crlf": Crlf,
    "signed": Signed,
}
