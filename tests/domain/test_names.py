import subprocess

from hypothesis import given
from hypothesis import strategies as st

from shepherd.domain.names import checked_name, name_from_prompt, slug


@given(st.text() | st.text("./-@{ \\lock~^:"))
def test_any_prompt_gives_a_valid_name_and_any_name_a_valid_branch(text):
    assert checked_name(name_from_prompt(text))
    assert subprocess.call(["git", "check-ref-format", f"refs/heads/shepherd/{slug(text)}"]) == 0


def test_a_name_is_made_of_the_prompts_first_words():
    assert name_from_prompt("Fix the login bug, then tidy up.") == "fix-the-login-bug"
    assert slug("हिन्दी में 修正") == "हिन्दी-में-修正"
