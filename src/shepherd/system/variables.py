"""Which of a shell's environment variables belong to the user, and not to the project at hand."""

import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path

# Python reads these before any code runs.
FOR_PYTHON = ("PYTHONPATH", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "LANG", "LC_ALL")
# These lead to the user's ssh-agent, keyring and screen.
_OF_LOGIN = (
    "SSH_AUTH_SOCK", "GPG_TTY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "DISPLAY",
    "WAYLAND_DISPLAY", "XAUTHORITY",
)  # fmt: skip
TOOLCHAIN_PATHS = ("NVM_DIR", "PYENV_ROOT", "RUSTUP_HOME", "GOROOT", "JAVA_HOME")

_OF_USER = (
    "HOME", "USER", "LOGNAME", "LANGUAGE", "TERMINFO", "SSH_ASKPASS", "PIP_CERT", "CARGO_HOME",
    "LOCALE_ARCHIVE",
)  # fmt: skip
_NEEDED_PREFIXES = (
    "SHEPHERD_", "ANTHROPIC_", "CLAUDE_", "DISABLE_", "MCP_", "OTEL_", "NOMAD_", "AWS_", "VERTEX_",
    "LC_", "GIT_SSL_",
)  # fmt: skip
_NEEDED = (
    "PATH", "SHELL", "TZ", "TMPDIR",
    "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",
    # The network.
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
    # Forges, and what git needs to push and sign.
    "GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_HOST",
    "GH_CONFIG_DIR", "GITEA_TOKEN", "SSH_AUTH_SOCK", "GNUPGHOME", "GIT_SSH", "GIT_SSH_COMMAND",
    "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM",
    # Claude Code, and its cloud providers.
    "API_TIMEOUT_MS", "BASH_DEFAULT_TIMEOUT_MS", "BASH_MAX_TIMEOUT_MS", "MAX_THINKING_TOKENS",
    "CLOUD_ML_REGION", "CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT",
)  # fmt: skip


def needed_by_server(env: Mapping[str, str], asked: Collection[str] = ()) -> dict[str, str]:
    """Return what any server needs to reach the model, the forges and the user's git set-up."""
    return {
        name: value
        for name, value in env.items()
        if name in asked or name.upper() in _NEEDED or name.startswith(_NEEDED_PREFIXES)
    }


def without_project(
    env: Mapping[str, str], asked: Collection[str], programs: Collection[str]
) -> dict[str, str]:
    """Return the environment for a server that a command in some project's shell has started.

    A folder of that project stays on PATH only if one of the ``programs`` is found there.
    """
    kept = needed_by_server(env, {*asked, *FOR_PYTHON, *_OF_LOGIN, *TOOLCHAIN_PATHS, *_OF_USER})
    owned = [path for path in (project_of(env), env.get("VIRTUAL_ENV")) if path]
    found = (shutil.which(name, path=env.get("PATH")) for name in programs)
    needed = {Path(program).parent for program in found if program}

    def stays(entry: str) -> bool:
        is_projects = any(map(Path(entry).resolve().is_relative_to, map(os.path.realpath, owned)))
        return Path(entry).is_absolute() and (Path(entry) in needed or not is_projects)

    entries = env.get("PATH", os.defpath).split(os.pathsep)
    return kept | {"PATH": os.pathsep.join(filter(stays, entries))}


def project_of(env: Mapping[str, str]) -> Path | None:
    """Return the checkout that this process runs in. A home folder under git is no project."""
    try:
        folder = Path.cwd()
    except FileNotFoundError:
        return None
    home = Path(env.get("HOME") or "/").resolve()
    candidates = (path for path in (folder, *folder.parents) if not home.is_relative_to(path))
    return next((path for path in candidates if os.path.lexists(path / ".git")), None)
