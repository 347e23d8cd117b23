"""The client for Nomad's HTTP API, configured by the same variables as Nomad's CLI."""

import ssl
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct, field

from shepherd.domain.errors import ToolFailed
from shepherd.domain.responses import Json
from shepherd.domain.text import counted, one_line, without_passwords

if TYPE_CHECKING:
    import httpx

_Answer = TypeVar("_Answer")
_TIMEOUT_S = 10


class _Driver(Struct, rename="pascal"):
    healthy: bool = False


class Node(Struct, rename="pascal"):
    id: str = field(name="ID")
    name: str
    status: str
    drain: bool = False
    scheduling_eligibility: str = "eligible"
    drivers: dict[str, _Driver] | None = None

    @property
    def why_not_ready(self) -> str | None:
        if self.status != "ready":
            return f"Nomad says that it is {self.status}."
        if self.drain or self.scheduling_eligibility != "eligible":
            return "It is drained or ineligible. `nomad node eligibility -enable` undoes that."
        if not (self.drivers or {}).get("raw_exec", _Driver()).healthy:
            return "Its `raw_exec` driver is off. Enable that plugin in the client's configuration."
        return None


class Job(Struct, rename="pascal"):
    id: str = field(name="ID")
    status: str
    stop: bool = False


class _TaskEvent(Struct, rename="pascal"):
    type: str = ""
    display_message: str = ""


class _TaskState(Struct, rename="pascal"):
    events: list[_TaskEvent] | None = None


class Allocation(Struct, rename="pascal"):
    id: str = field(name="ID")
    job_id: str = field(name="JobID")
    node_name: str
    client_status: str
    create_index: int
    task_states: dict[str, _TaskState] | None = None

    @property
    def is_over(self) -> bool:
        return self.client_status in ("complete", "failed", "lost")

    @property
    def last_event(self) -> str:
        events = [e for task in (self.task_states or {}).values() for e in task.events or ()]
        telling = [e for e in events if e.type not in ("Not Restarting", "Killed", "Killing")]
        return one_line(telling[-1].display_message, 400) if telling else self.client_status


class _Metric(Struct, rename="pascal"):
    constraint_filtered: dict[str, int] | None = None
    dimension_exhausted: dict[str, int] | None = None
    quota_exhausted: list[str] | None = None


class _Evaluation(Struct, rename="pascal"):
    create_index: int
    failed: dict[str, _Metric] | None = field(name="FailedTGAllocs", default=None)


