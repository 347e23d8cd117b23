"""A seccomp filter that closes two escapes which namespaces leave open.

With TIOCSTI, a program can type into its own terminal and answer its own permission prompt. The
kernel's keyrings hold the user's keys, and are not isolated by any namespace.
"""

import errno
import platform
import struct
from typing import NamedTuple

from shepherd.domain.errors import Forbidden


class _Machine(NamedTuple):
    audit_arch: int
    ioctl: int
    keyring_calls: tuple[int, int, int]  # add_key, request_key, keyctl


_MACHINES = {
    "x86_64": _Machine(0xC000003E, 16, (248, 249, 250)),
    "aarch64": _Machine(0xC00000B7, 29, (217, 218, 219)),
}
_TIOCSTI, _TIOCLINUX = 0x5412, 0x541C
_X32_CALLS = 0x4000_0000
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCH, _SECOND_ARGUMENT = 0, 4, 24  # Offsets in `struct seccomp_data`.
_ALLOW, _REFUSE = 0x7FFF_0000, 0x0005_0000 | errno.EPERM


def program() -> bytes:
    machine = _MACHINES.get(platform.machine())
    if machine is None:
        raise Forbidden(
            f"The sandbox runs on x86-64 and Arm64, not {platform.machine()}. "
            "Use the profile `trusted` here."
        )
    # Each step is (operation, value, jump if true, jump if false). None means the next step.
    steps: list[tuple[int, int, str | None, str | None]] = [
        (_LOAD, _ARCH, None, None),
        (_IF_EQUAL, machine.audit_arch, None, "refuse"),  # 32-bit calls have other numbers.
        (_LOAD, _NUMBER, None, None),
        (_IF_AT_LEAST, _X32_CALLS, "refuse", None),
        *((_IF_EQUAL, call, "refuse", None) for call in machine.keyring_calls),
        (_IF_EQUAL, machine.ioctl, None, "allow"),
        (_LOAD, _SECOND_ARGUMENT, None, None),  # The low half, which is all that the kernel reads.
        (_IF_EQUAL, _TIOCSTI, "refuse", None),
        (_IF_EQUAL, _TIOCLINUX, "refuse", None),
        (_RETURN, _ALLOW, None, None),
        (_RETURN, _REFUSE, None, None),
    ]
    places = {"allow": len(steps) - 2, "refuse": len(steps) - 1}
    return b"".join(
        struct.pack(
            "=HBBI", code, *(places[to] - n - 1 if to else 0 for to in (if_true, if_false)), value
        )
        for n, (code, value, if_true, if_false) in enumerate(steps)
    )
