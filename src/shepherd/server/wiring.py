"""Puts the services together, and takes up the agents that outlived the last server."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from shepherd.auth.devices import Devices
from shepherd.backlog.closing_questions import ClosingQuestions
from shepherd.backlog.scheduler import Scheduler
from shepherd.backlog.tasks import Backlog
from shepherd.cluster.collect import Collector
from shepherd.cluster.monitor import ClusterMonitor
from shepherd.cluster.node_checks import NodeChecks
from shepherd.cluster.nomad_client import Nomad
from shepherd.cluster.nomad_host import NomadHost
from shepherd.cluster.nomad_jobs import Jobs
from shepherd.cluster.remote_runs import RemoteRuns
from shepherd.domain.errors import BadInput
from shepherd.domain.tokens import redact
from shepherd.forges.issues import IssueIntake
from shepherd.forges.pull_requests import PullRequests
from shepherd.forges.registry import Forges
from shepherd.forges.sync import PullRequestSync
from shepherd.home import Address, Home
from shepherd.hosts.installed_claude import ClaudeFinder
from shepherd.hosts.local import LocalHost
from shepherd.hosts.registry import HostRegistry
from shepherd.maintenance.cleanup import Cleanup
from shepherd.maintenance.record_copies import RecordCopies
from shepherd.maintenance.relocation import Relocation
from shepherd.maintenance.retention import Retention
from shepherd.maintenance.state_folder import StateFolder
from shepherd.merge_queue.base_watcher import BaseWatcher
from shepherd.merge_queue.landings import Landings
from shepherd.merge_queue.on_finish import OnFinish
from shepherd.merge_queue.worker import MergeWorker
from shepherd.notifications.notifier import Notifications
from shepherd.plans.build_queues import BuildQueues
from shepherd.providers.claude.command import agent_environment
from shepherd.review.collisions import Collisions
from shepherd.review.diffs import Diffs
from shepherd.review.plan_reviews import PlanReviews
from shepherd.review.reviewer import Reviewer
from shepherd.review.reviews import Reviews
from shepherd.sandbox.profiles import Sandboxes
from shepherd.server.health import Health
from shepherd.server.session_checks import session_checks
from shepherd.sessions.archive import Archive
from shepherd.sessions.input.images import Images
from shepherd.sessions.input.interrupts import Interrupts
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.input.send_backs import SendBacks
from shepherd.sessions.launcher import Launcher
from shepherd.sessions.lifecycle import Sessions
from shepherd.sessions.reconcile import Reconciler
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.requests.answers import Requests
from shepherd.sessions.requests.network import Network
from shepherd.sessions.requests.overwrites import Overwrites
from shepherd.sessions.requests.questions import Questions
from shepherd.sessions.status.background_commands import BackgroundCommands
from shepherd.sessions.status.call_outcomes import CallOutcomes
from shepherd.sessions.status.ingest import Ingest
from shepherd.sessions.status.links import Links
from shepherd.sessions.status.poller import Poller
from shepherd.sessions.work.auto_snapshot import AutoSnapshot
from shepherd.sessions.work.merge_advice import MergeAdvice
from shepherd.sessions.work.scratch import Scratch
from shepherd.sessions.work.snapshots import Work
from shepherd.settings import SERVERS_SECRETS, Settings
from shepherd.sidecar.wire import Kind
from shepherd.store.database import Database
from shepherd.store.event_log import EventLog
from shepherd.system import periodic
from shepherd.usage.budgets import Budgets
from shepherd.usage.costs import Usage
from shepherd.usage.plan_limits import PlanLimits
from shepherd.workspaces.manager import Workspaces
from shepherd.workspaces.repos import Repos


class Services:
    def __init__(
        self, home: Home, settings: Settings, address: Address, *, operator_token: str | None
    ) -> None:
        """``operator_token`` is None when no token is asked for."""
        self.home, self.settings = home, settings
        self.operator_token, self.ingress_url = operator_token, address.ingress_url
        self.db = db = Database(home.database)
        self.stream, self.links = EventLog(db), Links()
        self.registry = registry = SessionRegistry(db, self.stream, self.links)
        env = agent_environment(os.environ, operator_token)
        env = {name: value for name, value in env.items() if name.upper() not in SERVERS_SECRETS}
        if settings.nomad:
            env = {name: value for name, value in env.items() if not name.startswith("NOMAD_")}
        sandboxes = Sandboxes.of_server(home, settings, env, operator_token)
        nomad_host = NomadHost(home, sandboxes, env, enabled=settings.nomad)
        self.hosts = host = HostRegistry(LocalHost(home, sandboxes), nomad_host)
        network = Network(registry, sandboxes)
        self.ingest = Ingest(registry, network, operator_token)
        self.repos, self._workspaces = (
            Repos(db, home, settings),
            Workspaces(home, sandboxes, nomad_host),
        )
        launcher = Launcher(registry, self.ingest, host, settings, env, auth=bool(operator_token))
        self._poller = poller = Poller(registry, launcher, host, settings.stall_after_s)
        self.outbox = Outbox(registry, poller, host, self._refuse_tokens)
        self.work = work = Work(registry, self._workspaces)
        self.sessions = Sessions(
            registry, launcher, host, self.repos, self._workspaces, work, self._refuse_tokens
        )
        self.archive = Archive(
            registry, launcher, self.sessions, self._workspaces, work, self.outbox
        )
        self.background_commands = BackgroundCommands(
            registry, host, self.outbox, settings.background_quiet_after_s
        )
        self.ingest.on_hook["Stop"].append(lambda session, _: poller.stop_requested(session))
        self.interrupts = Interrupts(registry, poller, host, self.outbox.leftovers)
        self.queues, self.usage = (
            BuildQueues(registry, self.outbox, settings),
            Usage(registry, settings, CallOutcomes(registry, self.ingest.read)),
        )
        self.limits = PlanLimits(registry, poller, self.outbox, settings)
        self.budgets = Budgets(
            registry, self.usage, self.interrupts, self.outbox, settings.daily_budget_usd
        )
        self.questions = Questions(registry, work)
        self._send_backs = send_backs = SendBacks(registry, self.outbox)
        self.requests = Requests(
            registry,
            poller,
            host,
            self.sessions,
            self.outbox,
            network,
            self.queues,
            self.budgets,
            self.questions,
            self._refuse_tokens,
        )
        self.overwrites = Overwrites(db, nomad_host, operator_token)
        self._scratch = Scratch(home, self._workspaces, sandboxes, env)
        self._set_up_shipping(launcher.claude)
        self._set_up_cluster(launcher, nomad_host, sandboxes, env)
        self._reconciler = Reconciler(registry, self.sessions, self._workspaces, host, self.ingest)
        self.backlog = Backlog(
            registry, self.sessions, self.archive, self.landings, self._refuse_tokens
        )
        self.relocation = Relocation(
            registry, self.repos, self._workspaces, self.landings, self.backlog
        )
        self.scheduler = Scheduler(
            registry,
            self.backlog,
            self.sessions,
            self.repos,
            self.shipping,
            self.cluster,
            settings,
            self._why_hold_backlog,
            ClosingQuestions(registry, self.backlog, self.questions, self.shipping),
        )
        self._forges = forges = Forges(self.repos, settings, operator_token)
        self.pulls = PullRequests(
            registry, self.work, self.archive, send_backs, self.questions, self.repos, forges
        )
        self._pull_request_sync = PullRequestSync(
            registry,
            self.pulls,
            self.archive,
            self.landings,
            send_backs,
            self.questions,
            settings.forge_poll_s,
        )
        self.shipping.on_ready.append(self._pull_request_sync.on_ready)
        self.intake = IssueIntake(db, forges, self.backlog, settings.forge_poll_s)
        public_url = settings.public_url or address.url
        self.devices, self.images = Devices(db, public_url), Images(home)
        history = Retention(registry, self.backlog, self.landings, self.devices, home, settings)
        self.cleanup = Cleanup(
            registry, self.backlog, history, home, settings, self.landings.is_landed
        )
        self._copies = RecordCopies(registry, home)
        self.notifications = Notifications(registry, home, settings, public_url)
        self.ingest.on_hook["UserPromptSubmit"].append(
            lambda s, hook: self.outbox.prompt_seen(s, hook.prompt)
        )
        self.ingest.on_hello.append(self.queues.send_verdict)
        self.ingest.on_record[Kind.QUEUE_CALL] = self.queues.spooled_call
        self.ingest.on_record[Kind.STATUS_LINE] = lambda _, record: self.limits.report(record.body)
        uses_token_file = bool(operator_token) and not settings.token
        state_folder = StateFolder(home, address, uses_token_file=uses_token_file)
        with_loops = (
            poller, self.cleanup, self.usage, self.scheduler, self.collisions, self._reconciler,
            self._pull_request_sync, self.intake, self.cluster, self._base_watcher, state_folder,
            self.relocation, self.background_commands,
        )  # fmt: skip
        tending = session_checks(registry, self.queues, self.limits, self.budgets)
        self.health = Health(registry, [*(part.loop for part in with_loops), tending])

    def _set_up_shipping(self, claude: ClaudeFinder) -> None:
        registry, work, outbox, repos = self.registry, self.work, self.outbox, self.repos
        questions, merge_advice = self.questions, MergeAdvice(work, self._workspaces)
        self._auto_snapshot = AutoSnapshot(registry, self.ingest, work)
        self.diffs = Diffs(registry, work, outbox)
        self.collisions = Collisions(registry, outbox, merge_advice)
        send_backs = self._send_backs
        self.landings = Landings(registry, work, repos, send_backs, questions, merge_advice)
        self._base_watcher = BaseWatcher(registry, self.landings, questions)
        self._merge_worker = MergeWorker(
            registry, self.landings, repos, self._scratch, questions, self.operator_token
        )
        timeout_s = self.settings.review_timeout_s
        reviewer = Reviewer(claude, self._scratch, repos, self.usage, timeout_s)
        self.reviews = Reviews(
            registry, work, self.diffs, reviewer, send_backs, self.landings, questions
        )
        self._plan_reviews = PlanReviews(registry, work, reviewer, outbox)
        self.shipping = OnFinish(registry, work, self.reviews, self.landings, send_backs, questions)
        self.ingest.on_hook["Stop"].append(lambda session, _: self.shipping.turn_ended(session))

    def _set_up_cluster(
        self, launcher: Launcher, host: NomadHost, sandboxes: Sandboxes, env: dict[str, str]
    ) -> None:
        registry, home, settings = self.registry, self.home, self.settings
        nomad, jobs = Nomad(os.environ), Jobs(home, settings)
        collector = Collector(
            registry, self.ingest, host, self.work, self.usage, home, settings.trash_days
        )
        self.remote_runs = runs = RemoteRuns(
            registry, launcher, host, collector, nomad, jobs, sandboxes, env
        )
        self.cluster = ClusterMonitor(
            registry, runs, host, nomad, jobs, settings, lambda s: self.scheduler.is_spare(s)
        )
        self.node_checks = NodeChecks(host, nomad, jobs)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Catch up, so that the first answer is already true, and then keep up."""
        await self._scratch.clear_leftovers()
        await self._reconciler.everything()
        await self._poller.poll_all()
        for part in (self.outbox, self._auto_snapshot, self._merge_worker):
            part.start()
        for taker in (
            self.landings,
            self.reviews,
            self._plan_reviews,
            self.shipping,
            self.questions,
        ):
            taker.reconcile()
        try:
            async with periodic.running(self.health.loops):
                yield
        finally:
            self.remote_runs.stop()
            self.shipping.stop()
            self.questions.stop()
            self._auto_snapshot.stop()
            for runner in (self._merge_worker, self.reviews, self._plan_reviews):
                await runner.stop()  # They end what they have started.
            self.outbox.stop()
            self.interrupts.stop()
            self.notifications.stop()
            self.db.close()
            await self._forges.close()

    def _why_hold_backlog(self) -> str | None:
        return self.limits.why_hold() or self.budgets.why_hold()

    def _refuse_tokens(self, text: str) -> None:
        data = text.encode()
        if redact(data, self.operator_token) != data:
            raise BadInput("That text holds a Shepherd token, which no agent may see. Take it out.")
