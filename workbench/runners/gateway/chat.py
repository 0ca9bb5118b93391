"""OpenAI's chat completions, as the gateway passes them on and replays them."""

import json
from collections.abc import Iterator

import httpx

from workbench.runners.base import Reply
from workbench.runners.billing import Bill
from workbench.runners.chat_reader import ChatReader
from workbench.runners.gateway.api import Dialect, Refusal, call_id
from workbench.runners.http_body import Event
from workbench.runners.openai import limit_name
from workbench.runners.reply_reader import ReplyReader
from workbench.steps.step import Json, Step


class Chat(Dialect):
    api, path, provider = "chat", "/chat/completions", "openai"
    limit_keys = ("max_completion_tokens", "max_tokens")

    def __init__(self, body: Json) -> None:
        super().__init__(body)
        options = body.get("stream_options")
        self._options = options if isinstance(options, dict) else {}
        self._whole: Json | None = None

    def limit_key(self, url: httpx.URL) -> str:
        return limit_name(url)

    def to_send(self, body: Json) -> Json:
        if not self.streamed or body.get("stream_options") is False:
            return body
        return body | {"stream_options": self._options | {"include_usage": True}}

    def replies(self, body: Json) -> int:
        wanted = body.get("n") or 1
        if not isinstance(wanted, int) or wanted < 1 or (wanted > 1 and self.streamed):
            raise Refusal("A streamed call can have only one reply. Remove `n`, or do not stream.")
        return wanted

    def passes_on(self, event: Json) -> bool:
        if any("message" in choice for choice in event.get("choices") or ()):
            self._whole = event
        # A program that did not ask for the usage may not expect an event with no choice.
        is_only_usage = event.get("usage") and not event.get("choices")
        return not is_only_usage or bool(self._options.get("include_usage"))

    def reader(self, reply: Reply, bill: Bill) -> ReplyReader:
        return ChatReader(reply, bill)

    def response(self, reply: Reply) -> Json:
        streamed = Step(
            number=0,
            api=self.api,
            request={},
            reply=reply.said,
            tool_calls=tuple(reply.tool_calls),
            thinking=reply.thinking,
            model=reply.model,
            cut=reply.cut,
            refused=reply.refused,
        )
        response = self._whole or self.response_for(streamed)
        if not self._whole and (echo := (reply.response or {}).get("chat")):
            # After a replay, the program must still have these to send with its live steps.
            message = response["choices"][0]["message"]
            message |= echo["message"]
            for call, fields in zip(message.get("tool_calls", ()), echo["tool_calls"], strict=True):
                call |= fields
        if reply.usage and not self._whole:
            response["usage"] = _usage(reply.usage.all_input, reply.usage.output)
        return response

    def response_for(self, step: Step) -> Json:
        message: Json = {"role": "assistant", "content": step.reply or None}
        if step.refused:
            message |= {"content": None, "refusal": step.reply}
        if step.thinking:
            message["reasoning_content"] = step.thinking
        if step.tool_calls:
            message["tool_calls"] = [
                {
                    "id": call_id(step, place),
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments_text},
                }
                for place, call in enumerate(step.tool_calls)
            ]
        reason = "tool_calls" if step.tool_calls else "stop"
        if step.cut:
            reason = "length"
        return {
            "id": "chatcmpl-recorded",
            "object": "chat.completion",
            "created": 0,
            "model": step.model or "",
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": _usage(0, 0),
        }

    def events(self, response: Json) -> Iterator[Event]:
        head = {key: each for key, each in response.items() if key != "usage"}
        head["object"] = "chat.completion.chunk"
        choice = response["choices"][0]
        delta = dict(choice["message"])
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [{"index": place, **call} for place, call in enumerate(calls)]
        for said, reason in ((delta, None), ({}, choice["finish_reason"])):
            piece = {"index": 0, "delta": said, "finish_reason": reason}
            yield Event(json.dumps(head | {"choices": [piece]}))
        if self._options.get("include_usage"):
            yield Event(json.dumps(head | {"choices": [], "usage": response.get("usage")}))
        yield Event("[DONE]")


def _usage(sent: int, written: int) -> Json:
    return {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written}
