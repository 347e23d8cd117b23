"""Turns a loosely formatted Markdown checklist into tasks or steps."""

from shepherd.domain import list_layout, wait_marks
from shepherd.domain.list_layout import Item, Layout


def parse(text: str) -> tuple[list[Item], list[str]]:
    """Return the items, and the lines that belong to no item.

    Text indented under an item is part of its prompt. Text that is not a list becomes one item.
    """
    layout = list_layout.read(text)
    return (layout.items, layout.other_lines) if _is_checklist(layout) else (_as_one(text), [])


def parse_tasks(text: str) -> tuple[list[Item], list[str]]:
    """Like `parse`, but also read which items wait for which."""
    layout = list_layout.read(text)
    if not _is_checklist(layout):
        return _as_one(text), []
    wait_marks.read(layout.items)
    return layout.items, layout.other_lines


def why_one_task(text: str) -> str | None:
    """Explain why a text that holds a list counts as a single prompt, if it does."""
    layout = list_layout.read(text)
    if len(layout.items) < 2 or _is_checklist(layout):
        return None
    return (
        f"This is one task, since line {layout.prose_line or layout.wrapped_line} is no item of "
        f"its list. To make {len(layout.items)} tasks instead, cancel it and start each item with "
        "`- [ ]`."
    )


def _is_checklist(layout: Layout) -> bool:
    """Without boxes, a list among other text is more likely a part of one prompt."""
    if layout.has_boxes:
        return True
    if len(layout.items) < 2 or layout.prose_line:
        return False
    return not layout.wrapped_line or any(map(wait_marks.is_in, layout.items))


def _as_one(text: str) -> list[Item]:
    return [Item.of(text.strip())] if text.strip() else []
