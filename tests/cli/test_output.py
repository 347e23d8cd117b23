from rich.cells import cell_len
from rich.text import Text

from shepherd.cli.output import table

HEADERS = ("NAME", "ACTIVITY")
ROWS = [(("界面", "bold"), "two\nlines \x1b[2J" + "x" * 100), ("a", "")]


def test_a_table_fits_its_terminal_with_one_line_for_each_row(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    drawn = table(HEADERS, ROWS, 30)
    assert "\x1b[1m界面" in drawn
    assert Text.from_ansi(drawn).plain.splitlines() == [
        "NAME  ACTIVITY",
        "界面  two lines \\x1b[2Jxxxxxx…",
        "a",
    ]

    monkeypatch.setenv("NO_COLOR", "1")
    narrow = table(HEADERS, ROWS, 9)
    assert ("\x1b" in narrow, max(map(cell_len, narrow.splitlines()))) == (False, 9)
