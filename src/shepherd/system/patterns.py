"""A user's regular expressions, which must never hold up the server."""

import regex

Match = regex.Match[str]

_SEARCH_TIMEOUT_S = 0.2
_COLUMNS, _ROWS = 120, 40
_MAX_PROBED_CHARS = 40


def last_match(pattern: str, text: str) -> Match | None:
    """An empty pattern matches nothing. Raises TimeoutError if the search takes too long."""
    if not pattern:
        return None
    # The limit is on the whole process's CPU time, so other threads must not run meanwhile.
    found = list(
        regex.finditer(pattern, text, regex.MULTILINE, concurrent=False, timeout=_SEARCH_TIMEOUT_S)
    )
    return found[-1] if found else None


def checked(pattern: str) -> str:
    """Raise ValueError for a pattern that is invalid, matches anything, or is found to be slow."""
    try:
        if last_match(pattern, ""):
            raise ValueError("it matches even an empty text. Name something that must be shown")
        for char in list(dict.fromkeys(f"a1 {pattern}"))[:_MAX_PROBED_CHARS]:
            last_match(pattern, f"{char * _COLUMNS}\0\n" * _ROWS)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"it is not a regular expression ({error})") from None
    except TimeoutError:
        raise ValueError(
            "it takes too long on some screens. Avoid repeats that can match the same text in "
            "several ways, as in `(a|aa)+` or `.*.*`"
        ) from None
    return pattern
