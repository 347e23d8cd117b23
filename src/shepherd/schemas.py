"""The base class and the field types of each feature's request schemas."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from shepherd.domain.text import suggest, well_formed
from shepherd.settings import AllowedHost

MAX_TEXT_CHARS = 1_000_000


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("it cannot hold a NUL character")
    return text


Text = Annotated[str, Field(max_length=MAX_TEXT_CHARS), AfterValidator(well_formed)]
Line = Annotated[str, Field(min_length=1, max_length=4096), AfterValidator(_no_nul)]
Command = Annotated[str, Field(max_length=50_000), AfterValidator(_no_nul)]
Model = Annotated[str, Field(max_length=200, pattern=r"^[^\s\x00-\x1f-][^\s\x00-\x1f]*$")]
AllowedHosts = Annotated[list[AllowedHost], Field(max_length=1_000)]


class Body(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_misspelt_keys(cls, data: Any) -> Any:
        """Ignore keys meant for other servers, but not a near miss such as `sandboxProfil`."""
        known = [to_camel(name) for name in cls.model_fields]
        for key in data if isinstance(data, dict) else ():
            if (
                key not in known
                and key not in cls.model_fields
                and (hint := suggest(key, known, 0.85))
            ):
                raise ValueError(f"`{key}` is not a known field.{hint}")
        return data


Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{7,64}$")]
