"""A gateway's providers: which of them gets a call, and how a program is led to each."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from workbench.common.doubts import Doubt
from workbench.common.errors import SetupError
from workbench.common.variables import Variables
from workbench.runners.gateway.upstream import Upstream
from workbench.scenario.settings import GatewayKeys, ProviderKeys
from workbench.wire.dialect import Dialect, Refusal
from workbench.wire.table import PROVIDERS, is_conversation


class Upstreams:
    """Where a gateway sends calls. Raises SetupError for keys that cannot work.

    A provider with a `base_url_env` has an address of its own, which ends in its table's name. At
    the gateway's plain address, a call goes to the provider whose API it speaks.
    """

    def __init__(self, keys: GatewayKeys, only: Upstream | None = None) -> None:
        """`only` is a runner's own provider, in place of those that `keys` name."""
        self.keys = keys
        self.all = [only] if only else list(_named_in(keys))
        self._by_variable: dict[str, Upstream] = {}
        for each in self.all:
            variable = each.keys.base_url_env or each.provider.url_variables[0]
            if (other := self._by_variable.setdefault(variable, each)) is not each:
                raise SetupError(
                    f"[{other.table}] and [{each.table}] would both be found through ${variable}. "
                    "Set `base_url_env` in one of them to the variable from which the program "
                    "reads that provider's address."
                )

    @property
    def is_free(self) -> bool:
        """Whether all calls are expected to cost nothing."""
        return all(each.is_free for each in self.all)

    @property
    def is_notional(self) -> bool:
        """Whether nobody is billed for what its calls cost."""
        unbilled = all(each.is_local or each.is_free for each in self.all)
        return unbilled and any(each.is_local for each in self.all)

    @property
    def secrets(self) -> list[str]:
        return [secret for each in self.all for secret in each.access.secrets]

    @property
    def doubts(self) -> list[Doubt]:
        return [doubt for each in self.all for doubt in each.doubts]

    def check(self, variables: Variables) -> None:
        """Reads each provider's key. Raises SetupError."""
        keys, first = self.keys, self.all[0]
        is_implied = "runner" not in keys.model_fields_set and _has_only_defaults(keys)
        has_key = first.provider.key_variable in variables.values
        # A file that names only further providers needs no key for the default one.
        if keys.providers and first.table == "gateway" and is_implied and not has_key:
            self.all.remove(first)
            del self._by_variable[first.provider.url_variables[0]]
        for each in self.all:
            with _about(each.table):
                each.check(variables)

    def require_known_costs(self) -> None:
        for each in self.all:
            with _about(each.table):
                each.require_known_costs()

    def require_some_price(self) -> None:
        """Raises SetupError if every call would be refused. A program may never use one table."""
        if all(each.can_price_nothing for each in self.all):
            first = self.all[0]
            raise SetupError(
                f"no price is known for any model at {first.keys.base_url}, so the cap could not "
                f"hold. Add `price = {{ input = …, output = … }}` to [{first.table}], in USD per "
                "million tokens."
            )

    def for_call(self, table: str | None, dialect: Dialect) -> Upstream:
        """Who gets a call, where `table` is what its address named. Raises Refusal."""
        usual = self._by_variable.get(dialect.provider.url_variables[0])
        named = (each for each in self.all if each.table == (table or "gateway"))
        upstream = usual if usual and not table else next(named, None)
        if upstream and upstream.speaks(dialect):
            return upstream if is_conversation(dialect.name) else upstream.for_embeddings()
        name = dialect.provider.name
        fix = f'Set runner = "{name}" under [{table or "gateway"}]'
        if not table:
            fix += f", or to use both, under [gateway.providers.{name}]"
        runners = dict.fromkeys(x.keys.runner for x in ([upstream] if upstream else self.all))
        raise Refusal(
            f"The program called /v1{dialect.path}, but the gateway passes calls on to "
            f"{' and '.join(runners)}. {fix}.",
            404,
        )

    def leads(self, address: str, token: str, passed: Mapping[str, str]) -> dict[str, str]:
        """The variables that lead a program's SDKs to the gateway at this address.

        Those of a provider that it does not serve are set too, so that a call there is refused and
        cannot slip past the cap, unless that provider's key is among those `passed` on purpose.
        """
        served = {each.provider for each in self.all}
        leads: dict[str, str] = {}
        for provider in PROVIDERS.values():
            if provider in served or provider.key_variable not in passed:
                url = f"{address}/v1".removesuffix(provider.prefix)
                leads |= dict.fromkeys(provider.url_variables, url) | {provider.key_variable: token}
        for each in self.all:
            if name := each.keys.base_url_env:
                leads[name] = f"{address}/{each.table}/v1".removesuffix(each.provider.prefix)
            if name := each.keys.api_key_env:
                leads[name] = token
        return leads


def _named_in(keys: GatewayKeys) -> Iterator[Upstream]:
    for table, own in keys.tables.items():
        if (
            own is keys
            and _has_only_defaults(keys)
            and any(map(_is_usual, keys.providers.values()))
        ):
            continue
        # The program's system prompts are edited whichever provider they go to.
        replace = keys.replace if own is keys else [*keys.replace, *own.replace]
        with _about(table):
            upstream = Upstream(own.model_copy(update={"replace": replace}), table)
        yield upstream


def _has_only_defaults(keys: GatewayKeys) -> bool:
    """Whether [gateway] leaves all that it could say of its own provider as it is by default."""
    own = ProviderKeys.model_fields.keys() - {"replace"}
    return not keys.model_dump(include=own, exclude_defaults=True)


def _is_usual(keys: ProviderKeys) -> bool:
    """Whether a further provider takes the place of the one that [gateway] has by default."""
    return keys.runner in (ProviderKeys().runner, "local") and not keys.base_url_env


@contextmanager
def _about(table: str) -> Iterator[None]:
    """Names the table in an error about a further provider."""
    try:
        yield
    except SetupError as error:
        if table == "gateway":
            raise
        raise SetupError(f"in [{table}], {error}") from None
