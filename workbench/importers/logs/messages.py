"""A logged conversation as a system prompt, turns and images."""

import base64
import re
from collections.abc import Callable
from typing import Any

from workbench.importers.logs.record import Loss, Malformed, decoded, first, place_of, table, word
from workbench.importers.logs.shapes import (
    IMAGE_BLOCKS,
    SIGNATURES,
    blocks_in,
    conversation_key,
    numbered_messages,
    texts_in,
    tool_in,
)
from workbench.wire.model import Answer, Json, Turn
from workbench.wire.parts import tool_call_in
from workbench.wire.reading import Message

SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction", "system_prompt")
_DATA_URL = re.compile(r"data:image/(png|jpeg|gif|webp);base64,([A-Za-z0-9+/=\s]+)", re.ASCII)
# The fields of a block and of a message that a provider reads, and a scenario cannot hold.
_UNHELD = ("cache_control", "citations", *SIGNATURES)
_UNHELD_BY_A_TURN = (
    "name", "cache_control", "audio", "refusal", "prefix", "partial",
    "images", "files", "attachments", "experimental_attachments",
)  # fmt: skip
_HIDDEN = "__REDACTED__"  # What OpenInference logs when it is told to hide inputs.


class TurnReader:
    """Reads a request's messages, and notes in `losses` what a scenario cannot hold."""

    def __init__(self, body: Json, hide: Callable[[Any], Any] = lambda x: x) -> None:
        """`hide` masks the credentials in a tool call's arguments, once those are parsed."""
        self.turns: list[Turn] = []
        self.images: list[tuple[str, bytes]] = []
        self.had_images = False  # Also if they could not be kept.
        self.tools: list[Json] = []  # Those that were logged as if they were messages.
        self.losses: list[Loss] = []
        self._hide = hide
        self._system: list[str] = []
        self._unanswered: list[Json] = []
        self._number = 0  # Of the message that is being read.
        messages = numbered_messages(self._without_tools(body.get(conversation_key(body))))
        self._last_user = max((n for n, each in messages if each.role == "user"), default=None)
        self._read_system(body, [each for _, each in messages])
        for number, message in messages:
            self._number = number
            self._read(message)
        if all(turn["role"] == "assistant" for turn in self.turns):
            raise Malformed("it has no message from a user, so there is nothing to reply to")
        if any(turn["content"] == _HIDDEN for turn in self.turns):
            raise Malformed("its messages were hidden when it was logged")

    @property
    def system(self) -> str:
        return "\n\n".join(self._system)

    def take_ending(self) -> Answer:
        """Removes what the assistant said last, and returns it."""
        text, calls = "", list[Json]()
        while self.turns[-1]["role"] == "assistant":
            turn = self.turns.pop()
            text, calls = turn["content"] + text, turn.get("tool_calls", []) + calls
        return Answer(text, tuple(map(tool_call_in, calls)))

    def _without_tools(self, items: Any) -> Any:
        if not isinstance(items, list):
            return items
        kept = []
        for item in items:
            if isinstance(item, dict) and (tool := tool_in(item)):
                self.tools.append(tool)
            else:
                kept.append(item)
        return kept

    def _read_system(self, body: Json, messages: list[Message]) -> None:
        """Adds a system prompt that is beside the messages, unless they repeat it."""
        given = first(body, *SYSTEM_KEYS)
        if isinstance(given, dict):
            given = given.get("parts", given)
        text = self._text(blocks_in(given))
        repeated = (x for x in messages if x.role == "system")
        if text and all(text != as_text(each) for each in repeated):
            self._system.append(text)

    def _read(self, message: Message) -> None:
        """Adds one message to the system prompt or to the turns."""
        for key in filter(message.fields.get, _UNHELD_BY_A_TURN):
            self._note_lost(f"`{key}` is left out")
        if message.role == "system":
            role = message.fields["role"]
            if self.turns or self._system or role == "developer":
                self._note_lost(f"the {role} message becomes part of the one system prompt")
            self._system.append(self._text(message.parts))
        else:
            self._read_turn(message)

    def _read_turn(self, message: Message) -> None:
        if message.role == "function":
            message.role = "tool"
            self._note_lost("a result in the old `function` role is sent as a tool's")
        text, place = self._text(message.parts), place_of(self._number)
        if message.role == "tool":
            message.answers, message.calls = self._answered_by(message), []
        elif message.calls and message.role != "assistant":
            raise Malformed(f"{place} has a tool call, but is not the assistant's")
        message.calls = list(map(self._call, message.calls))
        try:
            turn = message.as_turn(text)
        except ValueError as error:
            raise Malformed(f"in {place}, {error}") from None
        last = self.turns[-1] if self.turns else None
        is_blank = not turn["content"] and turn.keys() == {"role", "content"}
        if last and "tool_calls" in last and "tool_calls" in turn and not turn["content"]:
            last["tool_calls"] += turn["tool_calls"]  # Logged one by one, but asked for together.
        # An assistant's message is dropped if nothing is left of its blocks, as of bare thinking.
        elif not (message.role == "assistant" and message.parts and is_blank):
            self.turns.append(turn)

    def _answered_by(self, result: Message) -> str:
        """The id of the call that a result is for. With no id, that is the first of its name."""
        calls = [x for x in self._unanswered if x["id"] == result.answers]
        if not calls:
            made_up = [x for x in self._unanswered if not result.answers or x["is_made_up"]]
            calls = [x for x in made_up if x["name"] == result.fields.get("tool")] or made_up
        if calls:
            self._unanswered.remove(calls[0])
            return str(calls[0]["id"])
        if not result.answers:
            raise Malformed(
                f"the tool's result in {place_of(self._number)} lacks the id of its call"
            )
        what = (
            "The log lacks the call that the result in {place} answers, so a provider may refuse "
            "the request."
        )
        self.losses.append(Loss(what, message=self._number))
        return result.answers

    def _call(self, call: Json) -> Json:
        """Checks a tool call, and returns it with its arguments parsed and masked."""
        if not (call["name"] and isinstance(call["name"], str)):
            raise Malformed(f"a tool call in {place_of(self._number)} lacks its name")
        if not isinstance(arguments := decoded(call["arguments"], '{"'), dict):
            self._note_lost(
                f"the arguments of `{call['name']}` are no JSON object, and are left out"
            )
            arguments = {}
        call_id = call["id"] or f"call_{len(self.turns) + 1}_{len(self._unanswered) + 1}"
        self._unanswered.append({"id": call_id, "name": call["name"], "is_made_up": not call["id"]})
        return call | {"id": call_id, "arguments": self._hide(arguments)}

    def _text(self, blocks: list[Json]) -> str:
        """Joins the text blocks and collects the images."""
        texts = []
        for block in blocks:
            if block["type"] == "text":
                for key in filter(block.get, _UNHELD):
                    self._note_lost(f"`{key}` is left out")
                texts.append(block["text"])
            elif block["type"] in IMAGE_BLOCKS:
                self._add_image(block, before_text=not texts)
            else:
                self._note_lost(f"a block of type `{block['type']}` is left out")
        if len(texts) > 1:
            self._note_lost(f"{len(texts)} blocks of text are joined by blank lines")
        return "\n\n".join(texts)

    def _add_image(self, block: Json, before_text: bool) -> None:
        self.had_images = True
        inner = first(block, "source", "image_url", "image") or block
        inner = inner if isinstance(inner, dict) else {"url": inner}
        inner = table(inner.get("image")) or inner
        url = word(inner, "url", "uri")
        if kind := first(inner, "media_type", "mime_type", "mimeType"):
            url = url or f"data:{kind};base64,{word(inner, 'data', 'content', 'base64')}"
        if word(inner | block, "detail") not in ("", "auto"):
            self._note_lost("`detail` is left out")
        if self._number != self._last_user:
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

    def _note_lost(self, what: str) -> None:
        self.losses.append(Loss(f"In {{place}}, {what}.", message=self._number))


def as_text(message: Message) -> str:
    return "\n\n".join(texts_in(message))
