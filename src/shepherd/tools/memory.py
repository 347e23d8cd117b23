"""Gives freed memory back to the system."""

from contextlib import suppress


def give_back() -> None:
    """After a large body, glibc keeps its room for the next one, however long that takes."""
    with suppress(ImportError, OSError, AttributeError):  # Other C libraries have no such call.
        import ctypes

        ctypes.CDLL(None).malloc_trim(0)
