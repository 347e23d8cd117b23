"""The JSON that the API answers with for scoped tokens."""

from typing import Literal

from typing_extensions import TypedDict

TokenScope = Literal["read", "submit", "full"]  # Each includes those before it.


class ScopedToken(TypedDict):
    id: str
    name: str
    scope: TokenScope
    repoPaths: list[str] | None  # Null for every repo.
    expiresAt: int | None
    createdAt: int
    lastUsedAt: int | None


class CreatedToken(ScopedToken):
    token: str  # Only its hash is stored, so no later answer has it.
