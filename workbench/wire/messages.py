"""Anthropic's Messages API."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from decimal import Decimal
from typing import Any, ClassVar

from workbench.wire.assembler import Assembler, Hear, StreamError
from workbench.wire.bounded import COMPACTION, IN_MESSAGES, values_at
from workbench.wire.dialect import Dialect, Event, if_given, with_stop_under
from workbench.wire.model import (
    Answer,
    Json,
    ModelRequest,
    Picture,
    ToolCall,
    Turn,
    Usage,
    is_count,
    mended,
)
from workbench.wire.provider_fields import extra_for
from workbench.wire.providers import ANTHROPIC

# The keys of a block that arrive in pieces of text.
_STREAMED = ("text", "thinking", "signature")
# The keys of a compaction block that arrive whole, in a delta of their own.
_SUMMARY = ("content", "encrypted_content")
# The keys of a message that the last event brings: in its `delta`, and beside it.
_IN_ENDING = ("stop_details", "container")
_BESIDE_ENDING = ("context_management", "input_transformations")
_INPUT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_TOOL_CHOICES = {"auto": "auto", "required": "any", "any": "any", "none": "none"}
# What a call costs more if it is kept within one region, as by `inference_geo = "us"`.
_REGIONAL, _NO_REGION = Decimal("1.1"), ("global", "not_available")
# The API gives no limit for the summary that compaction writes. This allows for a long one.
_SUMMARY_TOKENS = 8000


class MessagesAssembler(Assembler):
    def __init__(self, hear: Hear) -> None:
        super().__init__(hear)
        self._message: Json = {}
        self._usage: Json = {}
        # Each block as it started, and the pieces of each of its keys.
        self._blocks: list[tuple[Json, dict[str, list[str]]]] = []
        # A gateway may give several blocks one index, so this is only the latest at each.
        self._block_at: dict[int, tuple[Json, dict[str, list[str]]]] = {}

    def add(self, event: Json) -> None:
        if error := event.get("error"):
            raise StreamError(error)
        match event["type"]:
            case "message_start":
                self._update(event["message"], event["message"].get("usage"))
            case "content_block_start":
                self._start(event["index"], event["content_block"])
            case "content_block_delta":
                if event["index"] not in self._block_at and event["delta"].get("text"):
                    self._start(event["index"], {"type": "text"})
                self._extend(event["index"], event["delta"])
            case "message_delta":
                self._note_finish_reason(event["delta"].get("stop_reason"))
                beside = if_given(**{key: event.get(key) for key in _BESIDE_ENDING})
                self._update(event["delta"] | beside, event.get("usage"))
            case "message_stop":
                self.end()
            case "message":
                for index, block in enumerate(event["content"]):
                    self._start(index, block)
                self._note_finish_reason(event["stop_reason"])
                self._update(event, event.get("usage"))

    @staticmethod
    def is_first_event(event: Json) -> bool:
        """Whether the event begins an answer, in a stream that holds one after another."""
        return bool(event["type"] == "message_start")

    @property
    def input_tokens(self) -> int:
        """With those of a cache. Unlike the meter, it needs no count of the output."""
        return sum(self._usage.get(key, 0) for key in _INPUT_COUNTS)

    def answer(self) -> Answer:
        calls, thoughts, blocks = [], [], self._content()
        for block in blocks:
            match block["type"]:
                case "tool_use":
                    name, call_id = mended(block.get("name") or ""), str(block.get("id") or "")
                    calls.append(ToolCall(name, block.get("input", {}), call_id))
                case "thinking":
                    thoughts.append(block.get("thinking") or "")
                    block |= {"thinking": thoughts[-1], "signature": block.get("signature") or ""}
        # The API refuses a tool's result unless the thinking comes back, each block in its place.
        is_plain = all(block["type"] in ("text", "tool_use") for block in blocks)
        return self._answer_with(calls, thoughts, None if is_plain else {"anthropic": blocks})

    def response(self) -> Json:
        return self._message | {"content": self._content(), "usage": self._usage}

    def _content(self) -> list[Json]:
        blocks = []
        for start, pieces in self._blocks:
            block = start | {key: mended("".join(each)) for key, each in pieces.items()}
            if arguments := block.pop("partial_json", ""):
                block["input"] = ToolCall.parsed("", arguments).arguments
            blocks.append(block)
        return blocks

    def _start(self, index: int, block: Json) -> None:
        if "name" in block:
            given = json.dumps(block["input"]) if block.get("input") else ""
            self.hear("call", f"{block['name']} {given}")
        self.hear("kept", json.dumps({k: x for k, x in block.items() if k not in _STREAMED}))
        self._block_at[index] = dict(block), defaultdict(list)
        self._blocks.append(self._block_at[index])
        self._extend(index, block)

    def _extend(self, index: int, delta: Json) -> None:
        if delta.get("type") == "citations_delta":
            self.hear("kept", json.dumps(delta))
            block, _ = self._block_at[index]
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        elif delta.get("type") == "compaction_delta":
            self.hear("kept", json.dumps(delta))
            self._block_at[index][0].update({key: delta[key] for key in _SUMMARY if key in delta})
        for key in filter(delta.get, (*_STREAMED, "partial_json")):
            if key == "text":
                self._say(delta[key])
            elif key == "partial_json":
                self.hear("call", delta[key])
            else:
                self.hear("kept" if key == "signature" else "aside", delta[key])
            self._block_at[index][1][key].append(delta[key])

    def _update(self, fields: Json, usage: Json | None) -> None:
        """Takes running totals too, which are the bill only once the reply has ended."""
        self._message |= fields
        self.model = self._message.get("model")
        if usage:
            self._usage |= {key: value for key, value in usage.items() if value is not None}
            self.meter.read_tier(usage.get("speed"))
            final = bool(self.finish_reason) and usage.get("output_tokens") is not None
            self.meter.read_usage(_billed(self._usage), usage.get("cost"), final=final)
            self.meter.unknown_counts = IN_MESSAGES.unknown_counts(self._usage)
            if region := usage.get("inference_geo"):
                self.meter.surcharge = _surcharge(region)


class MessagesDialect(Dialect):
    name, provider, path, assembler = "messages", ANTHROPIC, "/messages", MessagesAssembler
    limit_keys = ("max_tokens",)
    params: ClassVar[set[str]] = {
        "temperature", "top_p", "tools", "tool_choice", "service_tier", "top_k", "stop_sequences",
        "thinking", "output_config", "output_format", "speed", "context_management",
        "cache_control", "inference_geo",
    }  # fmt: skip
    bounded, schema_paths = IN_MESSAGES, ("output_config.format", "output_format")
    tool_type, schema_key = None, "input_schema"
    counting_path = "/messages/count_tokens"
    counted_keys = (
        "model",
        "system",
        "messages",
        "tools",
        "tool_choice",
        "thinking",
        "output_config",
    )
    needs_limit = takes_prefill = True
    mark = ("type", "message")

    def body(self, request: ModelRequest) -> Json:
        params, given = request.params, request.params.get("output_config", {})
        if request.reply_schema and isinstance(given, dict):
            shape = {"type": "json_schema", "schema": request.reply_schema}
            params = params | {"output_config": {"format": shape} | given}
        return {
            **params,
            "model": request.model,
            **request.limit,
            **if_given(system=request.system),
            "messages": _messages(request),
            "stream": True,
        }

    def tool(self, function: Json) -> Json:
        named = {key: each for key, each in function.items() if key != "parameters"}
        schema = function.get("parameters") or {"type": "object", "properties": {}}
        return named | {"input_schema": schema}

    def passes(self, body: Json) -> int:
        return 2 if _may_compact(body) else 1

    def extra_output(self, body: Json) -> int:
        return _SUMMARY_TOKENS if _may_compact(body) else 0

    def surcharges(self, body: Json) -> tuple[Decimal, ...]:
        # If the request names no region, the workspace's default may.
        region = body.get("inference_geo")
        return (_surcharge(region),) if region else (Decimal(1), _REGIONAL)

    def shortened(self, body: Json, longest: int) -> Json:
        thinking = body.get("thinking")
        if isinstance(thinking, dict) and thinking.get("budget_tokens", 0) >= longest:
            body = body | {"thinking": thinking | {"budget_tokens": longest - 1}}
        return body | {"max_tokens": longest}

    def response_for(self, answer: Answer, step: int) -> Json:
        content: list[Json] = [{"type": "text", "text": answer.text}] if answer.text else []
        for place, call in enumerate(answer.tool_calls):
            content.append(_call(call.id or f"call_{step}_{place}", call.name, call.arguments))
        if answer.refused:
            reason = "refusal"
        elif answer.cut:
            reason = "max_tokens"
        else:
            reason = "tool_use" if answer.tool_calls else "end_turn"
        return {
            "id": f"msg_recorded_{step}",
            "type": "message",
            "role": "assistant",
            "model": answer.model or "",
            "content": content,
            "stop_reason": reason,
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }

    def events(self, response: Json, body: Json) -> Iterator[Event]:
        yield Event.typed("message_start", message=response | {"content": [], "stop_reason": None})
        for index, block in enumerate(response["content"]):
            start, deltas = _in_pieces(block)
            yield Event.typed("content_block_start", index=index, content_block=start)
            for delta in deltas:
                yield Event.typed("content_block_delta", index=index, delta=delta)
            yield Event.typed("content_block_stop", index=index)
        ending = {key: response.get(key) for key in ("stop_reason", "stop_sequence")}
        ending |= {key: response[key] for key in _IN_ENDING if key in response}
        beside = {key: response[key] for key in _BESIDE_ENDING if key in response}
        yield Event.typed("message_delta", delta=ending, usage=response.get("usage"), **beside)
        yield Event.typed("message_stop")

    def stream_in(self, chunks: list[Json]) -> list[Json]:
        kinds = ("message_start", "content_block_start", "content_block_delta")
        return chunks if any(chunk.get("type") in kinds for chunk in chunks) else []

    def adapted(self, body: Json) -> Json:
        body = with_stop_under("stop_sequences", body)
        match body.get("tool_choice"):
            case str(choice) if choice in _TOOL_CHOICES:
                body["tool_choice"] = {"type": _TOOL_CHOICES[choice]}
            case {"function": {"name": name}}:
                body["tool_choice"] = {"type": "tool", "name": name}
        return body


MESSAGES = MessagesDialect()


def _in_pieces(block: Json) -> tuple[Json, list[Json]]:
    """A block as it starts in a stream, and the deltas that complete it."""
    if "input" in block:
        arguments = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        return block | {"input": {}}, [arguments]
    if block["type"] == "compaction":
        summary = {key: block[key] for key in _SUMMARY if key in block}
        return block | dict.fromkeys(summary), [{"type": "compaction_delta", **summary}]
    start = block | dict.fromkeys(block.keys() & _STREAMED, "")
    deltas = [{"type": f"{key}_delta", key: block[key]} for key in _STREAMED if block.get(key)]
    if citations := block.get("citations"):
        start["citations"] = []
        deltas += [{"type": "citations_delta", "citation": each} for each in citations]
    return start, deltas


def _may_compact(body: Json) -> bool:
    edits = values_at(body, "context_management.edits.type")
    return COMPACTION in edits or body.get("compaction") is not None


def _surcharge(region: object) -> Decimal:
    return Decimal(1) if region in _NO_REGION else _REGIONAL


def _billed(usage: Json) -> Usage | None:
    """The tokens of all of a call's passes. The totals in `usage` leave out a compaction."""
    passes = [each for each in values_at(usage, "iterations") if each.get("type") == "compaction"]
    counted = [astuple(tokens) for tokens in map(_tokens, [usage, *passes]) if tokens]
    return Usage(*map(sum, zip(*counted, strict=True))) if counted else None


