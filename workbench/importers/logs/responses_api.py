"""A request to OpenAI's Responses API as a chat completion, which is what the runner sends."""

from typing import Any

from workbench.importers.logs.log import Json, is_response_key

_COPIED_KEYS = (
    "model",
    "temperature",
    "top_p",
    "parallel_tool_calls",
    "stream",
    "user",
    "metadata",
)
_CONVERTED_KEYS = ("input", "instructions", "tools", "max_output_tokens")


def as_chat(body: Json, lost: list[str]) -> Json:
    """Converts a request's body, and notes in `lost` what a chat completion cannot hold."""
    lost.append("It was sent to the Responses API, and is replayed as a chat completion.")
    chat = {key: body[key] for key in _COPIED_KEYS if key in body}
    for key, value in body.items():
        if value and key not in (*_COPIED_KEYS, *_CONVERTED_KEYS) and not is_response_key(key):
            lost.append(f"`{key}` is left out, because chat completions do not take it as it is.")
    messages: list[Json] = []
    if body.get("instructions"):
        messages.append({"role": "system", "content": body["instructions"]})
    items = body["input"]
    if not isinstance(items, list):
        items = [{"role": "user", "content": items}]
    for item in items:
        _add_item(item, messages, lost)
    tools = []
    for tool in body["tools"] if isinstance(body.get("tools"), list) else []:
        match tool:
            case {"type": "function", **function}:
                tools.append({"type": "function", "function": function})
            case _:
                lost.append("A tool that is not a function is left out.")
    limit = body.get("max_output_tokens")
    return {**chat, "messages": messages, "tools": tools or None, "max_tokens": limit}


def _add_item(item: Any, messages: list[Json], lost: list[str]) -> None:
    """Adds one item of `input` to the chat's messages."""
    match item:
        case {"type": "function_call", "call_id": call}:
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant"})
            messages[-1].setdefault("tool_calls", []).append({"id": call, "function": item})
        case {"type": "function_call_output", "call_id": call, "output": output}:
            messages.append({"role": "tool", "tool_call_id": call, "content": _content(output)})
        case {"role": role, "content": content}:
            messages.append({"role": role, "content": _content(content)})
        case _:
            lost.append("An item of `input` that is no message and no tool call is left out.")


def _content(content: Any) -> Any:
    """Converts text and image parts to their chat form."""
    match content:
        case list():
            return [_content(part) for part in content]
        case {"type": "input_text" | "output_text", "text": text}:
            return {"type": "text", "text": text}
        case {"type": "input_image", "image_url": url}:
            return {"type": "image_url", "image_url": {"url": url}}
    return content
