"""Settings. Flags override the environment, which overrides `config.toml` in the state folder."""

import os
import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from shepherd.agent_settings import AgentName, AgentTable, definitions
from shepherd.domain.agent_definitions import AgentDefinition
from shepherd.domain.allowlist import checked_entry
from shepherd.domain.errors import BadInput
from shepherd.domain.notices import WebhookFormat
from shepherd.domain.placements import checked_constraint
from shepherd.domain.prices import PRICES, Price, derived_price
from shepherd.domain.responses import SandboxProfile
from shepherd.domain.tokens import SCOPED_PREFIX
from shepherd.domain.validation import FULL_PATH, VARIABLE, broken_rule
from shepherd.home import Home
from shepherd.system.typed_text import parse_toml

_PREFIX = "SHEPHERD_"
# No agent inherits these, not even a trusted one.
SERVER_SECRETS = ("SHEPHERD_GITHUB_TOKEN", "SHEPHERD_GITEA_TOKEN")
Port = Annotated[int, Field(ge=0, le=65_535)]
AllowedHost = Annotated[str, AfterValidator(checked_entry)]
Budget = Annotated[float, Field(gt=0, allow_inf_nan=False)]
CpuMhz = Annotated[int, Field(ge=20, le=10_000_000)]
MemoryMb = Annotated[int, Field(ge=256, le=100_000_000)]
Constraint = Annotated[str, AfterValidator(checked_constraint)]
_Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class CustomPrice(BaseModel, extra="forbid"):
    """Dollars for a million tokens. Cache prices that are not given are derived from `input`."""

    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None
    cache_write_1h: _Dollars | None = None

    def price(self) -> Price:
        return derived_price(self.input, self.output)._replace(**self.model_dump(exclude_none=True))


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: Port = 7330
    agent_ingress_port: Port | None = None
    token: SecretStr | None = None
    url: str | None = None
    allowed_hosts: Annotated[list[str], NoDecode] = []
    public_url: str | None = None
    preview_ports: str | None = None
    preview_url: str | None = None
    webhook_url: SecretStr | None = None
    webhook_format: WebhookFormat = "auto"
    repo_root: Path | None = None
    claude: str = "claude"
    codex: str = "codex"
    opencode: str = "opencode"
    agents: dict[AgentName, AgentTable] = {}
    hooks_ingest: bool = True
    stall_after_s: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 600
    background_quiet_after_s: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 120
    sleep_after_s: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 1_800
    trash_days: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 7
    archive_deletes_branch: bool = False
    max_agents: Annotated[int, Field(ge=1)] | None = None
    max_agents_per_repo: Annotated[int, Field(ge=1)] | None = None
    backlog_archives_done: bool = False
    lead_max_tasks: Annotated[int, Field(ge=1, le=1_000)] = 20
    lead_max_depth: Annotated[int, Field(ge=1, le=5)] = 1
    queue_auto_approve: bool = False
    keep_going_max: Annotated[int, Field(ge=0)] = 3
    usage_hold_pct: Annotated[float, Field(gt=0, le=100)] = 80
    limit_retry_s: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 60
    daily_budget_usd: Budget | None = None
    prices: dict[str, CustomPrice] = {}
    sandbox_default_profile: SandboxProfile = "trusted"
    sandbox_extra_hosts: Annotated[list[AllowedHost], NoDecode] = []
    sandbox_mounts: Annotated[list[Annotated[str, Field(pattern=FULL_PATH)]], NoDecode] = []
    sandbox_env: Annotated[list[Annotated[str, Field(pattern=VARIABLE)]], NoDecode] = []
    sandbox_memory_mb: Annotated[int, Field(ge=256)] | None = None
    sandbox_max_processes: Annotated[int, Field(ge=64)] = 2_048
    review_timeout_s: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 900
    max_test_runs: Annotated[int, Field(ge=1)] = max((os.cpu_count() or 1) // 4, 2)
    github_url: str = "https://github.com"
    github_token: SecretStr | None = None
    gitea_url: str | None = None
    gitea_token: SecretStr | None = None
    forge_poll_s: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 60
    nomad: bool = False
    ingress_url: str | None = None
    ingress_host: str | None = None
    nomad_command: str = "shepherd"
    nomad_user: str | None = None
    nomad_node_pool: str = "default"
    nomad_cpu_mhz: CpuMhz = 1_000
    nomad_memory_mb: MemoryMb = 2_048
    nomad_constraints: Annotated[list[Constraint], NoDecode] = []
    nomad_lost_after_s: Annotated[float, Field(ge=2, allow_inf_nan=False)] = 120
    nomad_max_agents: Annotated[int, Field(ge=0)] = 50
    retention_days: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 90
    max_events_per_session: Annotated[int, Field(ge=100)] = 100_000

    @field_validator(
        "allowed_hosts",
        "sandbox_extra_hosts",
        "sandbox_mounts",
        "sandbox_env",
        "nomad_constraints",
        mode="before",
    )
    @classmethod
    def _split_commas(cls, value: Any) -> Any:
        if isinstance(value, str):
            return [part.strip() for part in value.split(",") if part.strip()]
        return value

    @field_validator(
        "public_url", "webhook_url", "github_url", "gitea_url", "ingress_url", mode="before"
    )
    @classmethod
    def _is_web_address(cls, value: Any, info: ValidationInfo) -> Any:
        if not value or not isinstance(value, str):
            return value or None
        parts = urlsplit(value.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("it must start with https:// or http:// and a host")
        # Reading `port` also raises ValueError if the port is invalid.
        if info.field_name == "ingress_url" and parts.port == 0:
            raise ValueError("it needs a fixed port")
        if info.field_name in ("public_url", "ingress_url") and parts.path.strip("/"):
            raise ValueError("Shepherd needs a host of its own, with no path")
        return value.strip().rstrip("/")

    @field_validator("preview_ports")
    @classmethod
    def _is_port_range(cls, value: str | None) -> str | None:
        found = re.fullmatch(r"(\d{1,5})-(\d{1,5})", value or "", re.ASCII)
        if value and not (found and 0 < int(found[1]) <= int(found[2]) <= 65_535):
            raise ValueError("it must be a range of ports, such as 7340-7349")
        return value

    @field_validator("preview_url")
    @classmethod
    def _has_a_place_for_the_port(cls, value: str | None) -> str | None:
        if value and not re.fullmatch(r"https?://[\w.:-]*\{port}[\w.:-]*/?", value, re.ASCII):
            raise ValueError(
                "it must be an origin with {port} in it, as https://example.com:{port}"
            )
        return value

    @field_validator("agents")
    @classmethod
    def _are_complete(cls, tables: dict[str, AgentTable]) -> dict[str, AgentTable]:
        if tables:
            definitions(tables)
        return tables

    @field_validator("repo_root")
    @classmethod
    def _resolve(cls, value: Path | None) -> Path | None:
        return value.expanduser().resolve() if value else None

    @field_validator("token", "github_token", "gitea_token")
    @classmethod
    def _fits_a_header(cls, value: SecretStr | None) -> SecretStr | None:
        if value is not None and not all("!" <= c <= "~" for c in value.get_secret_value()):
            raise ValueError("it can hold only ASCII letters, digits and punctuation")
        return value or None

    @field_validator("token")
    @classmethod
    def _is_not_scoped(cls, value: SecretStr | None) -> SecretStr | None:
        """A command that has a scoped token may start the server, which must not adopt it."""
        return None if value and value.get_secret_value().startswith(SCOPED_PREFIX) else value

    @property
    def preview_port_numbers(self) -> range:
        """Port 0 lets the system choose."""
        first, last = map(int, (self.preview_ports or "0-0").split("-"))
        return range(first, last + 1)

    @property
    def all_prices(self) -> dict[str, Price]:
        return PRICES | {name: own.price() for name, own in self.prices.items()}

    @property
    def agent_commands(self) -> dict[str, str]:
        return {"claude": self.claude, "codex": self.codex, "opencode": self.opencode}

    @property
    def agent_definitions(self) -> dict[str, AgentDefinition]:
        return definitions(self.agents)

    @property
    def ingress_port(self) -> int:
        if self.agent_ingress_port is not None:
            return self.agent_ingress_port
        return self.port + 1 if self.port else 0


def load_settings(home: Home, **flags: Any) -> Settings:
    """Raise BadInput, naming the setting and where it came from, if one is wrong."""
    from_file: dict[str, Any] = {}
    where = str(home.config_file)
    if home.config_file.is_file():
        from_file = parse_toml(
            home.config_file.read_bytes(), where, [*Settings.model_fields, "home"]
        )
    if "home" in from_file and Home.find(str(from_file.pop("home"))).path != home.path:
        raise BadInput(f"`home` in {where} names another folder. Set SHEPHERD_HOME to move there.")
    from_file = {k: v for k, v in from_file.items() if not os.environ.get(_PREFIX + k.upper())}
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**from_file | given)
    except SettingsError as error:
        name = "AGENTS" if '"agents"' in str(error) else "PRICES"
        raise BadInput(f"{_PREFIX}{name} is not JSON. Correct or remove it.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0])
        source = f"`{key}` in {where}" if key in from_file else _PREFIX + key.upper()
        source = f"--{key.replace('_', '-')}" if key in given else source
        # An item is named by its position, because its value may be a secret.
        path = (part for part in problem["loc"][1:] if part != "[key]")
        inside = [f"item {p + 1}" if isinstance(p, int) else f"`{p}`" for p in path]
        source += f", at {', '.join(inside)}," if inside else ""
        raise BadInput(
            f"{source} is not valid: {broken_rule(problem)}. Correct or remove it."
        ) from None
