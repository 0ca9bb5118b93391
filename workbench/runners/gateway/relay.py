"""One of a program's calls, as the engine sees it: a runner that is used once."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal

import httpx

from workbench.runners.api.http import Endpoint
from workbench.runners.api.reader import Reader
from workbench.runners.base import Call, RunError, Runner
from workbench.runners.gateway.delivery import Delivery
from workbench.runners.pricing.billing import Billing
from workbench.scenario.model import Request
from workbench.wire.bounds import FOR_TOOLS, MeasuredRequest
from workbench.wire.dialect import Dialect
from workbench.wire.model import Json

# Anthropic's smallest budget for thinking, and as much again for the reply.
_SHORTEST_REPLY = 2048
# The provider calls its count an estimate.
_COUNT_MARGIN = 1.05


@dataclass
class Relay(Runner):
    dialect: Dialect
    body: Json
    headers: Mapping[str, str]
    endpoint: Endpoint
    billing: Billing
    measured: MeasuredRequest
    most_output: int  # Tokens, over all the replies that it asks for.
    delivery: Delivery
    notional: bool = False

    def worst_case(self, request: Request) -> Decimal:
        return self.worst_with(self.most_output)

    def worst_with(self, output_tokens: int) -> Decimal:
        return self.billing.worst_case(self.measured.bound, output_tokens)

    @property
    def price_in_doubt(self) -> bool:
        return self.billing.in_doubt

    @property
    def payer(self) -> object:
        return self.billing

    async def run(self, call: Call) -> None:
        reader = Reader(self.dialect, call.reply, self.billing, self.measured.bound)
        body = self.dialect.metered(self.body)
        try:
            await self.endpoint.post(body, reader, self.headers, self.delivery)
        except RunError as error:
            error.retry = False  # The program's SDK retries as it would with no gateway.
            raise
        finally:
            if call.reply.whole:
                call.reply.response = reader.assembler.response()
        await self.delivery.finish()

    async def fitted(self, room: Decimal, counter: Endpoint) -> "Relay":
        """The call with a shorter reply, if that is needed to fit into `room`.

        Claude Code asks for a very long reply each time, and its first request has far fewer tokens
        than bytes. Refusing it at that worst case would end runs that cost a tenth of their limit.
        """
        if self.worst_with(self.most_output) <= room:
            return self
        shortest = min(_SHORTEST_REPLY, self.most_output)
        relay = (
            await self._with_input_counted(counter) if self.worst_with(shortest) > room else self
        )
        lengths = range(shortest, relay.most_output + 1)
        longest = lengths[max(bisect_right(lengths, room, key=relay.worst_with) - 1, 0)]
        return replace(relay, body=self.dialect.shortened(self.body, longest), most_output=longest)

    async def _with_input_counted(self, counter: Endpoint) -> "Relay":
        """Asks the provider, which counts tokens for free. Not every endpoint can."""
        with suppress(httpx.HTTPError, ValueError, LookupError, TypeError):
            got = await counter.post_unbilled(self.dialect.to_count(self.body), self.headers)
            tokens = math.ceil(got.json()["input_tokens"] * _COUNT_MARGIN) + FOR_TOOLS
            bound = replace(self.measured.bound, tokens=min(tokens, self.measured.bound.tokens))
            return replace(self, measured=replace(self.measured, bound=bound))
        return self
