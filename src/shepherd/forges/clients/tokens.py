"""Finds a forge's token. Each source is asked only for the host that its token belongs to."""

import os
import re
import shutil
from urllib.parse import urlsplit

from shepherd.domain.errors import ToolFailed
from shepherd.domain.forges import ForgeUnavailable
from shepherd.system import processes

_GH_TIMEOUT_S = 20


def is_hosted_by_github(url: str) -> bool:
    host = urlsplit(url).netloc.lower()
    return host == "github.com" or host.endswith(".ghe.com")


async def for_github(url: str, chosen: str | None) -> str:
    """Search the same sources as `gh`, in the same order."""
    host = urlsplit(url).netloc
    kind = "" if is_hosted_by_github(url) else "ENTERPRISE_"
    token = chosen or os.environ.get(f"GH_{kind}TOKEN") or os.environ.get(f"GITHUB_{kind}TOKEN")
    token = (token or await _from_gh(host)).strip()
    if not re.fullmatch("[!-~]+", token):
        raise ForgeUnavailable(
            f"There is no usable token for {host}. Run `gh auth login`, or set "
            "SHEPHERD_GITHUB_TOKEN and restart the server."
        )
    return token


async def for_gitea(url: str, chosen: str | None) -> str:
    if chosen is None:
        raise ForgeUnavailable(
            f"There is no token for {urlsplit(url).netloc}. Set SHEPHERD_GITEA_TOKEN and restart "
            "the server."
        )
    return chosen


async def _from_gh(host: str) -> str:
    if (gh := shutil.which("gh")) is None:
        return ""
    argv = [gh, "auth", "token", "--hostname", host]
    try:
        done = await processes.run(argv, env=os.environ, timeout_s=_GH_TIMEOUT_S)
    except ToolFailed as error:  # `gh` hangs if the keyring is locked.
        raise ForgeUnavailable(str(error)) from None
    return done.stdout.decode(errors="replace") if done.code == 0 else ""
