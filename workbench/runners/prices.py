"""What tokens cost. An unknown price is never zero."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeGuard

from workbench.common import limits
from workbench.common.errors import SetupError
from workbench.common.money import ZERO
from workbench.scenario.model import Request
from workbench.scenario.settings import (
    STANDARD_TIER,
    TAKEN_AS_FREE,
    HttpSettings,
    InheritedPrice,
    Price,
)

# A reservation needs a bound on the reply, so a priced request always carries one.
DEFAULT_MAX_TOKENS = 4096
# Tokens that a chat template or a provider's own preamble can add.
PER_MESSAGE, PER_REQUEST, FOR_TOOLS = 8, 40, 1000
_READ_BY_THE_MODEL = ("tools", "functions", "response_format", "output_config", "text")


@dataclass(frozen=True)
class Usage:
    """Tokens, each counted once: `input` leaves out those read from or written to a cache."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0

    @property
    def all_input(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_1h


Pricing = Callable[[Usage], Decimal]


def free(usage: Usage) -> Decimal:
    return ZERO


def pricing_for(settings: HttpSettings, provider: str) -> Pricing:
    """The arm's own price, or else the listed one. Raises SetupError if there is neither."""
    if settings.price is TAKEN_AS_FREE:
        return free
    if pricing := listed_instead(settings, provider):
        return pricing
    if settings.price:
        return declared(settings.price, cache_writes_cost_more=provider == "anthropic")
    if settings.is_keyless_and_local:
        return free
    if pricing := listed(settings.model or "", provider, settings.base_url):
        return pricing
    raise SetupError(
        f"no price is known for `{settings.model}` at {settings.base_url or provider}, so the cap "
        "could not hold.",
        key="price",
        fix="Add `price = { input = 0.15, output = 0.60 }` with its real prices, in USD per "
        "million tokens.",
    )


def listed_instead(settings: HttpSettings, provider: str) -> Pricing | None:
    """The listed price, for an arm whose `price` was written for another model."""
    if isinstance(settings.price, InheritedPrice):
        return listed(settings.model or "", provider, settings.base_url)
    return None


def declared(price: Price, cache_writes_cost_more: bool = False) -> Pricing:
    """Prices tokens as the scenario says. Raises SetupError if `price` is incomplete."""
    plain, output = price.input, price.output
    if plain is None or output is None:
        raise SetupError("`price` needs both `input` and `output`, in USD per million tokens.")
    read = plain if price.cache_read is None else price.cache_read
    # Anthropic bills 1.25 times the input price to cache for five minutes, and twice for an hour.
    write = plain * Decimal("1.25") if cache_writes_cost_more else plain
    write = write if price.cache_write is None else price.cache_write

    def cost(usage: Usage) -> Decimal:
        cached = usage.cache_read * read + usage.cache_write * write
        cached += usage.cache_write_1h * max(write, 2 * plain)
        return (usage.input * plain + cached + usage.output * output) / 1_000_000

    return cost


def listed(
    model: str, provider: str, url: str | None = None, tier: str = STANDARD_TIER
) -> Pricing | None:
    """The `genai-prices` entry for a model at `url`, or else at `provider`."""
    import genai_prices  # Half a second to import.

    where: dict[str, Any] = {"provider_api_url": url} if url else {"provider_id": provider}
    # OpenAI calls it a service tier, and Anthropic a speed.
    context = None if tier == STANDARD_TIER else {"service_tier": tier, "speed": tier}

    def cost(usage: Usage) -> Decimal:
        written = usage.cache_write + usage.cache_write_1h
        tokens = genai_prices.Usage(
            input_tokens=usage.input + usage.cache_read + written,
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=written,
            cache_write_1h_tokens=usage.cache_write_1h,
        )
        price: Decimal = genai_prices.calc_price(
            tokens, model, price_context=context, **where
        ).total_price
        return price

    try:
        # Some entries name a model but hold no prices.
        return cost if cost(Usage(1, 1)) else None
    except LookupError:
        return None


@dataclass(frozen=True)
class InputBound:
    """The most input tokens that a request can have. No tokenizer makes two tokens of one byte."""

    tokens: int
    cached_for_an_hour: bool = False


def input_bound(request: Request, per_image: int) -> InputBound:
    params = request.settings.params
    texts = [request.system, *(turn["content"] for turn in request.turns)]
    extras = [params.get(key) for key in _READ_BY_THE_MODEL]
    extras += [turn.get(key) for turn in request.turns for key in ("tool_calls", "extra", "echo")]
    extras.append(request.reply_schema)
    tokens = sum(len(text.encode(errors="replace")) + PER_MESSAGE for text in texts)
    tokens += sum(len(json.dumps(extra)) for extra in extras if extra)
    tokens += PER_REQUEST + per_image * len(request.images)
    if "tools" in params or request.reply_schema:
        tokens += FOR_TOOLS
    return InputBound(tokens, '"1h"' in json.dumps([params, extras]))


def worst_case(pricing: Pricing, bound: InputBound, max_tokens: int) -> Decimal:
    """The most that a request can cost, whether or not its input is written to a cache."""
    ways = [Usage(bound.tokens, max_tokens), Usage(output=max_tokens, cache_write=bound.tokens)]
    if bound.cached_for_an_hour:
        ways.append(Usage(output=max_tokens, cache_write_1h=bound.tokens))
    return max(map(pricing, ways))


def reported(cost: object) -> Decimal | None:
    """A cost from someone else's JSON, or None if it is no amount of dollars."""
    if isinstance(cost, bool) or not isinstance(cost, int | float):
        return None
    return Decimal(str(cost)) if 0 <= cost <= limits.USD else None


def is_count(tokens: object) -> TypeGuard[int]:
    return isinstance(tokens, int) and 0 <= tokens < 10**9
