"""The keys that perform an action in one agent's terminal."""

from shepherd.domain.session import SessionRecord
from shepherd.providers.claude import keybindings
from shepherd.sessions.conversations import config_folder


def keys_for(session: SessionRecord, action: keybindings.Action) -> keybindings.Keys:
    """Raise WrongState if the user's keybindings leave no key for the action."""
    return keybindings.keys_for(action, config_folder(session))
