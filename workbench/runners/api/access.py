"""Reads an endpoint's API key and further headers, and says how each is sent."""

from dataclasses import dataclass, field

from workbench.common.errors import SetupError
from workbench.common.secrets import forms_of
from workbench.common.variables import Variables
from workbench.scenario.keys.headers import is_credential
from workbench.scenario.settings import ModelKeys
from workbench.wire.providers import Provider


@dataclass(frozen=True, repr=False)
class Access:
    key: str = ""
    is_bearer: bool = False
    plain: dict[str, str] = field(default_factory=dict)
    from_variables: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, keys: ModelKeys, provider: Provider, variables: Variables) -> "Access":
        """Raises SetupError. The provider's usual variable is used only for its own endpoint."""
        if twice := sorted(keys.headers.keys() & keys.headers_env.keys()):
            raise SetupError(f"`{twice[0]}` is in both `headers` and `headers_env`. Keep one.")
        needs_the_usual = not (keys.base_url or any(map(is_credential, keys.headers_env)))
        name = keys.api_key_env or (provider.key_variable if needs_the_usual else None)
        if keys.auth and not (name or keys.headers_env):
            raise SetupError("`auth` has no token to send. Name its variable in `api_key_env`.")
        return cls(
            variables.secret(name) if name else "",
            keys.auth == "bearer",
            keys.headers,
            {header: variables.secret(x, "header") for header, x in keys.headers_env.items()},
        )

    @property
    def secrets(self) -> list[str]:
        values = filter(None, [self.key, *self.from_variables.values()])
        return [form for value in values for form in forms_of(value)]

    def headers(self, provider: Provider, host: str) -> dict[str, str]:
        """All the headers for a request to this host."""
        key = provider.key_headers(self.key, host, is_bearer=self.is_bearer) if self.key else {}
        return provider.headers | key | self.plain | self.from_variables
