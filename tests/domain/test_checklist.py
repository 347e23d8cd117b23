import pytest
from hypothesis import given
from hypothesis import strategies as st

from shepherd.domain.checklist import parse
from shepherd.domain.errors import BadInput


def prompts(text):
    return [item.prompt for item in parse(text)[0] if not item.done]


TYPED = """\
# Tonight

Some thoughts first.

- [ ] Add the parser
  It must take CRLF.
  - [ ] and a test

  ```sh
  - [ ] not a task
  ```
* [x] Already done
- Cleanup
\t- [] Drop the old flag (after 1)
1) [ ] A long line that was
wrapped by hand
-[ ] ~~Not needed~~
☐ Release [after #1, 3 and 4]
- [ ] See [x](https://example.com)
"""


@pytest.mark.parametrize("text", [TYPED, TYPED.replace("\n", " \r\n"), f"\ufeff```md\n{TYPED}```"])
def test_a_checklist_as_people_type_it(text):
    items, strays = parse(text)

    assert prompts(text) == [
        "Add the parser\nIt must take CRLF.\n- [ ] and a test\n\n```sh\n- [ ] not a task\n```",
        "Drop the old flag",
        "A long line that was\nwrapped by hand",
        "Release",
        "See [x](https://example.com)",
    ]
    assert [item.after for item in items if item.after] == [[1], [1, 3, 4]]
    assert strays == ["Some thoughts first.", "- Cleanup"]


def test_a_plain_list_is_a_checklist_but_a_prompt_with_a_list_is_one_task():
    assert prompts("## Todo\n1. One\n2. Two") == ["One", "Two"]
    for prompt in ("Fix the login. Mind:\n- cookies\n- tokens", "- just this", "-v is broken"):
        assert prompts(prompt) == [prompt]


def test_waiting_for_an_item_that_is_not_there_names_the_line():
    with pytest.raises(BadInput, match="Line 2 waits for item 7"):
        parse("- [ ] One\n- [ ] Two (after 7)")


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["", "  ", "\t", "- ", "- [ ] ", "  * [x] ", "1. ", "``` "]),
            st.booleans(),
        )
    )
)
def test_no_line_is_dropped_or_doubled(lines):
    text = "\n".join(
        f"{start}w{n}w" + "\n" * gap for n, (start, gap) in enumerate([("", 0), *lines])
    )
    items, strays = parse(text)
    kept = " ".join([*(item.prompt for item in items), *strays])
    assert all(kept.count(f"w{n}w") == 1 for n in range(len(lines) + 1))
