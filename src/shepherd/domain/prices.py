"""Token prices, in US dollars for a million tokens."""

import re
from collections.abc import Mapping
from typing import NamedTuple

PRICES_DATED = "2026-12-25"
LONG_PROMPT_TOKENS = 100_000
FAST = " (fast)"  # Usage in fast mode is counted under the model's name with this suffix.


class Price(NamedTuple):
    input: float
    output: float
    cache_read: float
    cache_write: float  # For a cache entry that lasts five minutes.
    cache_write_1h: float
    long_prompt_factor: float = 1  # For a message whose prompt is over LONG_PROMPT_TOKENS.


class Tokens(NamedTuple):
    input: int
    output: int
    cache_read: int
    cache_write: int
    cache_write_1h: int


class MessageUsage(NamedTuple):
    """The counts of one model message. They may be reported again, and grow as it streams."""

    message_id: str
    model: str
    at: int
    tokens: Tokens

    @property
    def prompt_tokens(self) -> int:
        return sum(self.tokens) - self.tokens.output


def derived_price(
    input: float, output: float, cache_read: float | None = None, long_prompt_factor: float = 1
) -> Price:
    """Derive the cache prices from the input price, unless a price for reads is given."""
    read = input / 10 if cache_read is None else cache_read
    return Price(input, output, read, input * 1.25, input * 2, long_prompt_factor)


# These are the prices that Claude Code 2.1.358 uses for its own `total_cost_usd`. Those of
# Claude 3.5 Haiku, Mythos and Opus 4.1 are from Anthropic's price list.
PRICES: dict[str, Price] = {
    "claude-3-5-haiku": derived_price(0.8, 4),
    "claude-fable-5": derived_price(10, 50),
    "claude-fable-5-1": derived_price(10, 50, cache_read=0.25),
    "claude-fable-5-2": derived_price(8, 40, cache_read=0.2),
    "claude-haiku-4-5": derived_price(1, 5),
    "claude-haiku-5-5": derived_price(0.1, 0.5, long_prompt_factor=5),
    "claude-mythos-5": derived_price(10, 50),
    "claude-mythos-5-1": derived_price(10, 50, cache_read=0.25),
    "claude-opus-4": derived_price(15, 75),
    "claude-opus-4-1": derived_price(15, 75),
    "claude-opus-4-5": derived_price(5, 25),
    "claude-opus-4-6": derived_price(5, 25),
    "claude-opus-4-7": derived_price(5, 25),
    "claude-opus-4-8": derived_price(5, 25),
    "claude-opus-5": derived_price(5, 25),
    "claude-opus-5-5": derived_price(4, 20, cache_read=0.2),
    "claude-opus-5-6": derived_price(4, 20, cache_read=0.2),
    "claude-sonnet-4": derived_price(3, 15),
    "claude-sonnet-4-5": derived_price(3, 15),
    "claude-sonnet-4-6": derived_price(3, 15),
    "claude-sonnet-5": derived_price(2, 10),
    "claude-sonnet-5-5": derived_price(2, 10, cache_read=0.1),
    "claude-sonnet-5-6": derived_price(2, 10, cache_read=0.1),
}
# Fast mode multiplies each of a model's prices.
_FAST_FACTORS = {
    "claude-fable-5-2": 2,
    "claude-opus-4-6": 6,
    "claude-opus-4-7": 6,
    "claude-opus-4-8": 2,
    "claude-opus-5": 2,
    "claude-opus-5-5": 2,
    "claude-opus-5-6": 2,
}

# A release date or a provider's prefix or suffix does not change the price, but a version does.
_NAME = re.compile(
    r"(?:[\w.:/-]+[./])?(claude-[a-z0-9-]+?)(?:-0|-latest|[-@]\d{8})?(?:-v\d+(?::\d+)?)?(?:\[1m\])?"
)


def cost_usd(
    prices: Mapping[str, Price], model: str, tokens: Tokens, *, long: bool
) -> float | None:
    """Return None for a model with no price, or in fast mode with no price for that."""
    name, suffix, _ = model.partition(FAST)
    plain = found[1] if (found := _NAME.fullmatch(name)) else name
    price, factor = prices.get(model) or prices.get(plain + suffix), 1
    if price is None and suffix and plain in _FAST_FACTORS:
        price, factor = prices.get(name) or prices.get(plain), _FAST_FACTORS[plain]
    if price is None:
        return None
    cost = sum(count * each for count, each in zip(tokens, price, strict=False)) / 1_000_000
    return cost * factor * (price.long_prompt_factor if long else 1)


def is_priced(prices: Mapping[str, Price], model: str) -> bool:
    """A model may be named after the service that offers it, which its usage then leaves out."""
    names = (model, model.partition("/")[2])
    return any(cost_usd(prices, n, Tokens(0, 0, 0, 0, 0), long=False) is not None for n in names)
