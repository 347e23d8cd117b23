"""The definitions that come with Shepherd."""

from shepherd.domain.agent_definitions import AgentDefinition, ScreenPatterns, TitlePatterns

GEMINI_TESTED_VERSION = "0.72.0"

_RULE = "^─{20}"  # It is drawn above the input box, which every dialog hides.

_GEMINI = AgentDefinition(
    name="gemini",
    label="Gemini CLI",
    command=("gemini",),
    install="npm install -g @google/gemini-cli",
    # It has no `prompt_args`. Gemini would begin such a prompt behind its dialog about trust, and
    # a key that was meant for that dialog would then answer a permission.
    model_args=("--model={model}",),
    # Once a folder is trusted, Gemini restarts with the same arguments, and would exit because
    # its `--session-id` exists. It keeps conversations by folder, so the latest is this session's.
    resume_args=("--resume", "latest"),
    refused_flags=(
        "-i", "--prompt-interactive", "-p", "--prompt", "-r", "--resume", "--session-id",
        "-w", "--worktree", "--acp",
    ),
    models=("auto", "pro", "flash", "flash-lite"),
    modes={
        "manual": ("--approval-mode=default",),
        "default": ("--approval-mode=default",),
        "plan": ("--approval-mode=plan",),
        "acceptEdits": ("--approval-mode=auto_edit",),
        "bypassPermissions": ("--approval-mode=yolo",),
    },
    interrupt_keys=("Escape",),
    digit_menus=True,
    multiline=True,
    # "Ready" proves nothing, since the title also says it during the start-up and quota dialogs.
    title=TitlePatterns(working="^[✦⏲]", waiting="^✋"),
    screen=ScreenPatterns(
        working=rf"\(esc to cancel, \d.*\n(?:.*\n){{0,3}}{_RULE}",
        waiting=rf"^ ?╰─+╯$(?![\s\S]*(?:{_RULE}|Resuming session))",
        idle=(
            rf"{_RULE}.*\n(?:.*\n){{0,4}}? ?[>*] "
            r"(?:  Type your message.*|(?P<input>.*(?:\n+   .*)*))"
        ),
        permission=r"^│ [● ] 1\. Allow once",
        finished=r"^✦ (?P<message>.*(?:\n+ {2,12}\S.*)*)",
        interrupted=r"^ℹ (?P<message>Request cancelled\.)",
        error=r"^✕ (?P<message>.*(?:\n  \S.*)*)",
        pasted=r"\[Pasted Text: \d+ \w+(?: #\d+)?\]",
        restarted=r"^ ?Gemini CLI is restarting.*",
    ),
)  # fmt: skip

PRESETS = {_GEMINI.name: _GEMINI}
