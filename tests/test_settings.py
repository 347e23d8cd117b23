"""What a user is told about a setting that is wrong."""

import pytest

from shepherd.domain.errors import BadInput
from shepherd.home import Home
from shepherd.settings import load_settings


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('sandbox_mounts = ["/opt", "data"]', "at item 2, is not valid: it must be a path that"),
        ('sandbox_env = ["MY-KEY=hunter2"]', "at item 1, is not valid: it must be NAME or NAME="),
        ('public_url = "example.com"', "is not valid: it must start with https://"),
        ("port = 70000", "is not valid: it must be at most 65,535."),
        ("repo_root = 1", "is not valid: it must be a path."),
        ("prices.mine.input = 1", "at `mine`, `output`, is not valid: it is required."),
    ],
)
def test_a_wrong_value_is_explained_in_words(tmp_path, line, words):
    home = Home(tmp_path)
    home.config_file.write_text(line)
    with pytest.raises(BadInput) as refusal:
        load_settings(home)
    assert words in str(refusal.value)
    assert "hunter2" not in str(refusal.value)
