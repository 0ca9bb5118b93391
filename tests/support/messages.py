"""Answers in the format of Anthropic's Messages API, for a Server to send."""

import json
from uuid import uuid4

from tests.support.server import Raw, json_answer

# On claude-sonnet-5, a reply with these counts costs $0.004.
USAGE = {"input_tokens": 1000, "output_tokens": 200}


def tool_use(name, **arguments):
    return {"type": "tool_use", "id": f"toolu_{name}", "name": name, "input": arguments}


def thinking(text):
    return {"type": "thinking", "thinking": text}


def events(*items):
    lines = (f"event: {e['type']}\ndata: {json.dumps(e, ensure_ascii=False)}\n\n" for e in items)
    return "".join(lines).encode()


def message(*blocks, stop=None, usage=USAGE, model="claude-sonnet-5", wait_for=None):
    """A streamed reply; a string is a block of text. With `wait_for`, it stalls before its end."""
    blocks = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    stop = stop or ("tool_use" if any(b["type"] == "tool_use" for b in blocks) else "end_turn")
    head = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": model}
    opening = {**head, "content": [], "usage": usage and {**usage, "output_tokens": 1}}
    counted = usage and {"output_tokens": usage["output_tokens"], "input_tokens": None}
    body = events(
        {"type": "message_start", "message": opening},
        {"type": "ping"},
        *(event for index, block in enumerate(blocks) for event in _streamed(index, block)),
    )
    ending = events(
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": counted},
        {"type": "message_stop"},
    )
    return Raw([body, lambda: wait_for and wait_for.wait(60), ending])


def api_error(status, kind, text):
    return json_answer({"type": "error", "error": {"type": kind, "message": text}}, status)


def in_turn(*answers):
    """For `Server.answer`: each request gets the next of these."""
    return lambda received: answers[received.number - 1]


def _streamed(index, block):
    kind = block["type"]
    if kind == "tool_use":
        empty, text = {**block, "input": {}}, json.dumps(block["input"])
        delta_type, key = "input_json_delta", "partial_json"
    else:
        empty, text = {**block, kind: ""}, block[kind]
        delta_type, key = f"{kind}_delta", kind
    yield {"type": "content_block_start", "index": index, "content_block": empty}
    for piece in (text[: len(text) // 2], text[len(text) // 2 :]):
        delta = {"type": delta_type, key: piece}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
    yield {"type": "content_block_stop", "index": index}
