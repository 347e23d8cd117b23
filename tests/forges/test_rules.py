import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shepherd.domain.untrusted import marked
from shepherd.forges.clients.remote import parse_address
from shepherd.providers.claude.input_box import as_typed

PIECES = [*"@ \n\r\x1b\\<>/a1é。\x85\u2028\U000e0041\ud800", "</untrusted-", "<system-reminder>"]
texts = st.lists(st.sampled_from(PIECES)).map("".join)


@given(texts, texts)
def test_untrusted_text_cannot_end_its_block_or_act_in_claude_code(first, second):
    guessed = marked(first, 1_000).splitlines()[-1]
    whole = marked(first + guessed + second, 1_000)
    opening, *inside, closing = whole.split("\n")
    assert closing == opening.replace("<", "</")
    assert closing not in "\n".join(inside)
    assert not re.search(
        r"(^|\s)@|(?<!\\)</?(untrusted|system-reminder)|\U000e0041", "\n".join(inside)
    )
    assert as_typed(whole).encode() == f"{whole} ".encode()


def test_ordinary_text_is_kept_and_a_cut_is_announced():
    text = "Mail ana@example.invalid if a < b in <div>:\n\tx = y[0]"
    assert f"\n{text}\n" in marked(text, 100)
    assert "xx\n[8 more characters are left out]" in marked("x" * 10, 2)


@pytest.mark.parametrize(
    ("url", "is_on"),
    [
        ("https://forge.invalid/acme/shop.git", True),
        ("https://me:secret@Forge.invalid:443/sub/acme/shop/", True),
        ("git@forge.invalid:acme/shop.git", True),
        ("forge.invalid:/acme/shop", True),
        ("ssh://git@ssh.forge.invalid:443/acme/shop.git", True),
        ("http://forge.invalid/acme/shop", False),
        ("https://forge.invalid:8443/acme/shop", False),
        ("https://forge.invalid@other.invalid/acme/shop", False),
        ("git@alias:acme/shop.git", False),
    ],
)
def test_a_remote_names_its_repo_and_its_forge(url, is_on):
    address = parse_address(url)
    assert (address.slug, address.is_on("https://forge.invalid")) == ("acme/shop", is_on)


@given(st.lists(st.sampled_from(["https://", "h", ":", "/", "..", "@", "[", "%2F", "?", "a", "9"])))
def test_no_remote_leads_outside_its_repos_routes(pieces):
    if address := parse_address("".join(pieces)):
        assert re.fullmatch(r"[\w.-]+/[\w.-]+", address.slug)
        assert ".." not in address.slug.split("/")
