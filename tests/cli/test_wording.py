"""Errors speak to the person who reads them."""

import pytest
from pydantic import ValidationError

from shepherd.backlog.schemas import NewTask
from shepherd.domain.validation import broken_rule
from shepherd.forges.schemas import NewPullRequest
from shepherd.review.schemas import NewComments, Seen
from shepherd.workspaces.schemas import RepoConfig


@pytest.mark.parametrize(
    ("schema", "body", "rule"),
    [
        (NewTask, {"model": "two words"}, "it must be one word that does not start with a dash"),
        (NewTask, {"effort": "some"}, "it must be 'low', 'medium', 'high', 'xhigh' or 'max'"),
        (NewTask, {"budgetUsd": 0}, "it must be more than 0"),
        (NewTask, {"priority": 10**7}, "it must be at most 1,000,000"),
        (NewTask, {"priority": "high"}, "it must be a whole number"),
        (NewTask, {"autoLand": "maybe"}, "it must be true or false"),
        (NewTask, {"baseBranch": ""}, "it cannot be empty"),
        (NewTask, {"baseBranch": "a\0"}, "it cannot hold a NUL character"),
        (NewTask, {"after": "one"}, "it must be a list"),
        (NewComments, {"comments": [7]}, "it must be an object"),
        (Seen, {}, "it is required"),
        (NewPullRequest, {"head": "main"}, "it must be a commit's id"),
        (RepoConfig, {"colour": "red"}, "`colour` is not a known field. Use one of: "),
    ],
)
def test_an_invalid_value_is_told_the_rule_that_it_breaks(schema, body, rule):
    with pytest.raises(ValidationError) as refused:
        schema.model_validate(body)
    assert broken_rule(refused.value.errors()[0]).startswith(rule)
