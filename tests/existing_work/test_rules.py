import json

import pytest

from shepherd.domain.errors import BadInput
from shepherd.domain.existing_work import distrust_of_branch
from shepherd.domain.forges import ForgeRepo
from shepherd.existing_work.sources import pull_number
from shepherd.merge_queue.commit_messages import with_co_authors
from shepherd.providers.claude.transcript_copy import rewritten
from shepherd.providers.copying import path_rewriter


@pytest.mark.parametrize(
    ("text", "moved"),
    [
        ("cd /code/shop && cat /code/shop/a.py", "cd /new && cat /new/a.py"),
        ("It is in /code/shop.", "It is in /new."),
        ("file:///code/shop/a ~/shop/a", "file:///new/a /new/a"),
        ("/code/shop/trees/one/a.py", "/new/a.py"),
        ("/code/shop-two /code/shop.git /code/shops /old/code/shop", None),
    ],
)
def test_only_the_checkouts_own_paths_are_rewritten(text, moved):
    move = path_rewriter(["/code/shop", "~/shop", "/code/shop/trees/one"], "/new")
    assert move(text) == (moved or text)


def test_a_copy_has_the_messages_but_not_the_originals_state():
    image = {"type": "image", "source": {"type": "base64", "data": "A+/app/B"}}
    message = {"parentUuid": None, "type": "user", "message": {"content": [image]}}
    entries = [
        message | {"cwd": "/app", "sessionId": "old", "permissionMode": "bypassPermissions"},
        {"type": "cost-state", "totalCostUSD": 9},
        {"type": "file-history-snapshot", "snapshot": {"trackedFileBackups": {"/app/a": {}}}},
    ]
    lines = [*(json.dumps(entry).encode() for entry in entries), b"[]", b'{"parentUuid": "hal']
    copied = list(map(json.loads, rewritten(lines, "new", ["/app"], "/work")))
    assert copied == [message | {"cwd": "/work", "sessionId": "new"}]


def test_only_a_local_branch_with_the_users_own_commits_is_trusted():
    assert distrust_of_branch("b", {"Me@x"}, "me@x", is_local=True) is None
    assert distrust_of_branch("b", {"me@x"}, "me@x", is_local=False)
    assert distrust_of_branch("b", {"me@x", "bo@x"}, "me@x", is_local=True)
    assert distrust_of_branch("b", {""}, None, is_local=True)


def test_a_pull_request_is_named_by_its_number_or_a_url_of_this_repo():
    def number(text):
        return pull_number(text, "github.com", ForgeRepo("github", "acme/shop", "origin"))

    assert {*map(number, ("7", "#7", "https://github.com/Acme/shop/pull/7/files?w=1"))} == {7}
    for wrong in ("0", "seven", "https://github.com/other/shop/pull/7", "http://[", "../7"):
        with pytest.raises(BadInput):
            number(wrong)


def test_an_author_is_credited_once():
    message = "Add coupons\n\nCo-Authored-By: Bo <BO@x>"
    assert with_co_authors(message, {"bo@x": "Bo"}) == message
    assert with_co_authors(message, {"al@x": "Al"}) == f"{message}\nCo-authored-by: Al <al@x>"
