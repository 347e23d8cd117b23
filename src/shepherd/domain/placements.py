"""A session's runs on a cluster, and the resources that it needs. Both are stored as JSON."""

import re

from msgspec import Struct

_CONSTRAINT = re.compile(
    r"\s*((?:attr|meta|node)\.[\w.-]+)\s*(!=|>=|<=|==|=|>|<)\s*([^\s$](?:[^$\n]*[^\s$])?)\s*"
)


class Needs(Struct, frozen=True, kw_only=True):
    """A session's requirements for a node. None means the default from the settings."""

    cpu_mhz: int | None = None
    memory_mb: int | None = None
    constraints: tuple[str, ...] = ()


class Placement(Struct, kw_only=True):
    """One run's Nomad job. It is kept until all the run's data is collected from the node."""

    run: int
    job_id: str
    key_hash: str
    made_at: int
    # Identifies the first process that connected. Any other is rejected.
    instance_hash: str | None = None
    node: str | None = None
    node_id: str | None = None
    path: str | None = None  # The workspace, once the node has one.
    ended: bool = False
    # The run ended only because its node was unreachable, so it may be resumed.
    may_go_on: bool = False
    fetches: int = 0  # The number of jobs sent to the node to collect what the run left there.
    spooled: int = 0  # The last spool record that was stored, set once a later run has begun.
    tree: str | None = None  # The tree that the later run started from.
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
