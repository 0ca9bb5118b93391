"""OpenAI's Responses API, as the gateway passes it on and replays it."""

import json
from collections.abc import Iterator

from workbench.runners.base import Reply
from workbench.runners.billing import Bill
from workbench.runners.gateway.api import Dialect, call_id
from workbench.runners.http_body import Event
from workbench.runners.reply_reader import ReplyReader
from workbench.runners.responses_reader import ResponsesReader
from workbench.steps.step import Json, Step

# A response repeats these from its request. A replay takes them from the request of its own.
_ECHOED: Json = {
    "instructions": None,
    "tools": [],
    "tool_choice": "auto",
    "parallel_tool_calls": True,
}
_NO_USAGE = {
    "input_tokens": 0,
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens": 0,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 0,
}


class Responses(Dialect):
    api, path, provider = "responses", "/responses", "openai"
    limit_keys = ("max_output_tokens",)

    def reader(self, reply: Reply, bill: Bill) -> ReplyReader:
        self._reader = ResponsesReader(reply, bill)
        return self._reader

    def response(self, reply: Reply) -> Json:
        return {key: each for key, each in self._reader.response.items() if key not in _ECHOED}

    def as_replayed(self, response: Json) -> Json:
        return {key: self.body.get(key, usual) for key, usual in _ECHOED.items()} | response

    def response_for(self, step: Step) -> Json:
        output: list[Json] = []
        if step.reply:
            text = {"type": "output_text", "text": step.reply, "annotations": []}
            part = {"type": "refusal", "refusal": step.reply} if step.refused else text
            message = {"type": "message", "role": "assistant", "content": [part]}
            output.append({"id": f"msg_{step.number}", "status": "completed", **message})
        for place, call in enumerate(step.tool_calls):
            asked = {"name": call.name, "arguments": call.arguments_text}
            output.append({"type": "function_call", "call_id": call_id(step, place), **asked})
        return {
            "id": f"resp_recorded_{step.number}",
            "object": "response",
            "created_at": 0,
            "model": step.model or "",
            "status": "incomplete" if step.cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if step.cut else None,
            "output": output,
            "usage": _NO_USAGE,
        }

    def events(self, response: Json) -> Iterator[Event]:
        opening: Json = response | {"status": "in_progress", "output": [], "usage": None}
        events: list[Json] = [{"type": "response.created", "response": opening}]
        for place, item in enumerate(response["output"]):
            events += ({"output_index": place, **each} for each in _item_events(item))
        ending = "incomplete" if response.get("status") == "incomplete" else "completed"
        events.append({"type": f"response.{ending}", "response": response})
        for number, event in enumerate(events):
            yield Event(json.dumps(event | {"sequence_number": number}), event["type"])


def _item_events(item: Json) -> Iterator[Json]:
    empty: dict[str, Json] = {"message": {"content": []}, "function_call": {"arguments": ""}}
    yield {"type": "response.output_item.added", "item": item | empty.get(item["type"], {})}
    where = {"item_id": item.get("id") or item.get("call_id")}
    if item["type"] == "function_call":
        kind = "response.function_call_arguments"
        yield {"type": f"{kind}.delta", "delta": item["arguments"], **where}
        yield {
            "type": f"{kind}.done",
            "arguments": item["arguments"],
            "name": item["name"],
            **where,
        }
    for place, part in enumerate(item["content"] if item["type"] == "message" else ()):
        key = "refusal" if part["type"] == "refusal" else "text"
        at = {"content_index": place, **where}
        yield {"type": "response.content_part.added", "part": part | {key: ""}, **at}
        yield {"type": f"response.{part['type']}.delta", "delta": part[key], "logprobs": [], **at}
        yield {"type": f"response.{part['type']}.done", key: part[key], "logprobs": [], **at}
        yield {"type": "response.content_part.done", "part": part, **at}
    yield {"type": "response.output_item.done", "item": item}
