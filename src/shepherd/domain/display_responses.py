"""What to show of a request or an event, in the same terms for every provider."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict


class Replacement(TypedDict):
    old: str
    new: str
    everywhere: bool


class FileChange(TypedDict):
    """It has exactly one of `diff`, `content` and `replacements`."""

    path: str  # A relative one starts in the folder in which the agent runs.
    action: Literal["edit", "write", "create", "delete"]  # `write` creates or overwrites.
    movedTo: NotRequired[str]
    diff: NotRequired[str]
    content: NotRequired[str]
    replacements: NotRequired[list[Replacement]]


class QuestionOption(TypedDict):
    label: str
    description: str
    preview: str


class Question(TypedDict):
    question: str
    options: list[QuestionOption]
    multiSelect: bool


class _WithFields(TypedDict):
    fields: dict[str, Any]  # The rest of the input. A yes approves it too, so it must be shown.


class CommandDisplay(_WithFields):
    type: Literal["command"]
    command: str
    reason: str | None
    folder: str | None  # Set if the call names one.


class EditDisplay(_WithFields):
    type: Literal["edit"]
    changes: list[FileChange]
    reason: str | None


class PlanDisplay(_WithFields):
    type: Literal["plan"]
    plan: str


class OtherDisplay(_WithFields):
    type: Literal["other"]
    tool: str | None


class QuestionDisplay(TypedDict):
    type: Literal["question"]
    questions: list[Question]


class DialogDisplay(TypedDict):
    type: Literal["dialog"]
    title: str
    text: str
    options: list[str]
    plan: str | None  # The plan that it asks about.


Display = (
    CommandDisplay | EditDisplay | PlanDisplay | QuestionDisplay | DialogDisplay | OtherDisplay
)


class EventDisplay(TypedDict, total=False):
    text: str  # The prompt, the answer or the notice.
    error: str  # Why the call or the turn did not succeed.
    ending: Literal["finished", "interrupted", "limit", "error"]  # Only if a turn has ended.
    automatic: bool  # The CLI wrote this prompt by itself.
    mode: str  # The permission mode. It is empty at a launch, when none has been reported yet.
    call: Display  # Lists and the event stream leave out this and `output`.
    output: str
