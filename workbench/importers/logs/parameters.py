"""Works out the settings of a replay: its API, its address, and the parameters that API takes."""

import json
import math
import re
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlencode

from workbench.common.text import one_line
from workbench.importers.logs.credentials import KEPT_IN_QUERY
from workbench.importers.logs.messages import SYSTEM_KEYS
from workbench.importers.logs.record import (
    CallRecord,
    Loss,
    Malformed,
    decoded,
    first,
    non_null,
    table,
    tables,
)
from workbench.importers.logs.shapes import conversation_key, is_responses_item
from workbench.wire.chat import CHAT
from workbench.wire.dialect import Dialect, if_given
from workbench.wire.messages import MESSAGES
from workbench.wire.model import Json
from workbench.wire.responses import RESPONSES
from workbench.wire.table import DIALECTS, PARAMS, apis_of

# Leaves out a password, and keeps the query apart: keys travel in both.
_URL = re.compile(r"(https?://)(?:[^/?#]*@)?([^?#\s]*)(?:\?([^#]*))?")
_PATHS = {each.path: each for each in DIALECTS.values()}
_PROVIDERS = re.compile(r"https://api\.(openai|anthropic)\.com(:443)?(/v1)?")
_ANTHROPIC_KEYS = {"system", "anthropic_version", "stop_sequences"}
_OF_ANTHROPIC = re.compile(r'"type": "(tool_use|tool_result|image)"|"(input_schema|stop_reason)":')
_OPENAI_MODEL = re.compile(r"gpt-|o\d")
_OTHER_MODELS = re.compile("gemini|gemma|llama|mistral|deepseek|qwen|grok", re.IGNORECASE)
_OF_OPENAI = re.compile(r'"role": "(system|developer|tool)"|"(choices|function|image_url)":')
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


def dialect_of(record: CallRecord, body: Json) -> Dialect:
    """Tells the API by the log's word, else the URL, else the shape, else the model's name.

    Claude's name comes last, because it can be asked in OpenAI's format too.
    """
    path = record.url.partition("?")[0].rstrip("/")
    if said := record.dialect or next((x for end, x in _PATHS.items() if path.endswith(end)), None):
        return said
    if _is_for_responses(record, body):
        return RESPONSES
    is_claude = str(body.get("model")).startswith("claude")
    if not record.verbatim:  # A tracer gives every provider's calls the same shape.
        provider = record.provider.lower()
        is_anthropic = provider.startswith("anthropic") or (is_claude and provider != "openai")
        return MESSAGES if is_anthropic else CHAT
    if _OPENAI_MODEL.match(str(body.get("model"))):
        return CHAT
    shape = json.dumps([body.get("messages"), body.get("tools"), record.response])
    if body.keys() & _ANTHROPIC_KEYS or _OF_ANTHROPIC.search(shape):
        return MESSAGES
    return MESSAGES if is_claude and not _OF_OPENAI.search(shape) else CHAT


def settings_of(record: CallRecord, body: Json, dialect: Dialect, lost: list[Loss]) -> Json:
    """An arm's keys, for the same request. What they leave out is noted in `lost`."""
    if not isinstance(body.get("model"), str | None):
        raise Malformed("`model` should be text")
    return {
        "runner": dialect.provider.name,
        "api": None if apis_of(dialect.provider.name)[0] == dialect.name else dialect.name,
        "model": body.get("model") or None,
        "base_url": _base_url_of(record, body, lost),
        "max_tokens": _max_tokens_in(body),
        "params": _params_in(body, dialect, lost),
    }


def _base_url_of(record: CallRecord, body: Json, lost: list[Loss]) -> str | None:
    """The logged endpoint, or None if that is the provider's own or is not known."""
    if not (found := _URL.match(record.url)):
        family = _OTHER_MODELS.match(model := str(body.get("model")))
        provider = record.provider or (family[0] if family else "")
        if not _default_address_serves(provider.lower(), model):
            what = (
                f"The log has no address for its provider, `{provider}`. Set `base_url` to "
                "one that speaks OpenAI's API, or the replay goes to OpenAI."
            )
            lost.append(Loss(what, "address"))
        return None
    base = found[1] + found[2].rstrip("/")
    ends = [end for end in _PATHS if base.endswith(end)]
    base = base.removesuffix(ends[0]) if ends else base
    if _PROVIDERS.fullmatch(base):
        return None
    if not ends and not _is_given_as_a_base(record):
        lost.append(
            Loss("The logged URL is not that of a known API, so it is left out.", "address")
        )
        return None
    query = dict(parse_qsl(found[3] or ""))
    version = query.pop(KEPT_IN_QUERY, None) or _version_in([*record.wrappers, body])
    if query:
        lost.append(
            Loss(
                "A part of the URL's query is left out, because it may be a credential.", "address"
            )
        )
    return f"{base}?{urlencode({KEPT_IN_QUERY: version})}" if version else base


