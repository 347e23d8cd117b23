"""Proposes `setup`, `test` and `run` commands from the files that a project has."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable, Collection, Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from shepherd.domain.errors import BadInput

# The files whose text the rules read.
MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "setup.cfg", "Makefile", "GNUmakefile")

_NODE_INSTALLS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    ".yarnrc.yml": "yarn install --immutable",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "bun.lockb": "bun install --frozen-lockfile",
    "package-lock.json": "npm ci",
    "npm-shrinkwrap.json": "npm ci",
}
_PYTHON_MANAGERS = {
    "uv.lock": ("uv sync --frozen --all-extras", "uv run --frozen --with pytest pytest"),
    "poetry.lock": ("poetry install", "poetry run pytest"),
    "pdm.lock": ("pdm sync", "pdm run pytest"),
}
_TEST_EXTRAS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = re.compile(r"((dev|tests?)[-_])?requirements([-_/](dev|tests?|testing))?\.txt")
_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$")
# These take a flag and ignore `PORT`.
_TAKES_PORT_FLAG = re.compile(r"(vite|astro|ng|webpack|svelte-kit|react-router)( [^&|;]*)?")
_LOCAL_FILES = (".env", ".env.*", ".envrc", ".dev.vars", "CLAUDE.local.md", "local_settings.py")


class Project(NamedTuple):
    kind: str
    setup: str | None
    test: str | None
    run: str | None = None


def detect(paths: Collection[str], texts: Mapping[str, str]) -> list[Project]:
    """``paths`` are the committed files, and ``texts`` has the content of the `MANIFESTS`.

    Raises BadInput if a manifest that the commands depend on cannot be parsed.
    """
    found = []
    if ".gitmodules" in paths:
        found.append(Project("submodules", "git submodule update --init --recursive", None))
    found += filter(None, (_python(paths, texts), _node(paths, texts)))
    if "Cargo.toml" in paths:
        found.append(Project("Rust", "cargo fetch", "cargo test"))
    if "go.mod" in paths:
        found.append(Project("Go", "go mod download", "go test ./..."))
    makefile = texts.get("GNUmakefile") or texts.get("Makefile", "")
    targets = [name for name in ("test", "check") if re.search(rf"(?m)^{name} *:(?!=)", makefile)]
    if targets and not any(project.test for project in found):
        found.append(Project("Make", None, f"make {targets[0]}"))
    return found


def is_local_setting(path: str) -> bool:
    """Say whether an ignored file looks like settings that the project needs in order to run."""
    name = path.rpartition("/")[2]
    return any(fnmatchcase(name, pattern) for pattern in _LOCAL_FILES)


def _node(paths: Collection[str], texts: Mapping[str, str]) -> Project | None:
    if "package.json" not in paths:
        return None
    # With no lock file, npm would write one, and that would land with every agent's work.
    installs = (command for lock, command in _NODE_INSTALLS.items() if lock in paths)
    setup = next(installs, "npm install --no-package-lock")
    scripts = _table(_parse(texts, "package.json", json.loads), "scripts")
    script, manager = scripts.get("test"), setup.split()[0]
    has_tests = isinstance(script, str) and "no test specified" not in script
    test = f"{manager} run test" if has_tests else None
    return Project("Node", setup, test, _dev_server(manager, scripts))


def _dev_server(manager: str, scripts: Mapping[str, object]) -> str | None:
    name = next((n for n in ("dev", "start") if isinstance(scripts.get(n), str)), None)
    if name is None:
        return None
    flag = " -- --port $PORT" if manager == "npm" else " --port $PORT"
    return f"{manager} run {name}{flag if _TAKES_PORT_FLAG.fullmatch(str(scripts[name])) else ''}"


def _django(paths: Collection[str], python: str) -> str | None:
    return f"{python} manage.py runserver $PORT" if "manage.py" in paths else None


def _python(paths: Collection[str], texts: Mapping[str, str]) -> Project | None:
    has_tests = any(map(_PYTHON_TEST.search, paths))
    for lock, (setup, test) in _PYTHON_MANAGERS.items():
        if lock in paths:
            run = _django(paths, f"{setup.split()[0]} run python")
            return Project("Python", setup, test if has_tests else None, run)
    pyproject = _parse(texts, "pyproject.toml", tomllib.loads)
    wanted = [
        word for path in sorted(paths) if _REQUIREMENTS.fullmatch(path) for word in ("-r", path)
    ]
    if "setup.py" in paths or "project" in pyproject or "build-system" in pyproject:
        extras = _table(pyproject, "project", "optional-dependencies")
        declared = texts.get("setup.py", "") + texts.get("setup.cfg", "")
        extra = next(
            (
                n
                for n in _TEST_EXTRAS
                if n in extras or re.search(rf"['\"]{n}['\"] *:|\n +{n} *=", declared)
            ),
            None,
        )
        wanted += ["-e", f".[{extra}]" if extra else "."]
    groups = _table(pyproject, "dependency-groups")
    group: object = next((groups[name] for name in _TEST_EXTRAS if name in groups), [])
    wanted += (
        [entry for entry in group if isinstance(entry, str)] if isinstance(group, list) else []
    )
    if not wanted:
        return None
    if has_tests and "pytest" not in wanted:
        wanted.append("pytest")
    # Before Python 3.13, a virtual environment does not tell git to ignore it.
    make = "python3 -m venv .venv && echo '*' > .venv/.gitignore"
    setup = f"{make} && .venv/bin/pip install {shlex.join(wanted)}"
    test = ".venv/bin/python -m pytest" if has_tests else ""
    return Project("Python", setup, test or None, _django(paths, ".venv/bin/python"))


def _parse(texts: Mapping[str, str], name: str, loads: Callable[[str], object]) -> dict[str, Any]:
    try:
        return _table(loads(texts[name])) if name in texts else {}
    except (ValueError, RecursionError) as error:
        raise BadInput(
            f"The committed {name} cannot be parsed: {error}. Commit a fix, or write `setup` and "
            "`test` into .shepherd.toml yourself."
        ) from None


def _table(data: object, *keys: str) -> dict[str, Any]:
    """Return a nested table of a manifest, or an empty one if the manifest has something else."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}
