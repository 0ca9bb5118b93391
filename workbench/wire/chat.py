"""OpenAI's chat completions, which most other servers speak too."""

import json
from collections.abc import Iterator
from typing import Any, ClassVar

from workbench.wire import endings
from workbench.wire.assembler import Assembler, CallPieces, Hear, StreamError
from workbench.wire.bounded import IN_CHAT, values_at
from workbench.wire.dialect import Dialect, Event, Refusal, if_given
from workbench.wire.model import Answer, Json, ModelRequest, Turn, Usage, dollars, is_count, mended
from workbench.wire.parts import objects_in
from workbench.wire.provider_fields import extra_for, known_in
from workbench.wire.providers import OPENAI, is_azure

# Those that the Responses API takes too, though some of them in another place.
OPENAI_PARAMS = {
    "temperature", "top_p", "tools", "tool_choice", "service_tier", "parallel_tool_calls",
    "top_logprobs", "store", "prompt_cache_retention", "reasoning_effort", "verbosity",
    "response_format", "reasoning",
}  # fmt: skip
# Where servers count the input that was read from a cache, and that was written to one.
_READ = (
    "{}_details.cached_tokens", "prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens",
    "cache_read_input_tokens",
)  # fmt: skip
_WRITTEN = (
    "{}_details.cache_write_tokens",
    "{}_details.cache_creation_tokens",
    "cache_creation_input_tokens",
)
_WRITTEN_FOR_HOURS = ("{}_details.cache_write_tokens_details.ttl_12h_tokens",)
_THINKING = ("reasoning", "reasoning_content")


class ChatAssembler(Assembler):
    def __init__(self, hear: Hear) -> None:
        super().__init__(hear)
        self._thinking: list[str] = []
        self._pieces = CallPieces()
        self._own_fields: dict[str, list[Any]] = {}  # In pieces. The provider wants them back.
        self._unstreamed: Json | None = None

    def add(self, event: Json) -> None:
        self.model = event.get("model") or self.model
        self.meter.read_tier(event.get("service_tier"))
        choice = (event.get("choices") or [{}])[0]
        if "message" in choice and not choice.get("delta"):
            self._unstreamed = event
        self._read_delta(choice.get("delta") or choice.get("message") or {})
        # OpenRouter passes on the provider's own reason beside the one that it maps it to.
        self.refused |= endings.is_refusal(choice.get("native_finish_reason") or "")
        self._note_finish_reason(choice.get("finish_reason"))
        if usage := event.get("usage") or next(values_at(event, "x_groq.usage"), None):
            self._read_usage(usage)
        if error := event.get("error") or choice.get("error"):
            raise StreamError(error)

    def end(self) -> None:
        super().end()
        # The last running total of a stream that ended properly is its bill.
        self.meter.is_final |= bool(self.finish_reason)

    def answer(self) -> Answer:
        calls = self._pieces.calls
        fields = {name: _joined(pieces) for name, pieces in self._own_fields.items()}
        of_calls = [call.own_fields for call in calls]
        echo = {"chat": {"message": fields, "tool_calls": of_calls}}
        return self._answer_with(
            [call.whole() for call in calls],
            ["".join(self._thinking)],
            echo if fields or any(of_calls) else None,
        )

    def response(self) -> Json:
        if self._unstreamed:
            return self._unstreamed
        answer = self.answer()
        response = CHAT.response_for(answer, 0)
        message = response["choices"][0]["message"]
        if answer.echo:  # After a replay, the program must still have these for its live steps.
            message |= answer.echo["chat"]["message"]
        for call, read in zip(message.get("tool_calls", ()), self._pieces.calls, strict=True):
            call |= read.own_fields
            if read.is_custom:
                text = mended("".join(read.arguments))
                call["custom"] = {"name": call.pop("function")["name"], "input": text}
                call["type"] = "custom"
        return response | {"usage": _written_usage(self.meter.usage or Usage())}

    def _read_delta(self, delta: Json) -> None:
        self._think(delta.get("reasoning") or delta.get("reasoning_content"))
        for name, value in known_in(delta).items():
            if name not in _THINKING:
                self.hear("kept", json.dumps(value))
            # DeepSeek wants even an empty `reasoning_content` back.
            if value or name not in self._own_fields:
                self._own_fields.setdefault(name, []).append(value)
        content = delta.get("content") or []
        for part in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            self._read_part(part["type"], part.get(part["type"]))
        self._read_part("refusal", delta.get("refusal"))
        calls = delta.get("tool_calls") or []
        # The older form, which a server may send beside the same call in `tool_calls`.
        if not calls and delta.get("function_call"):
            calls = [{"function": delta["function_call"]}]
        for position, call in enumerate(calls):
            self._read_call(position if call.get("index") is None else call["index"], call)

    def _read_part(self, kind: str, value: Any) -> None:
        match kind, value:
            case "text", _:
                self._say(value)
            case "refusal", _ if value:
                self.refused = True
                self._say(value)
            case "thinking", str():
                self._think(value)
            case "thinking", list():
                self._think("".join(piece.get("text", "") for piece in value))

    def _read_call(self, index: int, call: Json) -> None:
        asked = call.get("function") or call.get("custom") or {}
        name, arguments = (
            asked.get("name") or "",
            asked.get("arguments") or asked.get("input") or "",
        )
        if not isinstance(arguments, str):
            arguments = json.dumps(arguments)
        self.hear("call", name + arguments)
        if own_fields := known_in(call):
            self.hear("kept", json.dumps(own_fields))
        so_far = self._pieces.add(index, call.get("id") or "", name, arguments)
        so_far.own_fields |= own_fields
        so_far.is_custom |= bool(call.get("custom"))

    def _think(self, text: str | None) -> None:
        if text:
            self.hear("aside", text)
            self._thinking.append(text)

    def _read_usage(self, usage: Json) -> None:
        meter, tokens = self.meter, openai_usage(usage, "prompt_tokens", "completion_tokens")
        meter.read_usage(tokens, usage.get("cost"), final=bool(self.finish_reason))
        meter.unknown_counts = IN_CHAT.unknown_counts(usage)
        # OpenRouter's `cost` is only its fee if the user's own key paid the provider.
        if usage.get("is_byok") and "cost" in usage:
            upstream = dollars((usage.get("cost_details") or {}).get("upstream_inference_cost"))
            meter.cost_is_partial = upstream is None
            if meter.cost is not None and upstream is not None:
                meter.cost += upstream


