"""A session's build queue: the steps that its agent plans, and whether they are approved."""

from collections.abc import Sequence
from itertools import count
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import fields, replace

from shepherd.domain import responses
from shepherd.domain.errors import BadInput, NotFound, WrongState

MAX_STEPS = 100
MAX_TITLE_CHARS = 200
MAX_DETAIL_CHARS = 4_000
INVALID = "invalid build steps"


class BuildStep(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    detail: str = ""
    status: responses.StepStatus = "pending"
    # The user added, changed, moved up or reopened this step, so the agent may not know about it.
    set_by_user: bool = False


class _StepInput(Struct, kw_only=True):
    id: Annotated[str, Meta(pattern=r"\A[^/\s]{1,100}\Z")] | int | None = None
    title: Annotated[str, Meta(max_length=MAX_TITLE_CHARS, pattern=r"\S")]
    detail: Annotated[str, Meta(max_length=MAX_DETAIL_CHARS)] | None = None
    status: responses.StepStatus | None = None


_FIELD_RULES = {
    "id": "a whole number, or up to 100 characters with no space or slash",
    "title": f"text of up to {MAX_TITLE_CHARS} characters that is not blank",
    "detail": f"text of up to {MAX_DETAIL_CHARS:,} characters",
    "status": "pending, active, done or skipped",
}


class BuildQueue(Struct, frozen=True, kw_only=True):
    steps: tuple[BuildStep, ...] = ()
    approved: bool = False
    # Counts the changes to the plan, so that a stale approval or edit can be detected.
    revision: int = 0

    @property
    def left(self) -> list[BuildStep]:
        return [step for step in self.steps if step.status in ("pending", "active")]

    @property
    def passed_over(self) -> list[BuildStep]:
        """Return the pending steps that the user has placed before a step that has started."""
        started = [n for n, step in enumerate(self.steps) if step.status in ("active", "done")]
        earlier = self.steps[: max(started, default=0)]
        return [step for step in earlier if step.status == "pending" and step.set_by_user]

    def response(self, session_id: str) -> responses.Queue:
        steps: list[responses.Step] = [
            {"id": s.id, "title": s.title, "detail": s.detail, "status": s.status, "position": n}
            for n, s in enumerate(self.steps)
        ]
        return {
            "sessionId": session_id,
            "approved": self.approved,
            "revision": self.revision,
            "steps": steps,
        }

    def progress(self) -> responses.QueueProgress:
        current = min(self.left, key=lambda step: step.status != "active", default=None)
        return {
            "approved": self.approved,
            "done": len(self.steps) - len(self.left),
            "total": len(self.steps),
            "current": current.title if current else None,
        }


def rewrite(queue: BuildQueue, given: Any, *, by_user: bool = False) -> BuildQueue:
    """Replace all steps. Only a new or changed step revokes approval, not a move or a removal."""
    written = _read_steps(given)
    named = [str(step.id) for step in written if step.id is not None]
    if repeated := next((key for key in named if named.count(key) > 1), None):
        raise BadInput(INVALID, f"Two steps have the id `{repeated}`. Give each its own.")

    old, taken = {step.id: step for step in queue.steps}, set(named)
    fresh_ids = (str(number) for number in count(1) if str(number) not in {*old, *taken})
    steps = []
    for step in written:
        words = (step.title.strip(), step.detail or "")
        twins = (s.id for s in queue.steps if (s.title, s.detail) == words and s.id not in taken)
        key = str(step.id) if step.id is not None else next(twins, None) or next(fresh_ids)
        taken.add(key)
        status = step.status or (old[key].status if key in old else "pending")
        steps.append(BuildStep(id=key, title=words[0], detail=words[1], status=status))
    if by_user:
        steps = _mark_users_edits(queue.steps, steps)
    before, after = [_wording(s) for s in queue.steps], [_wording(s) for s in steps]
    approved = queue.approved and set(after) <= set(before)
    # Progress on approved steps keeps the revision, or it would conflict with every edit.
    is_same = before == after and (approved or all(old[s.id].status == s.status for s in steps))
    return BuildQueue(
        steps=tuple(steps), approved=approved, revision=queue.revision + (not is_same)
    )


def _read_steps(given: Any) -> list[_StepInput]:
    """Check one field at a time, so that an error can name its step and its rule."""
    if not isinstance(given, list) or len(given) > MAX_STEPS:
        raise BadInput(INVALID, f"`steps` must be a list of up to {MAX_STEPS} steps.")
    steps = []
    for number, step in enumerate(given, 1):
        if not isinstance(step, dict):
            raise BadInput(INVALID, f"Step {number} must be an object with a `title`.")
        values = {}
        for field in fields(_StepInput):
            try:
                values[field.name] = msgspec.convert(step.get(field.name), field.type)
                msgspec.json.encode(values[field.name])  # It refuses half a surrogate pair.
            except (msgspec.ValidationError, UnicodeError):
                why = f"The `{field.name}` of step {number} must be {_FIELD_RULES[field.name]}."
                raise BadInput(INVALID, why) from None
        steps.append(_StepInput(**values))
    return steps


def _wording(step: BuildStep) -> tuple[str, str, str]:
    return step.id, step.title, step.detail


def _mark_users_edits(before: Sequence[BuildStep], after: list[BuildStep]) -> list[BuildStep]:
    positions = {_wording(step): position for position, step in enumerate(before)}

    def is_edited(step: BuildStep, later: list[BuildStep]) -> bool:
        if (position := positions.get(_wording(step))) is None:
            return True
        moved_up = any(positions.get(_wording(other), position) < position for other in later)
        return moved_up or before[position].set_by_user or before[position].status != step.status

    # A later step that was reworded is still the same step to the agent.
    by_id = {step.id: step for step in before}
    known = [by_id.get(step.id, step) for step in after]
    return [replace(s, set_by_user=is_edited(s, known[n + 1 :])) for n, s in enumerate(after)]


def set_status(queue: BuildQueue, step_id: Any, given: Any, *, by_user: bool = False) -> BuildQueue:
    """Set a step's status. Starting or finishing it also finishes the pending steps before it.

    When the agent makes the change, earlier steps that the user has set stay pending.
    """
    try:
        status: responses.StepStatus = msgspec.convert(given, responses.StepStatus)
    except (msgspec.ValidationError, UnicodeError):
        raise BadInput(f"`status` must be {_FIELD_RULES['status']}.") from None
    ids = [step.id for step in queue.steps]
    if not queue.approved:
        raise WrongState("The steps are not approved yet. Wait for the user to approve them.")
    if str(step_id) not in ids:
        raise NotFound(f"There is no step `{str(step_id)[:100]}`. The ids are: {', '.join(ids)}.")
    steps, position = list(queue.steps), ids.index(str(step_id))
    for earlier in range(position if status in ("active", "done") else 0):
        if steps[earlier].status == "pending" and (by_user or not steps[earlier].set_by_user):
            steps[earlier] = replace(steps[earlier], status="done")
    if steps[position].status != status:
        steps[position] = replace(steps[position], status=status, set_by_user=by_user)
    return replace(queue, steps=tuple(steps))
