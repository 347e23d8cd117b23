import h11
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shepherd.domain.allowlist import Endpoint, allows, checked_entry, endpoint, is_public
from shepherd.domain.errors import BadInput
from shepherd.sidecar.egress import read_request


@pytest.mark.parametrize(
    ("entry", "wanted", "allowed"),
    [
        ("Example.com", "EXAMPLE.com.:443", True),
        ("example.com", "example.com:22", False),
        ("example.com", "www.example.com:443", False),
        ("example.com:22", "example.com:443", False),
        ("example.com:*", "example.com:22", True),
        ("*.example.com", "a.b.example.com:80", True),
        ("*.example.com", "example.com:443", False),
        ("*.example.com", "evilexample.com:443", False),
        ("*.0.0.1", "127.0.0.1:80", False),
        ("bücher.example", "xn--bcher-kva.example:443", True),
        ("[0::1]:8080", "[::1]:8080", True),
    ],
)
def test_an_entry_allows_what_it_says(entry, wanted, allowed):
    assert allows([checked_entry(entry)], endpoint(wanted)) == allowed


@pytest.mark.parametrize(
    "entry", ["", "*", "a.*.com", "https://a.com", "a.com/x", "a b", "a.com:0", "u@a.com"]
)
def test_a_wrong_entry_is_explained(entry):
    with pytest.raises(ValueError, match="Write it like"):
        checked_entry(entry)


def test_only_addresses_of_the_internet_are_public():
    inner = ["127.0.0.9", "10.1.1.1", "172.16.0.1", "192.168.0.1", "169.254.1.1", "100.64.0.1"]
    inner += [
        "0.0.0.0",
        "224.0.0.1",
        "::1",
        "fe80::1%lo",
        "fd00::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
    ]
    assert [address for address in inner if is_public(address)] == []
    assert is_public("93.184.216.34")
    assert is_public("2606:2800:220:1::1")


PIECES = [
    "http://",
    "good.example",
    "evil.example",
    ":",
    "80",
    "@",
    "/",
    "#",
    "?",
    "\\",
    ".",
    "[",
    "]",
    "*",
    "%2e",
]


@given(
    st.sampled_from(["GET", "CONNECT"]), st.lists(st.sampled_from(PIECES), min_size=1, max_size=7)
)
def test_a_request_goes_only_to_the_host_that_was_checked(method, pieces):
    target = ("http://" if method == "GET" else "") + "".join(pieces)
    request = h11.Request(method=method, target=target, headers=[("Host", "evil.example")])
    try:
        wanted, onward = read_request(request)
    except BadInput:
        return
    assert allows([checked_entry(str(wanted))], wanted)
    if onward:
        assert endpoint(dict(onward.headers)[b"host"].decode(), 80) == Endpoint(*wanted)
