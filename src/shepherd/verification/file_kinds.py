"""Tells tests, test settings, CI files, dependencies and documentation from other files."""

import json
import re
import tomllib
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from shepherd.warm_workspaces.rules import files_named_in
from shepherd.workspaces.repo_config import CONFIG_FILE

# These count as tests whatever `test_paths` says, because they decide which tests run.
_RUNNER_SETTINGS = (
    "conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini",
    "noxfile.py", "vitest.*", "jest.config.*", "jest.setup.*", "setupTests.*",
    "playwright.config.*", "cypress.config.*", "karma.conf.*", "ava.config.*", ".mocharc*",
    ".rspec", "phpunit.xml*", "nextest.toml", f"/{CONFIG_FILE}",
)  # fmt: skip
_FILES_OF_PROGRAM = {"make": ("Makefile", "makefile", "GNUmakefile"), "just": ("justfile",)}
# These hold the runner's settings among other things.
_MIXED = ("pyproject.toml", "package.json", "setup.cfg", "vite.config.*")
_PYTEST_SECTION = re.compile(r"(?ms)^\[tool:pytest].*?(?=^\[|\Z)")
_PACKAGE_KEYS = ("jest", "mocha", "ava", "vitest")
_CI = (
    ".github/workflows/", ".github/actions/", ".gitea/workflows/", ".forgejo/workflows/",
    ".circleci/", ".buildkite/", ".woodpecker*", ".ci/", ".husky/", ".gitlab-ci.yml", ".travis.yml",
    ".drone.yml", "azure-pipelines.yml", "bitbucket-pipelines.yml", "Jenkinsfile",
    ".pre-commit-config.yaml", "lefthook.yml",
)  # fmt: skip
_DEPENDENCIES = (
    "*.lock", "*.lockb", "*.lockfile", "*-lock.*", "npm-shrinkwrap.json", "package.json", ".npmrc",
    "pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt", "**/requirements/*.txt",
    "constraints*.txt", "Pipfile", "environment.y*ml", "Cargo.toml", "go.mod", "go.sum", "Gemfile",
    "*.gemspec", "composer.json", "pom.xml", "*.gradle", "*.gradle.kts", "*.csproj", "mix.exs",
    "Package.swift", ".gitmodules",
)  # fmt: skip
_DOCUMENTATION = ("*.md", "*.mdx", "*.rst", "*.adoc", "/docs/", "/doc/", "LICENSE*", "CHANGELOG*")


@lru_cache(maxsize=64)
def _spec(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns)


def matches(path: str, patterns: Sequence[str]) -> bool:
    return _spec(tuple(patterns)).match_file(path)


def is_ci(path: str) -> bool:
    return matches(path, _CI)


def is_dependency(path: str) -> bool:
    return matches(path, _DEPENDENCIES)


def is_documentation(path: str) -> bool:
    return matches(path, _DOCUMENTATION)


def is_runner_setting(path: str, command: str) -> bool:
    """Say whether the file configures the test runner, or is a script that the command runs."""
    named = files_named_in(command)
    implied = (name for word in named for name in _FILES_OF_PROGRAM.get(word.name, ()))
    return PurePosixPath(path) in named or path in implied or matches(path, _RUNNER_SETTINGS)


def may_hold_runner_settings(path: str) -> bool:
    return matches(path, _MIXED)


def split_settings(path: str, content: bytes) -> tuple[object, object]:
    """Return the part of a mixed file that configures tests, and the rest.

    A malformed file counts as both.
    """
    name, text = PurePosixPath(path).name, content.decode("utf-8-sig", "replace")
    try:
        if name == "pyproject.toml":
            project = tomllib.loads(text)
            tools = project.setdefault("tool", {})
            return {key: tools.pop(key) for key in ("pytest", "tox") if key in tools}, project
        if name == "package.json":
            package = json.loads(text or "{}")
            scripts = package.setdefault("scripts", {})
            tests = {key: scripts.pop(key) for key in list(scripts) if "test" in key}
            return (tests, [package.pop(key, None) for key in _PACKAGE_KEYS]), package
    except (ValueError, TypeError, AttributeError, RecursionError):
        return content, content
    if name == "setup.cfg":
        return _PYTEST_SECTION.findall(text), _PYTEST_SECTION.sub("", text).strip()
    return text if re.search(r"\btest\s*:", text) else "", text
