"""Says which scope each route needs. `repo_limits` confines a token to its repos."""

from starlette.types import Scope

from shepherd.domain.errors import InsufficientScope
from shepherd.domain.token_responses import TokenScope
from shepherd.store.tokens import TokenRecord

_NARROWEST_FIRST = ("read", "submit", "full")
# Routes are named as their functions are. A GET needs `read` and all else `full`, except these:
_EXCEPTIONS: dict[str, TokenScope] = {
    "events": "read",
    **dict.fromkeys(("create_session", "add_task", "add_checklist"), "submit"),
    **dict.fromkeys(("send_message", "upload_image"), "submit"),
    # These show credentials or the user's own files, or use the user's login at a forge.
    **dict.fromkeys(("list_tokens", "list_devices", "push_key", "list_previews"), "full"),
    **dict.fromkeys(("get_existing_file", "list_conversations", "propose_setup"), "full"),
    **dict.fromkeys(("list_remote_branches", "list_open_pull_requests"), "full"),
}
# With these, a token that expires could make itself a successor.
_MAKE_CREDENTIALS = ("create_token", "create_sign_in_link")


def needed_scope(method: str, route_name: str) -> TokenScope:
    return _EXCEPTIONS.get(route_name, "read" if method in ("GET", "HEAD") else "full")


def require_scope(token: TokenRecord, request: Scope, route_name: str) -> None:
    needed = needed_scope(request.get("method", "WS"), route_name)
    if _NARROWEST_FIRST.index(token.scope) < _NARROWEST_FIRST.index(needed):
        raise InsufficientScope(
            f"That needs a token with the scope `{needed}`, and {token.name} has `{token.scope}`."
        )
    if token.expires_at and route_name in _MAKE_CREDENTIALS:
        raise InsufficientScope("A token that expires may not make other tokens or sign-in links.")
