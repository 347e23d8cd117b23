from pathlib import Path

import pytest

from shepherd.domain import observations as seen
from shepherd.domain.agent_definitions import AgentDefinition, ScreenPatterns
from shepherd.domain.reducer import advance
from shepherd.domain.screen_text import with_title
from shepherd.domain.state import AgentState
from shepherd.providers.terminal import screen
from shepherd.providers.terminal.presets import PRESETS

READY, WORKING, ASKS = "◇  Ready (repo)", "✦  Working… (repo)", "✋  Action Required (repo)"
RESTART = " Gemini CLI is restarting to apply the trust changes...\n"
IDLE, BUSY = seen.Screen(draft="", progress=1), seen.Screen(busy=True)
ANSWERED = seen.Screen(draft="", ending="finished", message="Done.", progress=2)
UNKNOWN = seen.Screen(message="Something")


def sample(name):
    return Path(__file__).with_name("screens").joinpath(f"{name}.txt").read_text().rstrip() + "\n"


def gemini(text, title=READY):
    return screen.read(PRESETS["gemini"], with_title(text, title))


class Run:
    def __init__(self, *, with_prompt=True, prompted=False, **more):
        self.state, self.at = AgentState(request_prefix="r", prompted=prompted), 1
        self.observe(seen.Launched(at=1, with_prompt=with_prompt, by_patterns=True, **more))

    def observe(self, observation):
        self.state, _ = advance(self.state, observation)

    def shows(self, shown, seconds=1.2):
        for _ in range(round(seconds / 0.4)):
            self.at += 400
            self.observe(seen.Polled(at=self.at, screen=shown))
        return "/".join(self.state.status)


@pytest.mark.parametrize(
    ("name", "title", "kind", "summary", "first_option"),
    [
        ("trust", READY, "dialog", "Do you trust the files in this folder?", "Trust folder (repo)"),
        ("trust", WORKING, "dialog", "Do you trust", "Trust folder (repo)"),
        ("auth", READY, "dialog", "Get started", "Sign in with Google"),
        ("usage_limit", READY, "dialog", "Usage limit reached", "Keep trying"),
        ("permission", ASKS, "permission", "Shell touch x", "Allow once"),
        ("permission", "", "permission", "Shell touch x", "Allow once"),
        ("question", ASKS, "dialog", "Which colour?", "Red"),
        ("plan", ASKS, "dialog", "Ready to start", "Yes, automatically accept edits"),
    ],
)
def test_each_dialog_of_gemini_needs_the_user(name, title, kind, summary, first_option):
    read = gemini(sample(name), title)
    assert (read.draft, read.dialog.kind, read.dialog.options[0]) == (None, kind, first_option)
    assert read.dialog.title.startswith(summary)
    assert gemini("Other text\n" + sample(name), title).dialog == read.dialog


def test_no_key_is_offered_while_two_menus_are_open():
    dialog = gemini(sample("permission") + sample("trust"), ASKS).dialog
    assert (dialog.title, dialog.options) == ("Do you trust the files in this folder?", ())


@pytest.mark.parametrize(
    ("name", "draft", "ending"),
    [
        ("idle", "", "finished"),
        ("interrupted", "", "interrupted"),
        ("api_error", "", "error"),
        ("draft", "two\n   lines @a.txt and \\@a.txt", "finished"),
        ("folded", "[Pasted Text: 31 lines]", "finished"),
        ("shell_mode", None, None),
        ("working", None, None),
    ],
)
def test_geminis_prompt_is_read_with_its_draft_and_the_last_ending(name, draft, ending):
    read = gemini(sample(name))
    assert (read.draft, read.ending, read.dialog) == (draft, ending, None)
    assert read.busy == (name == "working")


def test_a_key_that_a_dialog_shows_is_kept_out_of_its_request():
    dialog = gemini("╭──╮\n│ Enter Gemini API Key │\n│ AIza-dummy_0123456789abcdef │\n╰──╯").dialog
    assert (dialog.text, dialog.options) == ("Enter Gemini API Key\n[hidden]", ())
    assert "AIza" not in repr(dialog)


def test_what_gemini_showed_before_it_restarted_does_not_count():
    old = "✦ done\n" + sample("trust") + RESTART
    assert gemini(old, WORKING) == seen.Screen()
    read = gemini(old + "\n".join(sample("api_error").splitlines()[-8:]))
    assert (read.draft, read.ending, read.dialog) == ("", None, None)


def test_a_pattern_that_turns_out_to_be_slow_is_cut_off_and_named():
    slow = ScreenPatterns(waiting="go(x|xx)+$", idle=">")
    definition = AgentDefinition(name="mine", label="Mine", command=("mine",), screen=slow)
    read = screen.read(definition, f"go{'x' * 100}\n>".replace("x\n", "x!\n"))
    assert read.is_unknown
    assert "[agents.mine]" in read.message


def test_a_prompt_that_is_not_taken_yet_is_no_finished_turn():
    run = Run()
    assert run.shows(seen.Screen(), 12) == run.shows(IDLE, 10) == "running/starting"
    assert run.shows(BUSY) == run.shows(IDLE, 0.4) == run.shows(BUSY) == "running/working"
    assert run.shows(IDLE) == "done/finished"


def test_a_first_turn_that_is_shorter_than_a_poll_ends():
    assert Run().shows(ANSWERED) == "done/finished"
    run = Run()
    assert run.shows(IDLE, 16) == "done/finished"
    assert "never seen at work" in run.state.activity


def test_a_resumed_agent_is_ready_once_it_shows_its_conversation():
    run = Run(with_prompt=False, prompted=True, awaits_history=True)
    assert run.shows(IDLE, 10) == "running/starting"
    assert run.shows(ANSWERED) == "idle/ready"


def test_a_message_whose_turn_is_not_seen_ends_only_after_a_wait():
    run = Run(with_prompt=False, prompted=True)
    assert run.shows(ANSWERED, 20) == "idle/ready"
    run.observe(seen.PhaseSeen(at=run.at, phase="working"))
    assert run.shows(ANSWERED, 4) == "running/working"
    assert run.shows(ANSWERED, 2) == "done/finished"


def test_a_short_turn_that_is_typed_in_the_terminal_ends_but_a_cleared_draft_is_none():
    run, draft = Run(with_prompt=False, prompted=True), seen.Screen(draft="Hi", progress=9)
    assert run.shows(IDLE) == run.shows(draft, 8) == run.shows(IDLE, 8) == "idle/ready"
    run.shows(draft)
    assert run.shows(ANSWERED, 6) == "done/finished"


def test_a_screen_that_no_pattern_matches_is_unknown_and_ends_no_turn():
    run = Run()
    assert run.shows(UNKNOWN, 4) == "running/unknown"
    assert run.shows(UNKNOWN, 600) == "blocked/stalled"
    assert run.shows(BUSY) == "running/working"
    assert run.shows(seen.Screen(draft="", ending="interrupted")) == "idle/interrupted"
    assert run.shows(UNKNOWN, 4) == "running/unknown"
    assert run.shows(IDLE) == "idle/interrupted"
