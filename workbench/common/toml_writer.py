"""Lays TOML out as a person would: `key = value` lines, with inner tables inline.

tomli-w quotes and formats every key and value. Only the layout is ours, because tomli-w gives an
inner table a [header] of its own and has no option to keep it inline. tomlkit has inline tables,
but refuses Decimal amounts, so it needs a walk over the values as long as this one, and it takes
twice as long to write.
"""

from collections.abc import Mapping
from typing import Any

import tomli_w

_WIDTH = 100


def toml_lines(table: Mapping[str, Any], *, multiline: bool = True) -> str:
    """The table as `key = value` lines. Keys whose value is None are left out.

    Without `multiline`, a text's line breaks are written as \\n.
    """
    return "".join(_entry(key, x, multiline) for key, x in table.items() if x is not None)


def _entry(key: str, value: Any, multiline: bool) -> str:
    """One key and its value. A text with line breaks, or a long list, takes several lines."""
    if multiline and isinstance(value, str) and "\n" in value and "\r" not in value:
        return tomli_w.dumps({key: value}, multiline_strings=True)
    line = f"{_key(key)} = {_inline(value)}\n"
    if isinstance(value, list) and len(line) > _WIDTH:
        items = "".join(f"  {_inline(item)},\n" for item in value)
        return f"{_key(key)} = [\n{items}]\n"
    return line


def _inline(value: Any) -> str:
    """A value on one line."""
    if isinstance(value, Mapping):
        pairs = [f"{_key(key)} = {_inline(x)}" for key, x in value.items() if x is not None]
        return "{ " + ", ".join(pairs) + " }" if pairs else "{}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").removesuffix("\n")


def _key(key: str) -> str:
    """A key, quoted if TOML requires it."""
    return tomli_w.dumps({key: 0}).removesuffix(" = 0\n")
