"""Puts the services together, and takes up the agents that outlived the last server."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from shepherd.auth.devices import Devices
from shepherd.backlog.closing_questions import ClosingQuestions
from shepherd.backlog.scheduler import Scheduler
from shepherd.backlog.tasks import Backlog
from shepherd.cluster.collect import HandBack
from shepherd.cluster.monitor import Cluster
from shepherd.cluster.node_checks import NodeChecks
from shepherd.cluster.nomad_client import Nomad
from shepherd.cluster.nomad_host import NomadHost
from shepherd.cluster.nomad_jobs import Jobs
from shepherd.cluster.remote_runs import RemoteRuns
from shepherd.domain.errors import BadInput
from shepherd.domain.tokens import redact
from shepherd.forges.issues import Intake
from shepherd.forges.pull_requests import Pulls
from shepherd.forges.registry import Forges
from shepherd.forges.sync import PullTending
from shepherd.home import Address, Home
from shepherd.hosts.installed_claude import ClaudeFinder
from shepherd.hosts.local import LocalHost
from shepherd.hosts.registry import Hosts
from shepherd.maintenance.cleanup import Cleanup
from shepherd.maintenance.record_copies import RecordCopies
from shepherd.maintenance.relocation import Relocation
from shepherd.maintenance.retention import History
from shepherd.maintenance.state_folder import StateFolder
from shepherd.merge_queue.base_watcher import BaseWatcher
from shepherd.merge_queue.landings import Landings
from shepherd.merge_queue.on_finish import Shipping
from shepherd.merge_queue.worker import MergeQueue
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
from shepherd.server.session_checks import tending_loop
from shepherd.sessions.archive import Archive
from shepherd.sessions.input.images import Images
from shepherd.sessions.input.interrupts import Interrupts
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.input.send_backs import SendBacks
from shepherd.sessions.launcher import Launcher
from shepherd.sessions.lifecycle import Sessions
from shepherd.sessions.reconcile import TakingUp
from shepherd.sessions.registry import Supervisor
from shepherd.sessions.requests.answers import Requests
from shepherd.sessions.requests.network import Network
from shepherd.sessions.requests.overwrites import Overwrites
from shepherd.sessions.requests.questions import Questions
from shepherd.sessions.status.background_commands import BackgroundCommands
from shepherd.sessions.status.call_outcomes import CallOutcomes
from shepherd.sessions.status.ingest import Ingest
from shepherd.sessions.status.links import Links
from shepherd.sessions.status.poller import Poller
from shepherd.sessions.work.auto_snapshot import Lookout
from shepherd.sessions.work.merge_advice import CatchingUp
from shepherd.sessions.work.scratch import Scratch
from shepherd.sessions.work.snapshots import Work
from shepherd.settings import SERVERS_SECRETS, Settings
from shepherd.sidecar.wire import Kind
from shepherd.store.database import Database
from shepherd.store.event_log import Stream
from shepherd.system import periodic
from shepherd.usage.budgets import Budgets
from shepherd.usage.costs import Usage
from shepherd.usage.plan_limits import Limits
from shepherd.workspaces.manager import Workspaces
from shepherd.workspaces.repos import Repos


class Core:
    def __init__(
        self, home: Home, settings: Settings, address: Address, *, operator_token: str | None
    ) -> None:
        """``operator_token`` is None when no token is asked for."""
        self.home, self.settings = home, settings
        self.operator_token, self.ingress_url = operator_token, address.ingress_url
        self.db = db = Database(home.database)
        self.stream, self.links = Stream(db), Links()
        self.supervisor = supervisor = Supervisor(db, self.stream, self.links)
        env = agent_environment(os.environ, operator_token)
        env = {name: value for name, value in env.items() if name.upper() not in SERVERS_SECRETS}
        if settings.nomad:
            env = {name: value for name, value in env.items() if not name.startswith("NOMAD_")}
        sandboxes = Sandboxes.of_server(home, settings, env, operator_token)
        nomad_host = NomadHost(home, sandboxes, env, enabled=settings.nomad)
        self.hosts = host = Hosts(LocalHost(home, sandboxes), nomad_host)
        network = Network(supervisor, sandboxes)
        self.ingest = Ingest(supervisor, network, operator_token)
        self.repos, self._workspaces = (
            Repos(db, home, settings),
            Workspaces(home, sandboxes, nomad_host),
        )
        launcher = Launcher(supervisor, self.ingest, host, settings, env, auth=bool(operator_token))
        self._poller = poller = Poller(supervisor, launcher, host, settings.stall_after_s)
        self.outbox = Outbox(supervisor, poller, host, self._refuse_tokens)
        self.work = work = Work(supervisor, self._workspaces)
        self.sessions = Sessions(
            supervisor, launcher, host, self.repos, self._workspaces, work, self._refuse_tokens
        )
        self.archive = Archive(
            supervisor, launcher, self.sessions, self._workspaces, work, self.outbox
        )
        self.background_commands = BackgroundCommands(
            supervisor, host, self.outbox, settings.background_quiet_after_s
        )
        self.ingest.on_hook["Stop"].append(lambda session, _: poller.stop_requested(session))
        self.interrupts = Interrupts(supervisor, poller, host, self.outbox.leftovers)
        self.queues, self.usage = (
            BuildQueues(supervisor, self.outbox, settings),
            Usage(supervisor, settings, CallOutcomes(supervisor, self.ingest.read)),
        )
        self.limits = Limits(supervisor, poller, self.outbox, settings)
        self.budgets = Budgets(
            supervisor, self.usage, self.interrupts, self.outbox, settings.daily_budget_usd
        )
        self.questions = Questions(supervisor, work)
        self._send_backs = send_backs = SendBacks(supervisor, self.outbox)
        self.requests = Requests(
            supervisor,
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
        self._taking_up = TakingUp(supervisor, self.sessions, self._workspaces, host, self.ingest)
        self.backlog = Backlog(
            supervisor, self.sessions, self.archive, self.landings, self._refuse_tokens
        )
        self.relocation = Relocation(
            supervisor, self.repos, self._workspaces, self.landings, self.backlog
        )
        self.scheduler = Scheduler(
            supervisor,
            self.backlog,
            self.sessions,
            self.repos,
            self.shipping,
            self.cluster,
            settings,
            self._why_hold_backlog,
            ClosingQuestions(supervisor, self.backlog, self.questions, self.shipping),
        )
        self._forges = forges = Forges(self.repos, settings, operator_token)
        self.pulls = Pulls(
            supervisor, self.work, self.archive, send_backs, self.questions, self.repos, forges
        )
        self._pull_tending = PullTending(
            supervisor,
            self.pulls,
            self.archive,
            self.landings,
            send_backs,
            self.questions,
            settings.forge_poll_s,
        )
        self.shipping.on_ready.append(self._pull_tending.on_ready)
        self.intake = Intake(db, forges, self.backlog, settings.forge_poll_s)
        public_url = settings.public_url or address.url
        self.devices, self.images = Devices(db, public_url), Images(home)
        history = History(supervisor, self.backlog, self.landings, self.devices, home, settings)
        self.cleanup = Cleanup(
            supervisor, self.backlog, history, home, settings, self.landings.is_landed
        )
        self._copies = RecordCopies(supervisor, home)
        self.notifications = Notifications(supervisor, home, settings, public_url)
        self.ingest.on_hook["UserPromptSubmit"].append(
            lambda s, hook: self.outbox.prompt_seen(s, hook.prompt)
        )
        self.ingest.on_hello.append(self.queues.send_verdict)
        self.ingest.on_record[Kind.QUEUE_CALL] = self.queues.spooled_call
        self.ingest.on_record[Kind.STATUS_LINE] = lambda _, record: self.limits.report(record.body)
        uses_token_file = bool(operator_token) and not settings.token
        state_folder = StateFolder(home, address, uses_token_file=uses_token_file)
        with_loops = (
            poller, self.cleanup, self.usage, self.scheduler, self.collisions, self._taking_up,
            self._pull_tending, self.intake, self.cluster, self._base_watcher, state_folder,
            self.relocation, self.background_commands,
        )  # fmt: skip
        tending = tending_loop(supervisor, self.queues, self.limits, self.budgets)
        self.health = Health(supervisor, [*(part.loop for part in with_loops), tending])

    def _set_up_shipping(self, claude: ClaudeFinder) -> None:
        supervisor, work, outbox, repos = self.supervisor, self.work, self.outbox, self.repos
        questions, catching_up = self.questions, CatchingUp(work, self._workspaces)
        self._lookout = Lookout(supervisor, self.ingest, work)
        self.diffs = Diffs(supervisor, work, outbox)
        self.collisions = Collisions(supervisor, outbox, catching_up)
        send_backs = self._send_backs
        self.landings = Landings(supervisor, work, repos, send_backs, questions, catching_up)
        self._base_watcher = BaseWatcher(supervisor, self.landings, questions)
        self._merge_queue = MergeQueue(
            supervisor, self.landings, repos, self._scratch, questions, self.operator_token
        )
        timeout_s = self.settings.review_timeout_s
        reviewer = Reviewer(claude, self._scratch, repos, self.usage, timeout_s)
        self.reviews = Reviews(
            supervisor, work, self.diffs, reviewer, send_backs, self.landings, questions
        )
        self._plan_reviews = PlanReviews(supervisor, work, reviewer, outbox)
        self.shipping = Shipping(
            supervisor, work, self.reviews, self.landings, send_backs, questions
        )
        self.ingest.on_hook["Stop"].append(lambda session, _: self.shipping.turn_ended(session))

    def _set_up_cluster(
        self, launcher: Launcher, host: NomadHost, sandboxes: Sandboxes, env: dict[str, str]
    ) -> None:
        supervisor, home, settings = self.supervisor, self.home, self.settings
        nomad, jobs = Nomad(os.environ), Jobs(home, settings)
        hand_back = HandBack(
            supervisor, self.ingest, host, self.work, self.usage, home, settings.trash_days
        )
        self.remote_runs = runs = RemoteRuns(
            supervisor, launcher, host, hand_back, nomad, jobs, sandboxes, env
        )
        self.cluster = Cluster(
            supervisor, runs, host, nomad, jobs, settings, lambda s: self.scheduler.is_spare(s)
        )
        self.node_checks = NodeChecks(host, nomad, jobs)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Catch up, so that the first answer is already true, and then keep up."""
        await self._scratch.clear_leftovers()
        await self._taking_up.everything()
        await self._poller.poll_all()
        for part in (self.outbox, self._lookout, self._merge_queue):
            part.start()
        for taker in (
            self.landings,
            self.reviews,
            self._plan_reviews,
            self.shipping,
            self.questions,
        ):
            taker.take_up()
        try:
            async with periodic.running(self.health.loops):
                yield
        finally:
            self.remote_runs.stop()
            self.shipping.stop()
            self.questions.stop()
            self._lookout.stop()
            for runner in (self._merge_queue, self.reviews, self._plan_reviews):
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
