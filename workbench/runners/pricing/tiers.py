"""What tokens cost at a service tier, such as OpenAI's `priority` or Anthropic's fast mode."""

from dataclasses import dataclass
from decimal import Decimal

from workbench.runners.pricing import prices
from workbench.runners.pricing.prices import Pricing
from workbench.scenario.settings import STANDARD_TIER, InheritedPrice, ModelKeys
from workbench.wire.model import Usage
from workbench.wire.providers import Provider

_DEARER = ("priority", "fast", "ultrafast")
# For a dearer tier that is not listed for a model. It is the highest that is listed for any.
_GUESSED_FACTOR = 3
_SAMPLE = Usage(1000, 1000)


@dataclass(frozen=True)
class TierPrice:
    pricing: Pricing
    is_guess: bool = False


class Tiers:
    """The prices of one arm's model at each tier. Raises SetupError if it has no price."""

    def __init__(self, settings: ModelKeys, provider: Provider) -> None:
        self._settings, self._provider = settings, provider
        self._pricing = prices.pricing_for(settings, provider)
        self._is_declared = bool(settings.price) and not prices.listed_instead(settings, provider)
        # A `price` is for the tier that is asked for beside it.
        is_own = self._is_declared and not isinstance(settings.price, InheritedPrice)
        self._priced_tier = settings.tier if is_own else STANDARD_TIER
        self._known: dict[str, TierPrice] = {}

    @property
    def is_taken_as_free(self) -> bool:
        return self._pricing is prices.free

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
            floor = wanted or prices.free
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
            standard = prices.listed(name, self._provider, url)
            if standard and tier == STANDARD_TIER:
                return standard
            # The list answers with the standard price for a tier that it does not know.
            at_tier = prices.listed(name, self._provider, url, tier)
            if standard and at_tier and at_tier(_SAMPLE) != standard(_SAMPLE):
                return at_tier
        return None


def _scaled(cost: Decimal, times: Decimal, over: Decimal) -> Decimal:
    return cost * times / over if over else cost
