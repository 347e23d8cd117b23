from rich.cells import cell_len
from rich.text import Text

from shepherd.cli.output import console, session_columns, table

HEADERS = ("NAME", "ACTIVITY")
ROWS = [(("界面", "bold"), "two\nlines \x1b[2J" + "x" * 100), ("a", "")]


def draw(columns):
    terminal = console()
    terminal.size = columns, 25
    with terminal.capture() as drawn:
        terminal.print(table(HEADERS, ROWS))
    return drawn.get()


def test_a_table_fits_its_terminal_with_one_line_for_each_row(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")  # Otherwise Rich sees that this is no terminal.
    monkeypatch.delenv("NO_COLOR", raising=False)
    drawn = draw(30)
    assert "\x1b[1m界面" in drawn
    assert [line.rstrip() for line in Text.from_ansi(drawn).plain.splitlines()] == [
        "NAME  ACTIVITY",
        "界面  two lines \\x1b[2Jxxxxxx…",
        "a",
    ]

    monkeypatch.setenv("NO_COLOR", "1")
    narrow = draw(9)
    assert ("\x1b" in narrow, max(map(cell_len, narrow.splitlines()))) == (False, 9)


def test_a_narrow_terminal_leaves_short_columns_whole():
    with (terminal := console()).capture() as drawn:
        terminal.print(table(("NAME", "FOR", "ACTIVITY"), [("x" * 50, "45s", "y" * 50)]), width=30)
    assert " 45s " in drawn.get()


def test_a_narrow_list_of_sessions_drops_the_columns_that_say_least():
    unset = ("openRequests", "node", "branchNote", "queue", "liveSubagents", "queuedMessages")
    common = dict.fromkeys((*unset, "collidesIn", "exitCode", "activity", "statusNote"))
    common |= {"desig": "TASK-01", "name": "fix-the-flaky-login", "statusSince": 0}
    common |= {"status": "done", "reason": "finished", "sandboxProfile": "trusted"}
    sessions = [common | {"id": repo, "repoPath": repo, "changedFiles": 2} for repo in ("/a", "/b")]

    def headers(width):
        return " ".join(session_columns(sessions, {}, width)[0])

    assert headers(None) == headers(120) == "ID NAME STATUS FOR PROFILE REPO CHANGES ACTIVITY"
    assert headers(80) == "NAME STATUS FOR REPO CHANGES ACTIVITY"
