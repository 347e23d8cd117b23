"""Words for the rules that settings, repo files and request bodies must follow."""

from collections.abc import Mapping
from typing import Any

ONE_WORD = r"^[^\s\x00-\x1f-][^\s\x00-\x1f]*$"
COMMIT_ID = r"^[0-9a-f]{7,64}$"
FULL_PATH = r"^(/|~/)"
VARIABLE = r"^\w+(=|$)"
_PATTERN_RULES = {
    ONE_WORD: "it must be one word that does not start with a dash",
    COMMIT_ID: "it must be a commit's id, of at least 7 hexadecimal digits in lower case",
    FULL_PATH: "it must be a path that starts with / or ~/",
    VARIABLE: "it must be NAME or NAME=value, with only letters, digits and _ in the name",
}
# By the type of Pydantic's error. The fields in braces come from the error's context.
_RULES = {
    "missing": "it is required",
    "extra_forbidden": "there is no such field",
    "literal_error": "it must be {expected}",
    "greater_than": "it must be more than {gt}",
    "greater_than_equal": "it must be at least {ge}",
    "less_than": "it must be less than {lt}",
    "less_than_equal": "it must be at most {le}",
    "finite_number": "it must be a finite number",
    "string_too_short": "it cannot be empty",
    "string_too_long": "it can have at most {max_length} characters",
    "string_unicode": "it must be valid Unicode text",
    "too_long": "it can have at most {max_length} items",
    "value_error": "{error}",
}
# By the first word of the type, for a value of the wrong kind.
_KINDS = {
    "string": "text", "int": "a whole number", "float": "a number", "bool": "true or false",
    "list": "a list", "dict": "an object", "model": "an object", "path": "a path",
}  # fmt: skip


def broken_rule(problem: Mapping[str, Any]) -> str:
    """Word one of Pydantic's errors for a person, as a clause such as "it cannot be empty"."""
    kind, context = problem["type"], problem.get("ctx", {})
    if kind == "string_pattern_mismatch":
        return _PATTERN_RULES.get(context["pattern"], "it does not have the expected form")
    if kind in _RULES:
        values = {k: f"{v:,.12g}" if type(v) in (int, float) else v for k, v in context.items()}
        return _RULES[kind].format_map(values).rstrip(".")
    expected = _KINDS.get(kind.partition("_")[0])
    return f"it must be {expected}" if expected else "it cannot have that value"