class ChatDialect(Dialect):
    name, provider, path, assembler = "chat", OPENAI, "/chat/completions", ChatAssembler
    limit_keys = ("max_completion_tokens", "max_tokens")
    params: ClassVar[set[str]] = {
        *OPENAI_PARAMS,
        "frequency_penalty", "presence_penalty", "seed", "stop", "logit_bias", "logprobs",
        "functions", "function_call", "modalities", "prediction", "web_search_options",
        # Those of other servers with this API: vLLM, llama.cpp, Ollama, OpenRouter, DeepSeek.
        "top_k", "min_p", "top_a", "typical_p", "repetition_penalty", "repeat_penalty",
        "min_tokens", "length_penalty", "stop_token_ids", "ignore_eos", "chat_template_kwargs",
        "guided_json", "guided_regex", "guided_choice", "guided_grammar", "structured_outputs",
        "grammar", "json_schema", "thinking", "enable_thinking", "thinking_budget", "think",
        "provider", "transforms", "include_reasoning", "random_seed", "safe_prompt",
    }  # fmt: skip
    bounded, schema_paths = IN_CHAT, ("response_format.json_schema", "functions")
    mark = ("object", "chat.completion")
    advice: ClassVar[dict[str, str]] = {
        r"/responses\b|responses api": 'Set `api = "responses"`, to use the Responses API.'
    }

    def body(self, request: ModelRequest) -> Json:
        # Providers want their reasoning back only where there are tools. Some refuse it elsewhere.
        messages = [_message(turn, echoes="tools" in request.params) for turn in request.turns]
        if request.images:
            last = messages[request.turn_with_images]
            images = [
                {"type": "image_url", "image_url": {"url": x.data_url}} for x in request.images
            ]
            last["content"] = [{"type": "text", "text": last["content"]}, *images]
        if request.system:
            messages.insert(0, {"role": "system", "content": request.system})
        return {
            "stream_options": {"include_usage": True},
            **schema_param(request),
            **request.params,
            **if_given(model=request.model),
            **request.limit,
            "messages": messages,
            "stream": True,
        }

    def limit_key(self, host: str) -> str:
        # OpenAI's newer models refuse one, and Ollama the other.
        newer = is_azure(host) or host == "api.openai.com"
        return "max_completion_tokens" if newer else "max_tokens"

    def limit_key_wanted(self, error: str) -> str | None:
        return "max_completion_tokens" if "'max_completion_tokens' instead" in error else None

    def extra_output(self, body: Json) -> int:
        return len(json.dumps(body["prediction"])) if body.get("prediction") else 0

    def replies(self, body: Json) -> int:
        wanted = body.get("n") or 1
        if not isinstance(wanted, int) or wanted < 1 or (wanted > 1 and body.get("stream")):
            raise Refusal("A streamed call can have only one reply. Remove `n`, or do not stream.")
        return wanted

    def metered(self, body: Json) -> Json:
        if not body.get("stream") or body.get("stream_options") is False:
            return body
        return body | {"stream_options": _stream_options(body) | {"include_usage": True}}

    def is_expected(self, event: Json, body: Json) -> bool:
        is_only_usage = event.get("usage") and not event.get("choices")
        return not is_only_usage or bool(_stream_options(body).get("include_usage"))

    def response_for(self, answer: Answer, step: int) -> Json:
        message: Json = {"role": "assistant", "content": answer.text or None}
        if answer.refused:
            message |= {"content": None, "refusal": answer.text}
        calls = [
            _call(call.id or f"call_{step}_{place}", call.name, call.arguments_text)
            for place, call in enumerate(answer.tool_calls)
        ]
        message |= if_given(reasoning_content=answer.thinking, tool_calls=calls)
        reason = "tool_calls" if calls else "stop"
        choice = {"message": message, "finish_reason": "length" if answer.cut else reason}
        return {
            "id": "chatcmpl-recorded",
            "object": "chat.completion",
            "created": 0,
            "model": answer.model or "",
            "choices": [{"index": 0, **choice}],
            "usage": _written_usage(Usage()),
        }

    def events(self, response: Json, body: Json) -> Iterator[Event]:
        head = {key: each for key, each in response.items() if key != "usage"}
        head["object"] = "chat.completion.chunk"
        choice = response["choices"][0]
        delta = dict(choice["message"])
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [{"index": place, **call} for place, call in enumerate(calls)]
        for said, reason in ((delta, None), ({}, choice["finish_reason"])):
            piece = {"index": 0, "delta": said, "finish_reason": reason}
            yield Event(json.dumps(head | {"choices": [piece]}))
        if _stream_options(body).get("include_usage"):
            yield Event(json.dumps(head | {"choices": [], "usage": response.get("usage")}))
        yield Event("[DONE]")

    def stream_in(self, chunks: list[Json]) -> list[Json]:
        choices = [choice for chunk in chunks for choice in objects_in(chunk.get("choices"))]
        if not any(isinstance(choice.get("delta"), dict) for choice in choices):
            return []
        return [{"choices": [choice]} for choice in choices if not choice.get("index")]


