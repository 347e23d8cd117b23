"""A signal shuts the server down gracefully, with or without the TLS listener for nodes."""

import signal
import socket

import httpx
import pytest


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("for_nodes", [False, True])
def test_a_signal_ends_the_server_with_exit_code_0(stage, number, for_nodes):
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"https://127.0.0.1:{free.getsockname()[1]}"
    nomad = {"SHEPHERD_NOMAD": "1", "SHEPHERD_INGRESS_URL": url, "NOMAD_ADDR": stage.model.url}
    shepherd = stage.serve(**nomad) if for_nodes else stage.serve()
    shepherd.client.sessions()
    if for_nodes:
        answer = httpx.get(url, verify=False, trust_env=False, timeout=60)
        assert "ingress serves only agents" in answer.text

    assert shepherd.crash(number) == 0
    assert not shepherd.home.address_file.exists()
    assert "ERROR" not in shepherd.home.log_file.read_text()
