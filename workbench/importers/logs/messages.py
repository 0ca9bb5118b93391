"""OpenAI's and Anthropic's messages as a system prompt, turns and images."""

import base64
import json
import re
from typing import Any

from workbench.importers.logs.credentials import Credentials
from workbench.importers.logs.log import Json, decoded
from workbench.runners.base import Reply
from workbench.scenario.model import Turn

_DATA_URL = re.compile(r"data:image/(png|jpeg|gif|webp);base64,([A-Za-z0-9+/=\s]+)", re.ASCII)
_KNOWN_KEYS = {
    *("role", "content", "tool_calls", "tool_call_id", "type", "text", "id", "input"),
    *("tool_use_id", "source", "image_url", "url"),
}


class Malformed(Exception):
    """No provider would have taken this request."""


class Messages:
    """Reads a request's messages, and notes in `lost` what a scenario cannot hold."""

    def __init__(self, body: Json, credentials: Credentials, lost: list[str]) -> None:
        self.turns: list[Turn] = []
        self.images: list[tuple[str, bytes]] = []
        self._credentials, self._lost = credentials, lost
        self._system: list[str] = []
        messages = body["messages"]
        if not (isinstance(messages, list) and all(isinstance(each, dict) for each in messages)):
            raise Malformed('each of its messages should be an object with a "role"')
        users = [n for n, each in enumerate(messages, 1) if each.get("role") == "user"]
        last_user = max(users, default=0)
        self._place, self._in_last_user_message = "the system prompt", False
        if body.get("system"):
            self._system.append(self._text(_blocks(body["system"])))
        for number, message in enumerate(messages, 1):
            self._place = f"message {number}"
            self._in_last_user_message = number == last_user
            self._read(message)
        if all(turn["role"] == "assistant" for turn in self.turns):
            raise Malformed("it has no message from a user, so there is nothing to reply to")

    @property
    def system(self) -> str:
        return "\n\n".join(self._system)

    def take_ending(self) -> str:
        """Removes what the assistant said last, and returns it as a runner would have."""
        ending = ""
        while self.turns[-1]["role"] == "assistant":
            turn = self.turns.pop()
            ending = _as_reply(turn["content"], turn.get("tool_calls", [])) + ending
        return ending

    def _read(self, message: Json) -> None:
        """Adds one message to the system prompt or to the turns."""
        role, blocks = message.get("role"), _blocks(message.get("content"))
        self._note_unknown_keys(message)
        if role in ("system", "developer"):
            if self.turns or self._system or role == "developer":
                self._note_lost(f"the {role} message becomes part of the one system prompt")
            self._system.append(self._text(blocks))
        elif role == "tool":
            self._add_result(message.get("tool_call_id"), blocks)
        elif role == "assistant":
            turn: Turn = {"role": role, "content": self._text(blocks, skip="tool_use")}
            if calls := [self._call(call) for call in _calls(message)]:
                turn["tool_calls"] = calls
            self.turns.append(turn)
        elif role == "user":
            results = [block for block in blocks if block.get("type") == "tool_result"]
            for result in results:
                self._note_unknown_keys(result)
                self._add_result(result.get("tool_use_id"), _blocks(result.get("content")))
            if not results or len(results) < len(blocks):
                self.turns.append({"role": role, "content": self._text(blocks, skip="tool_result")})
        elif role == "function":
            self._note_lost("a result in the old `function` role is left out")
        else:
            valid = "system, developer, user, assistant or tool"
            raise Malformed(f"the role of {self._place} should be {valid}, not {role!r:.40}")

    def _add_result(self, call: Any, blocks: list[Json]) -> None:
        """Adds a tool's result as a turn. `call` is the id of the call that it answers."""
        if not (call and isinstance(call, str)):
            raise Malformed(f"the tool's result in {self._place} lacks the id of its call")
        self.turns.append({"role": "tool", "content": self._text(blocks), "tool_call_id": call})

    def _call(self, call: Json) -> Json:
        """Checks a tool call, and returns it with its arguments parsed and masked."""
        if not all(call[key] and isinstance(call[key], str) for key in ("id", "name")):
            raise Malformed(f"a tool call in {self._place} lacks its id or its name")
        if not isinstance(arguments := decoded(call["arguments"] or {}), dict):
            self._note_lost(
                f"the arguments of `{call['name']}` are no JSON object, and are left out"
            )
            arguments = {}
        return {**call, "arguments": self._credentials.hide_in(arguments)}

    def _text(self, blocks: list[Json], skip: str = "") -> str:
        """Joins the text blocks and collects the images. The caller reads blocks of type `skip`."""
        texts = []
        for block in blocks:
            kind = block.get("type")
            if kind == "text" and isinstance(block.get("text"), str):
                self._note_unknown_keys(block)
                texts.append(block["text"])
            elif kind in ("image", "image_url"):
                self._add_image(block, before_text=not texts)
            elif kind != skip:
                self._note_lost(f"a block of type `{kind}` is left out")
        if len(texts) > 1:
            self._note_lost(f"{len(texts)} blocks of text are joined by blank lines")
        return "\n\n".join(texts)

    def _add_image(self, block: Json, before_text: bool) -> None:
        match block:
            case {"source": {"media_type": kind, "data": data}}:
                url = f"data:{kind};base64,{data}"
            case {"image_url": {"url": str(url)} as details}:
                self._note_unknown_keys(details)
            case _:
                url = str(block.get("image_url"))
        if not self._in_last_user_message:
            self._note_lost("an image is left out, because only the last user message can have any")
        elif not (found := _DATA_URL.fullmatch(url)):
            self._note_lost(
                "an image is not in the log. Save it, and list it in the case's `images`"
            )
        else:
            try:
                self.images.append((f".{found[1]}", base64.b64decode(found[2])))
            except ValueError:
                self._note_lost("an image is left out, because the log holds only a part of it")
            if before_text:
                self._note_lost("images are sent after the text")

    def _note_unknown_keys(self, table: Json) -> None:
        for key, value in table.items():
            if value and key not in _KNOWN_KEYS:
                self._note_lost(f"`{key}` is left out")

    def _note_lost(self, what: str) -> None:
        self._lost.append(f"In {self._place}, {what}.")


