import pytest
from hypothesis import given
from hypothesis import strategies as st

from shepherd.domain.checklist import parse, parse_tasks, why_one_task
from shepherd.domain.errors import BadInput


def prompts(text):
    return [item.prompt for item in parse_tasks(text)[0] if not item.done]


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
4) [ ] A long line that was
wrapped by hand
-[ ] ~~Not needed~~
☐ Release [after #1, 3 and 4]
- [ ] See [x](https://example.com)
"""


@pytest.mark.parametrize("text", [TYPED, TYPED.replace("\n", " \r\n"), f"\ufeff```md\n{TYPED}```"])
def test_a_checklist_as_people_type_it(text):
    items, strays = parse_tasks(text)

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


@pytest.mark.parametrize(
    "title", ["Tonight:", "**TODO**", "Tasks for Monday\n=====\n", "Today's to-do list:"]
)
def test_a_title_above_a_plain_list_is_left_out_but_an_instruction_is_not(title):
    text = f"{title}\n1. One\n2. Two\nTomorrow:\n3. Three"
    assert (prompts(text), why_one_task(text)) == (["One", "Two", "Three"], None)
    assert parse_tasks(text)[1] == [title.splitlines()[0], "Tomorrow:"]

    text = f"{title}\nFix the login:\n1. One\n2. Two (after 1)"
    assert prompts(text) == [text]
    assert "To make 2 tasks" in why_one_task(text)


@pytest.mark.parametrize(
    ("third", "prompt", "after"),
    [
        ("Ship\n  it (after 2)", "Ship\nit", [2]),
        ("Ship\nit (after 2).", "Ship\nit", [2]),
        ("Ship\n  (after 2)\n  it", "Ship\nit", [2]),
        ("Ship it (after\n  1, 2)", "Ship it", [1, 2]),
        ("Ship\n  - fast\n\n  Now (after 2)", "Ship\n- fast\n\nNow", [2]),
        ("Ship (after 1-2)", "Ship", [1, 2]),
        ("Ship _(Depends on: #1–#2)_", "Ship", [1, 2]),
        ("Ship (after steps 1 to 2 are done)", "Ship", [1, 2]),
        ("(after 1) Ship (blocked by 2) it", "Ship it", [1, 2]),
        ("Stop (after 2 retries) or (after 1.5)", None, []),
        ("Explain `(after 1)` and [after 2](link)", None, []),
        ("Run\n```\n(after 1)\n```", None, []),
    ],
)
@pytest.mark.parametrize("bullet", ["- [ ]", "1."])
def test_a_wait_is_read_wherever_it_stands(bullet, third, prompt, after):
    items, _ = parse_tasks(f"{bullet} One\n{bullet} Two\n{bullet} {third}")
    assert (items[2].prompt, items[2].after) == (prompt or third, after)


@pytest.mark.parametrize(
    "text",
    [
        "3. One\n4. Two\n5. Three\n6. Four (after 3, 5)",
        "- [ ] 10. One\n- [x] 20. Two\n- [ ] 30. Three\n- [ ] 40. Four (after 10 and 30)",
        "0. One\n0. Two\n0. Three\n0. Four (after 0 & 2)",
    ],
)
def test_a_number_means_the_item_that_shows_it(text):
    assert parse_tasks(text)[0][3].after == [1, 3]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("- [ ] One\n- [ ] Two (after 7)", "Line 2 waits for item 7, which is not in the list"),
        ("- [ ] One\n- [ ] Two (after 1-999999999)", "item 2, which is itself"),
        ("3. One\n4. Two (after 1)", "not in the list. Name another item, by the number"),
        ("1. One\n2. Two\n# More\n1. Three\n2. Four (after 1)", "on line 1 or on line 4"),
        ("- [x] Old\n1. [ ] One\n2. [ ] Two (after 1)", "on line 1 or on line 2"),
        ("1. One\n2. Two\n3. Three (after 1 or 2)", "Line 3 waits for one item or another"),
        ("- [ ] One\n- [ ] Two\n  - [ ] Part (after 1)", "A sub-item of line 2"),
    ],
)
def test_an_unclear_wait_is_refused_with_its_line(text, words):
    with pytest.raises(BadInput, match=words):
        parse_tasks(text)


def test_the_steps_of_a_build_queue_keep_words_that_look_like_a_wait():
    (step,), _ = parse("- [ ] Retry (after 3)\n  Then stop (after 5)")
    assert step.prompt == "Retry (after 3)\nThen stop (after 5)"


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
    items, strays = parse_tasks(text)
    kept = " ".join([*(item.prompt for item in items), *strays])
    assert all(kept.count(f"w{n}w") == 1 for n in range(len(lines) + 1))
