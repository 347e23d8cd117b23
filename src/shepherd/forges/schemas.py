"""What clients may send about pull requests."""

from typing import Annotated

from pydantic import AfterValidator, Field

from shepherd.domain.shipping_responses import LandMethod
from shepherd.domain.text import well_formed
from shepherd.schemas import Body, Commit, Line


def _on_one_line(text: str) -> str:
    return " ".join(well_formed(text).replace("\0", "").split())


class NewPullRequest(Body):
    """With `head`, it is refused if the work is no longer that snapshot's."""

    title: Annotated[str, Field(max_length=250), AfterValidator(_on_one_line)] | None = None
    body: Annotated[str, Field(max_length=65_000), AfterValidator(well_formed)] | None = None
    draft: bool = False
    evidence: bool | None = None
    head: Commit | None = None
    from_branch: Line | None = None


class NewMerge(Body):
    """`anyway` merges although a check is pending or has failed."""

    method: LandMethod | None = None
    anyway: bool = False
