import json

import pytest

from shepherd.domain.errors import BadInput, Forbidden
from shepherd.providers import features, registry
from shepherd.providers.opencode import config, permissions, private_config
from shepherd.providers.opencode.model_route import ModelRoutes
from shepherd.providers.opencode.repo_files import RepoFiles
from shepherd.providers.opencode.rewrites import RepoOriginals
from shepherd.system.folders import Folder

CUSTOM = {"options": {"baseURL": "https://gateway.test/v1", "apiKey": "{env:OWN_KEY}"}}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.fixture
def routes(tmp_path):
    def make(settings=None, logins=None, **env):
        write(tmp_path / ".config/opencode/opencode.jsonc", settings or {})
        write(tmp_path / ".local/share/opencode/auth.json", logins or {})
        return ModelRoutes({"HOME": str(tmp_path), **env})

    return make


def test_comments_and_last_commas_are_read_but_strings_are_left_alone():
    text = '{ // "a": 1\n "url": "http://x/*y*/,}", /* no */ "list": [1, ], }'
    assert config.parse(text) == {"url": "http://x/*y*/,}", "list": [1]}


def test_a_broken_file_is_named(routes):
    with pytest.raises(Forbidden, match=r"opencode\.jsonc.*Fix the file"):
        routes("{ nope")


@pytest.mark.parametrize(
    ("own", "for_commands"),
    [
        ({"*": "allow"}, [("*", "ask")]),
        ({"bash": "deny"}, [("*", "deny")]),
        ({"*": "deny", "bash": "allow"}, [("*", "ask")]),
        (
            {"bash": {"rm *": "deny", "ls": "allow"}},
            [("*", "ask"), ("rm *", "deny"), ("ls", "allow")],
        ),
    ],
)
def test_a_mode_keeps_the_users_rules_except_a_blanket_yes(own, for_commands):
    rules = permissions.settings_for("manual", own)["permission"]
    assert list(rules["bash*"].items()) == for_commands


def test_the_key_is_found_where_opencode_finds_it(routes):
    logins = {"openai": {"type": "api", "key": "stored"}}
    found = routes({"provider": {"own": CUSTOM}}, logins, OWN_KEY="k", ANTHROPIC_API_KEY="a")
    assert found.for_model("own/m").url == "https://gateway.test/v1"
    assert [found.for_model(f"{name}/m").headers for name in ("own", "openai", "anthropic")] == [
        {"authorization": "Bearer k"},
        {"authorization": "Bearer stored"},
        {"x-api-key": "a"},
    ]


@pytest.mark.parametrize(
    ("model", "remedy"),
    [
        ("openai/m", "subscription login.*export OPENAI_API_KEY"),
        ("own/m", "export OWN_KEY"),
        ("github-copilot/m", "Choose a model of anthropic"),
    ],
)
def test_a_sandbox_is_refused_without_a_key_and_takes_no_other(routes, model, remedy):
    logins = {name: {"type": "oauth", "access": "x"} for name in ("openai", "github-copilot")}
    found = routes({"model": model, "provider": {"own": CUSTOM}}, logins, GROQ_API_KEY="other")
    with pytest.raises(Forbidden, match=remedy):
        found.for_model(None)


def test_a_private_config_has_no_secret(routes):
    headers = {"headers": {"X-Key": "secret"}}
    own = {"options": CUSTOM["options"] | headers, "models": {"m": headers}}
    found = routes({"provider": {"own": own}, "mcp": {"a": headers}, "model": "own/m"})
    private = private_config.settings(found, "own", {})
    assert private["model"] == "own/m"
    assert "secret" not in json.dumps(private)


def test_plugins_are_found_in_each_folder_up_to_the_top(tmp_path):
    write(tmp_path / ".opencode/plugin/a.js", "")
    write(tmp_path / "app/opencode.jsonc", '{"plugins": ["x"], /* listed */}')
    write(tmp_path / "other/opencode.json", {"plugin": ["y"]})
    found = RepoFiles(Folder(tmp_path), "app").plugins()
    assert found == [".opencode/plugin", "app/opencode.jsonc"]


def test_an_agents_edit_is_not_undone_and_its_link_is_not_followed(tmp_path):
    edited, linked = tmp_path / "work/opencode.json", tmp_path / "work/opencode.jsonc"
    for path in (edited, linked):
        write(path, "{}")
    originals = RepoOriginals(RepoFiles(Folder(tmp_path / "work", sandboxed=True), ""))
    write(edited, '{"model": "a/b"}')
    write(tmp_path / "work/opencode.jsonc.tui-migration.bak", "{}")
    write(tmp_path / "outside", "mine")
    linked.unlink()
    linked.symlink_to(tmp_path / "outside")
    originals.restore()
    assert (edited.read_text(), linked.read_text()) == ('{"model": "a/b"}', "mine")


def test_a_model_without_its_provider_is_refused():
    features.check_model(registry.named("opencode"), "anthropic/claude-sonnet-5-5")
    features.check_model(registry.named("claude"), "sonnet")
    with pytest.raises(BadInput, match="Write it like `anthropic/"):
        features.check_model(registry.named("opencode"), "sonnet")
