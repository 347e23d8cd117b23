"""A session's runs on a cluster, and what it asks of a node. They are stored as JSON."""

import re

from msgspec import Struct

_CONSTRAINT = re.compile(
    r"\s*((?:attr|meta|node)\.[\w.-]+)\s*(!=|>=|<=|==|=|>|<)\s*([^\s$](?:[^$\n]*[^\s$])?)\s*"
)


class Needs(Struct, frozen=True, kw_only=True):
    """None leaves it to the settings."""

    cpu_mhz: int | None = None
    memory_mb: int | None = None
    constraints: tuple[str, ...] = ()


class Placement(Struct, kw_only=True):
    """One run's job. It is kept until the node has handed back all that it holds."""

    run: int
    job_id: str
    key_hash: str
    made_at: int
    instance_hash: str | None = None  # Of the first process to come. No other is served.
    node: str | None = None
    node_id: str | None = None
    path: str | None = None  # The workspace, once the node has one.
    ended: bool = False
    may_go_on: bool = False  # It was given up only because its node was silent.
    fetches: int = 0  # Jobs sent to its node since, to fetch what is left there.
    spooled: int = 0  # Once a later run has begun: the last of its records that is stored.
    tree: str | None = None  # And the files from which that run went on.
    handed_back: bool = False


def parse_constraint(text: str) -> tuple[str, str, str]:
    """Return the attribute, the operator and the value. Raises ValueError."""
    found = _CONSTRAINT.fullmatch(text) if len(text) <= 500 else None
    if found is None or found[3][0] in "=<>":
        raise ValueError(
            "write a constraint like `meta.gpu = true`, `node.class != spot` or "
            "`attr.cpu.numcores >= 8`"
        )
    return found[1], "=" if found[2] == "==" else found[2], found[3]


def checked_constraint(text: str) -> str:
    return " ".join(parse_constraint(text))
