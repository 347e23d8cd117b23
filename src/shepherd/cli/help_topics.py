"""What the help adds to the commands' own descriptions: groups, summaries and examples.

A command that is missing here is listed under "More commands", and an entry without a command is
left out.
"""

# A summary fits on one line of 80 columns.
COMMAND_GROUPS = {
    "Everyday commands": {
        "new": "Start an agent on its own branch and copy of the repo",
        "ls": "List the sessions, with those that need you first",
        "answer": "Answer what agents are asking",
        "send": "Send a message to an agent",
        "attach": "Open an agent's terminal",
        "show": "Show what a session was asked, said, changed and landed",
        "diff": "Show an agent's changes",
        "land": "Test the work, and merge it into its base branch",
        "archive": "Stop agents and put their workspaces away",
        "open": "Open the dashboard",
    },
    "Setting up": {
        "demo": "Try Shepherd without an account",
        "init": "Set a repo up for Shepherd",
        "doctor": "Check that this machine has what Shepherd needs",
        "agents": "List the agent CLIs that Shepherd can run",
        "repo-config": "Show or set your defaults for a repo",
        "pair": "Sign a phone in with a QR code",
        "devices": "List the signed-in browsers, or sign one out",
        "tokens": "Make and revoke limited tokens for scripts",
    },
    "Steering agents": {
        "interrupt": "Stop what an agent is doing",
        "halt": "Interrupt every running agent",
        "rules": "Have permission requests answered by rules",
        "broadcast": "Send one message to many agents",
        "withdraw": "Take back a message that still waits",
        "resume": "Start an ended agent again",
        "sleep": "End a finished agent's process until it is needed",
        "restore": "Bring back an archived session",
        "rename": "Rename a session",
        "watch": "Run claude in this terminal, supervised by Shepherd",
    },
    "Going back": {
        "checkpoints": "List a session's turns",
        "rewind": "Bring back the files and the conversation of a turn",
        "fork": "Start a new session from a turn of another",
    },
    "Inspecting agents": {
        "requests": "List what agents are asking",
        "search": "Find prompts, answers, commands and changed files",
        "log": "Print a session's timeline",
        "screen": "Print an agent's screen",
        "messages": "List the messages sent to an agent",
        "subagents": "List a session's sub-agents",
        "background": "List or stop the commands that an agent left running",
        "bisect": "Find the turn that made a command fail",
        "wait": "Wait until an agent stops running",
        "usage": "Show tokens, cost and the plan's limits",
    },
    "Working in a workspace": {
        "warm": "List the prepared workspaces",
        "path": "Print a workspace's folder",
        "shell": "Open a shell in a workspace",
        "exec": "Run a command in a workspace",
        "edit": "Open a workspace in your editor",
        "run": "Start or stop the repo's services in a workspace",
        "preview": "Open what listens in a workspace in your browser",
    },
    "Reviewing and shipping": {
        "comment": "Send comments on lines of the diff",
        "verify": "Run the tests with and without the change, for a verdict",
        "compare": "Rank the attempts at one task",
        "keep": "Keep one attempt, and archive the others",
        "review": "Have a second agent review the changes",
        "findings": "Show what that review found",
        "collisions": "List the sessions whose changes conflict",
        "snapshot": "Commit an agent's work so far into the repo",
        "landings": "List the merge queue",
        "pr": "Open, follow and merge pull requests",
    },
    "Planning work": {
        "backlog": "Queue tasks, which start a few at a time",
        "schedule": "Add a task to the backlog at set times",
        "queue": "Show, edit or approve a session's steps",
        "intake": "Turn labelled issues into tasks",
        "mcp": "Serve tasks and the fleet to your own MCP client",
    },
    "The server and its data": {
        "serve": "Run the server in the foreground",
        "stop": "Stop the server, while agents keep working",
        "service": "Keep the server running under systemd or launchd",
        "hosts": "List the machines that run agents",
        "gc": "Show what takes space, and remove expired data",
        "backup": "Write a backup",
        "recover": "Go back to a backup",
        "relocate": "Tell Shepherd that a repo has moved",
        "hooks": "Print the hook settings for your own claude",
    },
}

