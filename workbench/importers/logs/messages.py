"""A logged conversation as a system prompt, turns and images."""

import base64
import re
from collections.abc import Callable
from typing import Any

from workbench.importers.logs.record import Malformed, decoded, first, table, word
from workbench.importers.logs.replies import as_reply
from workbench.importers.logs.shapes import (
    IMAGE_BLOCKS,
    LoggedMessage,
    blocks_in,
    conversation_key,
    messages_in,
    tool_in,
)
from workbench.wire.model import Answer, Json, Turn
from workbench.wire.provider_fields import checked_extra

SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction", "system_prompt")
_DATA_URL = re.compile(r"data:image/(png|jpeg|gif|webp);base64,([A-Za-z0-9+/=\s]+)", re.ASCII)
_UNHELD = ("cache_control", "citations")
_HIDDEN = "__REDACTED__"  # What OpenInference logs when it is told to hide inputs.


class TurnReader:
    """Reads a request's messages, and notes in `lost` what a scenario cannot hold."""

    def __init__(
        self, body: Json, lost: list[str], hide: Callable[[Any], Any] = lambda x: x
    ) -> None:
        """`hide` masks the credentials in a tool call's arguments, once those are parsed."""
        self.turns: list[Turn] = []
        self.images: list[tuple[str, bytes]] = []
        self.had_images = False  # Also if they could not be kept.
        self.tools: list[Json] = []  # Those that were logged as if they were messages.
        self._hide, self._lost = hide, lost
        self._system: list[str] = []
        self._unanswered: list[Json] = []
        self._place, self._in_last_user_message = "the system prompt", False
        messages = messages_in(self._without_tools(body.get(conversation_key(body))))
        self._read_system(body, messages)
        last_user = max((each.number for each in messages if each.role == "user"), default=0)
        for message in messages:
            self._place = f"message {message.number}"
            self._in_last_user_message = message.number == last_user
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
        return as_reply(text, calls)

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

    def _read_system(self, body: Json, messages: list[LoggedMessage]) -> None:
        """Adds a system prompt that is beside the messages, unless they repeat it."""
        given = first(body, *SYSTEM_KEYS)
        if isinstance(given, dict):
            given = given.get("parts", given)
        text = self._text(blocks_in(given))
        repeated = (x for x in messages if x.role in ("system", "developer"))
        if text and all(text != as_text(each.blocks) for each in repeated):
            self._system.append(text)

    def _read(self, message: LoggedMessage) -> None:
        """Adds one message to the system prompt or to the turns."""
        for key in message.unheld:
            self._note_lost(f"`{key}` is left out")
        role = message.role
        if role in ("system", "developer"):
            if self.turns or self._system or role == "developer":
                self._note_lost(f"the {role} message becomes part of the one system prompt")
            self._system.append(self._text(message.blocks))
        elif role == "function":
            message.role = "tool"
            self._note_lost("a result in the old `function` role is sent as a tool's")
            self._read_turn(message)
        else:
            self._read_turn(message)

    def _read_turn(self, message: LoggedMessage) -> None:
        turn: Turn = {"role": message.role, "content": self._text(message.blocks)}
        if message.role == "tool":
            turn["tool_call_id"] = self._answered_by(message)
        elif message.calls and message.role == "assistant":
            turn["tool_calls"] = [self._call(call) for call in message.calls]
        elif message.calls:
            raise Malformed(f"{self._place} has a tool call, but is not the assistant's")
        if message.extra:
            turn["extra"] = self._checked(message.extra)
        last = self.turns[-1] if self.turns else None
        is_blank = not turn["content"] and turn.keys() == {"role", "content"}
        if last and "tool_calls" in last and "tool_calls" in turn and not turn["content"]:
            last["tool_calls"] += turn["tool_calls"]  # Logged one by one, but asked for together.
        # An assistant's message is dropped if nothing is left of its blocks, as of bare thinking.
        elif not (message.role == "assistant" and message.blocks and is_blank):
            self.turns.append(turn)

    def _answered_by(self, result: LoggedMessage) -> str:
        """The id of the call that a result is for. With no id, that is the first of its name."""
        calls = [x for x in self._unanswered if x["id"] == result.answers]
        if not calls:
            made_up = [x for x in self._unanswered if not result.answers or x["is_made_up"]]
            calls = [x for x in made_up if x["name"] == result.tool] or made_up
        if calls:
            self._unanswered.remove(calls[0])
            return str(calls[0]["id"])
        if not result.answers:
            raise Malformed(f"the tool's result in {self._place} lacks the id of its call")
        self._lost.append(
            f"The log lacks the call that the result in {self._place} answers, so a provider may "
            "refuse the request."
        )
        return result.answers

    def _call(self, call: Json) -> Json:
        """Checks a tool call, and returns it with its arguments parsed and masked."""
        if not (call["name"] and isinstance(call["name"], str)):
            raise Malformed(f"a tool call in {self._place} lacks its name")
        if not isinstance(arguments := decoded(call["arguments"], '{"'), dict):
            self._note_lost(
                f"the arguments of `{call['name']}` are no JSON object, and are left out"
            )
            arguments = {}
        call_id = call["id"] or f"call_{len(self.turns) + 1}_{len(self._unanswered) + 1}"
        self._unanswered.append({"id": call_id, "name": call["name"], "is_made_up": not call["id"]})
        read = {"id": call_id, "name": call["name"], "arguments": self._hide(arguments)}
        return read | ({"extra": self._checked(call["extra"])} if call["extra"] else {})

    def _checked(self, extra: Json) -> Json:
        try:
            return checked_extra(extra)
        except ValueError as error:
            raise Malformed(f"in {self._place}, {error}") from None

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

    def _note_lost(self, what: str) -> None:
        self._lost.append(f"In {self._place}, {what}.")


def as_text(blocks: list[Json]) -> str:
    return "\n\n".join(block["text"] for block in blocks if block["type"] == "text")
