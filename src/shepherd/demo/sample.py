"""The demo's repo, and the scripts that its four agents play."""

from pathlib import Path

from shepherd.demo.scripted_model import ask, bash, question, script, subagent
from shepherd.demo.stage import Stage

_FILES = {
    "README.md": "# Bakery\n\nTakes orders for bread.\n",
    "bakery/__init__.py": "",
    "bakery/prices.py": (
        'PRICES = {"rye": 420, "sourdough": 550}  # In cents.\n\n\n'
        "def total(order):\n"
        "    return sum(PRICES[loaf] * count for loaf, count in order.items())\n"
    ),
    "bakery/orders.py": (
        "ORDERS = []  # TODO: these are lost on a restart.\n\n\n"
        "def place(order):\n    ORDERS.append(order)\n"
    ),
}

_WRITE_TEST = (
    "mkdir -p tests && printf 'from bakery.prices import total\\n\\n\\ndef test_total():\\n"
    '    assert total({"rye": 2}) == 840\\n\' > tests/test_prices.py'
)

TASKS = {
    "explain-prices": "Explain how an order is priced. "
    + script(
        bash("cat bakery/prices.py", description="Read the pricing code"),
        {"say": "An order's total is each loaf's price in cents times its count."},
    ),
    "add-tests": "Add a test for the total. "
    + script(
        bash("ls", description="Look for existing tests"),
        bash(_WRITE_TEST, description="Write the test"),
        {"sleep": 1, "say": "That was my last step: a test of `total` in tests/test_prices.py."},
    ),
    "store-orders": "Keep orders across restarts. "
    + script(
        bash("cat bakery/orders.py", description="Read how orders are kept"),
        ask(
            question(
                "Where should orders be stored?",
                {"SQLite": "One file, nothing to set up", "Postgres": "A separate server"},
            )
        ),
        {"sleep": 1, "say": "Noted. A real model would now write the code."},
    ),
    "audit": "Audit the repo with three sub-agents. "
    + script(
        {
            "tools": [
                subagent(task, bash(command), bash(f"sleep {seconds}"), {"say": finding})
                for task, command, seconds, finding in (
                    ("Find TODOs", "grep -rn TODO bakery", 6, "One, in bakery/orders.py."),
                    ("Check the docs", "cat README.md", 12, "The README has no usage."),
                    ("Measure the code", "wc -l bakery/prices.py", 18, "It is five lines."),
                )
            ]
        },
        {"say": "Three sub-agents are looking into it."},
        {"say": "There is one TODO."},
        {"say": "The README says nothing of usage."},
        {"say": "The audit is done: one TODO, and a README without usage."},
    ),
}
REQUESTS = 2  # The number of agents that stop to ask the user something.


def create_repo(stage: Stage) -> Path:
    repo = stage.make_repo("bakery", _FILES)
    stage.trust(repo)
    return repo
