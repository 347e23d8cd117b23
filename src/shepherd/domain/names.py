"""Names of sessions, and the branch names made from them."""

import unicodedata
from collections.abc import Callable
from itertools import count

from shepherd.domain.errors import BadInput
from shepherd.domain.text import visible

MAX_NAME_CHARS = 80
BRANCH_PREFIX = "shepherd/"
_MAX_SLUG_BYTES = 120  # A ref is a file, and most file systems limit a name to 255 bytes.


def checked_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip())
    if not 0 < len(name) <= MAX_NAME_CHARS:
        raise BadInput(f"A name needs 1 to {MAX_NAME_CHARS} characters. Choose another.")
    if visible(name) != name or not name.isprintable():
        raise BadInput("A name cannot hold line breaks or control characters. Choose another.")
    return name


def slug(name: str) -> str:
    """Keep the letters and digits of any script, joined by dashes: valid in a ref and a path."""
    kept = "".join(c if c == "_" or unicodedata.category(c)[0] in "LMN" else " " for c in name)
    joined = "-".join(kept.split()).encode()[:_MAX_SLUG_BYTES]
    return joined.decode(errors="ignore").rstrip("-") or "agent"


def name_from_prompt(prompt: str) -> str:
    words = slug(prompt[:200].lower()).split("-")[:4]
    return "-".join(words)[:32].rstrip("-")


def first_free(name: str, taken: Callable[[str], bool]) -> str:
    """Return ``name``, or else ``name-2``, ``name-3`` and so on."""
    candidates = (name if n == 1 else f"{name}-{n}" for n in count(1))
    return next(candidate for candidate in candidates if not taken(candidate))
