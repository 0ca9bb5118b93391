"""Fits a call into what is left of its run's limit, for a program whose requests we do not set.

Claude Code asks for a very long reply each time, and its first request has far fewer tokens than
bytes. Refusing it at that worst case would end runs that cost a tenth of their limit.
"""

import math
from bisect import bisect_right
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

import httpx

from workbench.runners import prices
from workbench.runners.gateway.relay import Relay
from workbench.runners.http import Endpoint

# Anthropic's smallest budget for thinking, and as much again for the reply.
_SHORTEST_REPLY = 2048
_COUNTED_KEYS = ("model", "system", "messages", "tools", "tool_choice", "thinking")
# The provider calls its count an estimate.
_COUNT_MARGIN = 1.05


async def fitted(relay: Relay, room: Decimal, counter: Endpoint) -> Relay:
    """The call with a shorter reply, if that is needed and enough. Otherwise it is as it was."""
    if relay.worst_with(relay.most_output) <= room:
        return relay
    shortest = min(_SHORTEST_REPLY, relay.most_output)
    if relay.worst_with(shortest) > room:
        relay = await _with_input_counted(relay, counter)
    lengths = range(shortest, relay.most_output + 1)
    longest = lengths[max(bisect_right(lengths, room, key=relay.worst_with) - 1, 0)]
    body = relay.body | {"max_tokens": longest}
    thinking = body.get("thinking")
    if isinstance(thinking, dict) and thinking.get("budget_tokens", 0) >= longest:
        body["thinking"] = thinking | {"budget_tokens": longest - 1}
    return replace(relay, body=body, most_output=longest)


async def _with_input_counted(relay: Relay, counter: Endpoint) -> Relay:
    """Asks the provider, which counts tokens for free. Not every endpoint can."""
    asked = {key: relay.body[key] for key in _COUNTED_KEYS if key in relay.body}
    with suppress(httpx.HTTPError, ValueError, LookupError, TypeError):
        counted = (await counter.post_unbilled(asked, relay.headers)).json()["input_tokens"]
        tokens = math.ceil(counted * _COUNT_MARGIN) + prices.FOR_TOOLS
        bound = replace(relay.measured.bound, tokens=min(tokens, relay.measured.bound.tokens))
        return replace(relay, measured=replace(relay.measured, bound=bound))
    return relay
