"""The manual names every command, flag, route, setting, status and frame, and its links work."""

import re
from typing import get_args

import pytest
import typer

from shepherd import Client
from shepherd.cli.commands import build_app
from shepherd.domain.responses import Reason, RequestKind, Session
from shepherd.server.app import create_app
from shepherd.settings import Settings
from shepherd.workspaces.schemas import RepoConfig
from tests.harness import ROOT


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def source_matches(pattern, folder):
    files = (ROOT / "src/shepherd" / folder).rglob("*.py")
    return {found for file in files for found in re.findall(pattern, file.read_text("utf-8"))}


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def test_each_command_is_listed_with_its_flags():
    rows = page("cli.md").splitlines()
    missing = []
    for name, command in commands(typer.main.get_command(build_app())):
        row = " ".join(row for row in rows if re.match(rf"\| `{name}[` ]", row))
        flags = [p.opts[0] for p in command.params if p.opts[0].startswith("--")]
        missing += [f"{name} {word}" for word in (name, *flags) if word not in row]
    assert missing == []


def routes():
    paths = create_app().openapi()["paths"]
    found = [f"{method.upper()} {path}" for path, methods in paths.items() for method in methods]
    sockets = source_matches(r'router.websocket\("([^"]+)"', "server")
    assert sockets
    found += [f"WS {path}" for path in sockets]
    return [route.replace("/api/sessions/{id}", "S") for route in found]


def frames():
    return create_app().openapi()["components"]["schemas"]["Frames"]["properties"]


NAMES = {
    "routes": ("api.md", routes),
    "frames": ("api.md", frames),
    "session fields": ("api.md", lambda: Session.__annotations__),
    "client methods": ("api.md", lambda: [n for n in dir(Client) if not n.startswith("_")]),
    "settings": ("settings.md", lambda: [f"SHEPHERD_{k.upper()}" for k in Settings.model_fields]),
    "repo keys": ("settings.md", lambda: RepoConfig.model_fields),
    "statuses": ("concepts.md", lambda: [*get_args(Reason), *get_args(RequestKind)]),
}


@pytest.mark.parametrize("kind", NAMES)
def test_each_name_is_in_the_manual(kind):
    file, names = NAMES[kind]
    assert names()
    assert [n for n in names() if not re.search(rf"`{re.escape(n)}[`?( ]", page(file))] == []


def anchors(file):
    """Return the fragments that GitHub gives to a page's headings."""
    prose = re.sub(r"(?s)```.*?```", "", file.read_text("utf-8"))
    headings = re.findall(r"(?m)^#+ (.+)", prose)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for file in (ROOT / "README.md", ROOT / "CONTRIBUTING.md", *(ROOT / "docs").glob("*.md")):
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", file.read_text("utf-8")):
            path, _, fragment = link.partition("#")
            target = file.parent / path if path else file
            if not target.exists() or (fragment and fragment not in anchors(target)):
                broken.append(f"{file.name} links to {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    pages = [f"docs/{file.name}" for file in (ROOT / "docs").glob("*.md")]
    assert [name for name in ("CONTRIBUTING.md", *pages) if f"]({name})" not in readme] == []
