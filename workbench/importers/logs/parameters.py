"""Chooses the parameters that a replay sends: only those that its API is known to take."""

import json
import math
import re
from contextlib import suppress
from typing import Any

from workbench.common.text import one_line
from workbench.importers.logs.messages import SYSTEM_KEYS
from workbench.importers.logs.record import Api, Json, Malformed, decoded, first, table, tables

_COMMON = {"temperature", "top_p", "tools", "tool_choice", "service_tier"}
_OPENAI = {*_COMMON, "parallel_tool_calls", "top_logprobs", "store", "prompt_cache_retention"}
# The runner moves these to where the Responses API has them.
_OPENAI |= {"reasoning_effort", "verbosity", "response_format", "reasoning"}
_KNOWN: dict[Api, set[str]] = {
    "chat": {
        *_OPENAI,
        "frequency_penalty", "presence_penalty", "seed", "stop", "logit_bias", "logprobs",
        "functions", "function_call", "modalities", "prediction", "web_search_options",
        # Those of other servers with this API: vLLM, llama.cpp, Ollama, OpenRouter, DeepSeek.
        "top_k", "min_p", "top_a", "typical_p", "repetition_penalty", "repeat_penalty",
        "min_tokens", "length_penalty", "stop_token_ids", "ignore_eos", "chat_template_kwargs",
        "guided_json", "guided_regex", "guided_choice", "guided_grammar", "structured_outputs",
        "grammar", "json_schema", "thinking", "enable_thinking", "thinking_budget", "think",
        "provider", "transforms", "include_reasoning", "random_seed", "safe_prompt",
    },
    "responses": {*_OPENAI, "text", "include", "truncation", "max_tool_calls"},
    "messages": {
        *_COMMON,
        "top_k", "stop_sequences", "thinking", "output_config", "output_format", "speed",
        "context_management", "cache_control", "inference_geo",
    },
}  # fmt: skip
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
_HELD_BY_THE_PROVIDER = ("previous_response_id", "conversation", "prompt")
_ALWAYS_TEXT = ("model", "stop", "grammar", "guided_regex", *SYSTEM_KEYS)
_ANTHROPIC_CHOICES = {"auto": "auto", "required": "any", "any": "any", "none": "none"}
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
        found |= {key: x for key, x in table(body.get(name)).items() if x is not None}
    for key in list(found):
        snake = re.sub("(?<=[a-z])([A-Z])", r"_\1", key).lower()
        if snake != key and (snake in _TOKEN_LIMITS or any(snake in x for x in _KNOWN.values())):
            found.setdefault(snake, found.pop(key))
    return found


def max_tokens_in(body: Json) -> int | None:
    limit = next((body[key] for key in _TOKEN_LIMITS if body.get(key)), None)
    # A log that went through a data frame has 200.0.
    if limit and not (isinstance(limit, int | float) and limit % 1 == 0):
        raise Malformed("`max_tokens` should be a whole number")
    return int(limit) if limit and limit > 0 else None


def held_by_the_provider(body: Json) -> list[str]:
    """A sentence for each part of a Responses request that only the provider has."""
    return [
        f"A part of its input was held by the provider, under `{key}`, and is not in the log."
        for key in _HELD_BY_THE_PROVIDER
        if body.get(key)
    ]


def params_in(body: Json, api: Api, lost: list[str]) -> Json:
    """The request's model parameters. Each one that is left out is noted in `lost`."""
    params, unknown = {}, []
    for key, value in _for_api(body, api).items():
        if value in (None, [], {}) or key in _NOT_WORTH_NAMING or (key, value) == ("n", 1):
            continue
        if key == "n":
            lost.append("`n` is left out, because a run is one reply. Raise `runs` instead.")
        elif key in _KNOWN[api]:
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


def _for_api(body: Json, api: Api) -> Json:
    """Puts what a tracer or a proxy has written in its own way as the API takes it."""
    body = dict(body)
    ours, theirs = ("stop_sequences", "stop") if api == "messages" else ("stop", "stop_sequences")
    if (stop := body.pop(theirs, None)) and not body.get(ours):
        body[ours] = [stop] if isinstance(stop, str) else stop
    for key in ("reasoning", "text"):  # A null there is the same as no value.
        if isinstance(body.get(key), dict):
            body[key] = _non_null(body[key])
    if tools := tables(body.get("tools")):
        body["tools"] = [_tool(each, api) for tool in tools for each in _declared_in(tool)]
    match body.get("tool_choice"):
        case str(choice) if api == "messages" and choice in _ANTHROPIC_CHOICES:
            body["tool_choice"] = {"type": _ANTHROPIC_CHOICES[choice]}
        case {"function": {"name": name}} if api == "messages":
            body["tool_choice"] = {"type": "tool", "name": name}
    return body


def _declared_in(tool: Json) -> list[Json]:
    """The functions that one of Gemini's tools declares, or else the tool itself."""
    return tables(first(tool, "function_declarations", "functionDeclarations")) or [tool]


def _tool(tool: Json, api: Api) -> Json:
    """A function as the API declares one. Any other tool stays as it is."""
    inner = _non_null(table(first(tool, "function", "toolSpec")) or tool)
    if tool.get("type") not in (None, "function") or "name" not in inner:
        return tool
    keys = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")
    schema = decoded(first(inner, *keys))
    schema = _json_schema(table(schema).get("json", schema))
    function: Json = {key: inner[key] for key in ("name", "description", "strict") if key in inner}
    if api == "messages":
        own = inner if "input_schema" in inner else function
        return own | {"input_schema": schema or {"type": "object", "properties": {}}}
    is_as_sent = tool.get("type") == "function" and not inner.keys() & set(keys[1:])
    function = (inner if is_as_sent else function) | ({"parameters": schema} if schema else {})
    function.pop("type", None)
    if api == "responses":
        return {"type": "function", **function}
    return {"type": "function", "function": function}


def _json_schema(schema: Any) -> Any:
    """A schema with its types in lower case. Gemini writes them in capitals."""
    if not (isinstance(schema, dict) and str(schema.get("type")).isupper()):
        return schema
    plain = _non_null(schema) | {"type": str(schema["type"]).lower()}
    if "items" in plain:
        plain["items"] = _json_schema(plain["items"])
    if "properties" in plain:
        plain["properties"] = {k: _json_schema(x) for k, x in table(plain["properties"]).items()}
    return plain


def _non_null(values: Json) -> Json:
    return {key: value for key, value in values.items() if value is not None}
