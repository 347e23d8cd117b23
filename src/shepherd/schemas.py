"""The base class and the field types of each feature's request schemas."""

import os
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from shepherd.domain.text import suggest, well_formed
from shepherd.domain.validation import COMMIT_ID, ONE_WORD
from shepherd.settings import AllowedHost

MAX_TEXT_CHARS = 1_000_000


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
Variables = Annotated[dict[str, str], AfterValidator(_checked_variables)]
Model = Annotated[str, Field(max_length=200, pattern=ONE_WORD)]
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


Commit = Annotated[str, Field(pattern=COMMIT_ID)]
