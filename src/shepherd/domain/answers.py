"""The user's answer to a request."""

from msgspec import Struct

from shepherd.domain.errors import BadInput
from shepherd.domain.observations import Ruling
from shepherd.domain.responses import Decision, PermissionMode
from shepherd.domain.text import one_line


class Answer(Struct, frozen=True, kw_only=True):
    decision: Decision
    message: str | None = None
    remember: bool = False
    answers: dict[str, str] = {}
    option: int | str | None = None
    permission_mode: PermissionMode | None = None
    ruling: Ruling | None = None  # Set if it comes from the user's rules.


def describe(answer: Answer, options: tuple[str, ...]) -> str:
    """Return words that complete "The request was ...". ``options`` are those of its dialog."""
    if answer.ruling:
        return answer.ruling.description
    if answer.decision == "deny":
        return f"denied ({one_line(answer.message)})" if answer.message else "denied"
    if answer.answers:
        return f'answered with "{one_line("; ".join(answer.answers.values()))}"'
    if answer.option is not None:
        label = options[option_index(options, answer.option)] if options else str(answer.option)
        return f'answered with "{one_line(label)}"'
    return "allowed for the rest of the session" if answer.remember else "allowed"


def option_index(options: tuple[str, ...], option: int | str) -> int:
    """Find an option by its label, or by its number counted from 1."""
    wanted = str(option).strip().casefold()
    labels = [label.casefold() for label in options]
    if isinstance(option, str) and wanted in labels:
        return labels.index(wanted)
    numbers = [str(number) for number in range(1, len(options) + 1)]
    if wanted in numbers:
        return numbers.index(wanted)
    listed = ", ".join(f"{n} ({label})" for n, label in zip(numbers, options, strict=True))
    raise BadInput(f"There is no option {option!r}. Choose from: {listed or 'none'}.")
