"""Where previews are, and whose sign-in counts."""

import socket
from contextlib import ExitStack

import pytest

from shepherd.previews.origins import frame_sources, preview_origin
from shepherd.previews.ports import bind_first_free
from shepherd.previews.sign_ins import SignIns, Visitor
from shepherd.settings import Settings


@pytest.mark.parametrize(
    ("dashboard", "url", "origin", "source"),
    [
        ("http://127.0.0.1:7330/", None, "http://abc.localhost:81", "http://*.localhost:*"),
        ("http://[::1]:7330/", None, "http://abc.localhost:81", "http://*.localhost:*"),
        ("http://10.0.0.2:7330/", None, "http://10.0.0.2:81", "http://10.0.0.2:*"),
        ("http://[fd00::2]:7330/", None, "http://[fd00::2]:81", "http:"),
        ("http://localhost/", "https://a.test:{port}/", "https://a.test:81", "https://a.test:*"),
        ("http://localhost/", "https://p{port}-x.test", "https://p81-x.test", "https://*.test"),
    ],
)
def test_the_dashboard_may_frame_only_where_previews_are(dashboard, url, origin, source):
    settings = Settings(preview_url=url)
    assert preview_origin(settings, dashboard, "abc", 81) == origin
    assert frame_sources(settings, [dashboard]) == [source]


def test_a_range_of_ports_narrows_what_the_dashboard_may_frame():
    sources = frame_sources(Settings(preview_ports="81-82"), ["http://localhost/"] * 2)
    assert sources == ["http://*.localhost:81", "http://*.localhost:82"]


@pytest.mark.parametrize(
    ("signed_in_from", "used_from", "counts"),
    [
        ("10.0.0.7", "10.0.0.7", True),
        ("10.0.0.7", "10.0.0.2", False),
        ("10.0.0.7", "127.0.0.1", False),
        ("127.0.0.1", "10.0.0.7", False),
        ("127.0.0.1", "::1", True),
    ],
)
def test_a_cookie_counts_only_from_the_address_that_signed_in(signed_in_from, used_from, counts):
    sign_ins = SignIns()
    code = sign_ins.new_code(Visitor("", "", lambda: False))
    _, cookie = sign_ins.redeem(code, signed_in_from, is_cross_site_frame=False)
    assert bool(sign_ins.visitor(cookie, used_from)) == counts


def test_a_preview_takes_no_port_that_another_program_has_on_the_other_loopback_address():
    with ExitStack() as stack:
        try:
            other = stack.enter_context(socket.create_server(("::1", 0), family=socket.AF_INET6))
        except OSError:
            pytest.skip("This machine has no IPv6.")
        taken = other.getsockname()[1]
        bound = [
            stack.enter_context(s).getsockname() for s in bind_first_free("127.0.0.1", [taken, 0])
        ]
    assert [address[0] for address in bound] == ["127.0.0.1", "::1"]
    assert bound[0][1] == bound[1][1] != taken