class Nomad:
    """Each method raises ToolFailed, with the cause and the remedy."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = {k: value for k, value in env.items() if k.startswith("NOMAD_") and value}
        self._address = self._env.get("NOMAD_ADDR", "http://127.0.0.1:4646").rstrip("/")
        self.shown_address = without_passwords(self._address)

    async def nodes(self) -> list[Node]:
        return await self._read("/v1/nodes", list[Node])

    async def jobs(self, prefix: str) -> dict[str, Job]:
        return {job.id: job for job in await self._read("/v1/jobs", list[Job], prefix=prefix)}

    async def allocations(self, prefix: str) -> dict[str, Allocation]:
        """Return the first allocation of each job whose id starts with ``prefix``."""
        only = f'JobID matches "^{prefix}"'
        found = await self._read("/v1/allocations", list[Allocation], filter=only)
        return {each.job_id: each for each in sorted(found, key=lambda a: -a.create_index)}

    async def why_unplaced(self, job_id: str) -> str | None:
        evaluations = await self._read(f"/v1/job/{job_id}/evaluations", list[_Evaluation])
        failures = [e.failed for e in sorted(evaluations, key=lambda e: e.create_index) if e.failed]
        if not failures:
            return None
        metric = next(iter(failures[-1].values()))
        exhausted, filtered = metric.dimension_exhausted or {}, metric.constraint_filtered or {}
        reasons = [f"{what} is exhausted on {counted(n, 'node')}" for what, n in exhausted.items()]
        reasons += [f"`{rule}` rules out {counted(n, 'node')}" for rule, n in filtered.items()]
        reasons += [f"the quota is reached ({quota})" for quota in metric.quota_exhausted or ()]
        return "; ".join(reasons) or "no node is eligible"

    async def submit(self, job: Json, secrets: dict[str, str]) -> None:
        """Submit a job, with its secrets in a Nomad variable that only its tasks can read."""
        await self._call("PUT", _variable_of(job["ID"]), {"Items": secrets})
        await self._call("POST", "/v1/jobs", {"Job": job})

    async def stop(self, job_id: str) -> None:
        await self._call("DELETE", f"/v1/job/{job_id}")

    async def remove(self, job_id: str) -> None:
        await self._call("DELETE", _variable_of(job_id))
        await self._call("DELETE", f"/v1/job/{job_id}", purge="true")

    async def logs(self, allocation_id: str, task: str, stream: str) -> str:
        path = f"/v1/client/fs/logs/{allocation_id}"
        output = await self._call("GET", path, plain="true", task=task, type=stream)
        return output.decode(errors="replace")

    async def _read(self, path: str, answer_type: type[_Answer], **query: str) -> _Answer:
        answer = await self._call("GET", path, None, **query)
        try:
            return msgspec.json.decode(answer, type=answer_type)
        except msgspec.DecodeError as error:
            raise ToolFailed(
                f"{self.shown_address} does not answer as Nomad does ({error}). Check NOMAD_ADDR."
            ) from None

    async def _call(self, method: str, path: str, body: Json | None = None, **query: str) -> bytes:
        """Send a request. Deleting something that is already gone succeeds."""
        for name in ("namespace", "region"):
            if value := self._env.get(f"NOMAD_{name.upper()}"):
                query[name] = value
        server_name = self._env.get("NOMAD_TLS_SERVER_NAME")
        tls = {"sni_hostname": server_name} if server_name else {}
        try:
            answer = await self._http.request(method, path, params=query, json=body, extensions=tls)
        except Exception as error:  # Under uvloop a reset can even be an AttributeError.
            raise ToolFailed(
                f"Nomad at {self.shown_address} cannot be reached: {str(error) or repr(error)}. "
                "Check NOMAD_ADDR and, for TLS, NOMAD_CACERT and NOMAD_CLIENT_CERT."
            ) from None
        if answer.is_success or (method == "DELETE" and answer.status_code == 404):
            return answer.content
        remedy = "Check NOMAD_NAMESPACE and the job's settings."
        if answer.status_code in (401, 403):
            remedy = "Give NOMAD_TOKEN the policy in docs/nomad.md."
        raise ToolFailed(f"Nomad refused {method} {path}: {one_line(answer.text, 400)}. {remedy}")

    @cached_property
    def _http(self) -> "httpx.AsyncClient":
        import httpx

        env, parts = self._env, urlsplit(self._address)
        by_socket = parts.scheme == "unix"
        user, has_user, password = env.get("NOMAD_HTTP_AUTH", "").partition(":")
        return httpx.AsyncClient(
            base_url="http://nomad" if by_socket else self._address,
            headers={"X-Nomad-Token": env["NOMAD_TOKEN"].strip()} if "NOMAD_TOKEN" in env else {},
            transport=httpx.AsyncHTTPTransport(
                verify=self._tls(), uds=parts.path if by_socket else None
            ),
            timeout=_TIMEOUT_S,
            auth=(user, password) if has_user else None,
        )

    def _tls(self) -> ssl.SSLContext:
        env = self._env
        context = ssl.create_default_context(cafile=env.get("NOMAD_CACERT"))
        if folder := None if "NOMAD_CACERT" in env else env.get("NOMAD_CAPATH"):
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            # Load each file, because OpenSSL's `capath` finds only files with hashed names.
            for path in filter(Path.is_file, Path(folder).iterdir()):
                context.load_verify_locations(path)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Nomad's own client is not so strict.
        if "NOMAD_CLIENT_CERT" in env:
            context.load_cert_chain(env["NOMAD_CLIENT_CERT"], env.get("NOMAD_CLIENT_KEY"))
        if env.get("NOMAD_SKIP_VERIFY", "").lower() in ("1", "t", "true"):
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        return context


def _variable_of(job_id: str) -> str:
    return f"/v1/var/nomad/jobs/{job_id}"
