"""Carries out a lead's tool calls. Nothing here awaits, so a call shares its record's commit."""

import json
import uuid
from dataclasses import dataclass

from msgspec.structs import asdict
from pydantic import ValidationError

from shepherd.backlog.tasks import Backlog
from shepherd.domain import events, lead_tools, mcp, responses
from shepherd.domain.errors import BadInput, Forbidden, NotFound, ShepherdError, WrongState
from shepherd.domain.session import SessionRecord
from shepherd.domain.tasks import Task
from shepherd.domain.text import without_mentions
from shepherd.domain.validation import broken_rule
from shepherd.leads.progress import LeadProgress
from shepherd.leads.schemas import TaskAdd, TaskMessage, TaskResult
from shepherd.sessions.input.outbox import Outbox
from shepherd.sessions.registry import SessionRegistry
from shepherd.sessions.status.links import Links
from shepherd.settings import Settings
from shepherd.store.event_bus import EventBus
from shepherd.system.clock import now_ms
from shepherd.usage.budgets import Budgets

MAX_MESSAGES_FOR_A_TASK = 20
_INHERITED = (
    "agent_provider", "model", "effort", "permission_mode", "sandbox_profile", "agent_args",
    "build_queue_enabled", "keep_going", "review_plans", "budget_usd", "host",
)  # fmt: skip


@dataclass(eq=False)
class LeadTools:
    _events: EventBus
    _links: Links
    _registry: SessionRegistry
    _backlog: Backlog
    _outbox: Outbox
    _budgets: Budgets
    _progress: LeadProgress
    _settings: Settings

    def __post_init__(self) -> None:
        self._events.on_before_commit(events.McpToolCalled, self._tool_called)

    def call(self, lead: SessionRecord, call: mcp.ToolCall) -> responses.Json:
        """Return the reply. A lead sees and reaches only the tasks that it has added."""
        try:
            return mcp.text_reply(call, json.dumps(self._result(lead, call), ensure_ascii=False))
        except ValidationError as error:
            problem = error.errors()[0]
            why = f"`{problem['loc'][0]}` is not valid: {broken_rule(problem)}."
            return mcp.text_reply(call, BadInput(why))
        except ShepherdError as error:
            return mcp.text_reply(call, error)

    def _tool_called(self, event: events.McpToolCalled) -> None:
        lead, call = event.session, event.call
        if call.name not in lead_tools.TOOL_NAMES:
            return
        reply = self.call(lead, call)
        self._links.respond(lead.id, event.seq, reply)
        if event.is_late and call.name in (lead_tools.ADD, lead_tools.MESSAGE):
            result = without_mentions(reply["result"]["content"][0]["text"])
            self._outbox.enqueue(lead, f"Shepherd is back. Your call of {call.name} gave: {result}")

    def _result(self, lead: SessionRecord, call: mcp.ToolCall) -> object:
        if call.name == lead_tools.LIST:
            own = self._progress.tasks_of(lead)
            return [lead_tools.summary(task.response(), self._session(task)) for task in own]
        if call.name == lead_tools.RESULT:
            task = self._own_task(lead, TaskResult.model_validate(call.arguments).task_id)
            return lead_tools.result(self._backlog.with_prompt(task), self._session(task))
        self._require_may_delegate(lead)
        if call.name == lead_tools.MESSAGE:
            task = self._message(lead, TaskMessage.model_validate(call.arguments))
            ignored = set[str]()
        else:
            task = self._add(lead, TaskAdd.model_validate(call.arguments))
            ignored = call.arguments.keys() - TaskAdd.model_fields.keys()
        self._progress.update(lead)
        about = lead_tools.summary(task.response(), None) | {"next": lead_tools.WAIT}
        return about | ({"ignored": sorted(ignored)} if ignored else {})

    def _require_may_delegate(self, lead: SessionRecord) -> None:
        if lead.archived_at:
            raise WrongState("This session is archived.")
        if lead.build_queue_enabled and not lead.queue.approved:
            raise Forbidden("Your steps are not approved yet. End your turn, and wait for that.")
        if self._budgets.is_spent(lead):
            raise Forbidden("The budget is spent. Ask your user to raise it.")

    def _add(self, lead: SessionRecord, new: TaskAdd) -> Task:
        backlog, leads = self._backlog, self._registry.leads_of(lead)
        team = {session.id for session in self._registry.team_of(lead)}
        limit = self._settings.lead_max_tasks
        if sum(task.lead_id in team for task in backlog.tasks.values()) >= limit:
            raise Forbidden(
                f"You have used all of your {limit} tasks. Do the rest yourself, message a task's "
                "agent, or ask your user to raise SHEPHERD_LEAD_MAX_TASKS."
            )
        workspace, prompt, now = lead.own_workspace, new.prompt.strip(), now_ms()
        fields = {key: value for key in _INHERITED if (value := getattr(lead, key))}
        fields |= {key: value for key, value in asdict(lead.needs).items() if value}
        fields["can_delegate"] = len(leads) + 1 < self._settings.lead_max_depth
        if lead.sandbox_profile == "autonomous":
            fields["allowed_hosts"] = lead.allowed_hosts
        task = Task(
            id=str(uuid.uuid4()),
            title=backlog.title(prompt, None),
            repo_path=workspace.repo_path,
            base_branch=workspace.base_branch,
            subfolder=workspace.subfolder,
            session_fields=fields,
            position=max((task.position for task in backlog.tasks.values()), default=0) + 1,
            created_at=now,
            updated_at=now,
            after=list(dict.fromkeys(self._own_task(lead, key).id for key in new.after or ())),
            environment=lead.environment,
            agent_provider=lead.agent_provider,
            lead_id=lead.id,
        )
        # A CLI would take a leading `/` or `!` as a command, and attach each `@file` unasked.
        backlog.insert(task, without_mentions(f"Task: {prompt}" if prompt[0] in "/!" else prompt))
        backlog.update_holds()
        return task

    def _message(self, lead: SessionRecord, new: TaskMessage) -> Task:
        task = self._own_task(lead, new.task_id)
        session = self._backlog.session_of(task)
        if session is None or session.preparing or session.state.ended or task.state == "cancelled":
            raise WrongState(f"That task is {task.state}, and has no agent. Add a task instead.")
        if not _is_as_confined(session, lead):
            raise Forbidden("The user has allowed that agent more than you, so only they steer it.")
        if task.lead_messages >= MAX_MESSAGES_FOR_A_TASK:
            raise Forbidden(f"A task takes at most {MAX_MESSAGES_FOR_A_TASK} messages from you.")
        self._outbox.enqueue(session, f"From your lead agent: {without_mentions(new.text)}")
        count = task.lead_messages + 1
        self._backlog.update(task, state="running", note=None, lead_messages=count)
        return task

    def _own_task(self, lead: SessionRecord, start: str) -> Task:
        fitting = [task for task in self._progress.tasks_of(lead) if task.id.startswith(start)]
        if len(fitting) == 1:
            return fitting[0]
        raise NotFound(f"You have no such task. {lead_tools.LIST} lists yours.")

    def _session(self, task: Task) -> responses.Session | None:
        session = self._backlog.session_of(task)
        return session.response() if session else None


def _is_as_confined(session: SessionRecord, lead: SessionRecord) -> bool:
    same = (session.sandbox_profile, session.permission_mode)
    has_more = {*session.allowed_hosts} - {*lead.allowed_hosts}
    asks_less = session.has_looser_mode and session.last_mode != lead.last_mode
    return same == (lead.sandbox_profile, lead.permission_mode) and not (has_more or asks_less)
