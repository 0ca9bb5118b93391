"""Answers in whichever API a request speaks, streamed or not, for a Server to send."""

import json
from dataclasses import replace

from tests.support.messages import events, message, tool_use
from tests.support.server import TOKEN_USD, Raw, json_answer, sse

MODEL = "m"


def says(received, text="", tool=None, tokens=10, **arguments):
    """A reply of `text`, and a call of `tool` with the arguments. It is billed by its tokens."""
    path = received.path.partition("?")[0].rpartition("/")[2]
    write = {"completions": _chat, "responses": _responses, "messages": _messages}[path]
    call = tool and (f"call_{received.number}", tool, arguments)
    answer = write(text, call, tokens, received.body.get("stream"))
    return replace(answer, bill=tokens * TOKEN_USD)


def tool_results(received):
    """What the tools have answered so far, in any API."""
    items = received.body.get("messages") or received.body["input"]
    found = []
    for item in items if isinstance(items, list) else []:
        if item.get("role") == "tool" or item.get("type") == "function_call_output":
            found.append(item.get("content") or item["output"])
        elif isinstance(item.get("content"), list):
            found += [x["content"] for x in item["content"] if x["type"] == "tool_result"]
    return found


def looks_up_then_answers(received):
    if results := tool_results(received):
        return says(received, f"It is {results[-1]}.")
    return says(received, "Looking.", "lookup", id="A1")


def _chat(text, call, tokens, streamed):
    said = {"role": "assistant", "content": text or None}
    if call:
        function = {"name": call[1], "arguments": json.dumps(call[2])}
        said["tool_calls"] = [{"index": 0, "id": call[0], "type": "function", "function": function}]
    head = {"id": "c", "created": 1, "model": MODEL}
    usage = {"prompt_tokens": 5, "completion_tokens": tokens, "total_tokens": 5 + tokens}
    choice = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
    if not streamed:
        choices = [{**choice, "message": said}]
        return json_answer(
            {**head, "object": "chat.completion", "choices": choices, "usage": usage}
        )
    head["object"] = "chat.completion.chunk"
    chunks = [
        {**head, "choices": [{**choice, "delta": said}]},
        {**head, "choices": [], "usage": usage},
    ]
    return Raw(sse(*chunks) + b"data: [DONE]\n\n")


def _responses(text, call, tokens, streamed):
    part = {"type": "output_text", "text": text, "annotations": []}
    said = {"id": "m1", "type": "message", "role": "assistant", "status": "completed"}
    output = [{**said, "content": [part]}]
    if call:
        asked = {"call_id": call[0], "name": call[1], "arguments": json.dumps(call[2])}
        output.append({"type": "function_call", **asked})
    usage = {
        "input_tokens": 5,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": 5 + tokens,
    }
    response = {"id": "r", "object": "response", "created_at": 1, "model": MODEL, "tools": []}
    done = {**response, "status": "completed", "output": output, "usage": usage}
    if not streamed:
        return json_answer(done)
    at = {"output_index": 0, "content_index": 0, "item_id": "m1"}
    return Raw(
        events(
            {"type": "response.created", "response": {**response, "output": []}},
            {"type": "response.output_item.added", "item": {**said, "content": []}, **at},
            {"type": "response.content_part.added", "part": {**part, "text": ""}, **at},
            {"type": "response.output_text.delta", "delta": text, "logprobs": [], **at},
            {"type": "response.completed", "response": done},
        )
    )


def _messages(text, call, tokens, streamed):
    blocks = [{"type": "text", "text": text}] if text else []
    if call:
        blocks.append({**tool_use(call[1], **call[2]), "id": call[0]})
    usage = {"input_tokens": 5, "output_tokens": tokens}
    if streamed:
        return message(*blocks, usage=usage, model=MODEL)
    head = {"id": "msg", "type": "message", "role": "assistant", "model": MODEL}
    stop = "tool_use" if call else "end_turn"
    return json_answer({**head, "content": blocks, "stop_reason": stop, "usage": usage})
