"""Checks the tables `headers` and `headers_env`. Names are kept in lower case, as HTTP allows."""

import re

_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9a-z-]+")
_WRITTEN_BY_THE_CLIENT = ("host", "connection", "content-length", "transfer-encoding")
_CREDENTIAL = re.compile(
    r"(.*[-_])?(auth|authorization|cookie|(api|subscription|access|virtual)[-_]?key|token|secret)"
)
_A_VARIABLE = re.compile(r"\$\{\w+\}|\$[A-Z_][A-Z0-9_]+\b")


def is_credential(name: str) -> bool:
    """Whether a header of this name holds a key or a token."""
    return bool(_CREDENTIAL.fullmatch(name))


def by_header(table: dict[str, str]) -> dict[str, str]:
    """The table with its names in lower case. Raises ValueError for one that cannot be sent."""
    found: dict[str, str] = {}
    for written, value in table.items():
        name = written.lower()
        if not _NAME.fullmatch(name):
            raise ValueError("has a name that no header can have. Use letters, digits and dashes")
        if name in _WRITTEN_BY_THE_CLIENT:
            raise ValueError(f"should not hold `{written}`, which Workbench writes. Remove it")
        if name in found:
            raise ValueError(f"has `{name}` twice. Keep one")
        found[name] = value.strip()
    return found


def plain_headers(table: dict[str, str]) -> dict[str, str]:
    """Checks headers whose values stand in the scenario, and so are stored with each run."""
    headers = by_header(table)
    for name, value in headers.items():
        fix = f'Name a variable that holds it, as in headers_env = {{ {name} = "MY_VARIABLE" }}'
        if is_credential(name):
            raise ValueError(f"`{name}` is a secret, and would be stored. {fix}")
        if _A_VARIABLE.search(value):
            raise ValueError(f"`{name}` would be sent as written, with its $ sign. {fix}")
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"`{name}` holds a character that no header can. Use plain ASCII")
    return headers
