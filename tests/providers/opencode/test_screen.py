import pytest

from shepherd.providers.opencode import screen

PROMPT = "  ┃\n  ┃  Go.\n  ┃\n\n"
BOX = "\n\n  ┃\n  ┃\n  ┃  Build · m scripted\n  ╹▀▀▀▀▀▀▀▀▀▀\n"
QUESTION = """\
  ┃
  ┃  Which colour?
  ┃
  ┃  1. Red
  ┃     Warm
  ┃  2. Blue
  ┃  3. Type your own answer
  ┃
  ┃  ↑↓ select  enter submit  esc dismiss
  ┃
"""


@pytest.mark.parametrize(
    ("shown", "ending", "message"),
    [
        ("     All good.\n\n     ▣  Build · m · 2.5s", "finished", "All good."),
        ("     ▣  Build · m · interrupted", "interrupted", ""),
        ("  ┃\n  ┃  A refusal\n  ┃\n\n     ▣  Build · m", "error", "A refusal"),
    ],
)
def test_the_screen_says_how_a_turn_ended(shown, ending, message):
    seen = screen.read(PROMPT + shown + BOX)
    assert (seen.ending, seen.message, seen.busy) == (ending, message, False)


def test_a_retry_is_still_work():
    seen = screen.read(PROMPT + BOX + " ⬝■■ Slow down [retrying in 5s attempt #1]  esc interrupt")
    assert (seen.busy, seen.retrying) == (True, True)


def test_a_question_is_a_dialog_unless_the_input_box_is_below_it():
    dialog = screen.read(PROMPT + QUESTION).dialog
    assert (dialog.kind, dialog.title, dialog.options) == (
        "question",
        "Which colour?",
        ("Red", "Blue"),
    )
    assert screen.read(QUESTION + BOX).dialog is None
