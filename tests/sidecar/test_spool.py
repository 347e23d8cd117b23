import asyncio
import resource
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shepherd.domain.rate_limiter import TooMany
from shepherd.sidecar.spool import MAX_BYTES, MAX_UNWRITTEN_BYTES, RESERVED_BYTES, Spool
from shepherd.sidecar.wire import Kind, Record, read_records


def bodies(data):
    return [(record.seq, record.body) for record in read_records(BytesIO(data), 10**6)]


@given(st.lists(st.binary(max_size=30), max_size=8), st.integers(0, 500))
def test_a_spool_cut_anywhere_gives_its_whole_records(contents, cut):
    encoded = [Record(seq, 1, Kind.HOOK, body).encode() for seq, body in enumerate(contents, 1)]
    whole = sum(len(b"".join(encoded[:n])) <= cut for n in range(1, len(encoded) + 1))
    assert bodies(b"".join(encoded)[:cut]) == list(enumerate(contents, 1))[:whole]


def test_the_file_is_emptied_only_once_all_of_it_is_stored(tmp_path):
    spool, large = Spool(tmp_path / "spool"), b"x" * 300_000
    for body in (large, b"second"):
        spool.append(Kind.HOOK, body)

    spool.delete_up_to(1)
    assert bodies((tmp_path / "spool").read_bytes()) == [(1, large), (2, b"second")]
    assert bodies(spool.read_after(0, 100)[1]) == [(2, b"second")]

    spool.delete_up_to(2)
    spool.append(Kind.HOOK, b"third")
    assert bodies((tmp_path / "spool").read_bytes()) == [(3, b"third")]
    assert (tmp_path / "spool").stat().st_blocks * 512 >= RESERVED_BYTES


def test_with_a_full_disk_records_wait_in_memory(tmp_path):
    (tmp_path / "spool").symlink_to("/dev/full")
    spool = Spool(tmp_path / "spool")

    spool.append(Kind.HOOK, b"kept")

    assert bodies(spool.read_after(0, 100)[1]) == [(1, b"kept")]
    with pytest.raises(TooMany, match="disk is full"):
        spool.check_room(MAX_UNWRITTEN_BYTES)
    spool.delete_up_to(1)
    spool.check_room(MAX_UNWRITTEN_BYTES)


def test_records_keep_their_order_when_the_disk_is_full_for_a_while(tmp_path):
    spool, (soft, hard) = Spool(tmp_path / "spool"), resource.getrlimit(resource.RLIMIT_FSIZE)
    contents = [b"one", b"two", b"too large for the disk" * 9, b"four", b"five"]
    resource.setrlimit(resource.RLIMIT_FSIZE, (150, hard))
    try:
        for body in contents:
            spool.append(Kind.HOOK, body)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))

    pages = [spool.read_after(seq, 1_000) for seq in (0, 2, 3, 4)]

    assert [last for last, _ in pages] == [2, 3, 4, 5]
    assert bodies(b"".join(data for _, data in pages)) == list(enumerate(contents, 1))
    spool.delete_up_to(3)
    assert not spool.is_safe
    asyncio.run(spool.sync())
    assert spool.is_safe
    assert bodies((tmp_path / "spool").read_bytes()) == list(enumerate(contents, 1))


def test_a_full_spool_refuses_until_the_server_has_stored_it(tmp_path):
    spool = Spool(tmp_path / "spool")
    spool.append(Kind.HOOK, b"x" * 100_000)

    with pytest.raises(TooMany, match="spool is full"):
        spool.check_room(MAX_BYTES - 50_000)
    spool.delete_up_to(1)
    spool.check_room(MAX_BYTES - 50_000)
