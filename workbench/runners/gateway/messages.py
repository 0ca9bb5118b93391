"""Anthropic's Messages API, as the gateway passes it on and replays it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from workbench.runners.anthropic import MessageReader
from workbench.runners.base import Reply
from workbench.runners.billing import Bill
from workbench.runners.gateway.api import Dialect, call_id
from workbench.runners.http_body import Event
from workbench.runners.reply_reader import ReplyReader
from workbench.steps.step import Json, Step, ToolCall

# The keys of a block that arrive in pieces of text.
_STREAMED = ("text", "thinking", "signature")


class Messages(Dialect):
    api, path, provider = "messages", "/messages", "anthropic"
    limit_keys = ("max_tokens",)

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        self._message: Json = {}
        # Each block as it started, and the pieces of each of its keys.
        self._blocks: list[tuple[Json, dict[str, list[str]]]] = []
        self._pieces_at: dict[int, dict[str, list[str]]] = {}

    def passes_on(self, event: Json) -> bool:
        match event.get("type"):
            case "message":
                self._message = event
            case "message_start":
                self._message = event["message"]
            case "content_block_start":
                pieces: dict[str, list[str]] = defaultdict(list)
                self._pieces_at[event["index"]] = pieces
                self._blocks.append((event["content_block"], pieces))
            case "content_block_delta":
                for key in event["delta"].keys() & {*_STREAMED, "partial_json"}:
                    self._pieces_at[event["index"]][key].append(event["delta"][key])
            case "message_delta":
                counted = {k: v for k, v in (event.get("usage") or {}).items() if v is not None}
                usage = (self._message.get("usage") or {}) | counted
                self._message |= event["delta"] | {"usage": usage}
        return True

    def reader(self, reply: Reply, bill: Bill) -> ReplyReader:
        return MessageReader(reply, bill)

    def response(self, reply: Reply) -> Json:
        blocks = [_whole(*each) for each in self._blocks]
        return self._message | {"content": blocks or self._message.get("content") or []}

    def response_for(self, step: Step) -> Json:
        content: list[Json] = [{"type": "text", "text": step.reply}] if step.reply else []
        for place, call in enumerate(step.tool_calls):
            asked = {"name": call.name, "input": call.arguments}
            content.append({"type": "tool_use", "id": call_id(step, place), **asked})
        if step.refused:
            reason = "refusal"
        elif step.cut:
            reason = "max_tokens"
        else:
            reason = "tool_use" if step.tool_calls else "end_turn"
        return {
            "id": f"msg_recorded_{step.number}",
            "type": "message",
            "role": "assistant",
            "model": step.model or "",
            "content": content,
            "stop_reason": reason,
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }

    def events(self, response: Json) -> Iterator[Event]:
        yield _event("message_start", message=response | {"content": [], "stop_reason": None})
        for index, block in enumerate(response["content"]):
            deltas = [{"type": f"{x}_delta", x: block[x]} for x in _STREAMED if block.get(x)]
            start = block | dict.fromkeys(block.keys() & _STREAMED, "")
            if "input" in block:
                start["input"] = {}
                deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
            yield _event("content_block_start", index=index, content_block=start)
            for delta in deltas:
                yield _event("content_block_delta", index=index, delta=delta)
            yield _event("content_block_stop", index=index)
        ending = {key: response.get(key) for key in ("stop_reason", "stop_sequence")}
        yield _event("message_delta", delta=ending, usage=response.get("usage"))
        yield _event("message_stop")


def _whole(start: Json, pieces: dict[str, list[str]]) -> Json:
    block = start | {x: start.get(x, "") + "".join(pieces[x]) for x in _STREAMED if x in pieces}
    if arguments := "".join(pieces.get("partial_json", ())):
        block["input"] = ToolCall.parsed("", arguments).arguments
    return block


def _event(kind: str, **fields: Any) -> Event:
    return Event(json.dumps({"type": kind, **fields}), kind)
