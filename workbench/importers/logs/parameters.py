"""Chooses the parameters that a replay sends: only those that its API is known to take."""

import json
import math
import re
from contextlib import suppress
from typing import Any

from workbench.common.text import one_line
from workbench.importers.logs.messages import SYSTEM_KEYS
from workbench.importers.logs.record import Malformed, decoded, first, non_null, table, tables
from workbench.wire.dialect import Dialect, if_given
from workbench.wire.model import Json
from workbench.wire.table import DIALECTS

_KNOWN = {key for each in DIALECTS.values() for key in each.params}
_TOKEN_LIMITS = ("max_completion_tokens", "max_output_tokens", "max_tokens", "max_new_tokens")
# Read elsewhere, or of no effect on a reply.
_NOT_WORTH_NAMING = {
    "model", "model_name", "messages", "input", "contents", "stream", "stream_options",
    "streaming", "_type", "max_retries", "use_responses_api", "url", "base_url", "api_base",
    "api_version", *_TOKEN_LIMITS, *SYSTEM_KEYS,
}  # fmt: skip
_NESTED = (
    "config", "generation_config", "generationConfig", "inferenceConfig", "toolConfig",
    "model_kwargs", "extra_body",
)  # fmt: skip
_ALWAYS_TEXT = ("model", "stop", "grammar", "guided_regex", *SYSTEM_KEYS)
_NAMED = 12


def typed(parameters: Json) -> Json:
    """Parses the values that a tracer has turned into text, such as "true" and "0.2"."""
    found = {}
    for key, value in parameters.items():
        is_text = key in _ALWAYS_TEXT and not (key == "stop" and str(value).startswith('["'))
        if isinstance(value, str) and not is_text:
            with suppress(ValueError, RecursionError):
                value = json.loads(
                    {"True": "true", "False": "false", "None": "null"}.get(value, value)
                )
        # Tracers write these for a parameter that was not set.
        if value not in ("", "inf", "Infinity", math.inf, {"arrayValue": {}}):
            found[key] = value
    return found


def lifted(body: Json) -> Json:
    """The body with the parameters that a library nests brought to the top, in snake case."""
    found = {key: value for key, value in body.items() if key not in _NESTED}
    for name in _NESTED:
        found |= non_null(table(body.get(name)))
    for key in list(found):
        snake = re.sub("(?<=[a-z])([A-Z])", r"_\1", key).lower()
        if snake != key and (snake in _TOKEN_LIMITS or snake in _KNOWN):
            found.setdefault(snake, found.pop(key))
    return found


def max_tokens_in(body: Json) -> int | None:
    limit = next((body[key] for key in _TOKEN_LIMITS if body.get(key)), None)
    # A log that went through a data frame has 200.0.
    if limit and not (isinstance(limit, int | float) and limit % 1 == 0):
        raise Malformed("`max_tokens` should be a whole number")
    return int(limit) if limit and limit > 0 else None


def held_by_the_provider(body: Json, dialect: Dialect) -> list[str]:
    """A sentence for each part of a request that only the provider has."""
    return [
        f"A part of its input was held by the provider, under `{key}`, and is not in the log."
        for key in dialect.held_keys
        if body.get(key)
    ]


def params_in(body: Json, dialect: Dialect, lost: list[str]) -> Json:
    """The request's model parameters. Each one that is left out is noted in `lost`."""
    params, unknown = {}, []
    for key, value in _for_api(body, dialect).items():
        if value in (None, [], {}) or key in _NOT_WORTH_NAMING or (key, value) == ("n", 1):
            continue
        if key == "n":
            lost.append("`n` is left out, because a run is one reply. Raise `runs` instead.")
        elif key in dialect.params:
            params[key] = without_nulls(value, f"params.{key}", lost)
        elif value is not False:
            unknown.append(key)
    if unknown:
        names = ", ".join(f"`{one_line(key, 30)}`" for key in unknown[:_NAMED])
        if len(unknown) > _NAMED:
            names += f" and {len(unknown) - _NAMED} more"
        verb = "is" if len(unknown) == 1 else "are"
        lost.append(f"{names} {verb} left out: only known parameters that shape a reply are sent.")
    return params


def without_nulls(value: Any, place: str, lost: list[str]) -> Any:
    """Copies a JSON value without its nulls, which TOML lacks, and notes each in `lost`."""
    if isinstance(value, float) and not math.isfinite(value):
        raise Malformed(f"`{place}` should be a finite number")
    if not isinstance(value, dict | list):
        return value
    kept = {}
    for key, each in value.items() if isinstance(value, dict) else enumerate(value, 1):
        inner = f"{place}.{key}" if isinstance(value, dict) else f"{place}[{key}]"
        if each is None:
            lost.append(f"The null at `{inner}` is left out, because TOML has no null.")
        else:
            kept[key] = without_nulls(each, inner, lost)
    return kept if isinstance(value, dict) else list(kept.values())


def _for_api(body: Json, dialect: Dialect) -> Json:
    """Puts what a tracer or a proxy has written in its own way as the API takes it."""
    body = dialect.adapted(body)
    for key in ("reasoning", "text"):  # A null there is the same as no value.
        if isinstance(body.get(key), dict):
            body[key] = non_null(body[key])
    if tools := tables(body.get("tools")):
        body["tools"] = [_tool(each, dialect) for tool in tools for each in _declared_in(tool)]
    return body


def _declared_in(tool: Json) -> list[Json]:
    """The functions that one of Gemini's tools declares, or else the tool itself."""
    return tables(first(tool, "function_declarations", "functionDeclarations")) or [tool]


def _tool(tool: Json, dialect: Dialect) -> Json:
    """A function as the API declares one. Any other tool stays as it is."""
    inner = non_null(table(first(tool, "function", "toolSpec")) or tool)
    if tool.get("type") not in (None, "function") or "name" not in inner:
        return tool
    keys = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")
    schema = decoded(first(inner, *keys))
    schema = _json_schema(table(schema).get("json", schema))
    function: Json = {key: inner[key] for key in ("name", "description", "strict") if key in inner}
    # One that is logged as its API declares it keeps its other keys, such as `cache_control`.
    declared_under = inner.keys() & set(keys) or {"parameters"}
    if declared_under == {dialect.schema_key} and tool.get("type") == dialect.tool_type:
        function = {key: x for key, x in inner.items() if key not in ("type", dialect.schema_key)}
    return dialect.logged_tool(function | if_given(parameters=schema))


def _json_schema(schema: Any) -> Any:
    """A schema with its types in lower case. Gemini writes them in capitals."""
    if not (isinstance(schema, dict) and str(schema.get("type")).isupper()):
        return schema
    plain = non_null(schema) | {"type": str(schema["type"]).lower()}
    if "items" in plain:
        plain["items"] = _json_schema(plain["items"])
    if "properties" in plain:
        plain["properties"] = {k: _json_schema(x) for k, x in table(plain["properties"]).items()}
    return plain
