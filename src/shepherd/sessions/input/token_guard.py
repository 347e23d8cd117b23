"""Keeps Shepherd's own tokens out of the text that agents get."""

from dataclasses import dataclass

from shepherd.domain.errors import BadInput
from shepherd.domain.tokens import redact


@dataclass(frozen=True)
class TokenGuard:
    _operator_token: str | None

    def check(self, text: str) -> None:
        data = text.encode()
        if redact(data, self._operator_token) != data:
            raise BadInput("That text holds a Shepherd token, which no agent may see. Take it out.")