def _tokens(usage: Json) -> Usage | None:
    """The tokens in a `usage`, or None if the server did not count them."""
    written = usage.get("cache_creation_input_tokens") or 0
    for_an_hour = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
    counts: list[Any] = [usage.get("input_tokens"), usage.get("output_tokens")]
    counts += [usage.get("cache_read_input_tokens") or 0, written - for_an_hour, for_an_hour]
    return Usage(*counts) if all(map(is_count, counts)) and any(counts) else None


def _messages(request: ModelRequest) -> list[Json]:
    messages: list[Json] = []
    for place, turn in enumerate(request.turns, 1):
        role = "assistant" if turn["role"] == "assistant" else "user"
        # The results of one turn's tool calls must all come in a single message.
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
        messages[-1]["content"] += _as_received(
            _blocks(turn), turn.get("echo", {}).get("anthropic", ())
        )
        if place == request.input_turns:
            messages[-1]["content"] += map(_image, request.images)
    for message in messages:
        if all(block.keys() == {"type", "text"} for block in message["content"]):
            message["content"] = "\n\n".join(block["text"] for block in message["content"])
    return messages


def _as_received(blocks: list[Json], received: Sequence[Json]) -> list[Json]:
    """A turn's blocks in the order in which the model sent them, with its thinking between them."""
    calls = (block for block in blocks if block["type"] == "tool_use")
    # A call is the turn's own, which always has an id, and an object for its arguments.
    sent = [
        block | next(calls, {}) if block["type"] == "tool_use" else block
        for block in received
        if block["type"] != "text" or (block.get("text") or "").strip()
    ]
    kinds = {block["type"] for block in received}
    return sent + [block for block in blocks if block["type"] not in kinds]


def _image(image: Picture) -> Json:
    kind, _, data = image.data_url.removeprefix("data:").partition(";base64,")
    return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}


def _blocks(turn: Turn) -> list[Json]:
    text, extra = turn["content"], extra_for("messages", turn)
    if turn["role"] == "tool":
        result = {"tool_use_id": turn["tool_call_id"], "content": text}
        return [{"type": "tool_result", **result, **extra}]
    blocks = list(extra.pop("thinking_blocks", ()))
    if text:  # The API refuses a block of no text.
        blocks.append({"type": "text", "text": text, **extra})
    for call in turn.get("tool_calls", []):
        extra = extra_for("messages", call)
        blocks += extra.pop("thinking_blocks", ())
        blocks.append(_call(call["id"], call["name"], call["arguments"]) | extra)
    return blocks


def _call(call_id: str, name: str, arguments: Any) -> Json:
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
