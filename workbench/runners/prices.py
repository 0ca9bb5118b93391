"""What tokens cost, also at a service tier such as `priority`. An unknown price is never zero."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from workbench.common.errors import SetupError
from workbench.common.money import ZERO
from workbench.scenario.settings import (
    STANDARD_TIER,
    TAKEN_AS_FREE,
    InheritedPrice,
    ModelKeys,
    Price,
)
from workbench.wire.bounds import RequestBound
from workbench.wire.dialect import TIER_KEYS
from workbench.wire.model import Usage
from workbench.wire.providers import Provider, is_only_sold

# A reservation needs a bound on the reply, so a priced request always carries one.
DEFAULT_MAX_TOKENS = 4096
_DEARER = ("priority", "fast", "ultrafast")
# For a dearer tier that is not listed for a model. It is the highest that is listed for any.
_GUESSED_FACTOR = 3
_SAMPLE = Usage(1000, 1000)
# What OpenAI and Anthropic bill to cache input for minutes and for hours, as times its price.
_TO_CACHE, _TO_CACHE_FOR_HOURS = Decimal("1.25"), 2


Pricing = Callable[[Usage], Decimal]


def free(usage: Usage) -> Decimal:
    return ZERO


def pricing_for(settings: ModelKeys, provider: Provider) -> Pricing:
    """The arm's own price, or else the listed one. Raises SetupError if there is neither."""
    if settings.price is TAKEN_AS_FREE:
        return free
    if pricing := listed_instead(settings, provider):
        return pricing
    if settings.price:
        return declared(settings.price)
    if settings.is_keyless_and_local:
        return free
    if pricing := listed(settings.model or "", provider, settings.base_url):
        return pricing
    raise SetupError(
        f"no price is known for `{settings.model}` at {settings.base_url or provider.name}, so "
        "the cap could not hold.",
        key="price",
        fix=_how_to_price(settings.model or "", provider),
    )


def _how_to_price(model: str, provider: Provider) -> str:
    """Advice on adding a `price`. People paste its figures, so it gives only the model's own."""
    if not (pricing := listed(model, provider)):
        return "Add `price = { input = …, output = … }`, in USD per million tokens."
    # Some models are dearer in a long prompt.
    plain, output = (float(1000 * pricing(x)) for x in (Usage(1000, 0), Usage(0, 1000)))
    return (
        f"If it is billed as {provider.name} lists it, add `price = {{ input = {plain:g}, output = "
        f"{output:g} }}`, in USD per million tokens."
    )


def listed_instead(settings: ModelKeys, provider: Provider) -> Pricing | None:
    """The listed price, for an arm whose `price` was written for another model."""
    if isinstance(settings.price, InheritedPrice):
        return listed(settings.model or "", provider, settings.base_url)
    return None


def declared(price: Price) -> Pricing:
    """Prices tokens as the scenario says. Raises SetupError if `price` is incomplete."""
    plain, output = price.input, price.output
    if plain is None or output is None:
        raise SetupError("`price` needs both `input` and `output`, in USD per million tokens.")
    read = plain if price.cache_read is None else price.cache_read
    write = plain * _TO_CACHE if price.cache_write is None else price.cache_write

    def cost(usage: Usage) -> Decimal:
        cached = usage.cache_read * read + usage.cache_write * write
        cached += usage.cache_write_1h * max(write, _TO_CACHE_FOR_HOURS * plain)
        return (usage.input * plain + cached + usage.output * output) / 1_000_000

    return cost


def listed(
    model: str, provider: Provider, url: str | None = None, tier: str = STANDARD_TIER
) -> Pricing | None:
    """The `genai-prices` entry for a model at `url`, or else at `provider`."""
    import genai_prices  # Half a second to import.

    where: dict[str, Any] = {"provider_api_url": url} if url else {"provider_id": provider.name}
    context = None if tier == STANDARD_TIER else dict.fromkeys(TIER_KEYS, tier)

    def as_listed(usage: Usage) -> Decimal:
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

    def cost(usage: Usage) -> Decimal:
        if not (for_hours := usage.cache_write_1h):
            return as_listed(usage)
        # The list has no price for OpenAI's longer cache, and would take that of the shorter one.
        as_input = replace(usage, input=usage.input + for_hours, cache_write_1h=0)
        rate = as_listed(Usage(usage.all_input)) / usage.all_input
        extra = (_TO_CACHE_FOR_HOURS - 1) * rate * for_hours
        return max(as_listed(usage), as_listed(as_input) + extra)

    try:
        # Some entries name a model but hold no prices.
        return cost if cost(Usage(1, 1)) else None
    except LookupError:
        return None


