"""Types into an agent's terminal: messages, interrupts and the keys of dialogs."""
