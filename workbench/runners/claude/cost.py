"""What a run of Claude Code can cost, and what it did cost."""

from decimal import Decimal
from typing import Any

from workbench.runners.base import Call
from workbench.runners.claude import invocation
from workbench.runners.claude.events import Events
from workbench.runners.claude.settings import ClaudeSettings, settings_of
from workbench.runners.pricing import prices
from workbench.runners.pricing.prices import Pricing
from workbench.scenario.model import Request
from workbench.scenario.settings import InheritedPrice, Price
from workbench.wire.model import Usage, dollars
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
    return prices.declared(price or ceiling(model), cache_writes_cost_more=True)


def ceiling(model: str) -> Price:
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