# These apply to the commands that start agents, which have too many flags for one list.
GROUPED_FLAGS_IN = ("new", "backlog add", "schedule add", "schedule change")
FLAG_GROUPS = {
    "Flags for existing work": (
        "--with-changes", "--from-branch", "--from-pr", "--continue", "--conversation",
    ),
    "Flags for the agent": (
        "--agent", "--model", "--effort", "--permission-mode", "--agent-arg", "--budget",
    ),
    "Flags for several attempts": ("--attempts", "--attempt", "--attempt-prompt"),
    "Flags for the sandbox": ("--profile", "--allow-host"),
    "Flags for planning and shipping": (
        "--build-queue", "--keep-going", "--review-plans", "--auto-review", "--auto-land",
        "--auto-pr", "--lead",
    ),
    "Flags for a cluster": ("--host", "--cpu", "--memory", "--constraint"),
}  # fmt: skip

# Each key is a command without `shepherd`. A group without an entry shows its commands' examples.
EXAMPLES = {
    "": """
        shepherd new --name fix-login "Fix the flaky login test"
        shepherd answer --follow
        shepherd diff fix-login
        shepherd land fix-login
    """,
    "new": """
        shepherd new --name fix-login "Fix the flaky login test"
        shepherd new --file task.md --base develop
        shepherd new --with-changes "Finish this, and add tests"
        shepherd new --name parser --attempts 3 "Fix the date parser"
        shepherd new --from-pr 42 "Review this, and fix what you find"
        shepherd new --profile autonomous --auto-land "Remove the unused imports"
    """,
    "warm": """
        shepherd warm
    """,
    "path": """
        shepherd path fix-login
    """,
    "exec": """
        shepherd exec fix-login npm test
        shepherd exec --timeout 60 fix-login "make && ./a.out"
    """,
    "run": """
        shepherd run fix-login
        shepherd run fix-login web --logs
        shepherd run fix-login --stop
    """,
    "ls": """
        shepherd ls --watch
        shepherd ls --repo . --needs-you
        shepherd ls --all --status landed
    """,
    "answer": """
        shepherd answer                 # Go through the open requests
        shepherd answer --follow        # And wait for more
        shepherd answer fix-login allow --remember
        shepherd answer fix-login allow --always repo
        shepherd answer fix-login deny -m "Use the existing fixture"
        shepherd answer fix-login 2     # A question's second option
    """,
    "send": """
        shepherd send fix-login "Also cover an expired password"
        npm test 2>&1 | shepherd send fix-login -
    """,
    "attach": "shepherd attach fix-login",
    "show": """
        shepherd show fix-login
        shepherd show fix-login --conversation
    """,
    "diff": """
        shepherd diff fix-login --stat
        shepherd diff fix-login --new
        shepherd diff fix-login | git apply
    """,
    "land": """
        shepherd land fix-login
        shepherd land fix-login --message "Fix the login test" --no-wait
    """,
    "archive": "shepherd archive fix-login add-tests",
    "open": "shepherd open --print",
    "demo": "shepherd demo",
    "init": """
        shepherd init
        shepherd init --setup "npm ci" --test "npm test" --yes
    """,
    "doctor": """
        shepherd doctor
        shepherd doctor --live
        shepherd doctor --host nomad
    """,
    "repo-config": """
        shepherd repo-config --effective
        shepherd repo-config test="npm test" sandbox_profile=standard
        shepherd repo-config test=      # Remove your value
    """,
    "pair": "shepherd pair --url https://laptop.example.net",
    "devices": "shepherd devices --revoke 3f2a",
    "tokens ls": "shepherd tokens ls",
    "tokens create": """
        shepherd tokens create status-bar
        shepherd tokens create ci --scope submit --repo . --expires 30d
    """,
    "tokens revoke": "shepherd tokens revoke ci",
    "rules ls": "shepherd rules ls",
    "rules allow": """
        shepherd rules allow 'Bash(pytest *)' 'Edit(src/**)'
        shepherd rules allow 'WebFetch(domain:docs.python.org)' --everywhere
    """,
    "rules deny": "shepherd rules deny 'Bash(git push *)' --everywhere",
    "rules remove": "shepherd rules remove 3f2a",
    "rules suggest": "shepherd rules suggest",
    "interrupt": "shepherd interrupt fix-login",
    "halt": "shepherd halt",
    "broadcast": 'shepherd broadcast --to fix-login --to add-tests "Use pnpm, not npm"',
    "withdraw": "shepherd withdraw fix-login --all",
    "resume": "shepherd resume fix-login",
    "sleep": "shepherd sleep fix-login",
    "restore": "shepherd restore fix-login",
    "rename": "shepherd rename fix-the-flaky-login fix-login",
    "watch": "shepherd watch --name spike --model opus",
    "requests": "shepherd requests --json",
    "search": """
        shepherd search flaky login
        shepherd search --kind command '"git push"'
        shepherd search --file src/app.py    # Which agents changed it?
    """,
    "log": "shepherd log fix-login --follow",
    "screen": "shepherd screen fix-login",
    "messages": "shepherd messages fix-login",
    "subagents": "shepherd subagents fix-login",
    "background": "shepherd background fix-login",
    "wait": "shepherd wait fix-login --until done --timeout 600",
    "usage": """
        shepherd usage --by repo --days 7
        shepherd usage fix-login
    """,
    "comment": "shepherd comment fix-login 'app.py:12 Rename this' 'db.py:3-9 Why?'",
    "review": "shepherd review fix-login --send-back",
    "verify": """
        shepherd verify fix-login
        shepherd verify fix-login --send
    """,
    "compare": """
        shepherd compare parser-1 --wait
        shepherd compare parser-1 parser-2    # The diff between two
    """,
    "keep": "shepherd keep parser-2",
    "bisect": "shepherd bisect fix-login -- pytest tests/test_login.py",
    "findings": "shepherd findings fix-login --send",
    "collisions": "shepherd collisions --tell fix-login",
    "snapshot": "shepherd snapshot fix-login",
    "landings": "shepherd landings fix-login    # With the output of its tests",
    "pr open": "shepherd pr open fix-login --draft",
    "pr show": "shepherd pr show fix-login",
    "pr send": "shepherd pr send fix-login",
    "pr merge": "shepherd pr merge fix-login --method squash",
    "backlog ls": "shepherd backlog ls",
    "backlog add": """
        shepherd backlog add "Update the changelog" --after 3f2a
        shepherd backlog add --file tonight.md --profile autonomous --auto-land
    """,
    "backlog change": "shepherd backlog change 3f2a --priority 5",
    "backlog pause": "shepherd backlog pause",
    "backlog resume": "shepherd backlog resume",
    "backlog cancel": "shepherd backlog cancel 3f2a",
    "backlog retry": "shepherd backlog retry 3f2a",
    "schedule ls": "shepherd schedule ls",
    "schedule add": """
        shepherd schedule add -n deps --cron "0 6 * * mon" "Update dependencies"
    """,
    "schedule change": 'shepherd schedule change deps --cron "0 7 * * mon-fri"',
    "schedule show": "shepherd schedule show deps",
    "schedule pause": "shepherd schedule pause deps",
    "schedule resume": "shepherd schedule resume deps",
    "schedule run": "shepherd schedule run deps",
    "schedule delete": "shepherd schedule delete deps",
    "queue": """
        shepherd queue fix-login > steps.md
        shepherd queue fix-login --file steps.md --approve
    """,
    "intake": "shepherd intake",
    "mcp": "shepherd mcp --repo ~/code/shop",
    "serve": "shepherd serve --port 7400",
    "stop": "shepherd stop",
    "service install": "shepherd service install --env DATABASE_URL",
    "service uninstall": "shepherd service uninstall",
    "hosts": "shepherd hosts",
    "agents": """
        shepherd agents
        shepherd agents codex
    """,
    "gc": """
        shepherd gc
        shepherd gc --discard fix-login
    """,
    "backup": "shepherd backup ~/backups",
    "recover": "shepherd recover backup.tar.gz",
    "relocate": "shepherd relocate ~/code/shop",
    "hooks": "shepherd hooks fix-login",
}