def lists_models_at(url: str) -> bool:
    """Whether `genai-prices` knows the provider at this address."""
    from genai_prices.data_snapshot import get_snapshot  # Half a second to import.

    try:
        get_snapshot().find_provider(None, None, url)
    except LookupError:
        return False
    return True


def worst_case(pricing: Pricing, bound: RequestBound, max_tokens: int) -> Decimal:
    """The most that a request can cost, whether or not its input is written to a cache."""
    output = max_tokens + bound.extra_output
    sent = bound.tokens + (bound.passes - 1) * output  # A pass reads what those before it wrote.
    ways = [Usage(sent, output), Usage(output=output, cache_write=sent)]
    if bound.cached_for_hours:
        ways.append(Usage(output=output, cache_write_1h=sent))
    return max(map(pricing, ways)) * bound.passes * max(bound.surcharges)


@dataclass(frozen=True)
class TierPrice:
    pricing: Pricing
    is_guess: bool = False


class Tiers:
    """The prices of one arm's model at each tier. Raises SetupError if it has no price."""

    def __init__(self, settings: ModelKeys, provider: Provider) -> None:
        self._settings, self._provider = settings, provider
        self._pricing = pricing_for(settings, provider)
        self._is_declared = bool(settings.price) and not listed_instead(settings, provider)
        # A `price` is for the tier that is asked for beside it.
        is_own = self._is_declared and not isinstance(settings.price, InheritedPrice)
        self._priced_tier = settings.tier if is_own else STANDARD_TIER
        self._known: dict[str, TierPrice] = {}

    @property
    def is_taken_as_free(self) -> bool:
        return self._pricing is free

    @property
    def is_free(self) -> bool:
        """Whether it is taken as free, or has a `price` of zero."""
        return not self._pricing(_SAMPLE)

    def require_price(self) -> None:
        """Raises SetupError if a server that is taken as free may pass calls to a paid model."""
        if self.is_taken_as_free and is_only_sold(model := self._settings.model or ""):
            raise SetupError(
                f"`{model}` is a paid model, so the server at {self._settings.base_url} may be "
                "paying for its calls, and the cap could not hold.",
                key="price",
                fix="Add `price = { input = 2.50, output = 10 }` with its real prices in USD per "
                "million tokens, or with zeros if it is free.",
            )

    def at(self, tier: str) -> TierPrice:
        if tier not in self._known:
            self._known[tier] = self._look_up(tier)
        return self._known[tier]

    def provider_may_choose_dearer(self) -> bool:
        """Whether the tier is left to the account's settings, and a dearer one is listed."""
        settings = self._settings
        if self._is_declared and (settings.base_url or not settings.model):
            return False  # Loading the list would add half a second to every start.
        left_open = settings.params.get("service_tier", "auto") == "auto"
        if self.is_taken_as_free or not self._provider.may_choose_tier or not left_open:
            return False
        return any(map(self._listed, _DEARER))

    def _look_up(self, tier: str) -> TierPrice:
        pricing = self._pricing
        if not pricing(_SAMPLE) or (tier == self._priced_tier and tier not in _DEARER):
            return TierPrice(pricing)
        wanted = self._listed(tier)
        if tier == self._priced_tier:
            # It is easy to copy the standard price beside a dearer tier, so the list is a floor.
            floor = wanted or free
            return TierPrice(lambda usage: max(pricing(usage), floor(usage)))
        if wanted and (priced := self._listed(self._priced_tier)):
            own = self.at(self._priced_tier).pricing
            return TierPrice(lambda usage: _scaled(own(usage), wanted(usage), priced(usage)))
        if tier in _DEARER:
            return TierPrice(lambda usage: pricing(usage) * _GUESSED_FACTOR, is_guess=True)
        return TierPrice(pricing)

    def _listed(self, tier: str) -> Pricing | None:
        """The list's price for this tier: at this endpoint, or else from the model's maker."""
        model = self._settings.model or ""
        sellers = [(model, self._settings.base_url), (model.rpartition("/")[2], None)]
        for name, url in sellers:
            standard = listed(name, self._provider, url)
            if standard and tier == STANDARD_TIER:
                return standard
            # The list answers with the standard price for a tier that it does not know.
            at_tier = listed(name, self._provider, url, tier)
            if standard and at_tier and at_tier(_SAMPLE) != standard(_SAMPLE):
                return at_tier
        return None


def _scaled(cost: Decimal, times: Decimal, over: Decimal) -> Decimal:
    return cost * times / over if over else cost
