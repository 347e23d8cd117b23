"""Finds the review comments in resolved threads, which only GitHub's GraphQL API tells."""

from msgspec import Struct

from shepherd.domain.forges import ForgeRefused
from shepherd.forges.clients.http import Api

_MAX_PAGES = 50
_QUERY = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { isResolved comments(first: 100) { nodes { fullDatabaseId } } }
      }
    }
  }
}
"""


class _Comment(Struct, rename="camel"):
    full_database_id: str | int | None


class _Comments(Struct):
    nodes: list[_Comment]


class _Thread(Struct, rename="camel"):
    is_resolved: bool
    comments: _Comments


class _PageInfo(Struct, rename="camel"):
    has_next_page: bool
    end_cursor: str | None


class _Threads(Struct, rename="camel"):
    page_info: _PageInfo
    nodes: list[_Thread]


class _Pull(Struct, rename="camel"):
    review_threads: _Threads


class _Repo(Struct, rename="camel"):
    pull_request: _Pull


class _Data(Struct):
    repository: _Repo


async def resolved_comments(api: Api, slug: str, number: int) -> set[str]:
    """Return the ids of the first hundred comments of each resolved thread."""
    owner, _, name = slug.partition("/")
    variables: dict[str, object] = {"owner": owner, "name": name, "number": number}
    found = set[str]()
    for _ in range(_MAX_PAGES):
        page = (await api.graphql(_QUERY, variables, _Data)).repository.pull_request.review_threads
        resolved = (thread for thread in page.nodes if thread.is_resolved)
        found |= {str(c.full_database_id) for thread in resolved for c in thread.comments.nodes}
        if not page.page_info.has_next_page:
            return found
        variables["after"] = page.page_info.end_cursor
    raise ForgeRefused(f"#{number} has too many review threads to read.", 0)
