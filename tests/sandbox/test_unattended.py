"""An autonomous agent does its work without asking."""

import ssl
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from shepherd.demo.scripted_model import bash
from tests.harness import eventually
from tests.sandbox.test_model_proxy import certificate_for_localhost


def settled(shepherd, session):
    eventually(lambda: not shepherd.status(session).startswith("running"))
    return shepherd.status(session)


@pytest.mark.parametrize("source", ["file", "repo-config"])
@pytest.mark.extended(unless=["file"])
def test_a_repos_permission_mode_does_not_make_it_ask(shepherd, source):
    files = {".shepherd.toml": 'permission_mode = "manual"'} if source == "file" else {}
    repo = shepherd.trusted_repo("careful", files)
    if source == "repo-config":
        shepherd.client.set_repo_config(repo, {"permissionMode": "manual"})

    session = shepherd.start_in("autonomous", bash("touch made"), repo=repo)
    careful = shepherd.start(
        bash("touch made"), repo=repo, sandbox_profile="autonomous", permission_mode="manual"
    )

    assert settled(shepherd, session) == "done/finished"
    assert Path(session["worktreePath"], "made").exists()
    assert settled(shepherd, careful) == "blocked/permission"


def test_web_fetch_reads_an_allowed_host(stage, tmp_path):
    (tmp_path / "page.txt").write_text("Greengages ripen in August.")
    pem = certificate_for_localhost(tmp_path / "site.pem", "127.0.0.1")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(pem)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        site.socket = tls.wrap_socket(site.socket, server_side=True)
        threading.Thread(target=site.serve_forever, args=(0.05,)).start()
        try:
            shepherd, host = (
                stage.serve(NODE_EXTRA_CA_CERTS=str(pem)),
                f"127.0.0.1:{site.server_port}",
            )
            fetch = {"url": f"https://{host}/page.txt", "prompt": "When?"}
            session = shepherd.start_in(
                "autonomous", {"tool": "WebFetch", "input": fetch}, allowed_hosts=[host]
            )
            shepherd.reaches(session, "done/finished")
        finally:
            site.shutdown()

    assert shepherd.requests_of(session) == []
    assert shepherd.model_heard("Greengages ripen in August.")
