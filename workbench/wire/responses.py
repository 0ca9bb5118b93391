"""OpenAI's Responses API."""

import json
from collections.abc import Iterator
from typing import ClassVar

from workbench.common.errors import SetupError
from workbench.wire.assembler import Assembler, Hear, StreamError
from workbench.wire.bounded import IN_RESPONSES
from workbench.wire.chat import OPENAI_PARAMS, openai_usage, schema_param
from workbench.wire.dialect import Dialect, Event, if_given
from workbench.wire.model import Answer, Json, ModelRequest, Turn
from workbench.wire.parts import text_of, tool_call_in
from workbench.wire.provider_fields import extra_for
from workbench.wire.providers import OPENAI

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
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
# A response repeats these from its request. A replay takes them from the request of its own.
_ECHOED: Json = {
    "instructions": None,
    "tools": [],
    "tool_choice": "auto",
    "parallel_tool_calls": True,
}
# For each kind of call, the key that arrives in pieces.
_STREAMED_CALLS = {"function_call": "arguments", "custom_tool_call": "input"}
_NO_USAGE = {
    "input_tokens": 0,
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens": 0,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 0,
}


class ResponsesAssembler(Assembler):
    """Reads the answer from the last event, which holds all of it. Earlier ones are only heard."""

    def __init__(self, hear: Hear) -> None:
        super().__init__(hear)
        self._response: Json = {"output": []}
        self._items_done: list[Json] = []

    def add(self, event: Json) -> None:
        kind = event.get("type") or ""
        if kind in _ENDINGS:
            self._read_response(event["response"])
        elif "output" in event:
            self._read_response(event)
        elif kind == "error" or event.get("error"):
            raise StreamError(event.get("error") or event)
        elif kind == "response.output_item.done":
            self.hear("kept", json.dumps(event["item"]))
            self._items_done.append(event["item"])
        elif kind == "response.output_text.delta":
            self._say(event["delta"])
        elif kind.endswith(".delta") and isinstance(event.get("delta"), str):
            self.hear("call" if "call" in kind else "aside", event["delta"])

    def answer(self) -> Answer:
        output, answers = self._response["output"], self._answers()
        thoughts = [item.get("content") or item.get("summary") for item in self._items("reasoning")]
        thoughts += [item["content"] for item in self._items("message") if item not in answers]
        calls = [tool_call_in(item) for item in output if _is_for_the_caller(item)]
        return self._answer_with(calls, list(map(text_of, thoughts)), {"responses": output})

    def response(self) -> Json:
        return {key: each for key, each in self._response.items() if key not in _ECHOED}

    def _read_response(self, response: Json) -> None:
        self._response = {**response, "output": response.get("output") or self._items_done}
        self.end()
        self.model = response.get("model")
        self.meter.read_tier(response.get("service_tier"))
        if usage := response.get("usage"):
            tokens = openai_usage(usage, "input_tokens", "output_tokens")
            self.meter.read_usage(tokens, usage.get("cost"), final=True)
            self.meter.unknown_counts = IN_RESPONSES.unknown_counts(usage)
        if response.get("error"):
            raise StreamError(response["error"])
        contents = [item["content"] for item in self._answers()]
        if text := "\n\n".join(filter(None, ("".join(map(text_of, x)) for x in contents))):
            if not self._said:
                self.hear("text", text)
            self._said = [text]
        self.refused = any(part["type"] == "refusal" for parts in contents for part in parts)
        reason = (response.get("incomplete_details") or {}).get("reason")
        self._note_finish_reason(reason or response.get("status") or "completed")

    def _answers(self) -> list[Json]:
        """The messages of the reply. Beside one that is marked as final, others are commentary."""
        messages = self._items("message")
        return [item for item in messages if item.get("phase") == "final_answer"] or messages

    def _items(self, kind: str) -> list[Json]:
        return [item for item in self._response["output"] if item["type"] == kind]


