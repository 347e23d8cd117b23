"""Builds the dashboard into the Python package, unless it is up to date. Needs only Node.js.

python web/build.py           builds what a wheel needs
python web/build.py --dev     also installs the tools that `npm run check` uses
python web/build.py --tools   installs those tools, and builds nothing
"""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

WEB = Path(__file__).resolve().parent
BUILT = WEB.parent / "src" / "shepherd" / "web_files"
_LOCK = WEB / "package-lock.json"


def build(*, dev: bool = False) -> None:
    if dev:
        _install(dev=True)
    stamp, digest = BUILT / ".sources", _digest(_sources())
    if _read(stamp) != digest:
        _install(dev=dev)
        print("Building the dashboard", file=sys.stderr)
        _npm("run", "build")
        stamp.write_text(digest)


def _install(*, dev: bool) -> None:
    stamp, digest = WEB / "node_modules" / ".installed", _digest([_LOCK])
    wanted = f"{digest} dev" if dev else digest
    if not _read(stamp).startswith(wanted):
        _npm("ci", "--ignore-scripts", "--include=dev" if dev else "--omit=dev")
        stamp.write_text(wanted)


def _sources() -> list[Path]:
    found = [*WEB.glob("src/**/*"), *WEB.glob("public/*")]
    found = [path for path in found if path.is_file() and not path.name.endswith(".d.ts")]
    return [_LOCK, WEB / "index.html", WEB / "vite.config.js", *sorted(found)]


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        digest.update(bytes(path.relative_to(WEB)) + b"\0" + path.read_bytes())
    return digest.hexdigest()


def _read(stamp: Path) -> str:
    return stamp.read_text() if stamp.exists() else ""


def _npm(*args: str) -> None:
    if not shutil.which("npm"):
        sys.exit(
            "npm is not on PATH, and Shepherd's dashboard is built with it. Install Node.js 18 or "
            "newer (`sudo apt install npm` or `brew install node`) and try again."
        )
    done = subprocess.run(["npm", *args], cwd=WEB, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(
            f"{done.stdout}{done.stderr}\n`npm {' '.join(args)}` failed, so the dashboard was not "
            "built. It needs Node.js 18 or newer and a way to the npm registry."
        )


if __name__ == "__main__":
    if "--tools" in sys.argv:
        _install(dev=True)
    else:
        build(dev="--dev" in sys.argv)
