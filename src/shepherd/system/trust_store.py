"""The certificate authorities that outgoing TLS trusts: the system's, and the user's own."""

import os
import ssl
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

# These are the variables that Claude Code and git read.
VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO")


def paths(env: Mapping[str, str]) -> list[str]:
    """Return the files and folders of certificates that the variables name."""
    named = (path for name in VARIABLES for path in env.get(name, "").split(os.pathsep))
    return list(dict.fromkeys(str(Path(path).absolute()) for path in named if path))


def client_context(ca_paths: Iterable[str], base: ssl.SSLContext | None = None) -> ssl.SSLContext:
    """Return a context that checks certificates as git and Claude Code do.

    Like Claude Code, it skips a path that it cannot load. `shepherd doctor` reports those.
    """
    context = base or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    # Python 3.13 turns on strict checks, which many companies' authorities fail.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    for path in ca_paths:
        with suppress(OSError):
            _load(context, path)
    return context


def unusable(env: Mapping[str, str]) -> list[str]:
    """Return the variables that name something other than certificates."""
    found = []
    for name in VARIABLES:
        try:
            for path in paths({name: env.get(name, "")}):
                _load(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), path)
        except OSError:
            found.append(name)
    return found


def _load(context: ssl.SSLContext, path: str) -> None:
    if Path(path).is_dir():
        context.load_verify_locations(capath=path)
    else:
        context.load_verify_locations(cafile=path)
