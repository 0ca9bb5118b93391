"""Where the gateway passes Claude Code's calls on to, when they are paid for with an API key."""

import os

from workbench.common.variables import Variables
from workbench.runners.api.access import Access
from workbench.runners.claude import cost, environment, invocation
from workbench.runners.claude.settings import ClaudeSettings
from workbench.runners.gateway.upstream import Upstream
from workbench.runners.pricing import prices
from workbench.runners.pricing.billing import Billing
from workbench.scenario.settings import GatewayKeys, HttpSettings, InheritedPrice
from workbench.wire.model import Json
from workbench.wire.providers import ANTHROPIC


def goes_through_gateway(settings: ClaudeSettings) -> bool:
    # The user's settings may name another endpoint, and a web search has a price of its own.
    searches = "WebSearch" in invocation.tool_names(settings)
    return environment.has_plain_key(settings) and not (settings.user_settings or searches)


class ClaudeUpstream(Upstream):
    fits_calls = True
    is_free = False

    def __init__(self, settings: ClaudeSettings) -> None:
        inherited = None if settings.api_key_env else os.environ.get("ANTHROPIC_BASE_URL")
        url = settings.base_url or inherited or None
        super().__init__(GatewayKeys.model_construct(runner="anthropic", base_url=url))
        self._settings = settings

    def check(self, variables: Variables) -> None:
        self.access = Access(environment.inherited(self._settings, variables)["ANTHROPIC_API_KEY"])

    def new_billing(self, model: str | None, tier: Json) -> Billing:
        """Prices a model at Anthropic's rates whatever the endpoint, as Claude Code does."""
        price = self._settings.price
        has_own_price = price and not isinstance(price, InheritedPrice)
        if not has_own_price and prices.listed(model or "", ANTHROPIC):
            price = None
        elif not price:
            price = cost.ceiling(model or "")
        return Billing(
            HttpSettings.model_construct(model=model, params=tier, price=price), ANTHROPIC
        )
