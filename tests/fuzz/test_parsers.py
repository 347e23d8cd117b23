"""Quick, seeded runs over the targets. `guided.py` does the long ones."""

from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shepherd.domain import checklist
from shepherd.domain.errors import BadInput
from shepherd.providers.claude import conversation
from tests.fuzz.targets import TARGETS

ODD = "\0\r\x0b\x1c\x7f\x85\u2028\u202e\ufeff²٣ßİ。😀"


@pytest.mark.parametrize("name", TARGETS)
@settings(max_examples=150)
@given(data=st.data())
def test_no_input_breaks_a_parser(name, data):
    target = TARGETS[name]
    frame = data.draw(st.sampled_from(target.frames))
    pieces = data.draw(st.lists(st.sampled_from(target.pieces) | st.sampled_from(ODD), max_size=12))

    target.check(frame.replace("@@", "".join(pieces)).encode())


@pytest.mark.parametrize(
    ("name", "frame", "piece", "count"),
    [
        ("screen", 5, "1", 500_000),
        ("screen", 6, " ", 500_000),
        ("transcript", 0, "<system-reminder>", 100_000),
        ("transcript", 1, "<summary>", 100_000),
        ("checklist", 3, " ", 500_000),
    ],
)
def test_a_long_run_of_one_piece_is_read_to_its_end(name, frame, piece, count):
    """In quadratic time, each of these would far outlast the tests' time-out."""
    target = TARGETS[name]
    target.check(target.frames[frame].replace("@@", piece * count).encode())


def test_a_page_of_a_transcript_ends_early_among_millions_of_empty_lines():
    file = BytesIO(b"\n" * 30_000_000)

    assert conversation.page_after(file, 0).end < 1_000_000
    assert conversation.page_before(file, None).start > 29_000_000


def test_a_checklist_of_too_many_lines_is_refused():
    with pytest.raises(BadInput, match="50,000 lines"):
        checklist.parse("- a\n" * 50_001)
