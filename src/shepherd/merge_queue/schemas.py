"""The request bodies for landings."""

from typing import Annotated

from pydantic import Field

from shepherd.domain.landings import MAX_BATCH
from shepherd.domain.shipping_responses import LandMethod
from shepherd.schemas import Body, Command, Commit, Line


class NewLanding(Body):
    head: Commit | None = None
    method: LandMethod | None = None
    message: Command | None = None
    send_back: bool = True
    from_branch: Line | None = None
    onto: Line | None = None
    verify: bool = True


class NewBatch(Body):
    """`heads` maps a session's id to the snapshot that its work must still be."""

    session_ids: Annotated[list[Line], Field(min_length=1, max_length=MAX_BATCH)]
    heads: Annotated[dict[Line, Commit], Field(max_length=MAX_BATCH)] = {}
    method: LandMethod | None = None
    send_back: bool = True
    onto: Line | None = None
    verify: bool = True

    def for_session(self, session_id: str) -> NewLanding:
        options = self.model_dump(exclude={"session_ids", "heads"})
        return NewLanding(head=self.heads.get(session_id), **options)
