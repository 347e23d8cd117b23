import h11
from hypothesis import example, given
from hypothesis import strategies as st

from shepherd.sidecar.plain_posts import END_OF_HEAD, Posts

PLAIN = [b"Host: a", b"Content-Length: 2", b"Authorization: Bearer t", b"Connection: keep-alive"]
ODD = [
    b"content-length: 3", b"CONTENT-LENGTH: 3", b"Content-Length : 3", b"Content-Length: 2, 3",
    b"Transfer-Encoding: chunked", b" folded", b"X: a\nContent-Length: 3", b"X: \0", b"host: b",
    b"X: Content-Length: 9", b"Connection: close", b"Expect: 100-continue",
]  # fmt: skip


@example(PLAIN, [])
@given(st.permutations(PLAIN), st.lists(st.sampled_from(ODD) | st.binary(max_size=6), max_size=2))
def test_a_head_is_read_as_an_http_library_reads_it_or_left_to_one(plain, odd):
    posts, usual = Posts(), b"\r\n".join([b"POST /a HTTP/1.1", *plain]) + END_OF_HEAD
    assert posts.read(usual.replace(b": 2", b": 1234") + b"x")[1:] == (1234, b"x")
    head = b"\r\n".join([b"POST /a HTTP/1.1", *plain[:2], *odd, *plain[2:]]) + END_OF_HEAD
    post, length, rest = posts.read(head + b"xx")
    if post is None:
        assert odd
        return
    library = h11.Connection(h11.SERVER)
    library.receive_data(head + b"xx")
    request, body, end = (library.next_event() for _ in range(3))
    assert dict(request.headers) == post.headers | {b"content-length": b"%d" % length}
    assert (body.data, end) == (rest[:length], h11.EndOfMessage())
