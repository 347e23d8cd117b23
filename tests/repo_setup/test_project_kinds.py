"""The commands that are proposed for each kind of project."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shepherd.domain.errors import BadInput
from shepherd.repo_setup.project_kinds import MANIFESTS, detect, is_local_setting

VENV = "python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/pip install"
PYTEST = ".venv/bin/python -m pytest"
NODE = json.dumps({"scripts": {"test": "tape"}})
NO_TESTS = json.dumps({"scripts": {"test": 'echo "Error: no test specified" && exit 1'}})
EXTRAS = "[project.optional-dependencies]\ndocs = []\ntests = ['mock']"
GROUPS = "[project]\n[dependency-groups]\ndev = ['pytest', {include-group = 'x'}]"

CASES = [
    ({"package.json": NODE, "package-lock.json": ""}, "npm ci", "npm run test"),
    ({"package.json": NO_TESTS}, "npm install --no-package-lock", None),
    ({"package.json": "[]", "pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", None),
    (
        {"package.json": NODE, "yarn.lock": "", ".yarnrc.yml": ""},
        "yarn install --immutable",
        "yarn run test",
    ),
    ({"pyproject.toml": EXTRAS, "tests/test_a.py": ""}, f"{VENV} -e '.[tests]' pytest", PYTEST),
    ({"setup.py": "extras_require={'dev': []}"}, f"{VENV} -e '.[dev]'", None),
    (
        {"requirements.txt": "", "requirements-docs.txt": "", "a_test.py": ""},
        f"{VENV} -r requirements.txt pytest",
        PYTEST,
    ),
    (
        {
            "pyproject.toml": GROUPS,
            "tests.py": "",
        },
        f"{VENV} -e . pytest",
        PYTEST,
    ),
    ({"poetry.lock": "", "test_a.py": ""}, "poetry install", "poetry run pytest"),
    ({"Cargo.toml": "", "Makefile": "test:"}, "cargo fetch", "cargo test"),
    ({"go.mod": ""}, "go mod download", "go test ./..."),
    ({"Makefile": "test := 1\ncheck: all"}, None, "make check"),
]


@pytest.mark.parametrize(("files", "setup", "test"), CASES)
def test_each_kind_gets_its_usual_commands(files, setup, test):
    assert [(project.setup, project.test) for project in detect(files, files)] == [(setup, test)]


def test_a_file_that_only_configures_a_tool_makes_no_project():
    files = {"pyproject.toml": "[tool.ruff]", "web/package.json": NODE}
    assert detect(files, files) == []


@given(
    st.dictionaries(st.sampled_from(MANIFESTS), st.text() | st.sampled_from(["1", "project = 1"]))
)
def test_a_damaged_manifest_proposes_only_known_programs(files):
    with suppress(BadInput):
        for project in detect(files, files):
            assert (project.setup or project.test).split()[0] in ("npm", "python3", "make")


@pytest.mark.parametrize(
    ("name", "text"), [("package.json", '{\n"a": 1,}'), ("pyproject.toml", "[project]\na =\xa01")]
)
def test_a_manifest_that_cannot_be_parsed_is_named_with_its_line(name, text):
    with pytest.raises(BadInput, match=f"{name} cannot be parsed: .*line 2"):
        detect([name], {name: text})


def test_settings_files_are_told_from_other_ignored_files():
    paths = [".env", "api/.env.local", "debug.log", "environment.pyc"]
    assert list(filter(is_local_setting, paths)) == [".env", "api/.env.local"]


@pytest.mark.parametrize(
    ("scripts", "others", "run"),
    [
        ({"dev": "vite", "start": "node ."}, [], "npm run dev -- --port $PORT"),
        ({"dev": "astro dev"}, ["pnpm-lock.yaml"], "pnpm run dev --port $PORT"),
        ({"dev": "vite build && node ."}, [], "npm run dev"),
        ({"start": "next start"}, [], "npm run start"),
        ({}, ["manage.py", "uv.lock"], "uv run python manage.py runserver $PORT"),
    ],
)
def test_a_dev_server_is_proposed_with_its_port(scripts, others, run):
    texts = {"package.json": json.dumps({"scripts": scripts})}
    assert [p.run for p in detect({*texts, *others}, texts) if p.run] == [run]
