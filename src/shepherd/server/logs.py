"""The server's log, which rotates and holds no secret, whatever a message or traceback quotes."""

import logging
import os
import re
import sys
import threading
from collections.abc import Iterator, Mapping
from logging.handlers import RotatingFileHandler
from urllib.parse import unquote, urlsplit

from pydantic import SecretStr

from shepherd.domain.text import visible
from shepherd.home import Home
from shepherd.settings import Settings

log = logging.getLogger(__name__)

MAX_FILE_BYTES = 5_000_000
OLD_FILES = 2
_MAX_ENTRY_CHARS = 20_000
_MIN_SECRET_CHARS = 8  # Redacting a shorter one would eat ordinary words.
_REDACTED = "[secret]"
_SECRET_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL|CUSTOM_HEADERS", re.IGNORECASE)
# Secrets that the server never held, or holds only as hashes, are recognised by pattern.
_SECRET_PATTERNS = (
    re.compile(r"(shps?_|sk-ant-|gh[pousr]_|github_pat_)[\w-]{8,}"),
    re.compile(r"([#?&]code=|token=|Bearer |Basic )[^\s&'\"]{8,}"),
    re.compile(r"(code['\"]: ?['\"])[\w-]{16,}"),
    re.compile(r"(://)[^\s/@]+(?=@)"),
)


def set_up(home: Home, settings: Settings) -> None:
    handlers: list[logging.Handler] = [
        RotatingFileHandler(home.log_file, "a", MAX_FILE_BYTES, OLD_FILES, encoding="utf-8")
    ]
    if os.isatty(2):
        handlers.append(logging.StreamHandler())
    formatter = _RedactingFormatter(set(_known_secrets(settings, os.environ)))
    for handler in handlers:
        handler.setFormatter(formatter)
    logging.basicConfig(handlers=handlers)
    logging.getLogger("shepherd").setLevel(logging.INFO)
    # Each of these would print to standard error, unredacted and without bound.
    logging.raiseExceptions = False
    logging.captureWarnings(True)
    threading.excepthook = lambda seen: log.error("A thread failed", exc_info=seen.exc_value)
    sys.unraisablehook = lambda seen: log.error("An error was ignored", exc_info=seen.exc_value)

    def crashed(_: object, error: BaseException, __: object) -> None:
        log.critical("The server failed", exc_info=error)
        print(f"shepherd: The server failed. Look in {home.log_file}.", file=sys.stderr)

    sys.excepthook = crashed


class _RedactingFormatter(logging.Formatter):
    def __init__(self, secrets: set[str]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        long_enough = (secret for secret in secrets if len(secret) >= _MIN_SECRET_CHARS)
        self._secrets = sorted(long_enough, key=len, reverse=True)  # One may contain another.

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        for secret in self._secrets:
            text = text.replace(secret, _REDACTED)
        for pattern in _SECRET_PATTERNS:
            text = pattern.sub(rf"\1{_REDACTED}", text)
        if len(text) > _MAX_ENTRY_CHARS:  # A traceback says most at its end.
            text = f"{text[: _MAX_ENTRY_CHARS // 2]} […] {text[-_MAX_ENTRY_CHARS // 2 :]}"
        # Indent later lines, so that an agent's text cannot forge a log entry.
        return visible(text.encode(errors="replace").decode()).replace("\n", "\n  ")


def _known_secrets(settings: Settings, env: Mapping[str, str]) -> Iterator[str]:
    for name, value in env.items():
        if _SECRET_VARIABLE.search(name):
            yield from (line.rpartition(": ")[2].strip() for line in value.splitlines())
    yield from (value.get_secret_value() for _, value in settings if isinstance(value, SecretStr))
    if settings.webhook_url:
        parts = urlsplit(settings.webhook_url.get_secret_value())
        yield from (parts.path, unquote(parts.path), parts.query)
