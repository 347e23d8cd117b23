"""Checks that a sandbox can use the user's proxy without learning its password."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from shepherd.domain.errors import BadInput, Forbidden
from shepherd.providers import environment
from shepherd.system import proxies

_MAX_CONFIG_BYTES = 64 * 1024


def proxy_variables(env: Mapping[str, str], added: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that route a sandbox's web traffic. They stay in its sidecar.

    ``added`` has the variables of SHEPHERD_SANDBOX_ENV, which may choose another proxy.
    """
    variables: dict[str, str] = {}
    for names in (proxies.FOR_CLAUDE, proxies.EXEMPTIONS):
        source = added if any(name in added for name in names) else env
        variables |= {name: source[name] for name in names if name in source}
    return variables


def without_proxies(added: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in added.items() if name not in proxies.VARIABLES}


def check(env: Mapping[str, str], added: Mapping[str, str]) -> None:
    """Raise Forbidden if a proxy is unusable, or if the agent could read its login."""
    try:
        proxies.all_configured(env)
        proxies.all_configured(added)
    except BadInput as error:
        raise Forbidden(f"{error} Then run `shepherd stop` and try again.") from None
    logins = proxies.logins(env) | proxies.logins(added)
    for name, value in added.items():
        if name not in proxies.VARIABLES and any(login in value for login in logins):
            raise Forbidden(
                f"{name} holds your proxy's password, which stays outside every sandbox. Take it "
                "out of SHEPHERD_SANDBOX_ENV: the agent gets an HTTPS_PROXY that needs none."
            )
    # Other files that hold it are blanked, but that would lift the administrator's rules.
    managed = [folder for each in environment.all_conventions() for folder in each.managed_folders]
    for path in (path for folder in managed for path in files_holding(logins, folder)):
        raise Forbidden(
            f"{path} holds your proxy's password, and a sandboxed agent could read it there. Have "
            "the proxy moved to your own settings, or choose the profile `trusted`."
        )


def files_holding(logins: Collection[str], folder: Path) -> Iterator[Path]:
    """Yield the config files that hold a proxy's login, as `/etc/environment` often does."""
    wanted = [os.fsencode(f"{before}{login}") for login in logins for before in "/=\"' "]
    for parent, _, names in os.walk(folder) if wanted else ():
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if path.is_file() and path.stat().st_size <= _MAX_CONFIG_BYTES:
                    text = path.read_bytes()
                    if any(login in text for login in wanted):
                        yield path.resolve()
