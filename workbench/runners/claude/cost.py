"""What a run of Claude Code can cost, and what it did cost."""

import os
from decimal import Decimal
from typing import Any

from workbench.common.variables import Variables
from workbench.runners import prices
from workbench.runners.api.http import Access
from workbench.runners.base import Call
from workbench.runners.billing import Billing
from workbench.runners.claude import invocation
from workbench.runners.claude.events import Events
from workbench.runners.claude.settings import ClaudeSettings, settings_of
from workbench.runners.gateway.upstream import Upstream
from workbench.runners.prices import Pricing
from workbench.scenario.model import Request
from workbench.scenario.settings import HttpSettings, InheritedPrice, Price, ProviderKeys
from workbench.wire.model import Json, Usage, dollars
from workbench.wire.providers import ANTHROPIC

# Input and output prices to reserve at for an alias, or a model newer than the price list.
_CEILINGS = {"haiku": (1, 5), "sonnet": (3, 15), "opus": (5, 25)}
_DEAREST = (10, 50)
# What it adds to a request with no tools, and how often it asks for the rest of a cut reply.
_PREAMBLE_TOKENS, _CONTINUATIONS = 4000, 3
# With tools, what a request holds is not known in advance. This much is reserved for.
_CONTEXT_TOKENS = 200_000


def pricing_for(settings: ClaudeSettings) -> Pricing:
    """The arm's own price, or else the listed one, or else a ceiling for the model's family."""
    model, price = settings.model or "", settings.price
    may_be_listed = model.startswith("claude-") and (not price or isinstance(price, InheritedPrice))
    if may_be_listed and (pricing := prices.listed(model, ANTHROPIC)):
        return pricing
    return prices.declared(price or _ceiling(model))


def _ceiling(model: str) -> Price:
    """The most that a model of this family is known to cost."""
    plain, output = next((each for name, each in _CEILINGS.items() if name in model), _DEAREST)
    return Price(input=Decimal(plain), output=Decimal(output))


def worst_case(pricing: Pricing, request: Request) -> Decimal:
    """The per-run limit plus one request, since Claude Code checks it only after each reply."""
    settings = settings_of(request)
    output = invocation.max_tokens(settings)
    sent = len((request.system + request.prompt).encode())
    without_tools = _PREAMBLE_TOKENS + _CONTINUATIONS * output
    sent += _CONTEXT_TOKENS if invocation.tools(settings) else without_tools
    ways = (Usage(sent, output), Usage(output=output, cache_write=sent))
    return invocation.max_run_usd(settings) + max(map(pricing, ways))


def settle(call: Call, events: Events, pricing: Pricing) -> None:
    """Sets the reply's cost, if Claude Code reported all of it at prices that it knows."""
    reply, models = call.reply, list((events.result.get("modelUsage") or {}).values())
    reply.cost_at_least = dollars(events.result.get("total_cost_usd"))
    # Not from the result's `usage`, which leaves out the last request of a stopped run.
    reply.usage = usage = _tokens(models)
    if reply.cost_at_least is None:
        return
    if any(model.get("costBasis") == "unknown" for model in models):
        if not call.request.settings.price:
            call.stderr(
                "Claude Code guessed this model's price. Set `price` to confirm the cost.\n"
            )
            return
        reply.cost_at_least = pricing(usage)
    # A request that an error ended in mid-stream is missing from its total.
    if usage.all_input >= events.input_tokens and not events.unanswered:
        reply.cost = reply.cost_at_least


def _tokens(models: list[dict[str, Any]]) -> Usage:
    def total(key: str) -> int:
        return sum(model.get(key) or 0 for model in models)

    for_an_hour = total("cacheCreationEphemeral1hInputTokens")
    return Usage(
        input=total("inputTokens"),
        output=total("outputTokens"),
        cache_read=total("cacheReadInputTokens"),
        cache_write=total("cacheCreationInputTokens") - for_an_hour,
        cache_write_1h=for_an_hour,
    )


def goes_through_gateway(settings: ClaudeSettings) -> bool:
    # The user's settings may name another endpoint, and a web search has a price of its own.
    searches = "WebSearch" in invocation.tool_names(settings)
    return invocation.has_plain_key(settings) and not (settings.user_settings or searches)


class ClaudeUpstream(Upstream):
    """Where the gateway passes its calls on to, when they are paid for with an API key."""

    is_free = False

    def __init__(self, settings: ClaudeSettings) -> None:
        inherited = None if settings.api_key_env else os.environ.get("ANTHROPIC_BASE_URL")
        url = settings.base_url or inherited or None
        super().__init__(ProviderKeys.model_construct(runner="anthropic", base_url=url))
        self._settings = settings

    def check(self, variables: Variables) -> None:
        its_own = invocation.inherited(self._settings, variables)
        self.access = Access(
            its_own["ANTHROPIC_API_KEY"], certificates=its_own.get("NODE_EXTRA_CA_CERTS")
        )

    def new_billing(self, model: str | None, tier: Json) -> Billing:
        """Prices a model at Anthropic's rates whatever the endpoint, as Claude Code does."""
        price = self._settings.price
        has_own_price = price and not isinstance(price, InheritedPrice)
        if not has_own_price and prices.listed(model or "", ANTHROPIC):
            price = None
        elif not price:
            price = _ceiling(model or "")
        return Billing(
            HttpSettings.model_construct(model=model, params=tier, price=price), ANTHROPIC
        )
