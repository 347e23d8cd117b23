from io import BytesIO

from hypothesis import given
from hypothesis import strategies as st

from shepherd.sidecar.spool import Spool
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

    spool.forget_up_to(1)
    assert bodies((tmp_path / "spool").read_bytes()) == [(1, large), (2, b"second")]
    assert bodies(spool.read_after(0, 100)[1]) == [(2, b"second")]

    spool.forget_up_to(2)
    spool.append(Kind.HOOK, b"third")
    assert bodies((tmp_path / "spool").read_bytes()) == [(3, b"third")]


def test_with_a_full_disk_records_wait_in_memory(tmp_path):
    (tmp_path / "spool").symlink_to("/dev/full")
    spool = Spool(tmp_path / "spool")

    spool.append(Kind.HOOK, b"kept")

    assert bodies(spool.read_after(0, 100)[1]) == [(1, b"kept")]
