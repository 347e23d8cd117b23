"""Reads the hosts that a workspace command was refused. Its sidecar has no link to report them."""

from contextlib import suppress
from itertools import islice

import msgspec

from shepherd.domain.body_limits import MAX_BODY_BYTES
from shepherd.domain.workspace_commands import MAX_REFUSALS, Refusal
from shepherd.sidecar import wire
from shepherd.sidecar.run_folder import RunFolder
from shepherd.system.files import write_private

_MAX_RECORDS_AT_ONCE = 10_000


def take(folder: RunFolder) -> list[Refusal]:
    """Return the refusals in the command's spool that no earlier call has returned."""
    cursor, refused = folder.path / "spool-offset", list[Refusal]()
    with suppress(OSError), folder.spool(1).open("rb") as file:
        start = end = file.seek(int(cursor.read_bytes() or 0) if cursor.exists() else 0)
        for record in islice(wire.read_records(file, MAX_BODY_BYTES), _MAX_RECORDS_AT_ONCE):
            end = file.tell()
            if record.kind == wire.Kind.CONNECTION:
                made = msgspec.json.decode(record.body, type=wire.Connection)
                if made.result == "refused":
                    refused.append(Refusal(made.host, made.port, made.private_address, made.error))
        if end > start:
            write_private(cursor, b"%d" % end)
    return list(dict.fromkeys(refused))[:MAX_REFUSALS]
