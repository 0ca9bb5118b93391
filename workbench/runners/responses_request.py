"""Writes a request to OpenAI's Responses API."""

import json

from workbench.common.errors import SetupError
from workbench.runners.reply_schema import schema_param
from workbench.scenario.keys.provider_fields import extra_for
from workbench.scenario.model import Request, Turn
from workbench.steps.step import Json

_UNSEEN_INPUT = "the cap cannot allow for input that the provider holds. Write it in `turns`"
_RESERVED_PARAMS = {
    "input": "use a case's `turns` and `prompt`",
    "instructions": "set `system` beside `params`",
    "max_output_tokens": "set `max_tokens` beside `params`, so that the budget can allow for it",
    "previous_response_id": _UNSEEN_INPUT,
    "conversation": _UNSEEN_INPUT,
    "prompt": _UNSEEN_INPUT,
    "background": "a call in the background is billed after it is stopped. Remove it",
}
# Where this API keeps each parameter that chat completions name otherwise.
_MOVED = {
    "reasoning_effort": ("reasoning", "effort"),
    "verbosity": ("text", "verbosity"),
    "response_format": ("text", "format"),
}


def check_params(params: Json) -> None:
    """Raises SetupError for `params` that cannot go to this API."""
    for name, fix in _RESERVED_PARAMS.items():
        if params.get(name):
            raise SetupError(f"`params` should not hold `{name}`: {fix}.")
    for name, (table, key) in _MOVED.items():
        there = params.get(table, {})
        if name in params and (not isinstance(there, dict) or key in there):
            raise SetupError(f"`params` has both `{name}` and `{table}.{key}`. Keep one.")


def body_of(request: Request, limit: int | None) -> Json:
    params = request.settings.params
    if isinstance(text := params.get("text", {}), dict) and "format" not in text:
        params = schema_param(request) | params
    # Unlike chat completions, this API keeps every response unless it is told not to.
    params = {"store": False, **_translated(params)}
    items: list[Json] = []
    for place, turn in enumerate(request.turns):
        items += _items(turn, is_stored=bool(params["store"]))
        if request.images and place == request.turn_with_images:
            items[-1]["content"] = [{"type": "input_text", "text": turn["content"]}] + [
                {"type": "input_image", "image_url": image.data_url, "detail": "auto"}
                for image in request.images
            ]
    return {
        **params,
        **({"model": request.settings.model} if request.settings.model else {}),
        **({"max_output_tokens": limit} if limit else {}),
        **({"instructions": request.system} if request.system else {}),
        "input": items,
        "stream": True,
    }


def _translated(params: Json) -> Json:
    """Moves what is written as for chat completions, so that `api` is the only key to change."""
    sent = dict(params)
    for name, (table, key) in _MOVED.items():
        if name in sent:
            sent[table] = sent.get(table, {}) | {key: _flattened(sent.pop(name))}
    if "tool_choice" in sent:
        sent["tool_choice"] = _flattened(sent["tool_choice"])
    if isinstance(sent.get("tools"), list):
        sent["tools"] = list(map(_tool, sent["tools"]))
    return sent


def _flattened(value: object) -> object:
    """Chat completions nest a thing's fields under its type, and this API does not."""
    if isinstance(value, dict) and isinstance(nested := value.get(str(value.get("type"))), dict):
        return {"type": value["type"], **nested}
    return value


def _tool(tool: object) -> object:
    flat = _flattened(tool)
    if flat is not tool and isinstance(flat, dict) and flat["type"] == "function":
        # Left to itself, this API makes a schema strict, and so every optional argument required.
        return {"strict": False, "parameters": None} | flat
    return flat


def _items(turn: Turn, is_stored: bool) -> list[Json]:
    if given := turn.get("echo", {}).get("responses"):
        return _sendable(given, is_stored)
    extra = extra_for("responses", turn)
    if turn["role"] == "tool":
        result = {"call_id": turn["tool_call_id"], "output": turn["content"]}
        return [{"type": "function_call_output", **result, **extra}]
    items = list(extra.pop("reasoning_items", ()))
    calls = turn.get("tool_calls", [])
    if turn["content"] or not calls:
        items.append({"type": "message", "role": turn["role"], "content": turn["content"], **extra})
    for call in calls:
        asked = {"name": call["name"], "arguments": json.dumps(call["arguments"])}
        items.append(
            {"type": "function_call", "call_id": call["id"], **asked} | extra_for("responses", call)
        )
    return _sendable(items, is_stored)


def _sendable(items: list[Json], is_stored: bool) -> list[Json]:
    """Leaves out reasoning that is only an id, which the provider would look up in vain."""
    kept = [
        item
        for item in items
        if is_stored
        or item["type"] != "reasoning"
        or item.get("encrypted_content")
        or item.get("content")
    ]
    if len(kept) == len(items):
        return items
    # An item with an id is refused without the reasoning that led to it.
    return [{key: each for key, each in item.items() if key != "id"} for item in kept]
