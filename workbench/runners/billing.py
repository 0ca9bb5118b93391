"""What the calls of an HTTP runner may cost, and what each did cost.

Only an answer can show that the provider chose a dearer tier, or that a server which was taken as
free is a proxy to a paid model. So the worst case of later calls follows the earlier bills.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from workbench.common.money import ZERO
from workbench.runners import prices
from workbench.runners.base import Reply
from workbench.runners.prices import Tiers
from workbench.scenario.settings import ModelKeys, tier_named
from workbench.wire.bounds import InputBound
from workbench.wire.model import Meter, Usage, dollars
from workbench.wire.providers import Provider

# With no price, the next call is reserved at no less than this many times an earlier bill.
_MARGIN = 2
_ASK_FOR_A_PRICE = (
    "The server at `base_url` is a LiteLLM proxy, which may be paying for these calls, and it "
    "reported no cost. Add `price = { input = 0.15, output = 0.60 }` with the model's real prices "
    "in USD per million tokens, or with zeros if it is free."
)


@dataclass
class _Highest:
    """The highest costs seen at a server that has no price."""

    per_call: Decimal = ZERO
    per_output_token: Decimal = ZERO
    per_input_token: Decimal = ZERO  # As `input_bound` counts them.


class Billing:
    """One runner's prices. Raises SetupError if its model has none."""

    def __init__(self, settings: ModelKeys, provider: Provider) -> None:
        self.tiers = Tiers(settings, provider)
        self.asked_tier = settings.tier
        self._tiers_seen = {settings.tier}
        self._highest = _Highest()
        # Whether a call may cost more than its worst case, for a reason that an answer will show.
        self.in_doubt = self.tiers.is_taken_as_free or self.tiers.provider_may_choose_dearer()

    def worst_case(self, bound: InputBound, max_tokens: int) -> Decimal:
        if self.tiers.is_taken_as_free:
            return max(
                self._highest.per_call * _MARGIN,
                self._highest.per_output_token * max_tokens,
                self._highest.per_input_token * bound.tokens,
            )
        pricings = [self.tiers.at(tier).pricing for tier in self._tiers_seen]
        return max(prices.worst_case(each, bound, max_tokens) for each in pricings)

    @property
    def has_charged(self) -> bool:
        """Whether a server that was taken as free has reported a cost."""
        return bool(self._highest.per_call)

    def note_tier(self, tier: str) -> None:
        self._tiers_seen.add(tier)
        if not self.tiers.is_taken_as_free:
            self.in_doubt = False

    def note_unpriced_cost(self, cost: Decimal, bound: InputBound, usage: Usage | None) -> None:
        highest, self.in_doubt = self._highest, True
        highest.per_call = max(highest.per_call, cost)
        highest.per_input_token = max(highest.per_input_token, cost / bound.tokens)
        if usage and usage.output:
            highest.per_output_token = max(highest.per_output_token, cost / usage.output)


class Bill:
    """Works out one call's cost as its answer arrives, and keeps it in the reply."""

    def __init__(self, billing: Billing, bound: InputBound, reply: Reply, meter: Meter) -> None:
        self._billing, self._bound, self._reply, self._meter = billing, bound, reply, meter
        self._tier = billing.asked_tier
        self._from_litellm = False

    def read_headers(self, headers: Mapping[str, str], streamed: bool) -> None:
        self._from_litellm = any(name.startswith("x-litellm-") for name in headers)
        with suppress(KeyError, ValueError):
            cost = dollars(float(headers["x-litellm-response-cost"]))
            # A stream's headers are sent before its cost is known, so a zero there means nothing.
            if cost or not streamed:
                self._meter.cost = self._reply.cost_at_least = cost
        billing = self._billing
        if billing.tiers.is_taken_as_free:
            billing.in_doubt = self._from_litellm or billing.has_charged

    def read_meter(self) -> None:
        """Takes what the answer has said so far."""
        self._reply.usage = self._meter.usage
        if self._meter.tier:
            self._tier = tier_named(self._meter.tier)
            self._billing.note_tier(self._tier)

    def close(self) -> None:
        """Sets the reply's cost, however the call ended. It stays None if it is not known."""
        reply, billing, meter = self._reply, self._billing, self._meter
        if reply.cost is not None:  # It was never sent, or was turned away.
            return
        if meter.cost is not None:
            reply.cost_at_least, known = meter.cost, not meter.cost_is_partial
        elif reply.usage:
            price = billing.tiers.at(self._tier)
            reply.cost_at_least, known = price.pricing(reply.usage), not price.is_guess
        else:
            known = False
        if known and (meter.is_final or (reply.whole and not reply.usage)):
            reply.cost = reply.cost_at_least
        if billing.tiers.is_taken_as_free:
            self._close_unpriced()
        elif reply.whole:
            billing.in_doubt = False

    def _close_unpriced(self) -> None:
        reply, billing, meter = self._reply, self._billing, self._meter
        if meter.cost:
            billing.note_unpriced_cost(meter.cost, self._bound, reply.usage)
        elif meter.cost is None and (self._from_litellm or billing.has_charged):
            reply.cost = None
            if reply.whole:
                reply.halt = _ASK_FOR_A_PRICE
        else:
            reply.cost = ZERO
            billing.in_doubt = billing.in_doubt and (billing.has_charged or not reply.whole)
