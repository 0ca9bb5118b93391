"""A mock of OpenAI and Anthropic on loopback, which checks each one's key and keeps its own bill.

Its model calls the first tool that it is offered, and then repeats the last thing that it was told.
It is also the programs' proxy, so that a request for any other host ends here and is noted.
"""

import base64
import json
import re
import struct
import zlib
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from uuid import uuid4

from workbench.wire.model import Json
from workbench.wire.reading import messages_of, tools_offered
from workbench.wire.table import DIALECTS

KEYS = {"openai": "sk-mock-of-openai-0123456789", "anthropic": "sk-mock-of-anthropic-0123456789"}
# USD per million tokens of input and of output.
PRICES = {
    "claude-sonnet-5": (Decimal(2), Decimal(10)),
    "gpt-5-mini": (Decimal("0.25"), Decimal(2)),
    "text-embedding-3-small": (Decimal("0.02"), Decimal(0)),
}
_OUTPUT_TOKENS, _DIMENSIONS = 100, 256
_ARGUMENTS = {"city": "Oslo"}


class Providers(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.bills: list[tuple[str, Decimal]] = []  # The model of each call, and its cost.
        self.strays: list[str] = []  # Requests that no provider would have answered.

    @property
    def billed(self) -> Decimal:
        return sum((cost for _, cost in self.bills), Decimal(0))


class _Handler(BaseHTTPRequestHandler):
    server: Providers

    def do_POST(self) -> None:
        sent = self.rfile.read(int(self.headers["content-length"]))
        path = self.path.partition("?")[0].removeprefix("/v1")
        key = self.headers["x-api-key"] or self.headers["authorization"] or ""
        is_its_key = key.endswith(KEYS["anthropic" if path == "/messages" else "openai"])
        if path not in _WRITERS or not is_its_key:
            self._turn_away()
            return
        body, tokens = json.loads(sent), len(sent) // 4
        response = {"model": body["model"], **_WRITERS[path](body, tokens)}
        for_input, for_output = PRICES[body["model"]]
        cost = (tokens * for_input + _OUTPUT_TOKENS * for_output) / 1_000_000
        self.server.bills.append((body["model"], cost))
        kind, text = "application/json", json.dumps(response)
        if body.get("stream"):
            (dialect,) = (each for each in DIALECTS.values() if each.path == path)
            events = (
                f"event: {x.name}\ndata: {x.data}\n\n" for x in dialect.events(response, body)
            )
            kind, text = "text/event-stream", "".join(events)
        self.send_response(200)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def _turn_away(self) -> None:
        self.server.strays.append(f"{self.command} {self.path}")
        self.send_error(403)

    do_CONNECT = do_GET = _turn_away

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _reply_to(body: Json) -> tuple[str, str | None]:
    """What the model says, and the tool that it calls."""
    last, tools = messages_of(body)[-1], tools_offered(body)
    return ("I will look.", tools[0]) if tools and last.role != "tool" else (last.text, None)


def _new_id(kind: str) -> str:
    return f"{kind}_{uuid4().hex}"


def _chat(body: Json, tokens: int) -> Json:
    text, tool = _reply_to(body)
    message: Json = {"role": "assistant", "content": text}
    if tool:
        function = {"name": tool, "arguments": json.dumps(_ARGUMENTS)}
        message["tool_calls"] = [{"id": _new_id("call"), "type": "function", "function": function}]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if tool else "stop"}
    usage = {"prompt_tokens": tokens, "completion_tokens": _OUTPUT_TOKENS}
    usage["total_tokens"] = tokens + _OUTPUT_TOKENS
    head = {"id": _new_id("chatcmpl"), "object": "chat.completion", "created": 1}
    return {**head, "choices": [choice], "usage": usage}


def _responses(body: Json, tokens: int) -> Json:
    text, tool = _reply_to(body)
    said = {
        "role": "assistant",
        "content": [{"type": "output_text", "text": text, "annotations": []}],
    }
    output: list[Json] = [
        {"id": _new_id("rs"), "type": "reasoning", "summary": []},
        {"id": _new_id("msg"), "type": "message", "status": "completed", **said},
    ]
    if tool:
        call = {"call_id": _new_id("call"), "name": tool, "arguments": json.dumps(_ARGUMENTS)}
        output.append({"id": _new_id("fc"), "type": "function_call", "status": "completed", **call})
    usage = {
        "input_tokens": tokens,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": _OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": _OUTPUT_TOKENS // 2},
        "total_tokens": tokens + _OUTPUT_TOKENS,
    }
    head = {"id": _new_id("resp"), "object": "response", "created_at": 1, "status": "completed"}
    return {**head, "output": output, "usage": usage}


def _messages(body: Json, tokens: int) -> Json:
    text, tool = _reply_to(body)
    content: list[Json] = [
        {"type": "thinking", "thinking": "Let me see.", "signature": _new_id("signed")},
        {"type": "text", "text": text},
    ]
    if tool:
        content.append(
            {"type": "tool_use", "id": _new_id("toolu"), "name": tool, "input": _ARGUMENTS}
        )
    return {
        "id": _new_id("msg"),
        "type": "message",
        "role": "assistant",
        "content": content,
        "stop_reason": "tool_use" if tool else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": tokens, "output_tokens": _OUTPUT_TOKENS},
    }


def _embeddings(body: Json, tokens: int) -> Json:
    """Counts the words of each input, or the numbers of its tokens, so that like finds like."""
    data = []
    for index, given in enumerate(
        [body["input"]] if isinstance(body["input"], str) else body["input"]
    ):
        vector = [0.0] * _DIMENSIONS
        for word in re.findall(r"\w+", str(given)):
            vector[zlib.crc32(word.encode()) % _DIMENSIONS] += 1
        packed = base64.b64encode(struct.pack(f"<{_DIMENSIONS}f", *vector)).decode()
        written = packed if body.get("encoding_format") == "base64" else vector
        data.append({"object": "embedding", "index": index, "embedding": written})
    usage = {"prompt_tokens": tokens, "total_tokens": tokens}
    return {"object": "list", "data": data, "usage": usage}


_WRITERS = {
    "/chat/completions": _chat,
    "/responses": _responses,
    "/messages": _messages,
    "/embeddings": _embeddings,
}
