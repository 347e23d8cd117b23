"""A real Nomad with ACLs and TLS: one server, and two nodes that see nothing but their own folder.

All of it lives in namespaces that `in_namespaces` makes, so it needs no root, cannot reach the
machine's network, and leaves nothing behind.
"""

import json
import os
import re
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.harness import ROOT, Shepherd, agent_cli, claude, conda_program, eventually
from tests.providers.conformance.kits import ADAPTED

NOMAD_IP, SHEPHERD_IP = "10.99.0.1", "10.99.0.2"
LOST_AFTER_S = 6
_INSIDE = "LAB_IS_INSIDE"
_BIND = """import socket, sys
with socket.socket(fileno=int(sys.argv[1])) as out:
    made = socket.create_server(("127.0.0.1", int(sys.argv[2])))
    socket.send_fds(out, [b"."], [made.fileno()])"""
# Hides the lab, with the repo, the server's state and the other node, but for the node's folder.
_ENTER = """set -e; lab=$1 own=$2; shift 2
mount -t tmpfs none /run; mkdir /run/own; mount --bind "$own" /run/own
mount -t tmpfs none "$lab"; mkdir "$own"; mount --bind /run/own "$own"; cd "$own"
exec unshare --map-user=1000 --map-group=1000 "$@" """


def in_namespaces(*argv):
    """Return a command that runs this one where it may make networks."""
    own = ("--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
    # The shell stays process 1, and collects the orphans.
    first = 'PATH=$PATH:/usr/sbin:/sbin ip link set lo up && "$@"; exit $?'
    return ["unshare", *own, "env", f"{_INSIDE}=1", "sh", "-c", first, "-", *argv]


def is_inside():
    return _INSIDE in os.environ


def ip(*words, node=None):
    inside = ["nsenter", f"--net=/run/netns/{node}"] if node else []
    env = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    subprocess.run([*inside, "ip", *" ".join(words).split()], check=True, env=env)


class Node:
    def __init__(self, lab, number):
        self.lab, self.name, self.address = lab, f"node{number}", f"10.99.0.1{number}"
        self.folder, self.process = lab.folder / self.name, None
        (self.folder / "home").mkdir(parents=True)
        ip("netns add", self.name)
        ip(f"link add name {self.name} type veth peer name eth0 netns {self.name}")
        ip(f"link set {self.name} master hub up")
        for order in (f"addr add {self.address}/24 dev eth0", "link set eth0 up", "link set lo up"):
            ip(order, node=self.name)
        self._bring_model()
        never = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
        client = {
            "enabled": True,
            "servers": [f"{NOMAD_IP}:4647"],
            "network_interface": "eth0",
            "cpu_total_compute": 8_000,
            "memory_total_mb": 8_192,
            "gc_disk_usage_threshold": 100,
            "meta": {"number": str(number)},
            "options": {"fingerprint.denylist": never, "driver.allowlist": "raw_exec"},
        }
        plugin = {"raw_exec": {"config": {"enabled": True}}}
        self._config = lab.configure(
            self.folder, "client", self.address, client=client, plugin=plugin
        )

    def _bring_model(self):
        """Have the scripted model answer on this node's loopback too."""
        model, (ours, theirs) = self.lab.shepherd.model, socket.socketpair()
        argv = ["nsenter", f"--net=/run/netns/{self.name}", sys.executable, "-I", "-c", _BIND]
        with ours, theirs:
            words = [str(theirs.fileno()), str(model.server_port)]
            subprocess.run([*argv, *words], pass_fds=[theirs.fileno()], check=True)
            listener = socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])

        def serve():
            while True:
                model.process_request(*listener.accept())

        threading.Thread(target=serve, daemon=True).start()

    def boot(self):
        own = ("--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
        env = {
            "PATH": f"{Path(sys.executable).parent}:{self.lab.shepherd.env['PATH']}",
            "HOME": str(self.folder / "home"),
            "SHEPHERD_CLAUDE": str(claude()),
            **{f"SHEPHERD_{name.upper()}": str(agent_cli(name)) for name in ADAPTED},
        }
        enter = ["sh", "-c", _ENTER, "-", self.lab.folder, self.folder]
        argv = ["nsenter", f"--net=/run/netns/{self.name}", "unshare", *own, *enter]
        self.process = self.lab.start_agent(argv, self._config, env)

    def die(self):
        self.process.kill()
        self.process.wait()

    def cut_off(self, *, only_from_shepherd=False):
        if only_from_shepherd:
            ip(f"route add blackhole {SHEPHERD_IP}", node=self.name)
        else:
            ip(f"link set {self.name} nomaster")

    def reconnect(self):
        ip("route flush type blackhole", node=self.name)
        ip(f"link set {self.name} master hub")

    @property
    def about(self):
        return next((n for n in self.lab.call("GET", "/nodes") if n["Name"] == self.name), {})

    def is_ready(self):
        about = self.about
        return about.get("Status") == "ready" and about["SchedulingEligibility"] == "eligible"

    def drain(self, *, on):
        order = {"DrainSpec": {"Deadline": 3_600 * 10**9} if on else None, "MarkEligible": not on}
        self.lab.call("POST", f"/node/{self.about['ID']}/drain", order)

    def workspaces(self):
        return list((self.folder / "home/.local/state/shepherd-node/sessions").glob("*"))

    def spares(self):
        """Return the state of each warm workspace, by its folder."""
        states = {}
        for record in self.folder.glob("home/.local/state/shepherd-node/warm/*/spare.json"):
            with suppress(FileNotFoundError):
                states[record.parent] = json.loads(record.read_bytes())["state"]
        return states


class Lab:
    def __init__(self, shepherd: Shepherd):
        assert is_inside(), "run this through `in_namespaces`"
        self.shepherd, self.folder = shepherd, shepherd.folder
        self._nomad, self._tls = conda_program("nomad", "1.11.3"), self.folder / "tls"
        subprocess.run(["mount", "-t", "tmpfs", "none", "/run"], check=True)
        ip("link add name hub type bridge")
        for address in (NOMAD_IP, SHEPHERD_IP):
            ip(f"addr add {address}/24 dev hub")
        ip("link set hub up")
        self._tls.mkdir()
        for words in (
            "ca create",
            *(f"cert create -{role}" for role in ("server", "client", "cli")),
        ):
            argv = [self._nomad, "tls", *words.split()]
            subprocess.run(argv, cwd=self._tls, env={}, check=True, capture_output=True)
        self._start_server()
        self.nodes = {node.name: node for node in (Node(self, 1), Node(self, 2))}
        for node in self.nodes.values():
            node.boot()
        shepherd.env |= self._grant_access()

    def configure(self, folder, role, address, **more):
        files = {"ca_file": "nomad-agent-ca", "cert_file": f"global-{role}-nomad"}
        files["key_file"] = f"global-{role}-nomad-key"
        for name in files.values():
            (folder / f"{name}.pem").write_bytes((self._tls / f"{name}.pem").read_bytes())
        checks = dict.fromkeys(
            ("http", "rpc", "verify_server_hostname", "verify_https_client"), True
        )
        config = {
            "name": folder.name,
            "data_dir": str(folder / "nomad"),
            "bind_addr": address,
            "log_level": "DEBUG",
            "disable_update_check": True,
            "consul": {
                "auto_advertise": False,
                "server_auto_join": False,
                "client_auto_join": False,
            },
            "acl": {"enabled": True},
            "tls": checks | {key: str(folder / f"{name}.pem") for key, name in files.items()},
        }
        (folder / "nomad.json").write_text(json.dumps(config | more))
        return folder / "nomad.json"

    def start_agent(self, prefix, config, env):
        with (config.parent / "nomad.log").open("ab") as log:
            argv = [*prefix, self._nomad, "agent", "-config", config]
            return subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def call(self, method, path, body=None):
        answer = self._http.request(method, f"/v1{path}", json=body, params={"namespace": "agents"})
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def _start_server(self):
        (folder := self.folder / "nomad-server").mkdir()
        quick = {"min_heartbeat_ttl": "1s", "heartbeat_grace": "3s", "raft_multiplier": 1}
        server = {"enabled": True, "bootstrap_expect": 1, **quick}
        self.server = self.start_agent(
            [], self.configure(folder, "server", NOMAD_IP, server=server), {}
        )
        tls = ssl.create_default_context(cafile=self._tls / "nomad-agent-ca.pem")
        tls.check_hostname, tls.verify_flags = False, ssl.VERIFY_DEFAULT
        tls.load_cert_chain(
            self._tls / "global-cli-nomad.pem", self._tls / "global-cli-nomad-key.pem"
        )
        self._http = httpx.Client(
            base_url=f"https://{NOMAD_IP}:4646", verify=tls, trust_env=False, timeout=60
        )

    def _grant_access(self):
        """Return the server's variables. Its token has the manual's policy, and no more."""

        def bootstrap():
            with suppress(httpx.HTTPError, AssertionError):
                return self.call("POST", "/acl/bootstrap")["SecretID"]

        self._http.headers["X-Nomad-Token"] = eventually(bootstrap)
        policy = re.search(
            r'```hcl\n(namespace "agents".*?)```', (ROOT / "docs/nomad.md").read_text(), re.S
        )
        self.call("POST", "/namespace/agents", {"Name": "agents"})
        self.call("POST", "/acl/policy/shepherd", {"Name": "shepherd", "Rules": policy[1]})
        token = self.call("POST", "/acl/token", {"Type": "client", "Policies": ["shepherd"]})
        return {
            "SHEPHERD_NOMAD": "1",
            "SHEPHERD_INGRESS_URL": f"https://{SHEPHERD_IP}:7331",
            "SHEPHERD_AGENT_INGRESS_PORT": "7331",
            "SHEPHERD_NOMAD_LOST_AFTER_S": str(LOST_AFTER_S),
            "NOMAD_ADDR": f"https://{NOMAD_IP}:4646",
            "NOMAD_NAMESPACE": "agents",
            "NOMAD_TOKEN": token["SecretID"],
            "NOMAD_TLS_SERVER_NAME": "server.global.nomad",
            "NOMAD_CACERT": str(self._tls / "nomad-agent-ca.pem"),
            "NOMAD_CLIENT_CERT": str(self._tls / "global-cli-nomad.pem"),
            "NOMAD_CLIENT_KEY": str(self._tls / "global-cli-nomad-key.pem"),
        }

    def wait_for_nodes(self):
        eventually(lambda: all(node.is_ready() for node in self.nodes.values()), timeout_s=120)

    def processes_of_jobs(self):
        """The lab has its own process ids, so these are all its own."""
        everyone = psutil.process_iter(["cmdline"])
        return [p for p in everyone if (p.info["cmdline"] or [])[-2:] == ["node", "run"]]

    def diagnosis(self):
        logs = self.folder.glob("node*/nomad/alloc/*/alloc/logs/*.std*.0")
        return "\n".join(
            [*(f"{log}:\n{log.read_text()}" for log in logs), self.shepherd.diagnosis()]
        )
