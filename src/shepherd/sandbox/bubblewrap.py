"""Builds bubblewrap command lines, and checks that bubblewrap works on this machine."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from shepherd.domain.errors import Forbidden
from shepherd.home import Home
from shepherd.sandbox import seccomp
from shepherd.sandbox.mounts import Mounts
from shepherd.system import processes
from shepherd.system.files import write_private
from shepherd.system.networks import Network

_WORKAROUND = "Or choose the profile `trusted`, which runs the agent with your own access."
_REMEDIES = {
    "/proc/sys/kernel/apparmor_restrict_unprivileged_userns": (
        "1",
        "AppArmor keeps it from making user namespaces. Save `abi <abi/4.0>, profile bwrap "
        "/usr/bin/bwrap flags=(unconfined) { userns, }` as /etc/apparmor.d/bwrap and run "
        "`sudo systemctl reload apparmor`.",
    ),
    "/proc/sys/kernel/unprivileged_userns_clone": (
        "0",
        "User namespaces are off. Run `sudo sysctl kernel.unprivileged_userns_clone=1`.",
    ),
    "/proc/sys/user/max_user_namespaces": (
        "0",
        "User namespaces are off. Run `sudo sysctl user.max_user_namespaces=15000`.",
    ),
}


class Bubblewrap:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._filter = home.path / "seccomp.bpf"
        self._works = False

    async def check(self) -> None:
        """Raise Forbidden, with advice on how to fix it, unless a test sandbox starts."""
        if self._works and self._filter.exists():
            return
        mounts = Mounts(Path.home(), self._home.path)
        mounts.add_system()
        argv = self.command(mounts, Path("/"), network=False)
        write_private(self._filter, seccomp.program())
        done = await processes.run([*argv, "/bin/sh", "-c", ":"], env={}, timeout_s=20)
        if done.code != 0:
            raise Forbidden(
                f"bubblewrap cannot make a sandbox ({done.stderr}). {_remedy()} {_WORKAROUND}"
            )
        self._works = True

    def command(
        self,
        mounts: Mounts,
        cwd: Path,
        *,
        network: bool,
        cgroups: Sequence[Path] = (),
        joins: Network | None = None,
    ) -> list[str]:
        """Return a command prefix that runs a program in the sandbox.

        Without ``network`` it gets a private one: the one that it ``joins``, or else a new one.
        """
        if sys.platform != "linux":
            raise Forbidden(f"The sandbox needs Linux. Run Shepherd in a Linux VM. {_WORKAROUND}")
        bwrap = shutil.which("bwrap")
        if bwrap is None:
            remedy = "Install it with `sudo apt install bubblewrap`."
            raise Forbidden(
                f"The sandbox needs bubblewrap, which is not on PATH. {remedy} {_WORKAROUND}"
            )
        enter = Path(__file__).with_name("enter_sandbox.sh")
        return [
            *("/bin/sh", str(enter), str(self._filter), *map(str, cgroups), "--"),
            *(*(joins.joining() if joins else ()), bwrap),
            *("--unshare-all", "--unshare-user", *(["--share-net"] if network else [])),
            # Claude Code refuses to bypass permissions as root.
            *("--uid", str(os.geteuid() or 1000), "--gid", str(os.getegid() or 1000)),
            *("--cap-drop", "ALL", "--seccomp", "9", "--die-with-parent"),
            *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/var/tmp"),
            *mounts.arguments(),
            *("--remount-ro", "/", "--chdir", str(cwd), "--"),
        ]

    def kill_orphans(self) -> None:
        """Kill the orphans of sandboxes whose bubblewrap was killed during startup. This blocks.

        bubblewrap forks, and --die-with-parent applies to the child only once the child is set up.
        Until then, the child outlives its parent or waits for it for ever (bubblewrap's bug 633).
        """
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError, ValueError, IndexError):
                if process.name() == "bwrap" and self._is_orphan(process):
                    process.kill()

    def _is_orphan(self, process: psutil.Process) -> bool:
        argv, parent = process.cmdline(), process.parent()
        folder = Path(argv[argv.index("--chdir") + 1])
        if not any(folder.is_relative_to(work.path) for work in self._home.work_folders):
            return False
        status = Path(f"/proc/{process.pid}/status").read_text()
        is_inner_half = re.search(r"(?m)^NSpid:\s+\d+\s+1$", status) is not None
        return is_inner_half and (parent is None or parent.name() != "bwrap")


def _remedy() -> str:
    for path, (blocking, remedy) in _REMEDIES.items():
        if Path(path).exists() and Path(path).read_text().strip() == blocking:
            return remedy
    return "It needs user namespaces, which many containers forbid: allow them, or use a VM."


def has_orphans(sidecar_pid: int) -> bool:
    """Say whether one of a sidecar's sandboxes has a process that has outlived its parent.

    The sandbox's first process adopts those, and otherwise has only the one child.
    """
    with suppress(psutil.Error):
        inside = psutil.Process(sidecar_pid).children(recursive=True)
        return any(each.name() == "bwrap" and len(each.children()) > 1 for each in inside)
    return True