def _is_for_responses(record: CallRecord, body: Json) -> bool:
    key = conversation_key(body)
    items, response = tables(body.get(key)), table(record.response)
    if RESPONSES.is_whole_response(response) or any(map(is_responses_item, items)):
        return True
    if response.keys() & {"role", "choices"} or any(x.get("tool_calls") for x in items):
        return False
    return key == "input" or (isinstance(body.get("text"), dict) and "format" in body["text"])


def _default_address_serves(provider: str, model: str) -> bool:
    """Whether the call went to OpenAI or Anthropic, as far as the log says."""
    if not provider or provider.startswith(("openai", "anthropic")):
        return True
    # An agent's library may give its own name as the provider, so the model decides.
    is_their_model = re.match(r"gpt-(?!oss)|o\d|claude-", model)
    return bool(is_their_model) and not re.search("azure|bedrock", provider)


def _is_given_as_a_base(record: CallRecord) -> bool:
    """Whether the log calls the URL a base. A bare `url` may be that of the user's own page."""
    holders = [*record.wrappers, record.body]
    is_base = any(x == record.url and "base" in key for each in holders for key, x in each.items())
    return is_base and not re.search(
        r":(stream)?generateContent|/(converse|invoke)", record.url, re.I
    )


def _version_in(holders: list[Json]) -> str | None:
    for holder in holders:
        version = first(holder | table(holder.get("extra_query")), KEPT_IN_QUERY, "api_version")
        if isinstance(version, str):
            return version
    return None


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
        if snake != key and (snake in _TOKEN_LIMITS or snake in PARAMS):
            found.setdefault(snake, found.pop(key))
    return found


def _max_tokens_in(body: Json) -> int | None:
    limit = next((body[key] for key in _TOKEN_LIMITS if body.get(key)), None)
    # A log that went through a data frame has 200.0.
    if limit and not (isinstance(limit, int | float) and limit % 1 == 0):
        raise Malformed("`max_tokens` should be a whole number")
    return int(limit) if limit and limit > 0 else None


def _params_in(body: Json, dialect: Dialect, lost: list[Loss]) -> Json:
    """The request's model parameters. Each one that is left out is noted in `lost`."""
    params, unknown = {}, []
    for key, value in _for_api(body, dialect).items():
        if value in (None, [], {}) or key in _NOT_WORTH_NAMING or (key, value) == ("n", 1):
            continue
        if key == "n":
            lost.append(Loss("`n` is left out, because a run is one reply. Raise `runs` instead."))
        elif key in dialect.params:
            params[key] = without_nulls(value, f"params.{key}", lost)
        elif value is not False:
            unknown.append(key)
    if unknown:
        names = ", ".join(f"`{one_line(key, 30)}`" for key in unknown[:_NAMED])
        if len(unknown) > _NAMED:
            names += f" and {len(unknown) - _NAMED} more"
        verb = "is" if len(unknown) == 1 else "are"
        lost.append(
            Loss(f"{names} {verb} left out: only known parameters that shape a reply are sent.")
        )
    return params


def without_nulls(value: Any, place: str, lost: list[Loss]) -> Any:
    """Copies a JSON value without its nulls, which TOML lacks, and notes each in `lost`."""
    if isinstance(value, float) and not math.isfinite(value):
        raise Malformed(f"`{place}` should be a finite number")
    if not isinstance(value, dict | list):
        return value
    kept = {}
    for key, each in value.items() if isinstance(value, dict) else enumerate(value, 1):
        inner = f"{place}.{key}" if isinstance(value, dict) else f"{place}[{key}]"
        if each is None:
            lost.append(Loss(f"The null at `{inner}` is left out, because TOML has no null."))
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
