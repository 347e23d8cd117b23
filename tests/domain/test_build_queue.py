import pytest

from shepherd.domain.build_queue import BuildQueue, rewrite
from shepherd.domain.errors import BadInput


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"title": " "}, "The `title` of step 2 must be text of up to 200 characters that is not"),
        ({"detail": "No title"}, "The `title` of step 2"),
        ({"title": "B", "id": "a/b"}, "The `id` of step 2 must be a whole number, or up to 100"),
        ({"title": "B", "detail": "\ud800"}, "The `detail` of step 2 must be text"),
        ({"title": "B", "status": "Done"}, "must be pending, active, done or skipped."),
        ("B", "Step 2 must be an object with a `title`."),
    ],
)
def test_a_bad_step_is_named_with_the_rule_that_it_breaks(step, words):
    with pytest.raises(BadInput) as refusal:
        rewrite(BuildQueue(), [{"title": "A"}, step])
    assert words in refusal.value.detail
