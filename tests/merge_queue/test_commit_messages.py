import pytest

from shepherd.merge_queue.commit_messages import from_commits, from_files, from_prompt, with_session

HELPER = "Co-Authored-By: Claude <noreply@example.invalid>"


def test_the_most_significant_commit_leads_and_the_trailers_are_gathered():
    messages = [
        f"test: cover empty carts\n\n{HELPER}",
        f"feat(cart): add coupons\n\nThey apply before tax.\n\nCloses #12\n\n{HELPER}",
        "fixup! feat(cart): add coupons",
        "fix: round totals\n\nNote: this is prose, and no trailer.",
    ]

    message = with_session(from_commits(messages, {"notes.txt": "A"}), "coupons", "0123456789")

    assert message == (
        "feat(cart): add coupons\n\nThey apply before tax.\n\n"
        "* test: cover empty carts\n\n"
        "* fix: round totals\n\nNote: this is prose, and no trailer.\n\n"
        "Also add notes.txt.\n\n"
        f"{HELPER}\nCloses #12\nShepherd-Session: coupons (01234567)"
    )


@pytest.mark.parametrize(
    ("messages", "combined"),
    [
        (["Add a\n\n    indented\n\nWhy."], "Add a\n\n    indented\n\nWhy."),
        (["WIP", "Add a", "Add b", "Add c", "Add b"], "Add a\n\n* Add b\n* Add c"),
        (["feat: a", "refactor!: b"], "refactor!: b\n\n* feat: a"),
        (
            ["feat: a", "fix: b\n\nBREAKING CHANGE: c\n  and d"],
            "fix: b\n\n* feat: a\n\nBREAKING CHANGE: c\n  and d",
        ),
    ],
)
def test_commits_are_combined(messages, combined):
    assert from_commits(messages, {}) == combined


@pytest.mark.parametrize(
    ("prompt", "subject"),
    [
        ("Fix the login in auth.py. The password is hunter2.", "Fix the login in auth.py"),
        ("# Add coupons\nThe password is hunter2.", "Add coupons"),
        (f"Fix the flaky login test, which fails {'very ' * 9}often", "Fix the flaky login test"),
        (f"Look at the {'very ' * 20}long page", "Update a.py"),
        ("", "Update a.py"),
    ],
)
def test_a_subject_from_the_prompt_is_never_cut_off(prompt, subject):
    message = from_prompt(prompt, {"a.py": "M"})

    assert message.partition("\n")[0] == subject
    assert "hunter2" not in message
    assert max(map(len, message.split("\n"))) <= 72


def test_files_are_named_or_counted():
    assert from_files({"a": "A", "b": "A", "c": "A"}) == "Add a, b and c"
    assert from_files({"a": "D", "b": "A"}) == "Update a and b"
    assert from_files({f"file-{number}": "D" for number in range(30)}) == "Remove 30 files"
