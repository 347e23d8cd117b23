"""What the sandbox adds to a start, to the model's first byte and to a sidecar's memory.

- Start: the median of nine on a 5,000-file repo, from the request to `running/working`. The
  differences between profiles vary by about 200 ms from run to run.

- First byte: 500 posts of a recorded 56 KB request over plain HTTP, directly and through a sidecar.
  This is repeated with a model that closes each connection.

- Memory: the largest PSS among the sidecars of 20 `autonomous` agents, each the real Claude Code
  after ten tool calls, with a build queue and TLS to the model.
"""

import http.client
import json
import ssl
import statistics
import time
from urllib.parse import urlsplit

import psutil

from benchmarks.parts import figures
from shepherd.demo.scripted_model import bash
from tests.harness import Shepherd
from tests.sandbox.test_model_proxy import certificate_for_localhost

FILES, STARTS, CALLS, AGENTS = 5_000, 9, 500, 20
PROFILES = ("trusted", "standard", "autonomous")


def time_starts(shepherd):
    files = {f"src/{n % 100}/file_{n}.py": f"VALUE = {n}\n" * 50 for n in range(FILES)}
    repo, seconds = shepherd.trusted_repo("large", files), {profile: [] for profile in PROFILES}
    for _ in range(STARTS):
        for profile in PROFILES:
            with shepherd.client.events() as stream:
                began = time.perf_counter()
                session = shepherd.start_in(profile, repo=repo, prompt="Say hello.")
                while stream.next_about(session["id"], None)["data"].get("reason") != "working":
                    pass
                seconds[profile].append(time.perf_counter() - began)
            shepherd.client.archive(session["id"])
    trusted = statistics.median(seconds["trusted"])
    for profile in PROFILES:
        median = statistics.median(seconds[profile])
        more = f"{(median - trusted) * 1000:+.0f} ms"
        figures.record(f"a start, {profile}", median * 1000, "ms", note=more)


def time_first_bytes(shepherd, protocol):
    """With HTTP/1.1 the model keeps its connections, as the real one does. With 1.0, none."""
    handler = shepherd.model.RequestHandlerClass
    handler.protocol_version, handler.disable_nagle_algorithm = protocol, True
    session = shepherd.start_in("standard", prompt="Say hello.")
    shepherd.reaches(session, "done/finished")
    body = max(
        (json.dumps(request["body"]).encode() for request in shepherd.model.requests), key=len
    )
    inside = psutil.Process(shepherd.processes(session).child_pid).environ()
    urls = {"direct": shepherd.model.url, "through the sidecar": inside["ANTHROPIC_BASE_URL"]}
    connections = {
        way: http.client.HTTPConnection(urlsplit(url).netloc) for way, url in urls.items()
    }
    seconds = {way: [] for way in urls}
    for _ in range(CALLS):
        for way, connection in connections.items():
            began = time.perf_counter()
            connection.request(
                "POST", "/v1/messages", body, {"x-api-key": inside["ANTHROPIC_API_KEY"]}
            )
            response = connection.getresponse()
            assert response.read(1) == b"e"
            seconds[way].append(time.perf_counter() - began)
            response.read()
    for way in urls:
        measure = f"the model's first byte, {protocol}, {way}, p50"
        note = f"for a request of {len(body) // 1000} KB"
        figures.record(measure, figures.percentile_ms(seconds[way], 50), "ms", note=note)


def measure_sidecar_memory(shepherd):
    """The heaviest kind: a sandbox, an allowlist, a build queue, and TLS to the model."""
    model, pem = shepherd.model, certificate_for_localhost(shepherd.folder / "localhost.pem")
    model.RequestHandlerClass.protocol_version = "HTTP/1.1"
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(pem)
    model.get_request = lambda: (tls.wrap_socket(model.socket.accept()[0], server_side=True), "")
    url = f"https://localhost:{model.server_port}"
    shepherd.serve(ANTHROPIC_BASE_URL=url, NODE_EXTRA_CA_CERTS=str(pem))
    sessions = []
    for _ in range(AGENTS):
        steps = [bash(f"echo {number}") for number in range(10)]
        sessions.append(shepherd.start_in("autonomous", *steps, build_queue_enabled=True))
        shepherd.reaches(sessions[-1], "done/finished")
    time.sleep(3)
    sidecars = (psutil.Process(shepherd.processes(s).sidecar_pid) for s in sessions)
    pss = max(sidecar.memory_full_info().pss for sidecar in sidecars)
    measure = f"sidecar memory in a sandbox with TLS, the largest of {AGENTS} (PSS)"
    figures.record(measure, pss / 1e6, "MB", at_most=20)


if __name__ == "__main__":
    with Shepherd() as stage:
        measure_sidecar_memory(stage)
    with Shepherd() as stage:
        time_starts(stage.serve())
        for protocol in ("HTTP/1.1", "HTTP/1.0"):
            time_first_bytes(stage, protocol)
