"""Claude Code's settings that decide whether it can reach an MCP server or a hook on loopback."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from shepherd.domain.errors import Forbidden
from shepherd.domain.responses import Json
from shepherd.providers.claude.config_folder import config_dir, state_file
from shepherd.providers.claude.files import MANAGED_FOLDERS
from shepherd.providers.claude.model_route import (
    PROJECT_SETTINGS,
    managed_files,
    read_settings,
    variables_in,
)
from shepherd.system import proxies

_SERVER_NAME = "shepherd"


def loopback_exemption(env: Mapping[str, str], checkouts: Sequence[Path]) -> dict[str, str]:
    """Return the `env` for `--settings` that keeps loopback calls away from a proxy, if needed.

    The process's own environment would not do, because any settings file overrides it.
    """
    effective = _with_settings(env, [*_own_files(env, checkouts), *managed_files()])
    return proxies.exempting_loopback(effective) if proxies.is_set(effective) else {}


def managed_mcp_file() -> Path | None:
    """With this file, Claude Code exits if it gets `--mcp-config` or `--strict-mcp-config`."""
    paths = (folder / "managed-mcp.json" for folder in MANAGED_FOLDERS)
    return next((path for path in paths if path.exists()), None)


def why_no_mcp(env: Mapping[str, str], checkouts: Sequence[Path], *, sandboxed: bool) -> str | None:
    """Say what keeps an agent from Shepherd's MCP server, if something is known to."""
    if path := managed_mcp_file():
        return f"{path} allows only the MCP servers that it lists"
    own = [] if sandboxed else _own_files(env, checkouts)
    if path := _blocking_list([*own, *managed_files()]):
        return (
            f"the allowedMcpServers or deniedMcpServers in {path} keep out the server "
            f"`{_SERVER_NAME}`"
        )
    # In a sandbox, Claude Code takes no proxy variables from settings.
    if not sandboxed and (exemption := loopback_exemption(env, checkouts)):
        listed = proxies.exemptions(_with_settings(exemption, managed_files()))
        if listed != ["*"] and "127.0.0.1" not in listed:
            return "the managed settings' no_proxy lacks 127.0.0.1, so a proxy would get its calls"
    return None


def _blocking_list(paths: list[Path]) -> Path | None:
    """The lists of all files are merged. An entry for a URL is assumed to allow the server."""
    restricts, is_allowed = None, False
    for path in paths:
        settings = _read(path)
        allowed, denied = settings.get("allowedMcpServers"), settings.get("deniedMcpServers")
        if isinstance(denied, list) and {"serverName": _SERVER_NAME} in denied:
            return path
        if isinstance(allowed, list):
            restricts = path
            is_allowed |= {"serverName": _SERVER_NAME} in allowed or any(
                isinstance(entry, dict) and "serverUrl" in entry for entry in allowed
            )
    return None if is_allowed else restricts


def _own_files(env: Mapping[str, str], checkouts: Sequence[Path]) -> list[Path]:
    """List the user's and the repo's settings files. A later one overrides an earlier one."""
    project = [checkout / name for name in reversed(PROJECT_SETTINGS) for checkout in checkouts]
    return [state_file(env), config_dir(env) / "settings.json", *project]


def _with_settings(env: Mapping[str, str], paths: list[Path]) -> dict[str, str]:
    merged = dict(env)
    for path in paths:
        merged |= variables_in(_read(path))
    return merged


def _read(path: Path) -> Json:
    try:
        return read_settings(path)
    except Forbidden:  # Claude Code skips such a file too.
        return {}