CHAT = ChatDialect()


def schema_param(request: ModelRequest) -> Json:
    """The parameter that holds the reply to the request's schema, if it has one."""
    if not request.reply_schema:
        return {}
    shape = {"name": "reply", "strict": True, "schema": request.reply_schema}
    return {"response_format": {"type": "json_schema", "json_schema": shape}}


def openai_usage(usage: Json, input_key: str, output_key: str) -> Usage | None:
    """The tokens in a `usage`, or None if the server did not count them."""
    sent, output = usage.get(input_key), usage.get(output_key)
    # A usage of all zeros is a server that does not count, not a free reply.
    if not (is_count(sent) and is_count(output) and sent + output > 0):
        return None

    def count(*paths: str) -> int:
        found = (each for path in paths for each in values_at(usage, path.format(input_key)))
        return max(filter(is_count, found), default=0)

    read, for_hours = count(*_READ), count(*_WRITTEN_FOR_HOURS)
    written = max(count(*_WRITTEN), for_hours)
    # Some providers count reasoning only in the total.
    output = max(output, count("total_tokens") - sent)
    return Usage(max(sent - read - written, 0), output, read, written - for_hours, for_hours)


def _written_usage(usage: Usage) -> Json:
    sent, output = usage.all_input, usage.output
    return {"prompt_tokens": sent, "completion_tokens": output, "total_tokens": sent + output}


def _stream_options(body: Json) -> Json:
    options = body.get("stream_options")
    return options if isinstance(options, dict) else {}


def _message(turn: Turn, *, echoes: bool) -> Json:
    echo = turn.get("echo", {}).get("chat", {}) if echoes else {}
    message: Json = {key: each for key, each in turn.items() if key not in ("echo", "extra")}
    if calls := turn.get("tool_calls"):
        echoed = dict(enumerate(echo.get("tool_calls", ())))
        message["content"] = turn["content"] or None
        message["tool_calls"] = [
            _call(call["id"], call["name"], json.dumps(call["arguments"]))
            | extra_for("chat", call)
            | echoed.get(place, {})
            for place, call in enumerate(calls)
        ]
    return {**message, **extra_for("chat", turn), **echo.get("message", {})}


def _call(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _joined(pieces: list[Any]) -> Any:
    """One of a provider's own fields, from its pieces."""
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    if all(isinstance(piece, list) for piece in pieces):
        return _whole_blocks([block for piece in pieces for block in piece])
    return pieces[-1]


def _whole_blocks(pieces: list[Json]) -> list[Json]:
    """Joins the pieces of each reasoning block. A signature ends one."""
    blocks: list[Json] = []
    for piece in pieces:
        last = blocks[-1] if blocks else {}
        key = next((each for each in ("text", "summary", "thinking") if each in last), None)
        is_same = all(last.get(each) == piece.get(each) for each in ("type", "index"))
        if key and is_same and not last.get("signature"):
            text = (last[key] or "") + (piece.get(key) or "")
            last |= if_given(**piece) | {key: text}
        else:
            blocks.append(dict(piece))
    return blocks
