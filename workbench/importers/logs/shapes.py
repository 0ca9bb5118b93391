"""Puts messages that any provider or library has logged in a shape that `wire` reads."""

import json
from typing import Any

from workbench.importers.logs.record import Malformed, decoded, first, non_null, table, tables, word
from workbench.wire.dialect import if_given
from workbench.wire.model import Json
from workbench.wire.provider_fields import known_in
from workbench.wire.reading import Message, read_message

_ROLES = {
    **dict.fromkeys(("system", "SystemMessage"), "system"),
    **dict.fromkeys(("user", "human", "HumanMessage", "UserMessage"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "gpt", "bot", "chatbot"), "assistant"),
    **dict.fromkeys(("AIMessage", "AIMessageChunk", "AssistantMessage"), "assistant"),
    **dict.fromkeys(("tool", "ToolMessage"), "tool"),
    "developer": "developer",
    "function": "function",
}
_CONVERSATION_KEYS = ("messages", "input", "contents")
_CONTENT_KEYS = ("content", "parts", "contents", "blocks", "value", "text")
_TEXTS = ("text", "input_text", "output_text", "refusal")
_CALLS = ("tool_use", "tool_call", "tool-call", "function_call")
_RESULTS = ("tool_result", "tool_call_response", "tool-result", "function_call_output")
_THINKING = ("thinking", "redacted_thinking")
IMAGE_BLOCKS = ("image", "image_url", "input_image", "blob", "uri")
_OTHER_BLOCKS = ("reasoning", "document", "file", "input_file", "input_audio", "search_result")
_BLOCKS = (*_TEXTS, *_CALLS, *_RESULTS, *_THINKING, *IMAGE_BLOCKS, *_OTHER_BLOCKS)
# Gemini and Bedrock name a part's kind by its only key.
_KIND_BY_KEY = {
    **dict.fromkeys(("function_call", "functionCall", "toolUse"), "tool_call"),
    **dict.fromkeys(("function_response", "functionResponse", "toolResult"), "tool_result"),
    **dict.fromkeys(("inline_data", "inlineData"), "blob"),
    **dict.fromkeys(("file_data", "fileData"), "file"),
    "reasoningContent": "reasoning",
}
SIGNATURES = ("signature", "thought_signature", "thoughtSignature")
_CALL_IDS = ("tool_call_id", "call_id", "tool_use_id", "toolCallId", "toolUseId", "id")


def conversation_key(body: Json) -> str:
    """The key under which a request has its conversation, or an empty string."""
    return next((key for key in _CONVERSATION_KEYS if body.get(key) is not None), "")


def role_of(message: Json) -> str:
    """The role by its usual name, or an empty string if this is no message."""
    message = _unwrapped(message)
    name = word(message, "role", "from", "type")
    role = _ROLES.get(name.lower() if name.isupper() and "role" in message else name, "")
    if not role and message.get("tool_call_id"):  # Some put the tool's name in place of a role.
        return "tool"
    has_content = any(key in message for key in (*_CONTENT_KEYS, "tool_calls"))
    return role if has_content or "role" in message else ""


def is_conversation(value: Any) -> bool:
    """Whether it is a list of messages, of which one at least is not the assistant's."""
    if not (isinstance(value, list) and value):
        return False
    items = _only_list_in(value)
    if not all(isinstance(x, dict) and (role_of(x) or is_responses_item(x)) for x in items):
        return False
    return any(role_of(item) != "assistant" for item in items)


def is_responses_item(item: Json) -> bool:
    """Whether it is an item of the Responses API that is no message."""
    kind = word(item, "type")
    is_one = kind in ("reasoning", "item_reference") or kind.endswith(("_call", "_call_output"))
    return is_one and "role" not in item


def messages_in(items: Any) -> list[Message]:
    """Reads a logged conversation, which may be one text. Raises Malformed."""
    return [message for _, message in numbered_messages(items)]


def numbered_messages(items: Any) -> list[tuple[int, Message]]:
    """As `messages_in`, each with the number of the logged message that it came from."""
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    items = _only_list_in(items) if isinstance(items, list) else [None]
    if not all(isinstance(each, dict) for each in items):
        raise Malformed('each of its messages should be an object with a "role"')
    found: list[tuple[int, Message]] = []
    for number, item in enumerate(items, 1):
        last = found[-1][1] if found else None
        if is_responses_item(item):
            read = _read_responses_item(item, last)
        else:
            read = _read(_unwrapped(item), number)
            if last and _is_only_reasoning(last) and read[-1].role == "assistant":
                read[-1].fields |= known_in(found.pop()[1].fields)
        found += [(number, message) for message in read]
    return found


