"""How fast a hook reaches the event stream, and what a sidecar costs."""

import http.client
import json
import statistics
import time
from urllib.parse import urlsplit

import psutil

from shepherd.demo.scripted_model import bash
from tests.harness import Shepherd

ROUNDS = 2_000


def percentiles(seconds):
    cuts = statistics.quantiles(seconds, n=100)
    return f"p50 {cuts[49] * 1000:.2f} ms, p99 {cuts[98] * 1000:.2f} ms"


class Poster:
    def __init__(self, url, token):
        self.url, self.headers = urlsplit(url), {"Authorization": f"Bearer {token}"}
        self.connection = http.client.HTTPConnection(self.url.netloc)
        self.answered, self.streamed = [], []

    def post(self, stream, body):
        data, began = json.dumps(body).encode(), time.perf_counter()
        self.connection.request("POST", self.url.path, data, self.headers)
        response = self.connection.getresponse()
        assert response.read()
        assert response.status < 300
        self.answered.append(time.perf_counter() - began)
        while stream.next(10)["data"].get("event", {}).get("toolUseId") != body["tool_use_id"]:
            pass
        self.streamed.append(time.perf_counter() - began)


def main():
    with Shepherd() as shepherd:
        shepherd.serve().allow_all_commands()
        session = shepherd.start(*(bash(f"echo {n}") for n in range(20)))
        shepherd.reaches(session, "done/finished")
        recorded = shepherd.events(session, "PostToolUse")[0]["payload"]
        processes = shepherd.processes(session)
        agent = psutil.Process(processes.child_pid)
        overlay = json.loads(agent.cmdline()[agent.cmdline().index("--settings") + 1])
        token = agent.environ()["SHEPHERD_TOKEN"]
        sidecar_url = overlay["hooks"]["Stop"][0]["hooks"][0]["url"]
        ingress_url = shepherd.home.address().ingress_url + urlsplit(sidecar_url).path
        ways = {"sidecar": Poster(sidecar_url, token), "ingress": Poster(ingress_url, token)}

        with shepherd.client.events() as stream:
            for number in range(ROUNDS):
                for name, poster in ways.items():
                    poster.post(stream, recorded | {"tool_use_id": f"{name}-{number}"})
                    time.sleep(0.002)

        for name, poster in ways.items():
            print(f"hook to event stream, through the {name}: {percentiles(poster.streamed)}")
        print(f"time that the sidecar holds a hook: {percentiles(ways['sidecar'].answered)}")
        for name, pid in (("sidecar", processes.sidecar_pid), ("server", shepherd.server.pid)):
            memory = psutil.Process(pid).memory_full_info()
            print(f"{name} memory: {memory.rss / 1e6:.1f} MB RSS, {memory.pss / 1e6:.1f} MB PSS")


if __name__ == "__main__":
    main()
