"""The automatic reviewer's verdict on one snapshot. It is stored as JSON."""

from msgspec import Struct

from shepherd.domain import shipping_responses

MAX_PLAN_ROUNDS = 5


class Review(Struct, frozen=True, kw_only=True):
    state: shipping_responses.ReviewState
    head: str
    tree: str  # The verdict is valid while the files match this tree, whether committed or not.
    updated_at: int
    summary: str = ""
    findings: list[shipping_responses.Finding] = []
    goes_back: bool = False  # Whether the findings should be sent back to the agent.
    started_at: int = 0
    note: str | None = None

    def response(self, tree: str | None, rounds: int) -> shipping_responses.Review:
        return {
            "state": self.state,
            "head": self.head,
            "current": tree == self.tree,
            "round": rounds,
            "summary": self.summary,
            "findings": self.findings,
            "note": self.note,
            "updatedAt": self.updated_at,
        }


def findings_text(review: Review) -> str:
    lines = [review.summary]
    for finding in review.findings:
        place = ":".join(str(part) for part in (finding["path"], finding["line"]) if part)
        lines.append(f"- [{finding['severity']}] {place}{' ' * bool(place)}{finding['text']}")
    return "\n".join(lines).strip()
