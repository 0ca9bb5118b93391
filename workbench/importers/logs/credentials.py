"""Takes credentials out of logged JSON, before any of it is shown or written."""

import re
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, urlencode

from workbench.common.secrets import MASK, Secrets

_CREDENTIAL_NAME = re.compile(
    r"(.*[-_.]|.*(?-i:[a-z](?=[A-Z])))?"  # Words before it, as in `db_password` or `dbPassword`.
    r"(api[-_]?key|(access|secret)[-_]?key|authorization|cookie|password|secret"
    r"|(access|auth|authorization|bearer|refresh|session)[-_]?token)",
    re.IGNORECASE,
)
_KNOWN_KEY_SHAPE = re.compile(
    r"\b(sk-[\w-]{20,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|xox[abps]-[\w-]{20,}|AKIA[A-Z0-9]{16}\b"
    r"|AIza[\w-]{35}|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]{10,})|(?<=Bearer )[\w.~+/=-]{20,}",
    re.ASCII,
)
# Shorter values are placeholders, and hiding them in text would garble it.
_SHORTEST = 8
KEPT_IN_QUERY = "api-version"  # Any other value in an address's query may be a key.


@lru_cache(maxsize=4096)
def is_credential(name: str) -> bool:
    """Whether a key with this name, such as `api_key`, holds a credential."""
    return bool(_CREDENTIAL_NAME.fullmatch(name))


def with_its_query_hidden(url: str) -> str:
    """An address as it may be written down."""
    address, mark, query = url.partition("?")
    pairs = [(name, x if name == KEPT_IN_QUERY else MASK) for name, x in parse_qsl(query)]
    return address + mark + urlencode(pairs)


class Credentials:
    """Masks credentials: those in the record, those in our environment, and well-known kinds."""

    def __init__(self, record: Any, ours: Secrets) -> None:
        self._ours = ours
        self._named = sorted(_credentials_in(record), key=len, reverse=True)

    def hide_in(self, value: Any, name: str = "") -> Any:
        """Copies a JSON value with its credentials masked. `name` is the key that holds it."""
        if isinstance(value, dict):
            return {self.hide_in(key): self.hide_in(each, key) for key, each in value.items()}
        if isinstance(value, list):
            return [self.hide_in(each, name) for each in value]
        if not isinstance(value, str):
            return value  # So a schema keeps a property that is merely named `password`.
        for secret in self._named:
            value = value.replace(secret, MASK)
        return MASK if is_credential(name) else _KNOWN_KEY_SHAPE.sub(MASK, self._ours.hide(value))


def _credentials_in(value: Any, name: str = "") -> set[str]:
    """The strings that a JSON value holds under keys named like credentials."""
    if isinstance(value, dict):
        return {secret for key, each in value.items() for secret in _credentials_in(each, key)}
    if isinstance(value, list):
        return {secret for each in value for secret in _credentials_in(each, name)}
    secret = value.removeprefix("Bearer ") if isinstance(value, str) else ""
    return {secret} if len(secret) >= _SHORTEST and is_credential(name) else set()
