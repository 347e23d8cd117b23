"""The base class and the field types of each feature's request schemas."""

import os
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from shepherd.domain.text import suggest, well_formed
from shepherd.settings import AllowedHost

MAX_TEXT_CHARS = 1_000_000
_ONE_WORD = r"^[^\s\x00-\x1f-][^\s\x00-\x1f]*$"
_COMMIT_ID = r"^[0-9a-f]{7,64}$"
_PATTERN_RULES = {
    _ONE_WORD: "it must be one word that does not start with a dash",
    _COMMIT_ID: "it must be a commit's id, of at least 7 hexadecimal digits in lower case",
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
    "list": "a list", "dict": "an object", "model": "an object",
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


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("it cannot hold a NUL character")
    return text


def _checked_variables(variables: dict[str, str]) -> dict[str, str]:
    for name, value in variables.items():
        if not name or "=" in name or "\0" in name + value:
            raise ValueError("a variable needs a name without `=`, and cannot hold a NUL character")
        try:
            os.fsencode(name + value)
        except UnicodeEncodeError:
            raise ValueError("a variable must be valid Unicode text") from None
    if sum(map(len, (*variables, *variables.values()))) > MAX_TEXT_CHARS:
        raise ValueError(f"the variables can have at most {MAX_TEXT_CHARS:,} characters together")
    return variables


Text = Annotated[str, Field(max_length=MAX_TEXT_CHARS), AfterValidator(well_formed)]
Line = Annotated[str, Field(min_length=1, max_length=4096), AfterValidator(_no_nul)]
Command = Annotated[str, Field(max_length=50_000), AfterValidator(_no_nul)]
Model = Annotated[str, Field(max_length=200, pattern=_ONE_WORD)]
Variables = Annotated[dict[str, str], AfterValidator(_checked_variables)]
AllowedHosts = Annotated[list[AllowedHost], Field(max_length=1_000)]


class Body(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_misspelt_keys(cls, data: Any) -> Any:
        """Ignore keys meant for other servers, but not a near miss such as `sandboxProfil`."""
        known = [to_camel(name) for name in cls.model_fields]
        for key in data if isinstance(data, dict) else ():
            if key in known or key in cls.model_fields:
                continue
            hint = suggest(key, known, 0.85)
            if not hint and cls.model_config.get("extra") == "forbid":
                hint = f" Use one of: {', '.join(sorted(cls.model_fields))}."
            if hint:
                raise ValueError(f"`{well_formed(key)}` is not a known field.{hint}")
        return data


Commit = Annotated[str, Field(pattern=_COMMIT_ID)]
