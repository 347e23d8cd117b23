"""The client, with its methods for sessions, requests and events."""

# The annotations describe the server's JSON, which `call` returns untyped.
# mypy: disable-error-code="no-any-return"

import re
import time
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from shepherd.client.attempts import Attempts
from shepherd.client.branches import Branches
from shepherd.client.checkpoints import Checkpoints
from shepherd.client.connection import absolute_path, camel_case, segment, session_path
from shepherd.client.errors import ServerUnreachable
from shepherd.client.forges import Forges
from shepherd.client.planning import Planning
from shepherd.client.repo_setup import RepoSetup
from shepherd.client.rules import Rules
from shepherd.client.schedules import Scheduling
from shepherd.client.search import Searching
from shepherd.client.shipping import Shipping
from shepherd.client.tokens import Tokens
from shepherd.client.verification import Verifying
from shepherd.client.workspaces import Workspaces
from shepherd.domain import responses
from shepherd.domain.errors import BadInput, NotFound
from shepherd.domain.rule_responses import RuleScope
from shepherd.domain.text import suggest

if TYPE_CHECKING:
    import httpx

    from shepherd.client.stream import EventStream

_PAGE = 1_000
_SESSION_IN_PATH = re.compile(r"^/api/sessions/([^/?]+)")
_WHOLE_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Client(
    Attempts,
    Rules,
    Tokens,
    Verifying,
    Checkpoints,
    Planning,
    Shipping,
    Forges,
    RepoSetup,
    Branches,
    Workspaces,
    Searching,
    Scheduling,
):
    """Finds the local server and its token by itself, unless given ``url`` or ``token``.

    Wherever a method takes a session's id, it also takes its name or its label, as `find` does.
    """

    def _request(
        self,
        method: str,
        path: str,
        fields: dict[str, Any] | None,
        query: Mapping[str, Any],
        idempotency_key: str | None = None,
        more_time_s: float = 0,
        *,
        stream: bool = False,
    ) -> "httpx.Response":
        path = _SESSION_IN_PATH.sub(
            lambda found: session_path(self._id_of(unquote(found[1]))), path
        )
        return super()._request(
            method, path, fields, query, idempotency_key, more_time_s, stream=stream
        )

    def _id_of(self, session: str) -> str:
        """An unknown session is left for the server to refuse, as an unknown id is."""
        if not _WHOLE_ID.fullmatch(session):
            with suppress(NotFound):
                return self.find(session)["id"]
        return session

    def create_session(
        self,
        repo_path: str | Path,
        prompt: str = "",
        *,
        name: str | None = None,
        base_branch: str | None = None,
        agent_provider: str | None = None,
        model: str | None = None,
        effort: responses.Effort | None = None,
        permission_mode: responses.PermissionMode | None = None,
        sandbox_profile: responses.SandboxProfile | None = None,
        allowed_hosts: Sequence[str] | None = None,
        build_queue_enabled: bool | None = None,
        keep_going: bool | None = None,
        budget_usd: float | None = None,
        auto_land: bool | None = None,
        auto_pr: bool | None = None,
        auto_review: bool | None = None,
        review_plans: bool | None = None,
        can_delegate: bool | None = None,
        host: str | None = None,
        cpu_mhz: int | None = None,
        memory_mb: int | None = None,
        constraints: Sequence[str] | None = None,
        agent_args: Sequence[str] | None = None,
        with_changes: bool | None = None,
        from_branch: str | None = None,
        from_pr: int | str | None = None,
        conversation_id: str | None = None,
        env: Mapping[str, str] | None = None,
        idempotency_key: str | None = None,
    ) -> responses.Session:
        arguments = dict(locals())  # Each is a field of the body, apart from these two.
        del arguments["self"], arguments["idempotency_key"]
        body = {camel_case(key): value for key, value in arguments.items()}
        body |= {"repoPath": absolute_path(repo_path), "env": None if env is None else dict(env)}
        return self.call("POST", "/api/sessions", body, idempotency_key=idempotency_key)

    def remote_branches(self, repo_path: str | Path) -> list[str]:
        return self.call("GET", "/api/repos/remote-branches", repo=absolute_path(repo_path))

    def repo_pull_requests(self, repo_path: str | Path) -> list[responses.OpenPullRequest]:
        """List the newest 100 that are open, whoever opened them."""
        return self.call("GET", "/api/repos/pulls", repo=absolute_path(repo_path))

    def earlier_conversations(
        self, repo_path: str | Path, *, env: Mapping[str, str] | None = None
    ) -> list[responses.EarlierConversation]:
        """List the conversations that `create_session` can take over, given the same ``env``."""
        body = {"env": None if env is None else dict(env)}
        return self.call("POST", "/api/repos/conversations", body, repo=absolute_path(repo_path))

    def agent_providers(self) -> list[responses.AgentProvider]:
        return self.call("GET", "/api/agent-providers")

    def hosts(self) -> list[responses.Host]:
        return self.call("GET", "/api/hosts")

    def check_nodes(self) -> list[responses.NodeCheck]:
        return self.call("POST", "/api/hosts/check")

    def create_external_session(
        self,
        name: str | None = None,
        *,
        repo_path: str | Path | None = None,
        idempotency_key: str | None = None,
    ) -> responses.ExternalSession:
        body = {"external": True, "name": name, "repoPath": repo_path and absolute_path(repo_path)}
        return self.call("POST", "/api/sessions", body, idempotency_key=idempotency_key)

    def sessions(self, *, archived: bool = False) -> list[responses.Session]:
        return self.call("GET", "/api/sessions", archived=archived)

    def session(self, session_id: str) -> responses.Session:
        return self.call("GET", session_path(session_id))

    def find(self, name_or_id: str, *, prefer_archived: bool = False) -> responses.Session:
        """Find a session by its name, label or the start of its id. The latest of a name wins."""
        sessions = self.sessions(archived=True)
        name = unicodedata.normalize("NFC", name_or_id)
        if named := [s for s in reversed(sessions) if s["name"] == name]:
            return min(named, key=lambda s: bool(s["archivedAt"]) != prefer_archived)
        fitting = [s for s in sessions if s.get("desig") == name_or_id.upper()]
        fitting += [s for s in sessions if name_or_id and s["id"].startswith(name_or_id)]
        if len(fitting) > 1:
            names = ", ".join(session["name"] for session in fitting)
            raise BadInput(f"`{name_or_id}` starts the ids of {names}. Give more of it, or a name.")
        if not fitting:
            hint = suggest(name_or_id, (s["name"] for s in sessions)) or " See `shepherd ls --all`."
            raise NotFound(f"No session has the name or id `{name_or_id}`.{hint}")
        return fitting[0]

    def rename(self, session_id: str, name: str) -> responses.Session:
        return self.call("POST", session_path(session_id, "/rename"), {"name": name})["session"]

    def interrupt(self, session_id: str) -> None:
        self.call("POST", session_path(session_id, "/interrupt"))

    def stop_background_command(self, session_id: str, command_id: str) -> None:
        """Stop one of the session's `backgroundCommands`. The agent is told why it ended."""
        rest = f"/background-commands/{segment(command_id)}/stop"
        self.call("POST", session_path(session_id, rest))

    def halt(self) -> int:
        return self.call("POST", "/api/halt")["halted"]

    def holds(self) -> dict[str, responses.Hold]:
        """Say why each session that needs the user does so, by the session's id."""
        return self.call("GET", "/api/holds")

    def resume(self, session_id: str, *, setup: bool = False) -> responses.Session:
        return self.call("POST", session_path(session_id, "/resume"), setup=setup or None)

    def sleep(self, session_id: str) -> responses.Session:
        """End a finished agent's process. Its status stays, and a message wakes it."""
        return self.call("POST", session_path(session_id, "/sleep"))

    def wake(self, session_id: str) -> responses.Session:
        return self.call("POST", session_path(session_id, "/wake"))

    def set_environment(
        self, session_id: str, env: Mapping[str, str], *, merge: bool = False
    ) -> None:
        """Replace the variables of its git commands, tests and later runs, or add to them."""
        body = {"env": dict(env), "merge": merge}
        self.call("PUT", session_path(session_id, "/environment"), body)

    def snapshot(self, session_id: str) -> responses.Session:
        """Commit the workspace as it stands. The session's ``snapshot`` names the commit."""
        return self.call("POST", session_path(session_id, "/snapshot"))

    def archive(self, session_id: str) -> None:
        self.call("DELETE", session_path(session_id))

    def restore(self, session_id: str) -> responses.Session:
        return self.call("POST", session_path(session_id, "/restore"))

    def send(self, session_id: str, text: str, *, idempotency_key: str | None = None) -> str:
        """Queue a message, and return its id."""
        path, body = session_path(session_id, "/reply"), {"text": text}
        return self.call("POST", path, body, idempotency_key=idempotency_key)["messageId"]

    def broadcast(
        self, text: str, session_ids: Sequence[str], *, idempotency_key: str | None = None
    ) -> responses.Broadcast:
        body = {"text": text, "ids": list(map(self._id_of, session_ids))}
        return self.call("POST", "/api/broadcast", body, idempotency_key=idempotency_key)

    def messages(self, session_id: str) -> list[responses.Message]:
        return self.call("GET", session_path(session_id, "/messages"))

    def withdraw(self, session_id: str, message_id: str) -> responses.Message:
        """Take back a queued message. It is refused once the message has been typed."""
        return self.call("DELETE", session_path(session_id, f"/messages/{segment(message_id)}"))

    def screen(self, session_id: str) -> str:
        return self.call("GET", session_path(session_id, "/screen"))["text"]

    def requests(self) -> list[responses.Request]:
        return self.call("GET", "/api/requests")

    def existing_file(self, request_id: str) -> responses.ExistingFile:
        """Return the file that a request for the Write tool would replace."""
        return self.call("GET", f"/api/requests/{segment(request_id)}/file")

    def answer(
        self,
        request_id: str,
        decision: responses.Decision = "allow",
        *,
        message: str | None = None,
        remember: bool = False,
        answers: Mapping[str, str] | None = None,
        option: int | str | None = None,
        permission_mode: responses.PermissionMode | None = None,
        always: RuleScope | None = None,
        patterns: Sequence[str] | None = None,
    ) -> None:
        """``always`` also adds rules, with the request's `rulePatterns` or with ``patterns``."""
        body = {
            "decision": decision,
            "message": message,
            "remember": remember,
            "answers": dict(answers or {}),
            "option": option,
            "permissionMode": permission_mode,
            "always": always,
            "patterns": list(patterns) if patterns else None,
        }
        self.call("POST", f"/api/requests/{segment(request_id)}/answer", body)

    def timeline(self, session_id: str, after: int = 0) -> Iterator[responses.Event]:
        """Yield the stored events after ``after``, oldest first, fetching page by page."""
        while True:
            page = self.call("GET", session_path(session_id, "/events"), after=after, limit=_PAGE)
            yield from page
            if len(page) < _PAGE:
                return
            after = page[-1]["seq"]

    def event(self, session_id: str, seq: int) -> responses.Event:
        """Return one event with its whole payload."""
        return self.call("GET", session_path(session_id, f"/events/{seq}"))

    def subagents(self) -> dict[str, list[responses.Subagent]]:
        return self.call("GET", "/api/subagents")

    def repo_config(self, repo_path: str | Path) -> responses.Json:
        return self.call("GET", "/api/repo-config", repo=absolute_path(repo_path))

    def set_repo_config(self, repo_path: str | Path, values: responses.Json) -> None:
        self.call("PUT", "/api/repo-config", values, repo=absolute_path(repo_path))

    def update_repo_config(self, repo_path: str | Path, changes: responses.Json) -> responses.Json:
        """Change only these keys, and return all of the values. None removes a value."""
        query = {"repo": absolute_path(repo_path)}
        return self._request("PATCH", "/api/repo-config", changes, query).json()

    def relocate(
        self, repo_path: str | Path, old_path: str | Path | None = None
    ) -> responses.Relocated:
        """Point the sessions, tasks and settings of a repo that has moved at its new folder."""
        body = {
            "repoPath": absolute_path(repo_path),
            "oldPath": old_path and absolute_path(old_path),
        }
        return self.call("POST", "/api/repos/relocate", body)

    def conversation(self, session_id: str, before: int | None = None) -> responses.Conversation:
        """Return the latest page, or the one before an earlier page's ``start``."""
        return self.call("GET", session_path(session_id, "/conversation"), before=before)

    def sign_in_link(self) -> responses.SignInLink:
        return self.call("POST", "/api/sign-in/links")

    def devices(self) -> list[responses.Device]:
        return self.call("GET", "/api/devices")

    def revoke_device(self, device_id: str) -> None:
        self.call("DELETE", f"/api/devices/{segment(device_id)}")

    def cleanup_preview(self) -> responses.Cleanup:
        return self.call("GET", "/api/cleanup")

    def clean_up(
        self, paths: Sequence[str], *, discard: Sequence[str] = (), history: bool = False
    ) -> list[str]:
        """Remove paths that the preview listed, and return those that were removed."""
        body = {"paths": list(paths), "discard": list(discard), "history": history}
        return self.call("POST", "/api/cleanup", body)["removed"]

    def events(self, after: int | None = None) -> "EventStream":
        """Follow the event stream from ``after``, or from now. It outlasts server restarts."""
        from shepherd.client.stream import EventStream

        start = self.call("GET", "/api/stream")["seq"] if after is None else after
        return EventStream(lambda: (self.url, self.headers), start)

    def wait(
        self, session_id: str, *until: str, timeout_s: float | None = None
    ) -> responses.Session:
        """Return the session once it has one of these statuses or reasons, or has ended.

        With none given, wait until it stops running and has taken every message that it can.
        A finish counts only once no message, and none of a lead's tasks, is left.
        Raises TimeoutError.
        """
        deadline = None if timeout_s is None else time.monotonic() + timeout_s
        session_id = self._id_of(session_id)
        with self.events() as stream:
            while True:
                with suppress(ServerUnreachable):
                    session = self.session(session_id)
                    if _wait_is_over(session, until):
                        return session
                stream.next_about(session_id, deadline)


def _wait_is_over(session: responses.Session, until: Sequence[str]) -> bool:
    status, reason = session["status"], session["reason"]
    if reason == "finished" and (session["queuedMessages"] or session.get("openTasks")):
        return False  # Another turn follows.
    if reason in ("exited", "lost", "archived") or status in until or reason in until:
        return True
    if until or status == "running":
        return False
    return status == "blocked" or not session["queuedMessages"]
