import h11
from hypothesis import example, given
from hypothesis import strategies as st

from shepherd.sidecar.plain_posts import END_OF_HEAD, read_head

PLAIN = [b"Host: a", b"Content-Length: 2", b"Authorization: Bearer t", b"Connection: keep-alive"]
ODD = [
    b"content-length: 3", b"CONTENT-LENGTH: 3", b"Content-Length : 3", b"Content-Length: 2, 3",
    b"Transfer-Encoding: chunked", b" folded", b"X: a\nContent-Length: 3", b"X: \0", b"host: b",
    b"X: Content-Length: 9", b"Connection: close", b"Expect: 100-continue",
]  # fmt: skip


@example(PLAIN, [])
@given(st.permutations(PLAIN), st.lists(st.sampled_from(ODD) | st.binary(max_size=6), max_size=2))
def test_a_head_is_read_as_an_http_library_reads_it_or_left_to_one(plain, odd):
    head = b"\r\n".join([b"POST /a HTTP/1.1", *plain[:2], *odd, *plain[2:]])
    if (read := read_head(head)) is None:
        assert odd
        return
    library = h11.Connection(h11.SERVER)
    library.receive_data(head + END_OF_HEAD + b"x" * read[1])
    request, body, end = (library.next_event() for _ in range(3))
    assert dict(request.headers) == read[0].headers | {b"content-length": b"%d" % read[1]}
    assert (len(body.data), end) == (read[1], h11.EndOfMessage())
