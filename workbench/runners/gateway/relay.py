"""One of a program's calls, as the engine sees it: a runner that is used once."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from workbench.runners.base import Call, RunError, Runner
from workbench.runners.billing import Bill, Billing
from workbench.runners.gateway.answer import Answer
from workbench.runners.gateway.api import Dialect
from workbench.runners.gateway.bounds import Measured
from workbench.runners.http import Endpoint
from workbench.scenario.model import Request
from workbench.steps.step import Json


@dataclass
class Relay(Runner):
    dialect: Dialect
    body: Json
    headers: Mapping[str, str]
    endpoint: Endpoint
    billing: Billing
    measured: Measured
    most_output: int  # Tokens, over all the replies that it asks for.
    answer: Answer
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
        reader = self.dialect.reader(
            call.reply, Bill(self.billing, self.measured.bound, call.reply)
        )
        body = self.dialect.to_send(self.body)
        try:
            await self.endpoint.post(body, reader, self.headers, self.answer)
        except RunError as error:
            error.retry = False  # The program's SDK retries as it would with no gateway.
            raise
        finally:
            if call.reply.whole:
                call.reply.response = self.dialect.response(call.reply)
        await self.answer.finish()
