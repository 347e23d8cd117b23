"""OpenCode's program, modes and variables."""

from pathlib import Path

from shepherd.domain.responses import PermissionMode
from shepherd.providers.programs import Program

TESTED_VERSION = "1.19.5"
PROGRAM = Program(
    title="OpenCode",
    command="opencode",
    remedy="Install it with `npm install -g opencode-ai`, or set SHEPHERD_OPENCODE.",
    tested_version=TESTED_VERSION,
    oldest_version=(1, 19, 0),
)
PLUGIN_FOLDER = Path(__file__).with_name("plugin")
CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT"
KEY_VARIABLE = "SHEPHERD_MODEL_KEY"  # Set for an agent in a sandbox or on a node.
# In a sandbox or on a node, the plugin keeps this file in the config folder. The variable names it.
JOURNAL, JOURNAL_VARIABLE = Path("journal/events.jsonl"), "SHEPHERD_OPENCODE_JOURNAL"
# What OpenCode loads from each folder between the agent's own and the top of the repo.
REPO_FILES = ("opencode.json", "opencode.jsonc", "tui.json", "tui.jsonc", ".opencode")

MODES: dict[PermissionMode, str] = {
    "manual": "Asks before each edit, command and web fetch.",
    "default": "The same as `manual`.",
    "plan": "Starts in the agent `plan`, which edits nothing, and asks as `manual` does.",
    "acceptEdits": "Asks before each command and web fetch.",
    "dontAsk": "Refuses whatever `manual` would ask about.",
    "bypassPermissions": "Never asks.",
}
