"""Request bodies for signing in, and for scoped tokens."""

from typing import Annotated

from pydantic import ConfigDict, Field

from shepherd.domain.token_responses import TokenScope
from shepherd.schemas import Body, Line


class SignIn(Body):
    code: Line
    bind: bool = False


class NewToken(Body):
    model_config = ConfigDict(extra="forbid")  # Ignoring a misnamed limit would lift it.

    name: Annotated[str, Field(max_length=100)]
    scope: TokenScope
    repo_paths: Annotated[list[Line], Field(min_length=1, max_length=100)] | None = None
    expires_at: Annotated[int, Field(strict=True, lt=2**53)] | None = None