def reply_in(response: Any) -> str | None:
    """The text that a grader would have been given, or None if there is none."""
    match response := decoded(response):
        case str() if not response.startswith(("data:", "event:")):
            return response
        case {"choices": [{"message": {"content": _} | {"tool_calls": _} as inner}, *_]}:
            return _reply_text([inner])
        case {"content": str() | list()}:
            return _reply_text([response])
        case {"output": list(items)}:
            return _reply_text([item for item in items if isinstance(item, dict)])
        case {"body": inner} | {"message": {"content": _} as inner}:
            return reply_in(inner)
    return None


def _reply_text(messages: list[Json]) -> str:
    """The text and the tool calls of a response's messages, as one reply."""
    blocks = [block for each in messages for block in _blocks(each.get("content"))]
    texts = [str(b.get("text", "")) for b in blocks if b.get("type") in ("text", "output_text")]
    texts += [str(each["refusal"]) for each in messages if each.get("refusal")]
    return _as_reply("".join(texts), [call for each in messages for call in _calls(each)])


def _as_reply(text: str, calls: list[Json]) -> str:
    """Writes text and tool calls in the form that a runner gives to graders."""
    reply = Reply()
    reply.text = text
    for call in calls:
        given = call["arguments"] or {}
        reply.write_tool_call(call["name"], given if isinstance(given, str) else json.dumps(given))
    return reply.text


def _blocks(content: Any) -> list[Json]:
    """A message's content as a list of blocks, whichever way it was written."""
    if content is None:
        return []
    parts = content if isinstance(content, list) else [content]
    if not all(isinstance(part, str | dict) for part in parts):
        raise Malformed("a message's content should be text, or a list of blocks")
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]


def _calls(message: Json) -> list[Json]:
    """A message's tool calls in any provider's format, each as an id, a name and arguments."""
    calls = []
    for each in [message, *_blocks(message.get("content")), *_blocks(message.get("tool_calls"))]:
        match each:
            case {"function": dict(function)}:
                name, arguments = function.get("name"), function.get("arguments")
            case {"type": "tool_use" | "function_call"}:
                name, arguments = each.get("name"), each.get("input", each.get("arguments"))
            case {"type": "custom", "custom": dict(custom)}:
                name, arguments = custom.get("name"), custom.get("input")
            case _:
                continue
        calls.append({"id": each.get("id"), "name": name, "arguments": arguments})
    return calls