def tool_in(message: Json) -> Json | None:
    """The tool that a message defines. Langfuse's LangChain handler logs tools as messages."""
    content = message.get("content")
    if message.get("role") != "tool" or "tool_call_id" in message or not isinstance(content, dict):
        return None
    has_schema = "input_schema" in content or "parameters" in content
    return content if "function" in content or ("name" in content and has_schema) else None


def blocks_in(content: Any) -> list[Json]:
    """A message's content as blocks that each have a `type`, and text in `text`."""
    if content is None or content == []:
        return []
    parts = content if isinstance(content, list) else [content]
    blocks = [_block(part) for part in parts]
    is_data = not isinstance(content, list | str) and blocks[0]["type"] not in _BLOCKS
    # A tracer may have parsed a text that was JSON.
    if is_data or not (kinds_of_blocks(parts) or all(x["type"] for x in blocks)):
        return _as_text_blocks(content)
    return [x | {"type": x["type"] or _only_key_of(x)} for x in blocks]


def kinds_of_blocks(value: Any) -> set[str]:
    """The kinds in a list of blocks. Empty for any other value, such as a user's own JSON."""
    if not (isinstance(value, list) and all(isinstance(part, dict) for part in value)):
        return set()
    kinds = {_block(part)["type"] for part in value}
    return kinds - {""} if kinds <= {*_BLOCKS, ""} else set()


def texts_in(message: Message) -> list[str]:
    return [block["text"] for block in message.parts if block["type"] == "text"]


def _only_key_of(part: Json) -> str:
    """Names a part of a kind that is not read, such as Bedrock's `cachePoint`."""
    return next((key for key, value in part.items() if value and key != "type"), "unknown")


def _read(item: Json, number: int) -> list[Message]:
    """One logged message: any results that it holds, and then the rest of it."""
    role = role_of(item)
    if not role:
        valid = "system, developer, user, assistant or tool"
        raise Malformed(
            f"the role of message {number} should be {valid}, not {item.get('role')!r:.40}"
        )
    item = table(item.get("additional_kwargs")) | {k: x for k, x in item.items() if x != []}
    content = _content_of(item)
    if content in (None, [{"type": "text"}]) and role == "user":
        raise Malformed(f"message {number} has no `content`, which may not have been logged")
    # Koog logs the calls in the role of their results.
    if role == "tool" and "tool_call_id" not in item and _are_calls(content):
        role, item, content = "assistant", {"tool_calls": content}, None
    blocks = blocks_in(content)
    if role == "tool" and not any(block["type"] in _RESULTS for block in blocks):
        return read_message({"content": [_result({**item, "content": content})]})
    parts, calls = [], []
    opening = list(tables(item.get("thinking_blocks")))
    thinking: list[Json] = []  # Since the last call.
    for block in blocks:
        if block["type"] in _CALLS:
            # Thinking between two calls must go back in its place, so the later call keeps it.
            calls.append(block | if_given(thinking_blocks=thinking))
            thinking = []
        elif block["type"] in _THINKING and first(block, "signature", "data"):
            (thinking if calls else opening).append(block)
        else:
            parts.append(_result(block) if block["type"] in _RESULTS else block)
    item |= if_given(thinking_blocks=opening + thinking)
    calls += tables(first(item, "tool_calls", "toolCalls")) or tables([item.get("function_call")])
    if name := item.get("function_call_name"):  # OpenInference's, for the older form of a call.
        calls = calls or [{"name": name, "arguments": item.get("function_call_arguments_json")}]
    plain = {"role": role, "content": parts, "tool_calls": _calls(calls), "tool_call_id": ""}
    return read_message(item | plain)


def _are_calls(content: Any) -> bool:
    calls = tables(content)
    return bool(calls) and all(x.keys() == {"id", "type", "function"} for x in calls)


def _content_of(item: Json) -> Any:
    """A message's content, under any of its names. An empty `content` gives way to `parts`."""
    given = [item[key] for key in _CONTENT_KEYS if item.get(key) is not None]
    if isinstance(item.get("message"), str):
        given.append(item["message"])
    return next(filter(None, given), given[0] if given else None)


