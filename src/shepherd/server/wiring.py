"""Builds every feature and connects them. A new feature is added here, and nowhere else."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from shepherd.attempts.comparisons import Comparisons
from shepherd.attempts.groups import AttemptGroups
from shepherd.auth.devices import Devices
from shepherd.auth.submissions import Submissions
from shepherd.auth.tokens import ScopedTokens
from shepherd.backlog.closing_questions import ClosingQuestions
from shepherd.backlog.scheduler import Scheduler
from shepherd.backlog.tasks import Backlog
from shepherd.bisection.bisections import Bisections
from shepherd.checkpoints.conversations import CheckpointConversations
from shepherd.checkpoints.files import CheckpointFiles
from shepherd.checkpoints.forks import Forks
from shepherd.checkpoints.recorder import Checkpoints
from shepherd.checkpoints.rewinds import Rewinds
from shepherd.checkpoints.shipped_work import ShippedWork
from shepherd.cluster.collect import Collector
from shepherd.cluster.monitor import ClusterMonitor
from shepherd.cluster.node_checks import NodeChecks
from shepherd.cluster.node_spares import NodeSpares
from shepherd.cluster.node_workspaces import NodeWorkspaces
from shepherd.cluster.nomad_client import Nomad
from shepherd.cluster.nomad_host import NomadHost
from shepherd.cluster.nomad_jobs import Jobs
from shepherd.cluster.remote_runs import RemoteRuns
from shepherd.domain.events import StateLoaded
from shepherd.existing_work.capture import Capture
from shepherd.existing_work.sources import Sources
from shepherd.forges.issues import IssueIntake
from shepherd.forges.pull_requests import PullRequests
from shepherd.forges.registry import Forges
from shepherd.forges.sync import PullRequestSync
from shepherd.home import Address, Home
from shepherd.hosts.agent_programs import AgentPrograms
from shepherd.hosts.environments import Environments
from shepherd.hosts.local import LocalHost
from shepherd.hosts.registry import HostRegistry
from shepherd.leads.progress import LeadProgress
from shepherd.leads.tools import LeadTools
from shepherd.maintenance.branches import BranchCleaner
from shepherd.maintenance.cleanup import Cleanup
from shepherd.maintenance.orphans import Orphans
from shepherd.maintenance.record_copies import RecordCopies
from shepherd.maintenance.relocation import Relocation
from shepherd.maintenance.retention import Retention
from shepherd.maintenance.state_folder import StateFolder
from shepherd.merge_queue.base_watcher import BaseWatcher
from shepherd.merge_queue.batches import Batches
from shepherd.merge_queue.checks import Checker
from shepherd.merge_queue.landings import Landings
from shepherd.merge_queue.moves import Moves
from shepherd.merge_queue.on_finish import OnFinish
from shepherd.merge_queue.worker import MergeWorker
from shepherd.notifications.notifier import Notifications
from shepherd.plans.build_queues import BuildQueues
from shepherd.previews.manager import Previews
from shepherd.repo_setup.proposals import Proposals
from shepherd.repo_setup.trials import Trials
from shepherd.review.collisions import Collisions
from shepherd.review.diffs import Diffs
from shepherd.review.plan_reviews import PlanReviews
from shepherd.review.reviewer import Reviewer
from shepherd.review.reviews import Reviews
from shepherd.rules.enforcer import RuleEnforcer
from shepherd.rules.manager import Rules
from shepherd.sandbox.profiles import Sandboxes
from shepherd.schedules.quiet_runs import QuietRuns
from shepherd.schedules.service import Schedules
from shepherd.search.indexer import Indexer
from shepherd.search.service import Search
from shepherd.server.health import Health
from shepherd.server.session_checks import start_session_checks
from shepherd.sessions.archive import Archive
from shepherd.sessions.input.agents import Agents
from shepherd.sessions.input.images import Images
from shepherd.sessions.input.interrupts import Interrupts
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.input.send_backs import SendBacks
from shepherd.sessions.input.token_guard import TokenGuard
from shepherd.sessions.launcher import Launcher
from shepherd.sessions.lifecycle import Sessions
from shepherd.sessions.reconcile import Reconciler
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.repo_commands import RepoCommands
from shepherd.sessions.requests.answers import Requests
from shepherd.sessions.requests.network import Network
from shepherd.sessions.requests.overwrites import Overwrites
from shepherd.sessions.requests.questions import Questions
from shepherd.sessions.sleep import Sleep
from shepherd.sessions.status.background_commands import BackgroundCommands
from shepherd.sessions.status.call_outcomes import CallOutcomes
from shepherd.sessions.status.ingest import Ingest
from shepherd.sessions.status.links import Links
from shepherd.sessions.status.poller import Poller
from shepherd.sessions.status.spools import SpoolReader
from shepherd.sessions.work.auto_snapshot import AutoSnapshot
from shepherd.sessions.work.merge_advice import MergeAdvice
from shepherd.sessions.work.scratch import Scratch
from shepherd.sessions.work.snapshots import Work
from shepherd.settings import Settings
from shepherd.store.database import Database
from shepherd.store.event_bus import EventBus
from shepherd.store.event_log import EventLog
from shepherd.system.background import Background
from shepherd.system.slots import Slots
from shepherd.usage.budgets import Budgets
from shepherd.usage.costs import Usage
from shepherd.usage.plan_limits import PlanLimits
from shepherd.verification.bases import Bases
from shepherd.verification.change_summaries import ChangeSummaries
from shepherd.verification.reports import Reports
from shepherd.verification.runner import Runner
from shepherd.verification.trial_merges import TrialMerges
from shepherd.verification.verifications import Verifications
from shepherd.warm_workspaces.checkouts import WarmCheckouts
from shepherd.warm_workspaces.folders import WarmFolders
from shepherd.warm_workspaces.pool import WarmPool
from shepherd.workspace_commands.runner import CommandRunner
from shepherd.workspace_commands.services import WorkspaceServices
from shepherd.workspace_commands.watcher import Watcher
from shepherd.workspaces.change_watches import ChangeWatches
from shepherd.workspaces.clones import Clones
from shepherd.workspaces.manager import Workspaces
from shepherd.workspaces.repos import Repos
from shepherd.workspaces.worktrees import Worktrees


class Services:
    """Features are built in the order of their layers, so each gets only those below it."""

    def __init__(
        self,
        home: Home,
        settings: Settings,
        address: Address,
        *,
        operator_token: str | None,
        on_demand: bool = False,
    ) -> None:
        """``operator_token`` is None when no token is asked for."""
        self.home, self.settings = home, settings
        self.operator_token, self.ingress_url = operator_token, address.ingress_url
        environments = Environments(home, settings, operator_token, on_demand=on_demand)
        public_url, env = settings.public_url or address.url, environments.own
        tokens = TokenGuard(operator_token)

        self.db = db = Database(home.database)
        self.events = events = EventBus(db, EventLog(db))
        self._background = background = Background()

        # Hosts and workspaces
        sandboxes = Sandboxes.of_server(home, settings, env, operator_token)
        nomad_host = NomadHost(background, home, sandboxes, env, settings.nomad)
        local_host = LocalHost(home, sandboxes)
        self.hosts = hosts = HostRegistry(local_host, nomad_host)
        self.repos = repos = Repos(db, home, settings)
        on_nodes = NodeWorkspaces(home, sandboxes, nomad_host)
        clones = Clones(home, sandboxes)
        workspaces = Workspaces(home, Worktrees(home), clones, on_nodes, environments)

        # Sessions
        self.links = links = Links()
        self.registry = registry = SessionRegistry(db, events, links)
        change_watches = ChangeWatches(environments)
        work = Work(events, registry, workspaces, change_watches)
        questions = Questions(db, events, background, registry, work)
        network = Network(db, events, links, registry, sandboxes, questions)
        self.ingest = ingest = Ingest(events, links, registry, network, operator_token)
        spools = SpoolReader(db, background, registry, ingest, hosts)
        self.programs = programs = AgentPrograms(
            settings.agent_commands, env, settings.agent_definitions
        )
        launcher = Launcher(
            home, db, links, registry, spools, hosts, settings, environments, programs,
            bool(operator_token),
        )  # fmt: skip
        self._poller = poller = Poller(
            events, background, links, registry, launcher, hosts, settings.stall_after_s
        )
        agents = Agents(db, events, links, registry, poller, hosts)
        self.outbox = outbox = Outbox(db, events, background, registry, agents, tokens)
        send_backs = SendBacks(events, registry, outbox)
        self.images = Images(home)
        self.interrupts = Interrupts(background, registry, agents)
        self.background_commands = BackgroundCommands(
            background, registry, hosts, outbox, settings.background_quiet_after_s
        )
        self.requests = Requests(
            db, events, links, registry, poller, agents, outbox, questions, tokens
        )
        self.overwrites = Overwrites(db, hosts, operator_token)
        self._scratch = scratch = Scratch(home, workspaces, sandboxes, environments, network)
        repo_commands = RepoCommands(repos, hosts, environments)
        warm_folders = WarmFolders(
            workspaces, sandboxes, environments, scratch, repo_commands, operator_token
        )
        self.warm_pool = warm_pool = WarmPool(
            db, background, registry, repos, workspaces, environments, warm_folders
        )
        self.sessions = sessions = Sessions(
            db, registry, launcher, hosts, repos, workspaces, work, questions, outbox, tokens,
            environments, warm_pool, settings.all_prices,
        )  # fmt: skip
        self.archive = archive = Archive(
            db, events, registry, launcher, sessions, workspaces, work, outbox, repo_commands
        )
        self.sleep = Sleep(
            db, events, background, registry, local_host, launcher, sessions, poller,
            settings.sleep_after_s,
        )  # fmt: skip
        self._reconciler = Reconciler(
            db, events, background, registry, sessions, workspaces, spools, ingest
        )
        merge_advice = MergeAdvice(work, workspaces)
        AutoSnapshot(events, background, registry, work, change_watches)

        # Rules, usage, plans, notifications and auth
        enforcer = RuleEnforcer(db, events, background, registry, hosts, ingest, self.requests)
        self.rules = Rules(db, events, registry, repos, self.requests, enforcer)
        outcomes = CallOutcomes(db, registry, ingest)
        self.usage = usage = Usage(db, events, background, registry, settings, outcomes)
        self.limits = limits = PlanLimits(db, events, registry, poller, outbox, settings)
        self.budgets = budgets = Budgets(
            db, registry, usage, self.interrupts, outbox, questions, settings.daily_budget_usd
        )
        self.queues = BuildQueues(events, links, registry, outbox, questions, settings)
        start_session_checks(background, registry, self.queues, limits, budgets)
        self.notifications = Notifications(
            db, events, background, registry, home, settings, public_url
        )
        self.devices = Devices(db, public_url)
        self.tokens = ScopedTokens(db, repos, operator_token is not None)
        self.submissions = Submissions(repos)

        # Commands, services and previews in workspaces
        self.listening_ports = watcher = Watcher(events, background, registry, hosts, network)
        self.command_runner = runner = CommandRunner(
            registry, hosts, environments, watcher, operator_token
        )
        self.workspace_services = WorkspaceServices(
            db, registry, hosts, repos, repo_commands, runner, watcher, questions, operator_token
        )
        self.previews = Previews(
            events, background, registry, hosts, sandboxes, self.devices, settings
        )

        # Setting repos up
        self.proposals = Proposals(db, repos)
        slots = Slots(settings.max_test_runs)
        self.trials = Trials(background, repos, slots, scratch, environments, operator_token)

        # Review
        self.diffs = Diffs(db, registry, work, outbox)
        self.collisions = Collisions(db, events, background, registry, outbox, merge_advice)
        reviewer = Reviewer(
            programs,
            environments,
            scratch,
            repos,
            usage,
            settings.review_timeout_s,
        )
        self.reviews = Reviews(
            db, events, background, registry, work, self.diffs, reviewer, send_backs, questions
        )
        PlanReviews(db, events, background, links, registry, work, reviewer, outbox)

        # Verification
        checkouts = WarmCheckouts(home, background, repos, workspaces, environments, scratch)
        self.test_runner = tests = Runner(
            db, slots, workspaces, environments, scratch, checkouts, operator_token
        )
        bases = Bases(events, background, registry, repos)
        self.verifications = verifications = Verifications(
            db, background, registry, work, repos, questions, bases, tests
        )
        self.trial_merges = TrialMerges(
            events, background, registry, repos, bases, tests, self.collisions
        )
        summaries = ChangeSummaries(registry, work, repos, bases)
        self.reports = reports = Reports(work, repos, outbox, tests, summaries, verifications)

        # The merge queue
        self.landings = landings = Landings(
            db, events, registry, work, repos, send_backs, questions, merge_advice, environments
        )
        checker = Checker(scratch, checkouts, tests, landings)
        batches = Batches(registry, landings, repos, environments, checker, tests, verifications)
        MergeWorker(
            db, events, background, registry, landings, repos, questions, environments, tests,
            verifications, checker, batches, Moves(db, registry, landings),
        )  # fmt: skip
        BaseWatcher(db, events, background, registry, landings, questions)
        on_finish = OnFinish(
            events, background, registry, work, self.reviews, landings, send_backs, questions
        )

        # The cluster
        nomad, jobs = Nomad(os.environ), Jobs(home, settings)
        collector = Collector(
            db, registry, ingest, nomad_host, work, usage, home, settings.trash_days
        )
        self.remote_runs = runs = RemoteRuns(
            db,
            background,
            links,
            registry,
            launcher,
            nomad_host,
            collector,
            nomad,
            jobs,
            NodeSpares(background, registry, repos, repo_commands, jobs),
            sandboxes,
            env,
        )
        self.cluster = ClusterMonitor(
            events, background, registry, runs, nomad_host, nomad, jobs, settings
        )
        self.node_checks = NodeChecks(nomad_host, nomad, jobs)

        # The backlog
        self.backlog = backlog = Backlog(
            db, registry, sessions, archive, landings, tokens, environments
        )
        closing_questions = ClosingQuestions(db, registry, backlog, questions)
        on_finish.add_hold(closing_questions.is_unanswered)
        self.scheduler = Scheduler(
            db, events, background, registry, backlog, sessions, archive, repos, on_finish,
            self.cluster, settings, runs, limits, budgets, closing_questions, environments,
        )  # fmt: skip

        # Lead agents
        progress = LeadProgress(events, registry, backlog, outbox)
        self.leads = LeadTools(
            events, links, registry, backlog, outbox, budgets, progress, settings
        )
        on_finish.add_hold(lambda session: session.open_tasks > 0)
        on_finish.add_check(progress.require_no_task_left)

        # Forges
        self._forges = forges = Forges(repos, settings, operator_token)
        self.pulls = PullRequests(
            db, registry, work, archive, send_backs, questions, repos, forges, environments, reports
        )
        sync = PullRequestSync(
            db, events, background, registry, self.pulls, archive, work, send_backs, questions,
            settings.forge_poll_s,
        )  # fmt: skip
        on_finish.add_step(reports.before_pull_request)
        on_finish.add_step(sync.push_finished_work)
        self.intake = IssueIntake(db, background, forges, backlog, settings.forge_poll_s)

        # Checkpoints
        self.checkpoints = checkpoints = Checkpoints(db, events, background, registry, work)
        shipped = ShippedWork(db, landings, on_finish)
        conversations = CheckpointConversations(db, hosts, environments)
        self.rewinds = Rewinds(
            db, events, background, registry, launcher, sessions, work, landings, shipped,
            checkpoints, CheckpointFiles(home, workspaces, work, sandboxes, environments),
            conversations,
        )  # fmt: skip
        self.forks = Forks(
            registry, sessions, programs, environments, work, shipped, checkpoints, conversations
        )
        on_finish.add_hold(lambda session: session.rewind is not None)

        # Attempts
        self.attempts = AttemptGroups(db, registry, sessions, archive, landings, environments)
        self.comparisons = Comparisons(
            background, registry, work, repos, bases, tests, verifications
        )

        # Existing work
        self.work_sources = Sources(registry, repos, forges)
        self.existing_work = Capture(home, repos, self.work_sources, environments)

        self.bisections = Bisections(
            events, background, work, repos, self.checkpoints, tests, tokens
        )

        # Schedules
        self.schedules = schedules = Schedules(
            db, events, background, backlog, sessions, environments, self.notifications
        )
        QuietRuns(db, events, background, registry, backlog, archive, self.notifications)

        # Search
        self._indexer = indexer = Indexer(db, background, registry, landings, home)
        self.search = Search(registry, checkpoints, indexer)

        # Maintenance
        retention = Retention(
            db, registry, backlog, landings, checkpoints, indexer, self.devices, home, settings
        )
        orphans = Orphans(db, registry, backlog, home, warm_pool)
        self.cleanup = Cleanup(
            db, events, background, registry, backlog, retention, home, settings, landings, orphans,
            environments, schedules,
        )  # fmt: skip
        self.branch_cleaner = BranchCleaner(
            events, background, registry, work, landings, backlog, settings
        )
        self.relocation = Relocation(
            db, background, registry, repos, workspaces, landings, backlog, self.tokens, schedules
        )
        RecordCopies(db, events, registry, home)
        StateFolder(background, home, address, bool(operator_token) and not settings.token)
        self.health = Health(db, background, registry)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Reconcile with what is running, so that the first answer is true, and then serve."""
        try:
            async with self._background.running():
                self.registry.number_older_sessions()
                await self._scratch.clear_leftovers()
                await self._reconciler.reconcile_all()
                await self.rewinds.finish_interrupted()
                await self._poller.poll_all()
                self.events.publish(StateLoaded())
                self._background.start_loops()
                yield
        finally:
            self._indexer.close()
            self.db.close()
            await self._forges.close()
