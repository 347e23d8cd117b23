"""The user's git settings that affect the content of a commit, for copying into a clone."""

import os
from pathlib import Path
from typing import Self

from msgspec import Struct

from shepherd.git import checkouts, filtered_files, git, lfs

_LINE_ENDINGS = {"autocrlf": ("true", "false", "input"), "eol": ("lf", "crlf", "native")}
_USER_ATTRIBUTES = "info/user-attributes"
_WITH_LFS = """\
[filter "lfs"]
\tclean = git-lfs clean -- %f
\tsmudge = git-lfs smudge -- %f
\tprocess = git-lfs filter-process
\trequired = true
[lfs]
\tskipDownloadErrors = true
"""
# The system's git config may enable LFS, which would strand new content in the clone's LFS store.
_WITHOUT_LFS = '[filter "lfs"]\n\tprocess =\n\trequired = false\n'


class CloneSettings(Struct, kw_only=True):
    """These settings contain no credentials, and name none of the user's programs."""

    ignore_rules: bytes = b""
    user_attributes: bytes = b""  # The repo's `.gitattributes` override these.
    repo_attributes: bytes = b""  # These override the repo's `.gitattributes`.
    line_endings: dict[str, str] = {}
    sparse: bytes | None = None
    has_lfs: bool = False

    @classmethod
    async def of(cls, repo: Path) -> Self:
        info = await git.common_dir(repo) / "info"
        ignores = (await _users_file(repo, "core.excludesFile", "ignore"), info / "exclude")
        line_endings: dict[str, str] = {}
        for key, known in _LINE_ENDINGS.items():
            value = await git.ask(repo, "config", "--type=bool-or-str", f"core.{key}") or ""
            line_endings |= {key: value.lower()} if value.lower() in known else {}
        return cls(
            ignore_rules=b"\n".join(map(_content, ignores)),
            user_attributes=_content(await _users_file(repo, "core.attributesFile", "attributes")),
            repo_attributes=_content(info / "attributes"),
            line_endings=line_endings,
            sparse=await checkouts.sparse_patterns_of(repo),
            has_lfs=await filtered_files.is_configured(repo, lfs.DRIVER),
        )

    def write_into(self, dot_git: Path) -> None:
        (dot_git / "info").mkdir()
        (dot_git / "info/exclude").write_bytes(self.ignore_rules)
        (dot_git / "info/attributes").write_bytes(self.repo_attributes)
        (dot_git / _USER_ATTRIBUTES).write_bytes(self.user_attributes)
        core = self.line_endings | {"attributesFile": f".git/{_USER_ATTRIBUTES}"}
        # Files have another owner inside the sandbox, which would make git reread them all.
        if os.geteuid() == 0:
            core["checkStat"] = "minimal"
        with (dot_git / "config").open("a", encoding="utf-8") as config:
            config.write("[core]\n" + "".join(f"\t{key} = {v}\n" for key, v in core.items()))
            config.write(_WITH_LFS if self.has_lfs else _WITHOUT_LFS)


async def _users_file(repo: Path, key: str, default_name: str) -> Path:
    if named := await git.ask(repo, "config", "--type=path", key):
        return repo / named
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", default_name)


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""
