import pytest

from shepherd.cli.arguments import given_text
from shepherd.domain.errors import BadInput


def test_an_empty_file_is_not_taken_for_a_prompt(tmp_path):
    file = tmp_path / "prompt.md"
    file.write_text("\r\n", "utf-8-sig")
    with pytest.raises(BadInput, match=r"prompt\.md is empty"):
        given_text(None, file)
    assert given_text(None, file, may_be_empty=True) == "\n"