def _read_responses_item(item: Json, last: Message | None) -> list[Message]:
    """The message that an item starts, or none if it is added to the `last` one."""
    if item["type"] == "function_call_output":
        return read_message({"content": [_result(item)]})
    is_reasoning, started = item["type"] == "reasoning", []
    if not last or last.role != "assistant" or (is_reasoning and not _is_only_reasoning(last)):
        started.append(last := Message("assistant"))
    if is_reasoning:
        earlier = last.fields.get("reasoning_items", [])
        last.fields["reasoning_items"] = [*earlier, non_null(item)]
    elif item["type"] == "function_call":
        last.calls = _calls([*last.calls, item])
    else:
        last.parts.append({"type": word(item, "type")})
    return started


def _is_only_reasoning(message: Message) -> bool:
    is_listed = isinstance(message.fields.get("reasoning_items"), list)
    return is_listed and not (message.parts or message.calls)


def _calls(logged: list[Json]) -> list[Json]:
    """Tool calls that each have an `id`, a `name` and `arguments`, which may be empty."""
    calls: list[Json] = []
    for call in logged:
        inner = table(first(call, "function", "custom")) or call
        name = first(inner, "name", "toolName") or first(call, "name")
        arguments = first(inner, "arguments", "args", "input") or {}
        call_id = word(call, *_CALL_IDS)
        # LangChain lists a call both in the content and beside it.
        if same := next((x for x in calls if call_id and x["id"] == call_id), None):
            same["arguments"] = same["arguments"] or arguments  # Empty in a streamed block.
            same |= _own_fields(call)
        else:
            calls.append({"id": call_id, "name": name, "arguments": arguments} | _own_fields(call))
    return calls


def _own_fields(call: Json) -> Json:
    """A call's fields that its provider wants back. Gemini's signature goes where chat has it."""
    signature = first(call, "reasoning_signature")
    gemini = {"extra_content": {"google": {"thought_signature": signature}}} if signature else {}
    return gemini | known_in(call)


def _result(result: Json) -> Json:
    """A tool's result as Anthropic's block, with the name of the `tool` if that was logged."""
    keys = ("content", "response", "output", "result")
    content = next((result[key] for key in keys if result.get(key) is not None), None)
    if result.get("type") == "tool-result" and table(content).keys() == {"type", "value"}:
        content = table(content)["value"]
    match content:
        case [{"json": data} as part] if len(part) == 1 and "toolUseId" in result:  # Bedrock's.
            content = json.dumps(data, ensure_ascii=False)
    blocks = blocks_in(content)
    is_text = isinstance(content, str) or content is None
    if not is_text and not (tables(content) and all(x["type"] in _BLOCKS for x in blocks)):
        blocks = _as_text_blocks(content)
    return if_given(**known_in(result), cache_control=result.get("cache_control")) | {
        "type": "tool_result",
        "tool_use_id": word(result, *_CALL_IDS),
        "tool": word(result, "name", "toolName"),
        "content": blocks,
    }


def _block(part: Any) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if not isinstance(part, dict):
        return {"type": ""}
    for key, kind in _KIND_BY_KEY.items():
        if isinstance(part.get(key), dict):
            signature = if_given(reasoning_signature=first(part, *SIGNATURES))
            return {**part[key], **signature, "type": kind}
    match part:
        case {"image": {"format": str(suffix), "source": dict(source)}}:  # Bedrock's.
            return {"type": "image", "media_type": f"image/{suffix}", "data": source.get("bytes")}
    kind = word(part, "type", "block_type")
    if not kind and isinstance(part.get("text"), str):
        is_part = all(x is None or key.startswith(("text", "thought")) for key, x in part.items())
        if is_part:
            kind = "thinking" if part.get("thought") else "text"
    if kind in _TEXTS:
        text = next((part[k] for k in ("text", "content", "refusal") if k in part), "")
        return part | _as_text_blocks(text)[0]
    return part | {"type": kind}


def _as_text_blocks(value: Any) -> list[Json]:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return [{"type": "text", "text": "" if value is None else text}]


def _unwrapped(message: Json) -> Json:
    """A message without the wrapper in which LangChain saves it."""
    if "lc" in message and isinstance(path := message.get("id"), list) and path:
        return {"type": str(path[-1])} | table(message.get("kwargs"))
    if message.keys() == {"type", "data"}:
        return {"type": message["type"]} | table(message["data"])
    return message


def _only_list_in(items: list[Any]) -> list[Any]:
    """Unwraps a list of one list: LangChain logs a batch of conversations, nearly always one."""
    only = decoded(items[0], "[") if len(items) == 1 else None
    return only if isinstance(only, list) and only else items
