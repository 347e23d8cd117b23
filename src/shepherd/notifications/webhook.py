"""The body that each kind of webhook receiver expects."""

from typing import Any
from urllib.parse import urlencode, urlsplit, urlunsplit

from shepherd.domain.notices import Notice, WebhookFormat


def request(url: str, kind: WebhookFormat, notice: Notice, link: str) -> dict[str, Any]:
    """Return the arguments for `httpx.post`. The notice never becomes a header or markup."""
    parts = urlsplit(url)
    if kind == "auto":
        host = parts.hostname or ""
        kind = "slack" if host == "hooks.slack.com" else "ntfy" if "ntfy" in host else "json"
    if kind == "ntfy":
        priority = "high" if notice.urgent else "default"
        ours = urlencode({"title": notice.title, "click": link, "priority": priority})
        query = f"{parts.query}&{ours}" if parts.query else ours
        return {"url": urlunsplit(parts._replace(query=query)), "content": notice.body.encode()}
    # Slack reads `<!channel>` as a mention and `<url|words>` as a link, unless these are escaped.
    words = f"{notice.title}: {notice.body}"
    escaped = words.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    body: dict[str, Any] = {"text": f"{escaped}\n{link}"}
    if kind == "slack":
        body |= {"mrkdwn": False, "unfurl_links": False, "unfurl_media": False}
    else:
        body |= {"title": notice.title, "message": notice.body, "url": link}
        body |= {"sessionId": notice.session_id, "needsYou": notice.urgent}
    return {"url": url, "json": body}
