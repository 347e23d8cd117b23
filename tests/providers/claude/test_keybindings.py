import json

import pytest

from shepherd.domain.errors import WrongState
from shepherd.providers.claude.files import Folder
from shepherd.providers.claude.keybindings import INTERRUPT, SUBMIT, keys_for


def keys(folder, action, bindings):
    blocks = [{"context": "Tabs", "bindings": {"enter": "tabs:next"}}]
    blocks.append({"context": "Chat", "bindings": bindings})
    (folder / "keybindings.json").write_text(json.dumps({"bindings": blocks}))
    return keys_for(action, Folder(folder))


@pytest.mark.parametrize(
    ("action", "bindings", "pressed"),
    [
        (SUBMIT, "broken", ("Enter",)),
        (SUBMIT, {"ctrl+s": "chat:submit"}, ("Enter",)),
        (SUBMIT, {"enter": None}, ("Enter",)),
        (SUBMIT, {"Return": "chat:newline", "opt+Enter": "chat:submit"}, ("M-Enter",)),
        (SUBMIT, {"enter": None, "cmd+s": "chat:submit", "ctrl+K S": "chat:submit"}, ("C-k", "S")),
        (INTERRUPT, {"esc": None, "ctrl+g": "chat:cancel"}, ("C-g",)),
        (INTERRUPT, {"escape": None}, ("C-c",)),
    ],
)
def test_an_action_is_pressed_with_the_users_keys(tmp_path, action, bindings, pressed):
    assert keys(tmp_path, action, bindings) == pressed


@pytest.mark.parametrize("key", ["cmd+enter", "; kill-server", "-X", ""])
def test_a_key_that_does_something_else_is_never_pressed(tmp_path, key):
    with pytest.raises(WrongState, match="leaves `chat:submit` without a key"):
        keys(tmp_path, SUBMIT, {"enter": "chat:newline", key: "chat:submit"})


@pytest.mark.parametrize(
    ("encoding", "other_block", "pressed"),
    [
        ("utf-8-sig", {"context": "Unknown", "bindings": {}}, "M-Enter"),
        ("latin-1", {"context": "Café", "bindings": {}}, "M-Enter"),
        ("utf-16", {"context": "Tabs", "bindings": {}}, "Enter"),
        ("utf-8", {"bindings": {}}, "Enter"),
        ("utf-8", {"context": "Tabs", "bindings": {"a": 5}}, "Enter"),
        ("utf-8", 7, "Enter"),
    ],
)
def test_the_file_applies_only_if_claude_code_accepts_it(tmp_path, encoding, other_block, pressed):
    chat = {"context": "Chat", "bindings": {"enter": "chat:newline", "alt+enter": "chat:submit"}}
    text = json.dumps({"bindings": [other_block, chat]}, ensure_ascii=False)
    (tmp_path / "keybindings.json").write_text(text, encoding)
    assert keys_for(SUBMIT, Folder(tmp_path)) == (pressed,)
