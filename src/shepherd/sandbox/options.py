"""The settings that decide what a sandbox holds. The server also sends them to nodes."""

from msgspec import Struct


class SandboxOptions(Struct, kw_only=True):
    sandbox_extra_hosts: list[str]
    sandbox_mounts: list[str]
    sandbox_env: list[str]
    sandbox_max_processes: int
