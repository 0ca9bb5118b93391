"""Writes TOML as a person would: `key = value` lines, with inner tables inline."""

from collections.abc import Mapping
from typing import Any

import tomli_w

_WIDTH = 100


def toml_lines(table: Mapping[str, Any]) -> str:
    """Leaves out keys whose value is None."""
    lines = []
    for key, value in table.items():
        if value is None:
            continue
        line = f"{_key(key)} = {_inline(value)}\n"
        if isinstance(value, list) and len(line) > _WIDTH:
            line = f"{_key(key)} = [\n" + "".join(f"  {_inline(x)},\n" for x in value) + "]\n"
        elif isinstance(value, str) and "\n" in value and "\r" not in value:
            line = tomli_w.dumps({key: value}, multiline_strings=True)
        lines.append(line)
    return "".join(lines)


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = [f"{_key(key)} = {_inline(x)}" for key, x in value.items() if x is not None]
        return "{ " + ", ".join(pairs) + " }" if pairs else "{}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").removesuffix("\n")


def _key(key: str) -> str:
    return tomli_w.dumps({key: 0}).removesuffix(" = 0\n")
