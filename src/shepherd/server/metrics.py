"""Collects the values for `/metrics`. They are computed only when the server is scraped."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import get_args

import psutil
from prometheus_client import generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from shepherd.domain import responses
from shepherd.domain.shipping_responses import LandingState
from shepherd.maintenance.cleanup import REMOVED_EVENTS
from shepherd.server.wiring import Services
from shepherd.store import facts, pruning
from shepherd.system.clock import now_ms

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_TOKEN_KINDS = ("input", "output", "cache_read", "cache_write")
_TOKEN_TOTALS_SQL = (
    "SELECT total(input), total(output), total(cache_read), "
    "total(cache_write + cache_write_1h) FROM usage_sums"
)


@dataclass
class _ShepherdCollector(Collector):
    services: Services

    def collect(self) -> list[Metric]:
        return [*_agents(self.services), *_usage(self.services), *_server(self.services)]


def render(services: Services) -> bytes:
    return generate_latest(_ShepherdCollector(services))


def _agents(services: Services) -> Iterator[Metric]:
    everyone = services.registry.listed(with_archived=True)
    statuses = (session.state.status.kind for session in everyone)
    yield _counted("sessions", "Sessions", "status", responses.Status, statuses)
    reasons = (session.state.status.reason for session in everyone)
    yield _counted("session_reasons", "Sessions", "reason", responses.Reason, reasons)
    asked = [request for session in everyone for request in session.state.visible_requests]
    kinds = (request.kind for request in asked)
    yield _counted("open_requests", "Open requests", "kind", responses.RequestKind, kinds)
    waited_ms = max((now_ms() - request.created_at for request in asked), default=0)
    yield _gauge("oldest_request_age_seconds", "The longest wait for an answer", waited_ms / 1000)
    queued = sum(services.registry.queued_messages.values())
    yield _gauge("queued_messages", "Messages that wait to be typed", queued)
    states = (task.state for task in services.backlog.tasks.values())
    yield _counted("tasks", "The backlog's tasks", "state", responses.TaskState, states)
    landing_states = (landing.state for landing in services.landings.all.values())
    yield _counted("landings", "Landings", "state", LandingState, landing_states)
    events = sum(s.event_count for s in everyone) + facts.get(services.db, REMOVED_EVENTS, 0)
    yield CounterMetricFamily("shepherd_hook_events", "Timeline events stored", events)


def _usage(services: Services) -> Iterator[Metric]:
    tokens = CounterMetricFamily("shepherd_tokens", "Tokens used", labels=["kind"])
    totals = services.db.read(_TOKEN_TOTALS_SQL)[0]
    for kind, count in zip(_TOKEN_KINDS, totals, strict=True):
        tokens.add_metric([kind], count)
    yield tokens
    spent = services.usage.spent_today_usd()
    yield _gauge("cost_today_usd", "The estimated cost since midnight", spent)


def _server(services: Services) -> Iterator[Metric]:
    process = psutil.Process()
    healthy = GaugeMetricFamily("shepherd_healthy", "1 if it works, by part", labels=["part"])
    for check in services.health.checks():
        healthy.add_metric([check["name"]], check["problem"] is None)
    yield healthy
    yield _gauge("database_bytes", "The size of the database", pruning.bytes_of(services.db))
    free = shutil.disk_usage(services.home.path).free
    yield _gauge("disk_free_bytes", "Free space in the state folder", free)
    # prometheus_client's own process collector needs /proc, which macOS lacks.
    yield CounterMetricFamily("process_cpu_seconds", "CPU time", sum(process.cpu_times()[:2]))
    yield GaugeMetricFamily("process_resident_memory_bytes", "Memory", process.memory_info().rss)
    yield GaugeMetricFamily("process_open_fds", "Open files", process.num_fds())
    yield GaugeMetricFamily("process_start_time_seconds", "Start time", process.create_time())


def _gauge(name: str, about: str, value: float) -> Metric:
    return GaugeMetricFamily(f"shepherd_{name}", about, value)


def _counted(name: str, about: str, label: str, kinds: object, found: Iterable[str]) -> Metric:
    """Count by kind, including zeros, because an alert cannot fire on a missing series."""
    family = GaugeMetricFamily(f"shepherd_{name}", f"{about}, by {label}", labels=[label])
    counts = Counter(found)
    for kind in get_args(kinds):
        family.add_metric([kind], counts[kind])
    return family
