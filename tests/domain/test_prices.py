import io
import json

import pytest

from shepherd.domain.prices import PRICES, cost_usd, derived_price
from shepherd.providers.claude.usage_lines import read_batch


def cost_of_a_million_input_tokens(model, speed=None, prices=PRICES):
    message = {"id": "m", "model": model, "usage": {"input_tokens": 10**6, "speed": speed}}
    line = {"type": "assistant", "timestamp": "2026-03-04T12:00:00Z", "message": message}
    (counted,) = read_batch(io.BytesIO(f"{json.dumps(line)}\n".encode()), 0).counted
    return cost_usd(prices, counted.model, counted.tokens, long=False)


@pytest.mark.parametrize(
    ("model", "speed", "dollars"),
    [
        ("claude-opus-4-1", "standard", 15),
        ("claude-opus-4-0", None, 15),
        ("us-gov.anthropic.claude-opus-4-1-20250805-v1:0", None, 15),
        ("anthropic/claude-opus-4-1", None, 15),
        ("claude-3-5-haiku@20241022", None, 0.8),
        ("claude-opus-4-10", None, None),
        ("claude-opus-5-5[1m]", "fast", 8),
        ("claude-sonnet-5", "fast", None),
    ],
)
def test_a_model_has_its_price_under_each_providers_name_and_in_fast_mode(model, speed, dollars):
    assert cost_of_a_million_input_tokens(model, speed) == dollars


def test_the_users_own_price_is_multiplied_in_fast_mode_unless_that_has_one_too():
    prices = PRICES | {"claude-opus-5": derived_price(1, 1)}
    assert cost_of_a_million_input_tokens("claude-opus-5", "fast", prices) == 2
    prices |= {"claude-opus-5 (fast)": derived_price(7, 1)}
    assert cost_of_a_million_input_tokens("claude-opus-5-20260723", "fast", prices) == 7
