"""Builds the job specifications that Shepherd submits to Nomad. They contain no secrets."""

from functools import cached_property

from shepherd.cluster import node_wire as wire
from shepherd.domain.placements import Needs, parse_constraint
from shepherd.domain.responses import Json
from shepherd.domain.tokens import token_hash
from shepherd.home import Home
from shepherd.settings import Settings
from shepherd.system import certificates

TASK = "shepherd"
_SECOND_NS = 10**9
_KILL_TIMEOUT_S = 30  # The most that a Nomad client allows by default.
_LOST_AFTER_S = 30 * 86_400


class Jobs:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._home, self._settings = home, settings

    @cached_property
    def _pin(self) -> str:
        return certificates.pin(self._home.ingress_key_file)

    @cached_property
    def prefix(self) -> str:
        """The job id prefix that distinguishes this server's jobs from another server's."""
        return f"shepherd-{token_hash(self._pin)[:6]}-"

    def name(self, session_id: str, run: int) -> str:
        return f"{self.prefix}{session_id[:8]}-{run}"

    def for_session(self, job_id: str, session_id: str, run: int, needs: Needs) -> Json:
        settings = self._settings
        needs = Needs(
            cpu_mhz=needs.cpu_mhz or settings.nomad_cpu_mhz,
            memory_mb=needs.memory_mb or settings.nomad_memory_mb,
            constraints=(*settings.nomad_constraints, *needs.constraints),
        )
        return self._job(job_id, "run", needs, (session_id, run))

    def to_fetch(self, job_id: str, session_id: str, run: int, node_id: str) -> Json:
        """Build a job that collects a dead run's work. It stays pending while the node is down."""
        return self._job(job_id, "fetch", _pinned_to(node_id), (session_id, run))

    def to_check(self, job_id: str, node_id: str) -> Json:
        return self._job(job_id, "check", _pinned_to(node_id), None)

    def _job(self, job_id: str, verb: str, needs: Needs, whose: tuple[str, int] | None) -> Json:
        settings, url = self._settings, str(self._settings.ingress_url)
        template = f'{{{{ with nomadVar "nomad/jobs/{job_id}" }}}}{{{{ .key }}}}{{{{ end }}}}'
        key_file = f"secrets/{wire.KEY_FILE}"
        task: Json = {
            "Name": TASK,
            "Driver": "raw_exec",
            "User": settings.nomad_user or "",
            "Config": {"command": settings.nomad_command, "args": ["node", verb]},
            "Env": {
                wire.URL_VARIABLE: url,
                wire.PIN_VARIABLE: self._pin,
                wire.NODE_VARIABLE: "${node.unique.name}",
                wire.NODE_ID_VARIABLE: "${node.unique.id}",
            },
            "Resources": {"CPU": needs.cpu_mhz, "MemoryMB": needs.memory_mb},
            "Templates": [{"EmbeddedTmpl": template, "DestPath": key_file, "ChangeMode": "noop"}],
            "KillSignal": "SIGTERM",
            "KillTimeout": _KILL_TIMEOUT_S * _SECOND_NS,
            "LogConfig": {"MaxFiles": 2, "MaxFileSizeMB": 1},
        }
        if whose:
            task["Env"] |= {wire.SESSION_VARIABLE: whose[0], wire.RUN_VARIABLE: str(whose[1])}
        # Nomad must never restart the job. If it does anyway, the server refuses the new process.
        group = {
            "Name": TASK,
            "Tasks": [task],
            "RestartPolicy": {"Attempts": 0, "Mode": "fail"},
            "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
            "Disconnect": {
                "LostAfter": _LOST_AFTER_S * _SECOND_NS,
                "Replace": False,
                "Reconcile": "keep_original",
            },
            "EphemeralDisk": {"SizeMB": 10},
        }
        rules = map(parse_constraint, needs.constraints)
        return {
            "ID": job_id,
            "Name": job_id,
            "Type": "batch",
            "Datacenters": ["*"],
            "NodePool": settings.nomad_node_pool if verb == "run" else "all",
            "Constraints": [
                {"LTarget": f"${{{a}}}", "Operand": o, "RTarget": v} for a, o, v in rules
            ],
            "TaskGroups": [group],
        }


def _pinned_to(node_id: str) -> Needs:
    """Return the needs of a small job that must run on this node."""
    return Needs(cpu_mhz=20, memory_mb=128, constraints=(f"node.unique.id = {node_id}",))
