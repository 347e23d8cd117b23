import re
import shlex

import pytest
import typer
from typer.testing import CliRunner

from shepherd.cli import help_pages, help_topics
from shepherd.cli.commands import build_app


@pytest.fixture(scope="module")
def root():
    return typer.main.get_command(build_app())


def commands(command, path=""):
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield from commands(inner, f"{path} {name}".strip())


def listed(page):
    return re.findall(r"(?m)^  ([a-z][\w-]*)  ", page)


def test_every_command_is_listed_once_with_the_everyday_ones_first(root, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    names = [name for name, command in root.commands.items() if not command.hidden]
    result = CliRunner().invoke(build_app(), ["--help"], prog_name="shepherd")
    assert sorted(listed(result.stdout)) == sorted(names)
    assert "EVERYDAY COMMANDS\n  new " in result.stdout
    assert listed(result.stdout)[:3] == ["new", "ls", "answer"]

    monkeypatch.setattr(help_pages, "COMMAND_GROUPS", {"Some": {"ls": "List", "absent": "No"}})
    page = help_pages.page(root, "")
    assert "MORE COMMANDS" in page
    assert sorted(listed(page)) == sorted(names)


def test_each_page_fits_80_columns_with_whole_flags_and_no_python_types(root, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    for path, command in commands(root):
        page = help_pages.page(command, path)
        flags = {name for p in command.params for name in p.opts + p.secondary_opts}
        assert {flag for flag in flags if flag.startswith("-")} <= set(re.split(r"[\s,]+", page))
        assert [line for line in page.splitlines() if len(line) > 80] == []
        assert not re.search(r"<(bool|str|list|int|float|path)|\[\[|\{", page), page


def test_every_example_is_a_valid_use_of_its_command(root):
    known = dict(commands(root))
    for path in help_topics.EXAMPLES.keys() & known.keys():
        for example in help_pages.examples(path):
            typed = re.search(r"shepherd ([^|>]*)", example)[1]
            words, command = shlex.split(typed, comments=True), root
            assert " ".join(words).startswith(path)
            while words and hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            command.make_context("example", words)  # It raises for an unknown flag or value.
