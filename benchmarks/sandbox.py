"""What the sandbox adds to a start, and its proxy to the first byte from the model."""

import http.client
import json
import statistics
import time
from urllib.parse import urlsplit

import psutil

from benchmarks.hooks import percentiles
from tests.harness import Shepherd

FILES, STARTS, CALLS = 5_000, 9, 500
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
        print(f"start, {profile}: {median * 1000:.0f} ms ({(median - trusted) * 1000:+.0f} ms)")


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
        print(f"first byte, {protocol}, {len(body) // 1000} KB, {way}: {percentiles(seconds[way])}")
    memory = psutil.Process(shepherd.processes(session).sidecar_pid).memory_info()
    print(f"sidecar memory: {memory.rss / 1e6:.1f} MB RSS")


if __name__ == "__main__":
    with Shepherd() as stage:
        time_starts(stage.serve())
        for protocol in ("HTTP/1.1", "HTTP/1.0"):
            time_first_bytes(stage, protocol)
