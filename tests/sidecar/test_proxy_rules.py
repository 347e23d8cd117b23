"""Which proxy an address gets, and what is added to an agent's `NO_PROXY`."""

import asyncio
import json

import pytest

from shepherd.domain.errors import BadInput, Forbidden, Warn
from shepherd.hosts import checks
from shepherd.providers import environment
from shepherd.providers.claude import model_route, policies
from shepherd.providers.parts import Conventions
from shepherd.sandbox import network
from shepherd.system import proxies

PROXY = {"HTTPS_PROXY": "proxy.test:3128"}


@pytest.mark.parametrize(
    ("url", "no_proxy", "is_direct"),
    [
        ("https://127.0.0.9", "", True),
        ("https://[::1]:7330", "", True),
        ("https://app.LOCALHOST.", "", True),
        ("https://localhost.example.com", "", False),
        ("https://git.example.com", "a.test .example.com", True),
        ("https://example.com", "a.test,*.example.com", True),
        ("https://badexample.com", "example.com", False),
        ("https://example.com", "example.com:8443", False),
        ("https://10.1.2.3", "10.0.0.0/8", True),
        ("https://[fd00::1]", "[fd00::1]:443", True),
        ("https://example.com", "*", True),
        ("http://example.com", "", True),
    ],
)
def test_loopback_and_listed_hosts_get_no_proxy(url, no_proxy, is_direct):
    found = proxies.for_url(PROXY | {"NO_PROXY": no_proxy}, url)

    assert found == (None if is_direct else proxies.Proxy("http", "proxy.test", 3128))


@pytest.mark.parametrize("address", ["ftp://a:secret@x", "http://a:secret/1@x", "a:secret@x:port"])
def test_an_unusable_proxy_is_named_without_its_password(address):
    with pytest.raises(BadInput, match="ALL_PROXY is not a proxy's address") as caught:
        proxies.all_configured({"ALL_PROXY": address})

    assert "secret" not in str(caught.value)


def test_doctor_names_the_proxy_and_a_file_without_certificates(tmp_path):
    env = {"HOME": str(tmp_path), "HTTPS_PROXY": "socks5://a:secret@proxy.test"}
    assert "through socks5h://proxy.test:1080," in asyncio.run(checks.network(env))

    with pytest.raises(Warn, match="NODE_EXTRA_CA_CERTS"):
        asyncio.run(checks.network(env | {"NODE_EXTRA_CA_CERTS": __file__}))


@pytest.fixture
def manage(tmp_path, monkeypatch):
    for module in (model_route, policies):
        monkeypatch.setattr(module, "MANAGED_FOLDERS", [tmp_path])
    managed = Conventions(managed_folders=(tmp_path,))
    monkeypatch.setattr(environment, "all_conventions", lambda: [managed])
    return lambda **keys: (tmp_path / "managed-settings.json").write_text(json.dumps(keys))


def test_managed_settings_that_keep_the_agent_from_our_mcp_server_are_named(tmp_path, manage):
    def reason(**settings):
        manage(**settings)
        return policies.why_no_mcp(PROXY | {"HOME": str(tmp_path)}, [], sandboxed=False)

    assert reason(env={"NO_PROXY": "a.test"}) is None
    assert "no_proxy lacks 127.0.0.1" in reason(env={"no_proxy": "a.test"})
    assert reason(allowedMcpServers=[{"serverName": "shepherd"}]) is None
    assert "allowedMcpServers" in reason(allowedMcpServers=[{"serverName": "other"}])
    assert "deniedMcpServers" in reason(deniedMcpServers=[{"serverName": "shepherd"}])


def test_a_sandbox_that_could_read_the_proxys_password_is_refused(manage):
    env = {"HTTPS_PROXY": "http://a:secret@proxy.test"}
    network.check(env, env)

    with pytest.raises(Forbidden, match="npm_config_proxy holds your proxy's password"):
        network.check(env, {"npm_config_proxy": env["HTTPS_PROXY"]})
    manage(env=env)
    with pytest.raises(Forbidden, match=r"managed-settings\.json holds"):
        network.check(env, {})