class ResponsesDialect(Dialect):
    name, provider, path, assembler = "responses", OPENAI, "/responses", ResponsesAssembler
    system_key, conversation_key = "instructions", "input"
    limit_keys = ("max_output_tokens",)
    params: ClassVar[set[str]] = {*OPENAI_PARAMS, "text", "include", "truncation", "max_tool_calls"}
    held_keys = ("previous_response_id", "conversation", "prompt")
    repeated_keys = ("instructions", "tools", "reasoning", "text", "max_output_tokens")
    bounded, schema_paths = IN_RESPONSES, ("text.format.schema",)
    counting_path = "/responses/input_tokens"
    counted_keys = (
        "model", "instructions", "input", "previous_response_id", "conversation", "tools",
        "tool_choice", "parallel_tool_calls", "reasoning", "text", "truncation",
    )  # fmt: skip
    stored_path = r"/responses/(?P<id>[\w-]+)(?P<part>/input_items)?"
    mark = ("object", "response")

    def body(self, request: ModelRequest) -> Json:
        params = request.params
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
            **if_given(model=request.model),
            **request.limit,
            **if_given(instructions=request.system),
            "input": items,
            "stream": True,
        }

    def check_params(self, params: Json) -> None:
        for name, fix in _RESERVED_PARAMS.items():
            if params.get(name):
                raise SetupError(f"`params` should not hold `{name}`: {fix}.")
        for name, (table, key) in _MOVED.items():
            there = params.get(table, {})
            if name in params and (not isinstance(there, dict) or key in there):
                raise SetupError(f"`params` has both `{name}` and `{table}.{key}`. Keep one.")

    def response_for(self, answer: Answer, step: int) -> Json:
        output: list[Json] = []
        if answer.text:
            text = {"type": "output_text", "text": answer.text, "annotations": []}
            part = {"type": "refusal", "refusal": answer.text} if answer.refused else text
            message = {"type": "message", "role": "assistant", "content": [part]}
            output.append({"id": f"msg_{step}", "status": "completed", **message})
        for place, call in enumerate(answer.tool_calls):
            output.append(_call(call.id or f"call_{step}_{place}", call.name, call.arguments_text))
        return {
            "id": f"resp_recorded_{step}",
            "object": "response",
            "created_at": 0,
            "model": answer.model or "",
            "status": "incomplete" if answer.cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if answer.cut else None,
            "output": output,
            "usage": _NO_USAGE,
        }

    def as_replayed(self, response: Json, body: Json) -> Json:
        return {key: body.get(key, usual) for key, usual in _ECHOED.items()} | response

    def events(self, response: Json, body: Json) -> Iterator[Event]:
        opening: Json = response | {"status": "in_progress", "output": [], "usage": None}
        events: list[Json] = [{"type": "response.created", "response": opening}]
        for place, item in enumerate(response["output"]):
            events += ({"output_index": place, **each} for each in _item_events(item))
        ending = "incomplete" if response.get("status") == "incomplete" else "completed"
        events.append({"type": f"response.{ending}", "response": response})
        for number, event in enumerate(events):
            yield Event(json.dumps(event | {"sequence_number": number}), event["type"])

    def stream_in(self, chunks: list[Json]) -> list[Json]:
        return [chunk for chunk in chunks if str(chunk.get("type")).startswith("response.")]

    def logged_tool(self, function: Json) -> Json:
        return {"type": "function", **function}

    def as_messages(self, turn: Turn) -> list[Turn]:
        if not (calls := turn.get("tool_calls")):
            return [turn]
        said: list[Turn] = [{"role": turn["role"], "content": turn["content"]}]
        asked: list[Turn] = [
            {"role": turn["role"], "content": "", "tool_calls": [x]} for x in calls
        ]
        return said + asked if turn["content"] else asked


RESPONSES = ResponsesDialect()


def _is_for_the_caller(item: Json) -> bool:
    """Whether it is a tool call, and not one that the provider answered, such as a web search."""
    if item["type"] in _STREAMED_CALLS:
        return True
    is_call = item["type"].endswith("_call") and item.get("call_id")
    return bool(is_call) and item.get("execution") != "server"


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
    """Lifts the fields that chat completions nest under a thing's type, as this API has them."""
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
        asked = _call(call["id"], call["name"], json.dumps(call["arguments"]))
        items.append(asked | extra_for("responses", call))
    return _sendable(items, is_stored)


def _call(call_id: str, name: str, arguments: str) -> Json:
    return {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}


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


def _item_events(item: Json) -> Iterator[Json]:
    streamed = _STREAMED_CALLS.get(item["type"])
    empty: Json = (
        {streamed: ""} if streamed else {"content": []} if item["type"] == "message" else {}
    )
    yield {"type": "response.output_item.added", "item": item | empty}
    where = {"item_id": item.get("id") or item.get("call_id")}
    if streamed:
        kind = f"response.{item['type']}_{streamed}"
        yield {"type": f"{kind}.delta", "delta": item[streamed], **where}
        yield {"type": f"{kind}.done", streamed: item[streamed], "name": item["name"], **where}
    for place, part in enumerate(item["content"] if item["type"] == "message" else ()):
        key = "refusal" if part["type"] == "refusal" else "text"
        at = {"content_index": place, **where}
        yield {"type": "response.content_part.added", "part": part | {key: ""}, **at}
        yield {"type": f"response.{part['type']}.delta", "delta": part[key], "logprobs": [], **at}
        yield {"type": f"response.{part['type']}.done", key: part[key], "logprobs": [], **at}
        yield {"type": "response.content_part.done", "part": part, **at}
    yield {"type": "response.output_item.done", "item": item}
