"""The one endpoint that a gateway passes calls on to, and its prices."""

from collections.abc import Callable

import httpx

from workbench.common.errors import SetupError
from workbench.common.variables import Variables
from workbench.runners import anthropic, http, local, openai, prices
from workbench.runners.access import Access
from workbench.runners.billing import Billing
from workbench.runners.gateway.api import Dialect, Refusal
from workbench.scenario.gateway import GatewayKeys
from workbench.scenario.settings import TAKEN_AS_FREE, HttpSettings, runner_settings
from workbench.steps.step import Json

_OF_AN_ENDPOINT = {"base_url", "api_key_env", "auth", "headers", "headers_env"}
_TIER_KEYS = ("service_tier", "speed")


class Upstream:
    """Where a gateway sends calls. Raises SetupError for keys that cannot work."""

    # A call that would pass its run's limit gets a shorter reply, if that is enough.
    fits_calls = False

    def __init__(self, keys: GatewayKeys) -> None:
        self.keys, self.access = keys, Access()
        self.is_local = keys.runner == "local"
        self._local: local.LocalRunner | None = None
        self._url = keys.base_url or ""
        self._billings: dict[str, Billing] = {}
        self._endpoints: dict[str, http.Endpoint] = {}
        if self.is_local:
            if unread := sorted(keys.model_fields_set & _OF_AN_ENDPOINT):
                raise SetupError(f"a `local` gateway does not use `{unread[0]}`. Remove it.")
            self._local = local.LocalRunner(runner_settings(keys))
        if keys.model or keys.price:
            self.billing({"model": keys.model, **keys.params})  # Refuses a model with no price.

    @property
    def is_free(self) -> bool:
        """Whether its calls are expected to cost nothing."""
        keys = self.keys
        if keys.price:
            return not (keys.price.input or keys.price.output)
        return self.is_local or keys.is_keyless_and_local

    @property
    def image_tokens(self) -> int:
        return anthropic.IMAGE_TOKENS if self.keys.runner == "anthropic" else openai.IMAGE_TOKENS

    def usual_limit(self, billing: Billing) -> int | None:
        """The longest reply to a call that sets no limit."""
        if self.is_local:
            return local.DEFAULT_MAX_TOKENS
        return None if billing.tiers.is_taken_as_free else prices.DEFAULT_MAX_TOKENS

    def check(self, variables: Variables) -> None:
        if self._local:
            self._local.check()
        else:
            self.access = Access.read(self.keys, self.keys.runner, variables)

    async def open(self, progress: Callable[[str], None]) -> None:
        if self._local:
            server = await self._local.start_server(progress)
            self._url, self.access = server.url, Access(server.key)

    async def close(self) -> None:
        while self._endpoints:
            await self._endpoints.popitem()[1].close()

    def require_spoken(self, dialect: type[Dialect]) -> None:
        """Raises Refusal unless the endpoint speaks this API. The embedded model speaks all."""
        if self.keys.runner not in ("local", dialect.provider):
            raise Refusal(
                f"The program called /v1{dialect.path}, but the gateway passes calls on to "
                f'{self.keys.runner}. Set runner = "{dialect.provider}" under [gateway].',
                404,
            )

    def billing(self, body: Json) -> Billing:
        """The prices of the model and tier that a request asks for. Raises SetupError."""
        tier = {key: body[key] for key in _TIER_KEYS if key in body}
        model = None if self.is_local or not body.get("model") else str(body["model"])
        if (name := f"{model} {tier}") not in self._billings:
            self._billings[name] = self.new_billing(model, tier)
        return self._billings[name]

    def new_billing(self, model: str | None, tier: Json) -> Billing:
        keys = self.keys
        price = keys.price or (TAKEN_AS_FREE if self.is_local else None)
        own: Json = {"model": model, "params": tier, "price": price}
        settings = HttpSettings.model_construct(**dict(keys) | own)
        return Billing(settings, "openai" if self.is_local else keys.runner)

    def url(self, path: str) -> httpx.URL:
        if self.keys.runner != "anthropic":
            return http.url_under(self._url or openai.DEFAULT_URL, path)
        root = anthropic.api_root(self._url or anthropic.DEFAULT_URL)
        return http.url_under(str(root), f"/v1{path}")

    def headers_to_pass(self, programs: dict[str, str]) -> dict[str, str]:
        """The headers of a program's request, where the scenario's do not replace them."""
        own = self.access.plain | self.access.from_variables
        sent = {name: value for name, value in programs.items() if name not in own}
        # This one is a list, and the program's request may not work without its part.
        if (name := "anthropic-beta") in programs and name in own:
            sent[name] = f"{programs[name]},{own[name]}"
        return sent

    def endpoint(self, path: str, *, beta: bool) -> http.Endpoint:
        if (name := f"{path} {beta}") not in self._endpoints:
            url = self.url(path)
            headers = self.access.headers(self.keys.runner, url)
            if self.keys.runner == "anthropic":
                headers = {"anthropic-version": anthropic.VERSION} | headers
            url = url.copy_merge_params({"beta": "true"}) if beta else url
            self._endpoints[name] = http.Endpoint(url, headers)
        return self._endpoints[name]
