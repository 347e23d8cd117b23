"""Finds the keys that perform an action, under the user's `keybindings.json`."""

import re
from typing import NamedTuple

from shepherd.domain.errors import WrongState
from shepherd.domain.session import SessionRecord
from shepherd.providers.claude.files import Folder, config_of, read_object

Keys = tuple[str, ...]  # As tmux names them. More than one make a chord.

_FILE = "keybindings.json"
_MODIFIERS = {
    "ctrl": "C-", "control": "C-", "shift": "S-",
    "alt": "M-", "opt": "M-", "option": "M-", "meta": "M-",
}  # fmt: skip
_NAMED_KEYS = {
    "enter": "Enter", "return": "Enter", "escape": "Escape", "esc": "Escape", "tab": "Tab",
    "space": "Space", "backspace": "BSpace", "delete": "DC",
    "up": "Up", "down": "Down", "left": "Left", "right": "Right",
}  # fmt: skip
_MAX_CHORD_KEYS = 4


class Action(NamedTuple):
    context: str
    name: str
    defaults: tuple[Keys, ...]


SUBMIT = Action("Chat", "chat:submit", (("Enter",),))
# Ctrl-C cannot be rebound. It is the last choice, because between turns it clears a draft.
INTERRUPT = Action("Chat", "chat:cancel", (("Escape",), ("C-c",)))
STOP_SUBAGENTS = Action("Chat", "chat:killAgents", (("C-x", "C-k"),))
NEXT_OPTION = Action("Select", "select:next", (("Down",), ("C-n",)))
PREVIOUS_OPTION = Action("Select", "select:previous", (("Up",), ("C-p",)))
CHOOSE_OPTION = Action("Select", "select:accept", (("Enter",),))
CANCEL_DIALOG = Action("Select", "select:cancel", (("Escape",),))
REJECT_SERVERS = Action("Confirmation", "confirm:no", (("Escape",),))


def keys_of(session: SessionRecord, action: Action) -> Keys:
    """Raise WrongState if the user's keybindings leave no key for the action."""
    return keys_for(action, config_of(session))


def keys_for(action: Action, config: Folder) -> Keys:
    """Return the keys to press now. Claude Code applies a change to the file at once.

    Raises WrongState if the action has no key and its usual one does something else.
    """
    bound = _bindings(config, action.context)
    usual, *others = action.defaults
    own = [keys for keys, name in bound.items() if name == action.name]
    for keys in (usual, *own, *others):
        if bound.get(keys, action.name) == action.name:
            return keys
    if bound[usual] is None:  # Some parts of Claude Code still take a key that is unbound.
        return usual
    raise WrongState(
        f"{config.path / _FILE} leaves `{action.name}` without a key that Shepherd can press. "
        f"Bind one in the context `{action.context}`, with Ctrl or Alt rather than Cmd."
    )


def _bindings(config: Folder, context: str) -> dict[Keys, object]:
    # Claude Code reads this file only as UTF-8, and ignores all of it if one block is malformed.
    content = read_object(config, _FILE, lambda data: data.decode("utf-8-sig", "replace"))
    blocks = content.get("bindings")
    if not (isinstance(blocks, list) and all(map(_is_block, blocks))):
        return {}
    return {
        keys: name
        for block in blocks
        if block["context"] == context
        for chord, name in block["bindings"].items()
        if all(keys := tuple(map(_tmux_key, chord.split()))) and 0 < len(keys) <= _MAX_CHORD_KEYS
    }


def _is_block(block: object) -> bool:
    match block:
        case {"context": str(), "bindings": dict(bindings)}:
            return all(isinstance(name, str | None) for name in bindings.values())
    return False


def _tmux_key(keystroke: str) -> str:
    """Translate `ctrl+k` to `C-k`. Return an empty string for a key that tmux cannot send."""
    if re.fullmatch("[A-Za-z0-9]", keystroke):
        return keystroke
    *modifiers, name = keystroke.lower().split("+")
    key = name if re.fullmatch("[a-z0-9]", name) else _NAMED_KEYS.get(name)
    if key is None or not set(modifiers) <= _MODIFIERS.keys():
        return ""
    prefix = "".join(sorted({_MODIFIERS[modifier] for modifier in modifiers}))
    if prefix == "S-" and (len(key) == 1 or key == "Tab"):
        return "BTab" if key == "Tab" else key.upper()
    return prefix + key
