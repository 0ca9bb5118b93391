"""What the calls of an HTTP runner may cost, and what each did cost.

Only an answer can show that the provider chose a dearer tier, that it writes more than the limit on
a reply, or that a server which was taken as free is a proxy to a paid model. So the worst case of
later calls follows the earlier bills.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from workbench.common.doubts import Doubt
from workbench.common.money import ZERO
from workbench.common.text import one_line
from workbench.runners import prices
from workbench.runners.base import Reply
from workbench.runners.prices import Tiers
from workbench.scenario.settings import ModelKeys, tier_named
from workbench.wire.bounds import RequestBound
from workbench.wire.model import Meter, Usage, dollars
from workbench.wire.providers import Provider, keeps_to_its_limit

# Where nothing else bounds it, a call is reserved at this many times an earlier one.
_MARGIN = 2
_ASK_FOR_A_PRICE = (
    "The server at `base_url` is a LiteLLM proxy, which may be paying for these calls, and it "
    "reported no cost. Add `price = { input = …, output = … }` with the model's real prices "
    "in USD per million tokens, or with zeros if it is free."
)


@dataclass
class _Highest:
    """The highest costs seen at a server that has no price."""

    per_call: Decimal = ZERO
    per_output_token: Decimal = ZERO
    per_input_token: Decimal = ZERO  # As `Bounds` counts them.


class Billing:
    """One runner's prices. Raises SetupError if its model has none."""

    def __init__(self, settings: ModelKeys, provider: Provider) -> None:
        self.tiers = Tiers(settings, provider)
        self.asked_tier = settings.tier
        self._tiers_seen = {settings.tier}
        self._highest = _Highest()
        self.price_in_doubt = self.tiers.is_taken_as_free or self.tiers.provider_may_choose_dearer()
        self._may_overrun = bool(settings.base_url) and not (
            self.tiers.is_free
            or keeps_to_its_limit(settings.model or "", is_local=settings.is_keyless_and_local)
        )
        self._limit_in_doubt = self._may_overrun
        self._longest_overrun = 0  # The most tokens in a reply that passed its limit.
        self.unknown_counts: set[str] = set()

    @property
    def in_doubt(self) -> bool:
        """Whether a call may cost more than its worst case, for a reason that an answer shows."""
        return self.price_in_doubt or self._limit_in_doubt

    @property
    def doubts(self) -> list[Doubt]:
        if not self.unknown_counts:
            return []
        names = one_line(", ".join(f"`{each}`" for each in sorted(self.unknown_counts)), 200)
        return [
            Doubt(
                "unknown_usage",
                f"The provider counted {names}, for which no price is known. So those calls are "
                "charged at their worst case, as unconfirmed. Compare that with its bill.",
            )
        ]

    def worst_case(self, bound: RequestBound, max_tokens: int) -> Decimal:
        if self.tiers.is_taken_as_free:
            return max(
                self._highest.per_call * _MARGIN,
                self._highest.per_output_token * max_tokens,
                self._highest.per_input_token * bound.tokens,
            )
        pricings = [self.tiers.at(tier).pricing for tier in self._tiers_seen]
        longest = max(max_tokens, self._longest_overrun * _MARGIN)
        return max(prices.worst_case(each, bound, longest) for each in pricings)

    @property
    def has_charged(self) -> bool:
        """Whether a server that was taken as free has reported a cost."""
        return bool(self._highest.per_call)

    def note_tier(self, tier: str) -> None:
        self._tiers_seen.add(tier)
        if not self.tiers.is_taken_as_free:
            self.price_in_doubt = False

    def note_length(self, output: int, max_tokens: int, *, fitted: bool) -> None:
        """Takes the tokens of a whole reply, and whether its bill was within its worst case."""
        overran = output > max_tokens
        self._limit_in_doubt = not fitted and (self._may_overrun or overran)
        if overran and self._may_overrun:
            self._longest_overrun = max(self._longest_overrun, output)

    def note_unpriced_cost(self, cost: Decimal, bound: RequestBound, usage: Usage | None) -> None:
        highest, self.price_in_doubt = self._highest, True
        highest.per_call = max(highest.per_call, cost)
        highest.per_input_token = max(highest.per_input_token, cost / bound.tokens)
        if usage and usage.output:
            highest.per_output_token = max(highest.per_output_token, cost / usage.output)


class Bill:
    """Works out one call's cost as its answer arrives, and keeps it in the reply."""

    def __init__(
        self, billing: Billing, bound: RequestBound, max_tokens: int, reply: Reply, meter: Meter
    ) -> None:
        self._max_tokens, self._worst = max_tokens, billing.worst_case(bound, max_tokens)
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
            billing.price_in_doubt = self._from_litellm or billing.has_charged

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
            surcharge = meter.surcharge or self._bound.surcharges[0]
            reply.cost_at_least, known = price.pricing(reply.usage) * surcharge, not price.is_guess
            if meter.unknown_counts and not billing.tiers.is_free:
                billing.unknown_counts.update(meter.unknown_counts)
                known = False
        else:
            known = False
        if known and (meter.is_final or (reply.whole and not reply.usage)):
            reply.cost = reply.cost_at_least
        if billing.tiers.is_taken_as_free:
            self._close_unpriced()
        elif reply.whole:
            billing.price_in_doubt = False
            output, bill = (reply.usage or Usage()).output, reply.cost_at_least or ZERO
            billing.note_length(output, self._max_tokens, fitted=bill <= self._worst)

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
            billing.price_in_doubt = billing.price_in_doubt and (
                billing.has_charged or not reply.whole
            )
