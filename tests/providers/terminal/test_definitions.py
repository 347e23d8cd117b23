import pytest

from shepherd.domain.errors import BadInput
from shepherd.domain.launch import LaunchSpec
from shepherd.domain.session import SessionRecord
from shepherd.domain.state import AgentState
from shepherd.home import Home
from shepherd.providers import features
from shepherd.providers.terminal import command
from shepherd.providers.terminal.presets import PRESETS
from shepherd.settings import load_settings
from shepherd.system import patterns

MINE = "[agents.mine]\ncommand = 'mine'\n"


@pytest.fixture
def load(tmp_path):
    def definitions(text):
        Home(tmp_path).config_file.write_text(text)
        return load_settings(Home(tmp_path)).agent_definitions

    return definitions


def arguments(definition, *, state=None, **fields):
    state = AgentState(request_prefix="", **state or {})
    session = SessionRecord(id="", name="", state=state, created_at=0, updated_at=0, **fields)
    spec = LaunchSpec(
        session_id="", run=1, token="", executable="", args=[], overlay=None,
        hooks_need_token=True, env={}, cwd="",
    )  # fmt: skip
    launch = command.launch(definition, session, spec)
    return spec.args, launch


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[agents.mine]\nlabel = 'Mine'", r"\[agents.mine\] needs a `command`"),
        ("[agents.mine]\ncommand = ''", "`mine`, `command`, is not valid: it cannot be empty"),
        ("[agents.mine]\ncommand = 7", "`command`, is not valid: it must be a list"),
        ("[agents.mine]\ncommand = './x'", "`command`.* a name on PATH"),
        ("[agents.mine]\ncommand = 'x \"y'", "`command`.* quote that is not closed"),
        ("[agents.mine]\ncommand = 'x {prompt}'", "belongs in `prompt_args`"),
        ("[agents.codex]\ncommand = 'x'", "at `codex`, is not valid: .* built-in provider"),
        ("[agents.'My agent']\ncommand = 'x'", "at `My agent`, is not valid: a name is"),
        ("[agents]\nmine = 'x'", "at `mine`, is not valid: it must be an object"),
        (MINE + "promt_args = 'x'", "`mine`, `promt_args`, is not valid: there is no such"),
        (MINE + "prompt_args = '-p'", "`prompt_args`.* must contain {prompt}"),
        (MINE + "resume_args = '{conversation}'", "`start_args` must give that id"),
        (MINE + "multiline = 'yes'", "`multiline`.* true or false"),
        (MINE + "interrupt_keys = 'Esc'", "`interrupt_keys`, item 1.* such as Escape"),
        (MINE + "modes.yolo = '-y'", "`modes`, `yolo`.* 'acceptEdits'"),
        (MINE + "screen.idle = '(>'", "`screen`, `idle`.* not a regular expression"),
        (MINE + "title.idle = 'Ready|'", "`title`, `idle`.* matches even an empty text"),
        (MINE + "screen.working = '(x|xx)+$'", "`screen`, `working`.* takes too long"),
    ],
)
def test_a_bad_definition_is_refused_with_its_place(load, text, words):
    with pytest.raises(BadInput, match=rf"`agents` in .*config\.toml.*{words}"):
        load(text)


def test_a_table_changes_only_the_keys_of_a_preset_that_it_gives(load):
    assert load("") == PRESETS
    gemini = load("[agents.gemini]\ncommand = 'npx gemini'\ntitle.working = ''")["gemini"]
    assert (gemini.command, gemini.title.working) == (("npx", "gemini"), "")
    assert (gemini.title.waiting, gemini.screen) == ("^✋", PRESETS["gemini"].screen)


def test_the_presets_patterns_would_be_accepted_from_a_user():
    for table in (PRESETS["gemini"].title, PRESETS["gemini"].screen):
        for key in table.__struct_fields__:
            patterns.checked(getattr(table, key))


def test_a_conversation_is_resumed_by_its_id_and_without_the_prompt(load):
    keys = "prompt_args = '{prompt}'\nmodel_args = '-m {model}'\nscreen.idle = '>'\n"
    keys += "start_args = '--new={conversation}'\nresume_args = '--old={conversation}'"
    mine = load(MINE + keys)["mine"]
    args, first = arguments(mine, prompt="-x {model} $HOME", model="big")
    assert args == ["-m", "big", f"--new={first.conversation_id}", " -x {model} $HOME"]
    known = {"prompted": True, "claude_session_id": first.conversation_id}
    args, second = arguments(mine, prompt="Go", state=known, run=1)
    assert (args, second.note) == ([f"--old={first.conversation_id}"], None)


def test_an_agent_whose_turns_cannot_be_seen_never_gets_its_prompt_twice(load):
    mine = load(MINE + "prompt_args = '{prompt}'")["mine"]
    args, launch = arguments(mine, prompt="Go", run=1)
    assert args == []
    assert "this conversation is new" in launch.note


@pytest.mark.parametrize(
    ("prompt", "model", "acts", "key"),
    [("Go", None, False, "prompt_args"), ("", "m", False, "model_args"), ("", None, True, "idle")],
)
def test_what_a_definition_cannot_do_is_refused(load, prompt, model, acts, key):
    with pytest.raises(BadInput, match=rf"{key}`.*\[agents.mine\]"):
        features.check_definition(load(MINE)["mine"], prompt, model, acts_on_finish=acts)
