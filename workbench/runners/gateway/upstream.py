"""One endpoint that a gateway passes calls on to, and its prices."""

import json
from collections.abc import Callable, Mapping

from workbench.common.doubts import Doubt
from workbench.common.errors import SetupError
from workbench.common.money import ZERO
from workbench.common.variables import Variables
from workbench.runners import local, prices
from workbench.runners.api import http
from workbench.runners.api.http import Access
from workbench.runners.billing import Billing
from workbench.scenario.settings import (
    TAKEN_AS_FREE,
    HttpSettings,
    Price,
    ProviderKeys,
    runner_settings,
)
from workbench.wire.bounded import Unbounded
from workbench.wire.dialect import TIER_KEYS, Dialect, Refusal
from workbench.wire.model import Json
from workbench.wire.providers import OPENAI
from workbench.wire.reading import with_system
from workbench.wire.table import DIALECTS, PROVIDERS, apis_of

_OF_A_CHAT_MODEL: Json = {
    "model": None,
    "price": None,
    "max_tokens": None,
    "params": {},
    "replace": [],
}
_OF_AN_ENDPOINT = {"base_url", "api_key_env", "auth", "headers", "headers_env"}


class Upstream:
    """Where a gateway sends calls. Raises SetupError for keys that cannot work."""

    def __init__(self, keys: ProviderKeys, table: str = "gateway") -> None:
        self.keys, self.table, self.access = keys, table, Access()
        self.is_local = keys.runner == "local"
        self.provider = OPENAI if self.is_local else PROVIDERS[keys.runner]
        self._local: local.LocalRunner | None = None
        self._url = keys.base_url or ""
        self._embedder: Upstream | None = None
        self._billings: dict[str, Billing] = {}
        self._needs_prices = False
        self._endpoints: dict[str, http.Endpoint] = {}
        if self.is_local:
            if unread := sorted(keys.model_fields_set & _OF_AN_ENDPOINT):
                raise SetupError(f"a `local` gateway does not use `{unread[0]}`. Remove it.")
            self._local = local.LocalRunner(runner_settings(keys))
        if keys.model or keys.price:
            self.billing({"model": keys.model, **keys.params})  # Refuses a model with no price.

    def unbounded_in(self, dialect: Dialect, body: Json) -> Unbounded | None:
        """The first thing in a request that could take a real bill past the cap."""
        if self.is_free or self.is_local:
            return None
        return dialect.bounded.unbounded_in(body, self.keys.free_params)

    def require_known_costs(self) -> None:
        """Raises SetupError for its own keys. From now on, `billing` does for a program's model."""
        # Which of the provider's APIs the program speaks shows only when it calls.
        dialects = [DIALECTS[name] for name in apis_of(self.provider.name)]
        found = [self.unbounded_in(each, self.keys.params) for each in dialects]
        if all(found) and (first := found[0]):
            raise SetupError(f"the gateway's `params` use {first.cause}. {first.fix}")
        self._needs_prices = True
        for billing in self._billings.values():
            billing.tiers.require_price()

    @property
    def doubts(self) -> list[Doubt]:
        return [doubt for billing in self._billings.values() for doubt in billing.doubts]

    @property
    def is_free(self) -> bool:
        """Whether its calls are expected to cost nothing."""
        keys = self.keys
        if keys.price:
            return not (keys.price.input or keys.price.output)
        return self.is_local or keys.is_keyless_and_local

    @property
    def can_price_nothing(self) -> bool:
        """Whether a call would be refused for want of a price, whichever model it names."""
        keys = self.keys
        if keys.price or keys.embedding_price is not None or self.is_free or not keys.base_url:
            return False
        return not prices.lists_models_at(keys.base_url)

    def rewritten(self, body: Json, params: Json) -> tuple[Json, set[str]]:
        """A program's request with `replace` applied, these `params` added, and `model` set.

        Also returns the texts of `replace` that were found.
        """
        found: set[str] = set()

        def replaced(text: str) -> str:
            for each in self.keys.replace:
                if each.old in text:
                    found.add(each.old)
                    text = text.replace(each.old, each.new)
            return text

        model = {"model": self.keys.model} if self.keys.model and not self.is_local else {}
        return (with_system(body, replaced) if self.keys.replace else body) | params | model, found

    def overridden(self, dialect: Dialect, body: Json) -> dict[str, list[str]]:
        """For each key that the gateway sets, any other value that the request has, as JSON."""
        keys = self.keys
        ours = keys.params | ({"model": keys.model} if keys.model or self.is_local else {})
        asked = {key: [body.get(key)] * (body.get(key) != ours[key]) for key in ours}
        if most := keys.max_tokens:
            limits = dialect.limits_in(body).values()
            asked["max_tokens"] = [each for each in limits if each > most] if limits else [None]
        return {key: [json.dumps(x, sort_keys=True) for x in each] for key, each in asked.items()}

    def usual_limit(self, billing: Billing) -> int | None:
        """The longest reply to a call that sets no limit."""
        if self.is_local:
            return local.DEFAULT_MAX_TOKENS
        return None if billing.tiers.is_taken_as_free else prices.DEFAULT_MAX_TOKENS

    def check(self, variables: Variables) -> None:
        if self._local:
            self._local.check()
        else:
            self.access = Access.read(self.keys, self.provider, variables)

    async def open(self, progress: Callable[[str], None]) -> None:
        if self._local:
            server = await self._local.start_server(progress)
            self._url, self.access = server.url, Access(server.key)

    async def close(self) -> None:
        if self._embedder:
            await self._embedder.close()
        while self._endpoints:
            await self._endpoints.popitem()[1].close()

    def for_embeddings(self) -> "Upstream":
        """The same endpoint, as it gets embeddings. Raises Refusal if it makes none."""
        if self.is_local:
            raise Refusal(
                "The program asked for embeddings, which the embedded model does not make. Add a "
                "provider that does under [gateway.providers], with a `base_url_env`.",
                404,
            )
        self._embedder = self._embedder or EmbeddingsUpstream(self)
        return self._embedder

    def speaks(self, dialect: Dialect) -> bool:
        return self.is_local or dialect.provider is self.provider

    def billing(self, body: Json) -> Billing:
        """The prices of the model and tier that a request asks for. Raises SetupError."""
        tier = {key: body[key] for key in TIER_KEYS if key in body}
        model = None if self.is_local or not body.get("model") else str(body["model"])
        if (name := f"{model} {tier}") not in self._billings:
            self._billings[name] = self.new_billing(model, tier)
        if self._needs_prices:
            self._billings[name].tiers.require_price()
        return self._billings[name]

    def new_billing(self, model: str | None, tier: Json) -> Billing:
        keys = self.keys
        price = keys.price or (TAKEN_AS_FREE if self.is_local else None)
        own: Json = {"model": model, "params": tier, "price": price}
        own["base_url"] = keys.priced_at(model)
        settings = HttpSettings.model_construct(**dict(keys) | own)
        return Billing(settings, self.provider)

    def headers_to_pass(self, programs: Mapping[str, str]) -> dict[str, str]:
        """The headers of a program's request, where the scenario's do not replace them."""
        own, provider = self.access.plain | self.access.from_variables, self.provider
        sent = {}
        for name in filter(programs.get, ("user-agent", *provider.passed_headers)):
            if name not in own:
                sent[name] = programs[name]
            elif name in provider.list_headers:  # The request may not work without its part.
                sent[name] = f"{programs[name]},{own[name]}"
        return sent

    def endpoint(self, dialect: Dialect, path: str, *, beta: bool) -> http.Endpoint:
        if (name := f"{path} {beta}") not in self._endpoints:
            url = http.url_under(self.provider, self._url, path)
            url = url.copy_merge_params({"beta": "true"}) if beta else url
            self._endpoints[name] = http.endpoint_for(dialect, self.provider, url, self.access)
        return self._endpoints[name]


class EmbeddingsUpstream(Upstream):
    """An endpoint as it gets embeddings, to which nothing applies that was set for a chat model."""

    def __init__(self, chat: Upstream) -> None:
        super().__init__(chat.keys.model_copy(update=_OF_A_CHAT_MODEL), chat.table)
        self.access = chat.access

    def usual_limit(self, billing: Billing) -> None:
        return None

    def new_billing(self, model: str | None, tier: Json) -> Billing:
        keys, name = self.keys, model or ""
        if (rate := keys.embedding_price) is not None:
            price = Price(input=rate, output=ZERO, cache_write=rate)
            return Billing(HttpSettings.model_construct(model=name, price=price), self.provider)
        # A proxy passes the model on to its maker, whose price is then the best that is known.
        for listed, url in ((name, keys.base_url), (name.rpartition("/")[2], None)):
            if prices.listed(listed, self.provider, url):
                settings = HttpSettings.model_construct(model=listed, base_url=url)
                return Billing(settings, self.provider)
        if keys.is_keyless_and_local:
            return super().new_billing(model, tier)
        raise SetupError(
            f"no price is known for the embedding model `{name}`, so the cap could not hold. Add "
            "`embedding_price = 0.02` with its real price, in USD per million tokens."
        )
