"""What a permission request asks for, in the terms of permission rules and for every provider."""

import hashlib
import posixpath

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from shepherd.domain import displays
from shepherd.domain.display_responses import Display
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import OpenRequest

_HARMLESS_FIELDS = ("timeout", "run_in_background")
_PATH_FIELDS = ("file_path", "filePath", "notebook_path")


class Action(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """It is stored as JSON, with the user's past answers."""

    tool: str  # Claude Code's name for it, in lower case.
    root: str  # The top of the workspace.
    folder: str  # Where relative paths start.
    command: str = ""
    paths: tuple[str, ...] = ()
    url: str = ""
    # A yes would grant more than a pattern can say, such as a deletion, or a change while planning.
    grants_more: bool = False


def of_request(session: SessionRecord, request: OpenRequest, display: Display) -> Action | None:
    """Return None for a request that no rule can answer."""
    if not request.is_permission_hook:
        return None
    root, own_folder = _folders(session, request)
    action = Action(tool="", root=root, folder=request.folder or own_folder)
    if display["type"] == "command":
        extras = displays.without(display["fields"], *_HARMLESS_FIELDS)
        return replace(
            action,
            tool="bash",
            folder=posixpath.join(action.folder, display["folder"] or "").rstrip("/") or "/",
            command=display["command"],
            grants_more=request.in_plan_mode or any(extras.values()),
        )
    if display["type"] == "edit":
        changes = display["changes"]
        moved = [change["movedTo"] for change in changes if "movedTo" in change]
        kinds = {change["action"] for change in changes}
        return replace(
            action,
            tool="write" if kinds <= {"write", "create"} else "edit",
            paths=(*(change["path"] for change in changes), *moved),
            grants_more=bool(
                moved or "delete" in kinds or display["fields"] or request.in_plan_mode
            ),
        )
    if display["type"] != "other" or not display["tool"]:
        return None
    name, fields = display["tool"].casefold(), display["fields"]
    paths = filter(None, (displays.text_of(fields.get(key)) for key in _PATH_FIELDS))
    server, dot, tool = name.partition(".")  # That is how Codex names an MCP tool.
    return replace(
        action,
        tool=f"mcp__{server}__{tool}" if dot else "edit" if name == "notebookedit" else name,
        paths=tuple(paths) if name in ("read", "notebookedit") else (),
        url=displays.text_of(fields.get("url")) if name == "webfetch" else "",
        grants_more=name in ("bash", "edit", "write"),  # Its input has a form that is not known.
    )


def group_key(session: SessionRecord, request: OpenRequest, display: Display) -> str | None:
    """Return a key that is equal for requests in one repo and profile that ask exactly the same.

    Each agent's own workspace counts as the same place. A request to overwrite a file has no key,
    because each workspace may have something else to lose.
    """
    if not (session.workspace and (request.is_permission_hook or request.kind == "host")):
        return None
    if displays.whole_file(display):
        return None
    root, own_folder = _folders(session, request)
    same = (
        (session.workspace.repo_path, session.sandbox_profile, session.host),
        (request.folder or own_folder, displays.without(dict(display), "reason")),
    )
    own, encode = msgspec.json.encode(root)[1:-1], msgspec.json.Encoder(order="sorted").encode
    return hashlib.sha256(encode(same).replace(own, b"\0")).hexdigest()[:24]


def _folders(session: SessionRecord, request: OpenRequest) -> tuple[str, str]:
    """Return the top of the workspace, and the folder in which the agent was started."""
    root = session.worktree_path or session.external_folder or request.folder or "/"
    subfolder = session.workspace.subfolder if session.workspace else ""
    return root, posixpath.join(root, subfolder).rstrip("/") or "/"
